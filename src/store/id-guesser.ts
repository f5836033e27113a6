// Learns how handlers make ids out of events, so that one miss can load the rows of many coming events.

import type { Foresight } from "./types.js";

/** Fixed text, and positions among an event's words. */
type Pattern = (string | number)[];

interface Sighting {
  pattern: Pattern;
  repeated: boolean;
}

const MOST_PATTERNS = 8;
/** A shorter word may be in an id by chance, so it counts only between separators. */
const DISTINCTIVE_LENGTH = 12;

function patternOf(id: string, words: string[]): Pattern {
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

function lastSeparatedIndex(text: string, word: string): number {
  const at = text.lastIndexOf(word);
  return /[\da-z]/i.test((text[at - 1] ?? "") + (text[at + word.length] ?? "")) ? -1 : at;
}

export class IdGuesser {
  /** By kind of event and then by the pattern's text, least recently seen first. */
  readonly #patterns = new Map<string, Map<string, Sighting>>();
  /** Misses left to sit out, and how many the next useless guess costs. */
  #rest = 0;
  #penalty = 1;

  /** Offers, once each, the ids that are likely to follow `missed`. `take` says whether one was of use. */
  guess(missed: string, foresight: Foresight | undefined, take: (id: string) => boolean): void {
    const event = this.#rest-- > 0 ? undefined : foresight?.current();
    if (!event || !foresight) return;
    const patterns = this.#patterns.get(event.kind) ?? new Map<string, Sighting>();
    this.#patterns.set(event.kind, patterns);
    const pattern = patternOf(missed, event.words);
    const key = JSON.stringify(pattern);
    // A pattern that comes a second time is no accident.
    const repeated = patterns.delete(key) && pattern.length > 1;
    patterns.set(key, { pattern, repeated });
    for (const oldest of patterns.keys()) if (patterns.size > MOST_PATTERNS) patterns.delete(oldest);

    const offered = new Set<string>();
    let taken = 0;
    const believed = [...patterns.values()].filter((sighting) => sighting.repeated);
    for (const words of repeated ? foresight.upcoming(event.kind) : []) {
      for (const sighting of believed) {
        const id = sighting.pattern.map((part) => (typeof part === "number" ? words[part] : part)).join("");
        if (!offered.has(id) && take(id)) taken++;
        offered.add(id);
      }
    }
    if (repeated && taken > 0) this.#penalty = 1;
    else if (patterns.size === MOST_PATTERNS) this.#rest = this.#penalty = Math.min(2 * this.#penalty, 256);
  }
}
