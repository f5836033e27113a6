// Learns how handlers make ids out of events, so that one miss can load the rows of many coming events.

import type { Foresight, Words } from "./types.js";

/** Fixed text, and positions among an event's words. */
type Pattern = (string | number)[];

interface Sighting {
  pattern: Pattern;
  repeated: boolean;
}

/** What is known of one kind of event. */
interface Habit {
  /** By their text, least recently seen first. */
  patterns: Map<string, Sighting>;
  /** The last guess reached block `through`. If it was of use, the next is due once handlers are above `after`. */
  after: number;
  through: number;
  wasUseful: boolean;
}

/** Says whether a guessed id was of use. */
export type Take = (id: string) => boolean;

const MOST_PATTERNS = 8;
/** A shorter word may be in an id by chance, so it counts only between separators. */
const DISTINCTIVE_LENGTH = 12;

function patternOf(id: string, event: Words): Pattern {
  const words = Array.from({ length: event.length }, (_, position) => event.at(position) ?? "");
  let pattern: Pattern = [id];
  const longestFirst = [...words.keys()].sort((a, b) => words[b].length - words[a].length);
  for (const position of longestFirst) {
    const word = words[position];
    if (!word) continue;
    pattern = pattern.flatMap((part) => {
      if (typeof part === "number") return part;
      const at = word.length >= DISTINCTIVE_LENGTH ? part.indexOf(word) : lastSeparatedIndex(part, word);
      return at < 0 ? part : [part.slice(0, at), position, part.slice(at + word.length)];
    });
  }
  return pattern;
}

function idOf(pattern: Pattern, words: Words): string {
  return pattern.reduce<string>((id, part) => id + (typeof part === "number" ? (words.at(part) ?? "") : part), "");
}

function believed({ patterns }: Habit): Pattern[] {
  return [...patterns.values()].filter(({ repeated }) => repeated).map(({ pattern }) => pattern);
}

function lastSeparatedIndex(text: string, word: string): number {
  const at = text.lastIndexOf(word);
  return /[\da-z]/i.test((text[at - 1] ?? "") + (text[at + word.length] ?? "")) ? -1 : at;
}

export class IdGuesser {
  /** By kind of event. */
  readonly #habits = new Map<string, Habit>();
  /** Misses left to sit out, and how many the next useless guess costs. */
  #rest = 0;
  #penalty = 1;

  /** Offers, once each, the ids that are likely to follow `missed`. */
  guess(missed: string, foresight: Foresight | undefined, take: Take): void {
    const event = this.#rest-- > 0 ? undefined : foresight?.current();
    if (!event || !foresight) return;
    const habit = this.#habits.get(event.kind) ?? { patterns: new Map(), after: 0, through: 0, wasUseful: false };
    this.#habits.set(event.kind, habit);
    const { patterns } = habit;
    // A short word, such as a log's index, can equal a fixed part of the id by chance.
    const fitting = believed(habit).find((pattern) => idOf(pattern, event.words) === missed);
    const pattern = fitting ?? patternOf(missed, event.words);
    const key = JSON.stringify(pattern);
    // A pattern that comes a second time is no accident.
    const repeated = patterns.delete(key) && pattern.length > 1;
    patterns.set(key, { pattern, repeated });
    for (const oldest of patterns.keys()) if (patterns.size > MOST_PATTERNS) patterns.delete(oldest);

    if (repeated && offer(habit, foresight.upcoming(event.height - 1), event.height - 1, take)) {
      this.#penalty = 1;
    } else if (patterns.size === MOST_PATTERNS) this.#rest = this.#penalty = Math.min(2 * this.#penalty, 256);
  }

  /** Once handlers have reached the events of a useful guess, offers the ids of the next ones. */
  guessOn(foresight: Foresight | undefined, take: Take): void {
    const event = foresight?.current();
    if (!event || !foresight) return;
    const habit = this.#habits.get(event.kind);
    if (!habit?.wasUseful || event.height <= habit.after) return;
    const upcoming = foresight.upcoming(habit.through);
    if (upcoming.through > habit.through) offer(habit, upcoming, habit.through, take);
    // There is no more to see until handlers have passed the last block that was in sight.
    else habit.after = habit.through;
  }
}

function offer(
  habit: Habit,
  { events, through }: ReturnType<Foresight["upcoming"]>,
  after: number,
  take: Take,
): boolean {
  const patterns = believed(habit);
  const ids = new Set<string>();
  for (const words of events) for (const pattern of patterns) ids.add(idOf(pattern, words));
  const wasUseful = [...ids].filter(take).length > 0;
  Object.assign(habit, { after, through, wasUseful });
  return wasUseful;
}
