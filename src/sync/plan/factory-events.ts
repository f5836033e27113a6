// A factory announces each child in an event. Once the event that names one child has been found, the same place in
// the events like it names the children to come. A wrong guess only brings spare items.

import type { BlockContents } from "../../chain/blocks.js";
import type { DataModel } from "../../chain/model.js";
import type { Child, FactoryEvent } from "../protocol.js";
import type { SourceIndex } from "./sources.js";

type Block = Pick<BlockContents, "height" | "items">;

const MAX_GUESSES = 20_000;

export function childId({ template, key }: Child): string {
  return `${template} ${key}`;
}

/** The guesses for a `Coverage` to list: those that were fetched for, unless their template's items were fetched for any key. */
export function guessesToList(
  guesses: readonly Child[],
  wildcard: readonly string[],
  skipped?: ReadonlySet<string | undefined>,
): Child[] {
  return guesses.filter(({ template, key }) => !wildcard.includes(template) && !skipped?.has(key));
}

/** Tells whether a child is covered by one of these guesses. */
export function coveredByAny(guessed: readonly Child[] = []): (child: Child) => boolean {
  const starts = new Map(guessed.map((guess) => [childId(guess), guess.from]));
  return (child) => (starts.get(childId(child)) ?? Number.POSITIVE_INFINITY) <= child.from;
}

export function findFactoryEvent(
  { template, key }: Child,
  { items }: Block,
  sources: SourceIndex,
): FactoryEvent | undefined {
  const { keys, values } = sources.model;
  if (!keys || key === undefined) return undefined;
  const places = Array.from({ length: keys.places }, (_, place) => place);
  const found = items.flatMap((item) => {
    const place = places.find((each) => keys.at(item, each) === key);
    // The child's own items name it too, but only a source for any key learns of children that way.
    if (place === undefined || (place === 0 && !sources.isHandled(item, true))) return [];
    return { template, event: values?.eventOf(item), factory: place ? keys.ofItem(item) : undefined, place };
  });
  return found.find(({ place }) => place > 0) ?? found[0];
}

export function announcedIn({ keys, values }: DataModel, blocks: Iterable<Block>, factoryEvent: FactoryEvent): Child[] {
  const { template, event, factory, place } = factoryEvent;
  const guesses = new Map<string, Child>();
  for (const { height, items } of blocks) {
    for (const item of items) {
      const isAlike = values?.eventOf(item) === event && (factory === undefined || keys?.ofItem(item) === factory);
      const key = isAlike ? keys?.at(item, place) : undefined;
      if (key && !guesses.has(key)) guesses.set(key, { template, key, from: height });
    }
    if (guesses.size >= MAX_GUESSES) break;
  }
  return [...guesses.values()];
}
