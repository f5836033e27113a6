// The short timers and the `fetch` calls of mapping code. A block waits for them, since a save may follow.

import { log } from "../common/log.js";
import { type Resolvers, withResolvers } from "../common/promises.js";

/** A timer this long is taken for a time-out, which code often leaves running. */
const MIN_TIME_OUT_MS = 1000;
/** Work that has started more work this often in one block is a loop that polls. */
const MAX_ROUNDS = 50;
const BODY_READERS = ["arrayBuffer", "blob", "json", "text"] as const;

const running = new Map<unknown, Resolvers<void>>();
let isWatched = true;

function begin(work: unknown): void {
  if (isWatched) running.set(work, withResolvers());
}

function end(work: unknown): void {
  running.get(work)?.resolve();
  running.delete(work);
}

function watch<Result>(work: Promise<Result>): Promise<Result> {
  begin(work);
  return work.finally(() => end(work));
}

function watchBody(response: Response): Response {
  for (const name of BODY_READERS) {
    const read: () => Promise<unknown> = response[name];
    Object.defineProperty(response, name, { configurable: true, value: () => watch(read.call(response)) });
  }
  return response;
}

/** What a bundle sees in place of these globals. The proxy keeps what `util.promisify` looks for. */
export const watchedGlobals = {
  setTimeout: new Proxy(setTimeout, {
    apply(
      start,
      _,
      [callback, delayMs, ...args]: [(...args: unknown[]) => void, number?, ...unknown[]],
    ): NodeJS.Timeout {
      const timer = start(callback, delayMs, ...args);
      if (Number(delayMs) >= MIN_TIME_OUT_MS) return timer;
      begin(timer);
      // Timers of one length fire in order. This one also ends the wait for a timer that is cancelled unseen.
      start(end, delayMs, timer);
      return timer;
    },
  }),
  clearTimeout(timer?: NodeJS.Timeout): void {
    clearTimeout(timer);
    end(timer);
  },
};

/** For a thread in which only mapping code calls `fetch`. */
export function watchFetch(): void {
  const send = fetch;
  globalThis.fetch = (...request) => watch(send(...request).then(watchBody));
}

/** A promise for what is under way, if anything is. `round` counts the waits in one block. */
export function backgroundWork(round: number): Promise<unknown> | undefined {
  if (running.size === 0) return undefined;
  if (round < MAX_ROUNDS) return Promise.all([...running.values()].map(({ promise }) => promise));
  isWatched = false;
  running.clear();
  log.warn(
    "The handlers' timers or fetch calls never end, so blocks no longer wait for them. Await any that save rows.",
  );
  return undefined;
}
