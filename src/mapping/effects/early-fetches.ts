// In a run ahead, a fetcher runs while later blocks do, maybe of another chain. One that reads the chain or the store
// would store an answer from the wrong block, so it is found out here, and from then on called only in its turn.

import { AsyncLocalStorage } from "node:async_hooks";
import { interceptGlobals } from "../globals.js";

/** Enabled only during a run, since it slows every promise. */
const fetches = new AsyncLocalStorage<{ chainId: unknown; onRead(): void }>();

/** To be called wherever code reads something that depends on the block being handled. */
export function noteBlockRead(): void {
  fetches.getStore()?.onRead();
}

/** Until the returned function is called. */
export function watchEarlyFetches(): () => void {
  const restore = interceptGlobals(["store", "cache", "effect", "chainId"], (name, value) => {
    if (name === "chainId") return fetches.getStore()?.chainId ?? value;
    noteBlockRead();
    return value;
  });
  return () => {
    restore();
    fetches.disable();
  };
}

/** `fetcher`, with the `chainId` of the calling handler, and `onRead` for what else it should not have read. */
export function watched<Args extends unknown[]>(
  fetcher: (...args: Args) => unknown,
  onRead: () => void,
): (...args: Args) => unknown {
  const fetch = { chainId: Reflect.get(globalThis, "chainId"), onRead };
  return (...args) => fetches.run(fetch, fetcher, ...args);
}
