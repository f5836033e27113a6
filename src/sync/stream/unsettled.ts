import { LRUCache } from "lru-cache";
import type { ChainCache } from "../cache/chain-cache.js";
import type { LogRange } from "../cache/write-buffer.js";
import type { PartStore } from "../fetch/part-store.js";
import { blocksWithin } from "../payload/log-blocks.js";
import { sizeOfBlocks } from "../payload/log-codec.js";
import { withoutUnborn } from "../plan/plan.js";
import type { BlockRef } from "../types.js";
import type { Stretch } from "./assembler.js";

interface Held {
  ranges: LogRange[];
  hashes: string[];
}

const HELD_BYTES = 16 * 1024 * 1024;

function sizeOf({ ranges, hashes }: Held): number {
  const ofRange = ({ query, blocks }: LogRange): number => sizeOfBlocks(blocks) + 16 * (query.addresses?.length ?? 0);
  return ranges.reduce((sum, range) => sum + ofRange(range), 512 + 128 * hashes.length);
}

/** Holds what was fetched near the head until it is final and may be cached. What does not fit is fetched again. */
export class Unsettled {
  readonly #cache: ChainCache | undefined;
  readonly #store: PartStore;
  readonly #byLastHash = new LRUCache<string, Held>({ maxSize: HELD_BYTES, sizeCalculation: sizeOf });

  constructor(cache: ChainCache | undefined, store: PartStore) {
    this.#cache = cache;
    this.#store = store;
  }

  /** `last` is the last block of the segment that the stretch belongs to. */
  hold(last: BlockRef, { from, to, needs, wide, blocks }: Stretch): void {
    if (!this.#cache || from > to) return;
    const within = blocksWithin(blocks, from, to);
    const withLogs = within.filter((block) => block.count > 0);
    const ranges = needs.logs.flatMap((need) => {
      const { query, template } = need;
      const asked = template && wide.includes(template) ? [{ topics: query.topics }] : withoutUnborn(query, need, to);
      return asked.map((each) => ({ query: each, from, to, blocks: withLogs }));
    });
    const before = this.#byLastHash.peek(last.hash) ?? { ranges: [], hashes: [] };
    const hashes = [...before.hashes, ...within.map((block) => block.hash)];
    this.#byLastHash.set(last.hash, { ranges: [...before.ranges, ...ranges], hashes });
  }

  /** The segment that ends in `last` is canonical and final. */
  settle(last: BlockRef): void {
    const held = this.#byLastHash.get(last.hash);
    if (!held) return;
    this.#byLastHash.delete(last.hash);
    this.#cache?.put(held.ranges, []);
    for (const hash of held.hashes) this.#store.settle(hash);
  }
}
