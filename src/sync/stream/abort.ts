import { setMaxListeners } from "node:events";

/** A controller whose signal a great many calls listen to, and which also aborts with `parent`. */
export function childController(parent?: AbortSignal): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  if (parent?.aborted) controller.abort(parent.reason);
  parent?.addEventListener("abort", () => controller.abort(parent.reason), { signal: controller.signal });
  return controller;
}

/** For a promise that may be awaited late or never. */
export function mayBeDropped<Value>(promise: Promise<Value>): Promise<Value> {
  promise.catch(() => {});
  return promise;
}
