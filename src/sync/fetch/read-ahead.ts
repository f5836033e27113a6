import { LRUCache } from "lru-cache";
import type { LogQuery } from "../logs/types.js";
import { blocksWithin } from "../payload/log-blocks.js";
import type { LogBlock } from "../payload/log-codec.js";

/** The logs of one query, up to height `to`. */
export interface Piece {
  to: number;
  blocks: LogBlock[];
  /** They came from every contract. */
  wide: boolean;
  /** Guessed children whose logs it lacks. */
  skipped: string[];
}

interface Read {
  from: number;
  upTo: number;
  piece: Promise<Piece>;
}

/** A range to read, and how far past it the same query could be read in one call. */
export interface Wanted {
  from: number;
  upTo: number;
  reach(): number;
}

const QUERIES_KEPT = 16;

/** Ranges are as narrow as the densest query needs. A sparser one, such as a factory's, is read for many at once. */
export class ReadAhead {
  readonly #newest = new LRUCache<string, Read>({ max: QUERIES_KEPT });

  async read(query: LogQuery, wanted: Wanted, readUpTo: (height: number) => Promise<Piece>): Promise<Piece> {
    const { from, upTo } = wanted;
    const key = JSON.stringify(query);
    let read = this.#newest.get(key);
    if (read && from < read.from) return readUpTo(upTo);
    if (!read || from > read.upTo) {
      // A query that is new may be gone by the next range, as when many sources begin one after the other.
      const reach = read ? Math.max(upTo, wanted.reach()) : upTo;
      read = { from, upTo: reach, piece: readUpTo(reach) };
      this.#newest.set(key, read);
    }
    const piece = await read.piece;
    read.upTo = piece.to;
    if (from > piece.to) return this.read(query, wanted, readUpTo);
    const to = Math.min(piece.to, upTo);
    return { ...piece, to, blocks: blocksWithin(piece.blocks, from, to) };
  }
}
