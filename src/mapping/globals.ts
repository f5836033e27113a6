// Chains of any families share a thread, so the globals are those of the chain whose block is running.

import type { Cache, CommonGlobals } from "./public.js";

export interface Globals {
  /** These become plain properties of the global object, which the compiler can read at no cost. */
  common: Record<keyof CommonGlobals, unknown>;
  family: Record<string, unknown>;
}

let active: Globals | undefined;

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

function createCache(): Cache<Record<string, unknown>> {
  const values = new Map<string, unknown>();
  return {
    get: async (key) => values.get(String(key)),
    set: async (key, value) => void values.set(String(key), value),
  };
}
