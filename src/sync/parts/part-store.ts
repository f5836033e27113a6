import { LRUCache } from "lru-cache";
import type { BlockPlace, Part, PartName } from "../../chain/blocks.js";
import type { ChainCache, PartFinder } from "../cache/chain-cache.js";
import { partKey, sizeOfParts } from "../payload/payload.js";

export interface CacheCounts {
  hits: number;
  misses: number;
}

export type StoredParts = (block: BlockPlace, name: PartName) => Part | undefined;

const RECENT_BYTES = 16 * 1024 * 1024;

interface RecentBlock {
  parts: Map<string, Part>;
  bytes: number;
}

/** Parts that were fetched before: by block hash in memory while they may be orphaned, and on disk once final. */
export class PartStore {
  readonly #cache: ChainCache | undefined;
  readonly #counts: CacheCounts;
  readonly #recent = new LRUCache<string, RecentBlock>({ maxSize: RECENT_BYTES, sizeCalculation: (b) => b.bytes });

  constructor(cache: ChainCache | undefined, counts: CacheCounts) {
    this.#cache = cache;
    this.#counts = counts;
  }

  async open(kinds: Iterable<string>, from: number, to: number, final: boolean): Promise<StoredParts> {
    const cache = final ? this.#cache : undefined;
    const finders = new Map<string, PartFinder>();
    if (cache) for (const kind of kinds) finders.set(kind, await cache.parts(kind, from, to));
    return ({ height, hash }, name) =>
      this.#recent.get(hash ?? "")?.parts.get(partKey(name)) ?? finders.get(name.kind)?.(height, name.id);
  }

  count(hit: boolean, final: boolean): void {
    if (final && this.#cache) this.#counts[hit ? "hits" : "misses"]++;
  }

  keep(hash: string, parts: Part[], final: boolean): void {
    if (final) {
      this.#cache?.put([], parts);
      return;
    }
    const before = this.#recent.get(hash) ?? { parts: new Map(), bytes: 256 };
    for (const part of parts) before.parts.set(partKey(part), part);
    this.#recent.set(hash, { parts: before.parts, bytes: before.bytes + sizeOfParts(parts) + 200 * parts.length });
  }

  /** The block has become final. */
  finalize(hash: string): void {
    this.#cache?.put([], [...(this.#recent.get(hash)?.parts.values() ?? [])]);
    this.#recent.delete(hash);
  }
}
