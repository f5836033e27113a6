// Learns how handlers make ids out of events, so that one miss can load the rows of many coming events.

import type { EventKeys, Lookahead } from "./types.js";

/** Fixed text, and positions among an event's keys. */
type Pattern = (string | number)[];

interface Sighting {
  pattern: Pattern;
  repeated: boolean;
}

/** What is known of one kind of event. */
interface EventPatterns {
  /** The patterns by their JSON, least recently seen first. */
  patterns: Map<string, Sighting>;
  /** The last guess reached block `through`. If it was of use, the next is due once handlers are above `after`. */
  after: number;
  through: number;
  wasUseful: boolean;
}

/** Says whether a guessed id was of use. */
export type Take = (id: string) => boolean;

const MAX_PATTERNS = 8;
/** A shorter key may be in an id by chance, so it counts only between separators. */
const DISTINCTIVE_LENGTH = 12;

function patternOf(id: string, event: EventKeys): Pattern {
  const keys = Array.from({ length: event.length }, (_, position) => event.at(position) ?? "");
  let pattern: Pattern = [id];
  const longestFirst = [...keys.keys()].sort((a, b) => keys[b].length - keys[a].length);
  for (const position of longestFirst) {
    const text = keys[position];
    if (!text) continue;
    pattern = pattern.flatMap((part) => {
      if (typeof part === "number") return part;
      const at = text.length >= DISTINCTIVE_LENGTH ? part.indexOf(text) : lastSeparatedIndex(part, text);
      return at < 0 ? part : [part.slice(0, at), position, part.slice(at + text.length)];
    });
  }
  return pattern;
}

function idOf(pattern: Pattern, keys: EventKeys): string {
  return pattern.reduce<string>((id, part) => id + (typeof part === "number" ? (keys.at(part) ?? "") : part), "");
}

function believed({ patterns }: EventPatterns): Pattern[] {
  return [...patterns.values()].filter(({ repeated }) => repeated).map(({ pattern }) => pattern);
}

function lastSeparatedIndex(part: string, text: string): number {
  const at = part.lastIndexOf(text);
  return /[\da-z]/i.test((part[at - 1] ?? "") + (part[at + text.length] ?? "")) ? -1 : at;
}

export class IdGuesser {
  /** The patterns of each kind of event. */
  readonly #kinds = new Map<string, EventPatterns>();
  /** How many misses pass without a guess, and how many will after the next useless one. */
  #rest = 0;
  #penalty = 1;

  /** Offers, once each, the ids that are likely to follow `missed`. */
  guess(missed: string, lookahead: Lookahead | undefined, take: Take): void {
    const event = this.#rest-- > 0 ? undefined : lookahead?.current();
    if (!event || !lookahead) return;
    const known = this.#kinds.get(event.kind) ?? { patterns: new Map(), after: 0, through: 0, wasUseful: false };
    this.#kinds.set(event.kind, known);
    const { patterns } = known;
    // A short key, such as a log's index, can equal a fixed part of the id by chance.
    const fitting = believed(known).find((pattern) => idOf(pattern, event.keys) === missed);
    const pattern = fitting ?? patternOf(missed, event.keys);
    const key = JSON.stringify(pattern);
    // A pattern that comes a second time is no accident.
    const repeated = patterns.delete(key) && pattern.length > 1;
    patterns.set(key, { pattern, repeated });
    for (const oldest of patterns.keys()) if (patterns.size > MAX_PATTERNS) patterns.delete(oldest);

    if (repeated && offer(known, lookahead.upcoming(event.height - 1), event.height - 1, take)) {
      this.#penalty = 1;
    } else if (patterns.size === MAX_PATTERNS) this.#rest = this.#penalty = Math.min(2 * this.#penalty, 256);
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
}

function offer(
  known: EventPatterns,
  { events, through }: ReturnType<Lookahead["upcoming"]>,
  after: number,
  take: Take,
): boolean {
  const patterns = believed(known);
  const ids = new Set<string>();
  for (const keys of events) for (const pattern of patterns) ids.add(idOf(pattern, keys));
  const wasUseful = [...ids].filter(take).length > 0;
  Object.assign(known, { after, through, wasUseful });
  return wasUseful;
}
