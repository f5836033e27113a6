import type { Watch } from "../protocol.js";
import type { SegmentBlock } from "./block.js";
import { addressAt, PLACES } from "./log-words.js";

const MOST_GUESSES = 20_000;

/**
 * A factory announces each child in a log. Having found the log that names this child, the same word of the logs like
 * it names the children to come, so that one request can fetch for them all. A wrong guess only brings spare logs.
 */
export function guessSiblings({ template, address }: Watch, block: SegmentBlock): Watch[] {
  const announcements = block.logs.flatMap((log) => {
    const place = PLACES.find((each) => address !== undefined && addressAt(log, each) === address);
    return place === undefined ? [] : { log, place };
  });
  // The child's own logs name it too, but only a source for every contract learns of children that way.
  const found = announcements.find(({ place }) => place > 0) ?? announcements[0];
  if (!found) return [];

  const guesses = new Map<string, Watch>();
  for (const each of [block, ...block.host.comingAbove(block.height)]) {
    // The request is for this segment alone.
    if (each.host !== block.host) break;
    for (const log of each.logs) {
      const isAlike = log.topics[0] === found.log.topics[0] && (found.place === 0 || log.address === found.log.address);
      const child = isAlike ? addressAt(log, found.place) : undefined;
      if (child && child !== address && !guesses.has(child))
        guesses.set(child, { template, address: child, from: each.height });
    }
    if (guesses.size >= MOST_GUESSES) break;
  }
  return [...guesses.values()];
}
