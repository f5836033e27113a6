import type { Model } from "../project/model.js";
import { Store } from "./store.js";
import type { HandlerStore } from "./types.js";

/** The real store over a database that stays empty, since nothing is ever committed. */
export function createMemoryStore(model: Model): HandlerStore {
  const source = { find: async () => "[]", walk: async () => ({ rows: "[]" }), tableBytes: async () => 0 };
  const unlimited = Number.POSITIVE_INFINITY;
  return new Store(model, source, { history: "off", multiChain: false, queryLimit: unlimited, cacheBytes: unlimited })
    .forHandlers;
}
