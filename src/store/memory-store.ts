import { clashError, findClash } from "../database/unique.js";
import type { Model } from "../project/model.js";
import { Store } from "./store.js";
import type { HandlerStore } from "./types.js";

export interface MemoryStore extends HandlerStore {
  /** Throws as a commit would if the writes since the last call have given two rows one unique value. */
  endBlock(block: { chainId: string; height: number }): void;
}

/** The real store over a database that stays empty, since nothing is ever committed. */
export function createMemoryStore(model: Model): MemoryStore {
  const source = { find: async () => "[]", walk: async () => ({ rows: "[]" }), tableBytes: async () => 0 };
  const unlimited = Number.POSITIVE_INFINITY;
  const settings = { history: "off", multiChain: false, queryLimit: unlimited, cacheBytes: unlimited } as const;
  const store = new Store(model, source, settings);
  /** For each unique index, the key of each row. */
  const keysByIndex = new Map<string, Map<string, string | null>>();

  function endBlock(block: { chainId: string; height: number }): void {
    for (const entity of model.entities) {
      for (const writes of store.takeUniqueWrites(entity.name)) {
        const index = `${entity.name} ${writes.fields}`;
        const keys = keysByIndex.get(index) ?? new Map<string, string | null>();
        keysByIndex.set(index, keys);
        const clash = writes.ids.length > 0 && findClash(writes, keys);
        for (const [i, id] of writes.ids.entries()) keys.set(id, writes.keys[i]);
        if (clash) throw clashError(entity, writes, clash, block);
      }
    }
  }
  return { ...store.forHandlers, endBlock };
}
