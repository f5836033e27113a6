import type { HandlerGlobals } from "../arguments.js";

export type Globals = Record<keyof HandlerGlobals, unknown>;

let active: Globals | undefined;

/** Makes these the thread's globals, until another chain's mapping takes its turn. */
export function useGlobals(globals: Globals): void {
  if (!active) {
    for (const name of Object.keys(globals) as (keyof Globals)[]) {
      Object.defineProperty(globalThis, name, {
        configurable: true,
        get: () => active?.[name],
        set: (value) => Object.defineProperty(active, name, { value, configurable: true }),
      });
    }
  }
  active = globals;
}
