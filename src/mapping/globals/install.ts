import type { HandlerGlobals } from "../arguments.js";

export type Globals = Record<keyof HandlerGlobals, unknown>;

let active: Globals | undefined;
/** Those that are no getters are plain properties of the global object, which the compiler can read at no cost. */
const plainNames: (keyof Globals)[] = [];

/** Makes these the thread's globals, until another chain's mapping takes its turn. */
export function useGlobals(globals: Globals): void {
  if (globals === active) return;
  if (!active) declareGlobals(globals);
  for (const name of plainNames) {
    // A handler may have assigned to it.
    if (active) active[name] = Reflect.get(globalThis, name);
    Reflect.set(globalThis, name, globals[name]);
  }
  active = globals;
}

function declareGlobals(globals: Globals): void {
  for (const name of Object.keys(globals) as (keyof Globals)[]) {
    if (!Object.getOwnPropertyDescriptor(globals, name)?.get) plainNames.push(name);
    else {
      Object.defineProperty(globalThis, name, {
        configurable: true,
        get: () => active?.[name],
        set: (value) => Object.defineProperty(active, name, { value, configurable: true }),
      });
    }
  }
}
