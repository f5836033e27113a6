import { LRUCache } from "lru-cache";
import type { PackedBlock } from "../../chain/blocks.js";
import { blocksWithin } from "../payload/blocks.js";

/** The items of one filter, up to height `to`. */
export interface FilterAnswer {
  to: number;
  blocks: PackedBlock[];
  /** They were fetched for any key. */
  wildcard: boolean;
  /** Guessed children whose items it lacks. */
  skipped: string[];
}

interface Read {
  from: number;
  upTo: number;
  answer: Promise<FilterAnswer>;
}

/** A range to read, and how far past it the same filter could be read in one call. */
export interface Wanted {
  from: number;
  upTo: number;
  reach(): number;
}

const MAX_FILTERS = 16;

/** Ranges are as narrow as the densest filter needs. A sparser one, such as a factory's, is read for many at once. */
export class ReadAhead {
  readonly #newest = new LRUCache<string, Read>({ max: MAX_FILTERS });

  async read(
    filter: unknown,
    wanted: Wanted,
    readUpTo: (height: number) => Promise<FilterAnswer>,
  ): Promise<FilterAnswer> {
    const { from, upTo } = wanted;
    const key = JSON.stringify(filter);
    let read = this.#newest.get(key);
    if (read && from < read.from) return readUpTo(upTo);
    if (!read || from > read.upTo) {
      // A filter that is new may be gone by the next range, as when many sources begin one after the other.
      const reach = read ? Math.max(upTo, wanted.reach()) : upTo;
      read = { from, upTo: reach, answer: readUpTo(reach) };
      this.#newest.set(key, read);
    }
    const answer = await read.answer;
    read.upTo = answer.to;
    if (from > answer.to) return this.read(filter, wanted, readUpTo);
    const to = Math.min(answer.to, upTo);
    return { ...answer, to, blocks: blocksWithin(answer.blocks, from, to) };
  }
}
