const listenersOf = new WeakMap<AbortSignal, Set<() => void>>();

/** Thousands of calls share one signal, and an `EventTarget` is slow with that many listeners. Returns the undo. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (!signal) return () => {};
  const listeners = listenersOf.get(signal) ?? new Set();
  if (!listenersOf.has(signal)) {
    listenersOf.set(signal, listeners);
    signal.addEventListener("abort", () => {
      for (const each of listeners) each();
    });
  }
  listeners.add(listener);
  return () => listeners.delete(listener);
}
