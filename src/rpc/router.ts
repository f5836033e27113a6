import type { Logger } from "../common/log.js";
import { onAbort } from "./abort.js";
import { Attempts } from "./attempts.js";
import { type Endpoint, TurnedAway } from "./endpoint.js";
import { closedError, expectRpcError, type RpcError, TOO_BIG } from "./error.js";
import type { Route, Send } from "./types.js";

const WARN_AFTER_MS = 2000;
const WARN_EVERY_MS = 30_000;
const MAX_SLEEP_MS = 60_000;
/** A primary endpoint is passed over while more of its requests than this fail. */
const PRIMARY_FAILURE_SHARE = 0.5;
const FAILURE_PENALTY = 20;
/** Ranks are told apart by adding this much to an expected time in milliseconds. */
const RANK = 1e9;

/** Takes each call to the endpoint that should answer it soonest, and on from there until one does. */
export class Router {
  readonly #endpoints: Endpoint[];
  readonly #logger: Logger;
  readonly #heldUp = new Set<Attempts>();
  readonly #sleepers = new Set<() => void>();
  #warnedAt = Number.NEGATIVE_INFINITY;
  #closed = false;

  constructor(endpoints: Endpoint[], logger: Logger) {
    this.#endpoints = endpoints;
    this.#logger = logger;
  }

  async run<Result>(route: Route, attempt: (endpoint: Endpoint, send: Send) => Promise<Result>): Promise<Result> {
    const { signal, urgent, only } = route;
    const endpoints = only ? this.#endpoints.filter((endpoint) => endpoint === only) : this.#endpoints;
    const attempts = new Attempts(route, endpoints);
    try {
      for (;;) {
        signal?.throwIfAborted();
        if (this.#closed) throw closedError();
        const endpoint = choose(endpoints, route, attempts);
        if (!endpoint) {
          await this.#waitForOne(endpoints, attempts, signal);
          continue;
        }
        const impatient = !attempts.patient && endpoints.some((other) => other !== endpoint && other.up);
        const send: Send = (method, params, options) =>
          endpoint.call({ method, params }, { ...options, signal, urgent, impatient });
        try {
          const result = await attempt(endpoint, send);
          endpoint.dispatcher.stats.ended(false, performance.now());
          return result;
        } catch (thrown) {
          const error = expectRpcError(thrown);
          if (error instanceof TurnedAway) continue;
          blame(endpoint, route, error);
          attempts.failed(endpoint, error);
          this.#logger.debug(`${error.message}. Trying again.`);
          if (attempts.total > 1) this.#noteHeldUp(attempts);
        }
      }
    } finally {
      this.#heldUp.delete(attempts);
    }
  }

  waitingFor(): string | undefined {
    const reason = this.#holdUp();
    return reason && `an endpoint. ${reason}`;
  }

  #holdUp(): string | undefined {
    for (const attempts of this.#heldUp) return attempts.describe();
    const now = performance.now();
    const inUse = this.#endpoints.filter((endpoint) => endpoint.up);
    if (inUse.length === 0 || !inUse.every(({ dispatcher }) => dispatcher.rateLimit.pausedUntil > now))
      return undefined;
    return inUse.map(({ name }) => `${name} is limiting the rate of calls.`).join(" ");
  }

  /** Resolves when an endpoint's state changes, the signal aborts, or the time is up. */
  sleep(milliseconds: number, signal: AbortSignal | undefined): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        unlisten();
        this.#sleepers.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, Math.min(MAX_SLEEP_MS, Math.max(1, Math.ceil(milliseconds))));
      const unlisten = onAbort(signal, wake);
      this.#sleepers.add(wake);
    });
  }

  wake(): void {
    for (const wake of this.#sleepers) wake();
  }

  close(): void {
    this.#closed = true;
    this.wake();
  }

  #waitForOne(endpoints: Endpoint[], attempts: Attempts, signal: AbortSignal | undefined): Promise<void> {
    const times = endpoints.filter((endpoint) => endpoint.up).map((it) => readyAt(it, endpoints, attempts));
    if (times.length === 0) attempts.foundNone();
    const milliseconds = Math.min(...times) - performance.now();
    if (milliseconds > 500) this.#noteHeldUp(attempts, times.length > 0 ? milliseconds : 0);
    return this.sleep(milliseconds, signal);
  }

  #noteHeldUp(attempts: Attempts, stillToWaitMs = 0): void {
    this.#heldUp.add(attempts);
    const now = performance.now();
    if (now + stillToWaitMs - attempts.startedAt < WARN_AFTER_MS || now - this.#warnedAt < WARN_EVERY_MS) return;
    const reason = attempts.describe();
    if (!reason) return;
    this.#warnedAt = now;
    this.#logger.warn(`Waiting for an endpoint, and still trying. ${reason}`);
  }
}

/** A call waits in a paused endpoint's queue only if no other could take it meanwhile. */
function readyAt(endpoint: Endpoint, endpoints: Endpoint[], attempts: Attempts): number {
  return Math.max(attempts.notBefore(endpoint), endpoints.length > 1 ? endpoint.dispatcher.rateLimit.pausedUntil : 0);
}

function choose(endpoints: Endpoint[], route: Route, attempts: Attempts): Endpoint | undefined {
  const now = performance.now();
  const ready = endpoints.filter((endpoint) => endpoint.up && readyAt(endpoint, endpoints, attempts) <= now);
  if (ready.length <= 1) return ready[0];
  const bestHead = Math.max(...ready.map(({ head }) => head));
  const costs = ready.map((endpoint) => {
    const trails = route.newest === true && endpoint.head < bestHead;
    return (attempts.failuresOn(endpoint) + Number(trails)) * 2 * RANK + costOf(endpoint, route, now);
  });
  return ready[costs.indexOf(Math.min(...costs))];
}

function costOf(endpoint: Endpoint, route: Route, now: number): number {
  const { method, height, oldest = height, urgent = false } = route;
  const { dispatcher, capabilities } = endpoint;
  const failureShare = dispatcher.stats.failureShare(now);
  const unable = capabilities.lacks(method, oldest) || (height !== undefined && capabilities.isBehind(height));
  const preferred = endpoint.options.primary && failureShare < PRIMARY_FAILURE_SHARE;
  const rank = (unable ? 4 : 0) + (preferred ? 0 : 1);
  const mayLag = height !== undefined && capabilities.head < height;
  const calls = (route.effort?.(endpoint) ?? 1) + (mayLag ? 1 : 0);
  return rank * RANK + dispatcher.expectedTime(method, urgent, now) * calls * (1 + FAILURE_PENALTY * failureShare);
}

function blame(endpoint: Endpoint, { method, height, oldest = height }: Route, { meaning }: RpcError): void {
  if (meaning === "method-unsupported") endpoint.capabilities.noteLack(method);
  else if (meaning === "history-pruned" && oldest !== undefined) endpoint.capabilities.noteLack(method, oldest);
  if (meaning !== "execution-failed" && !TOO_BIG.includes(meaning)) {
    endpoint.dispatcher.stats.ended(true, performance.now());
  }
}
