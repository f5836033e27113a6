// Learns how handlers make ids out of events, so that one miss can load the rows of many coming events.

import { fillPattern, type Pattern, patternOf } from "../common/prediction/pattern.js";
import { Predictor } from "../common/prediction/predictor.js";
import type { Lookahead } from "./types.js";

/** What is known of one kind of event. */
interface EventGuesses {
  predictor: Predictor<{ pattern: Pattern }>;
  /** The last guess reached block `through`. If it was of use, the next is due once handlers are above `after`. */
  after: number;
  through: number;
  wasUseful: boolean;
}

/** Says whether a guessed id was of use. */
export type Take = (id: string) => boolean;

const MAX_PATTERNS = 8;

export class IdGuesser {
  readonly #kinds = new Map<string, EventGuesses>();

  /** Offers, once each, the ids that are likely to follow `missed`. */
  guess(missed: string, lookahead: Lookahead | undefined, take: Take): void {
    const event = lookahead?.current();
    if (!event || !lookahead) return;
    const known = this.#guessesFor(event.kind);
    const keyAt = (place: number): string | undefined => event.keys.at(place);
    // A short key, such as a log's index, can equal a fixed part of the id by chance.
    const fitting = known.predictor.trusted().find(({ pattern }) => fillPattern(pattern, keyAt) === missed);
    const pattern = fitting?.pattern ?? patternOf(missed, event.keys.length, keyAt);
    if (pattern.length === 1) return;
    const { throttle } = known.predictor.learn({ pattern });
    if (!throttle.isOpen) return;
    if (offer(known, lookahead.upcoming(event.height - 1), event.height - 1, take)) throttle.noteHit();
    else throttle.noteMiss();
  }

  /** Once handlers have reached the events of a useful guess, offers the ids of the next ones. */
  guessOn(lookahead: Lookahead | undefined, take: Take): void {
    const event = lookahead?.current();
    if (!event || !lookahead) return;
    const known = this.#kinds.get(event.kind);
    if (!known?.wasUseful || event.height <= known.after) return;
    const upcoming = lookahead.upcoming(known.through);
    if (upcoming.through > known.through) offer(known, upcoming, known.through, take);
    // There is no more to see until handlers have passed the last block that was in sight.
    else known.after = known.through;
  }

  #guessesFor(kind: string): EventGuesses {
    const known: EventGuesses = this.#kinds.get(kind) ?? {
      predictor: new Predictor({ maxRules: MAX_PATTERNS, sightingsNeeded: 2, keyOf: ({ pattern }) => pattern }),
      after: 0,
      through: 0,
      wasUseful: false,
    };
    this.#kinds.set(kind, known);
    return known;
  }
}

function offer(
  known: EventGuesses,
  { events, through }: ReturnType<Lookahead["upcoming"]>,
  after: number,
  take: Take,
): boolean {
  const rules = known.predictor.trusted();
  const ids = new Set<string | undefined>();
  for (const keys of events) for (const { pattern } of rules) ids.add(fillPattern(pattern, (place) => keys.at(place)));
  const wasUseful = [...ids].filter((id) => id !== undefined && take(id)).length > 0;
  Object.assign(known, { after, through, wasUseful });
  return wasUseful;
}
