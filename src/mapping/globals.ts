// Chains of any families share a thread, so the globals are those of the chain whose block is running.

import type { Cache, CommonGlobals } from "./public.js";

export interface Globals {
  /** These become plain properties of the global object, which the compiler can read at no cost. */
  common: Record<keyof CommonGlobals, unknown>;
  family: Record<string, unknown>;
}

let active: Globals | undefined;
/** The thread's own globals, and those of libraries, which are loaded only once. */
const lasting = new Set(Object.keys(globalThis));

export function createGlobals(common: Omit<Globals["common"], "cache">, family: Globals["family"]): Globals {
  for (const name of Object.keys(family)) {
    Object.defineProperty(globalThis, name, {
      configurable: true,
      get: () => active?.family[name],
      set: (value) => Object.defineProperty(active?.family, name, { value, configurable: true }),
    });
  }
  return { common: { ...common, cache: createCache() }, family };
}

/** Makes these the thread's globals, until another chain's block runs. */
export function useGlobals(globals: Globals): void {
  if (globals === active) return;
  for (const name of Object.keys(globals.common) as (keyof CommonGlobals)[]) {
    // A handler may have assigned to it.
    if (active) active.common[name] = Reflect.get(globalThis, name);
    Reflect.set(globalThis, name, globals.common[name]);
  }
  active = globals;
}

/** Passes each read of these common globals through `read`, until the returned function is called. */
export function interceptGlobals(names: string[], read: (name: string, value: unknown) => unknown): () => void {
  const values = new Map(names.map((name) => [name, Reflect.get(globalThis, name)]));
  for (const name of names) {
    Object.defineProperty(globalThis, name, {
      configurable: true,
      get: () => read(name, values.get(name)),
      set: (value) => values.set(name, value),
    });
  }
  return () => {
    for (const [name, value] of values) Object.defineProperty(globalThis, name, { value, writable: true });
  };
}

/** What `load` puts on the global object outlasts `dropAddedGlobals`. */
export function keepingGlobals<Result>(load: () => Result): Result {
  const before = new Set(Object.keys(globalThis));
  const result = load();
  for (const name of Object.keys(globalThis)) if (!before.has(name)) lasting.add(name);
  return result;
}

/** Before the thread's bundles are loaded afresh: what they kept on the global object is of blocks that run again. */
export function dropAddedGlobals(): void {
  for (const name of Object.keys(globalThis)) {
    if (!lasting.has(name) && !(active && name in active.common)) Reflect.deleteProperty(globalThis, name);
  }
}

function createCache(): Cache<Record<string, unknown>> {
  const values = new Map<string, unknown>();
  return {
    get: async (key) => values.get(String(key)),
    set: async (key, value) => void values.set(String(key), value),
  };
}
