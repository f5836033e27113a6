// Calls the fetchers of one effect: so many at once, so many a second, and again after a failure.

import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { backoffMs } from "../../common/backoff.js";
import { ChainloomError, causesOf, messageOf } from "../../common/errors.js";
import type { Logger } from "../../common/log.js";
import type { EffectOptions } from "../public.js";

const DEFAULTS: Required<EffectOptions> = { concurrency: 32, rateLimit: 1000, retries: 10, timeoutMs: 30_000 };
const RULES: Record<string, [expected: string, fits: (value: number) => boolean]> = {
  concurrency: ["a whole number from 1 up", (value) => Number.isInteger(value) && value > 0],
  rateLimit: ["a number above 0", (value) => value > 0],
  retries: ["a whole number from 0 up, or Infinity", (value) => value >= 0 && Math.floor(value) === value],
  timeoutMs: ["a number from 1 to 2000000000", (value) => value >= 1 && value <= 2e9],
};
const FIRST_PAUSE_MS = 200;
const MAX_PAUSE_MS = 30_000;

export function readOptions(name: string, given: EffectOptions = {}): Required<EffectOptions> {
  const entries = Object.entries(given).filter(([, value]) => value !== undefined);
  for (const [key, value] of entries) {
    const [expected, fits] = Object.hasOwn(RULES, key) ? RULES[key] : [];
    if (typeof value === "number" && fits?.(value)) continue;
    const problem = expected ? `must be ${expected}` : `does not exist. There are: ${Object.keys(RULES).join(", ")}`;
    throw new ChainloomError("bad-effect", `The option ${key} of the effect "${name}" ${problem}.`);
  }
  return { ...DEFAULTS, ...Object.fromEntries(entries) };
}

export class FetchQueue {
  readonly #name: string;
  readonly #logger: Logger;
  readonly #limit = pLimit(1);
  readonly #starts = pLimit(1);
  #nextStart = 0;

  constructor(name: string, logger: Logger) {
    this.#name = name;
    this.#logger = logger;
  }

  /** A call keeps its place while it pauses, so a service that is failing gets fewer of them. */
  run(fetch: (signal: AbortSignal) => unknown, options: Required<EffectOptions>): Promise<unknown> {
    if (this.#limit.concurrency !== options.concurrency) this.#limit.concurrency = options.concurrency;
    return this.#limit(async () => {
      for (let failures = 0; ; failures++) {
        await this.#awaitTurn(options.rateLimit);
        try {
          return await withTimeout(fetch, options.timeoutMs);
        } catch (error) {
          const summary = `The effect "${this.#name}" has failed ${failures === 0 ? "once" : `${failures + 1} times`}`;
          const reason = [error, ...causesOf(error)].map(messageOf).join(": ");
          if (failures >= options.retries) {
            const advice = "Check its service, return null for what does not exist, or catch this error.";
            throw new ChainloomError("effect-failed", `${summary}. ${advice}\n${reason}`, { cause: error });
          }
          this.#logger[failures === 0 ? "debug" : "warn"](`${summary}, and is tried again: ${reason}`);
          await sleep(backoffMs(failures, FIRST_PAUSE_MS, MAX_PAUSE_MS));
        }
      }
    });
  }

  /** Each turn is counted from the last one's real start, so late timers cannot release a burst. */
  #awaitTurn(rateLimit: number): Promise<void> {
    return this.#starts(async () => {
      while (performance.now() < this.#nextStart) await sleep(Math.max(0, this.#nextStart - performance.now()));
      this.#nextStart = performance.now() + 1000 / rateLimit;
    });
  }
}

async function withTimeout(fetch: (signal: AbortSignal) => unknown, timeoutMs: number): Promise<unknown> {
  const controller = new AbortController();
  const { signal } = controller;
  const timer = setTimeout(() => controller.abort(new Error(`It gave no answer within ${timeoutMs} ms.`)), timeoutMs);
  try {
    return await Promise.race([fetch(signal), once(signal, "abort").then(() => signal.throwIfAborted())]);
  } finally {
    clearTimeout(timer);
  }
}
