// A factory announces each child in a log. Once the log that names one child has been found, the same word of the logs
// like it names the children to come. A wrong guess only brings spare logs.

import type { Announcement, Watch } from "../protocol.js";
import { addressAt, PLACES } from "./log-words.js";
import type { BlockContents, Sources } from "./sources.js";

type Block = Pick<BlockContents, "height" | "logs">;

const MOST_GUESSES = 20_000;

export function childKey({ template, address }: Watch): string {
  return `${template} ${address}`;
}

/** The guesses for a `Coverage` to list: those that were fetched for, unless their template's logs came from every contract. */
export function guessesToList(
  guesses: readonly Watch[],
  wide: readonly string[],
  skipped?: ReadonlySet<string | undefined>,
): Watch[] {
  return guesses.filter(({ template, address }) => !wide.includes(template) && !skipped?.has(address));
}

/** Tells whether a watch is covered by one of these guesses. */
export function coveredByAny(guessed: readonly Watch[] = []): (watch: Watch) => boolean {
  const starts = new Map(guessed.map((guess) => [childKey(guess), guess.from]));
  return (watch) => (starts.get(childKey(watch)) ?? Number.POSITIVE_INFINITY) <= watch.from;
}

export function findAnnouncement(
  { template, address }: Watch,
  { logs }: Block,
  sources: Sources,
): Announcement | undefined {
  const found = logs.flatMap((log) => {
    const place = PLACES.find((each) => address !== undefined && addressAt(log, each) === address);
    // The child's own logs name it too, but only a source for every contract learns of children that way.
    if (place === undefined || (place === 0 && !sources.isHandled({ topics: log.topics }))) return [];
    return { template, topic: log.topics[0], factory: place ? log.address : undefined, place };
  });
  return found.find(({ place }) => place > 0) ?? found[0];
}

export function announcedIn(blocks: Iterable<Block>, { template, topic, factory, place }: Announcement): Watch[] {
  const guesses = new Map<string, Watch>();
  for (const { height, logs } of blocks) {
    for (const log of logs) {
      const isAlike = log.topics[0] === topic && log.address === (factory ?? log.address);
      const address = isAlike ? addressAt(log, place) : undefined;
      if (address && !guesses.has(address)) guesses.set(address, { template, address, from: height });
    }
    if (guesses.size >= MOST_GUESSES) break;
  }
  return [...guesses.values()];
}
