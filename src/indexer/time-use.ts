// Where a loop's time goes. Endpoints, handlers and commits work side by side, so only waiting counts against one of them.

import { performance } from "node:perf_hooks";

/** In milliseconds, or as shares of the whole. */
export type TimeUse = Record<"endpoints" | "handlers" | "database", number>;

/** Older time counts for less, by a factor of e for each such span. */
const FADE_MS = 10_000;

export const NO_TIME: TimeUse = { endpoints: 0, handlers: 0, database: 0 };

function totalOf({ endpoints, handlers, database }: TimeUse): number {
  return endpoints + handlers + database;
}

function scaled({ endpoints, handlers, database }: TimeUse, factor: number): TimeUse {
  return { endpoints: endpoints * factor, handlers: handlers * factor, database: database * factor };
}

export function addRecent(earlier: TimeUse, recent: TimeUse): TimeUse {
  const sum = scaled(earlier, Math.exp(-totalOf(recent) / FADE_MS));
  for (const part of ["endpoints", "handlers", "database"] as const) sum[part] += recent[part];
  return sum;
}

export function sharesOf(time: TimeUse): TimeUse | undefined {
  return totalOf(time) > 0 ? scaled(time, 1 / totalOf(time)) : undefined;
}

/** On the handlers' thread. Idle time is the database's while the loop needs its answer, and otherwise the endpoints'. */
export class Stopwatch {
  #time = { ...NO_TIME };
  #seen = performance.eventLoopUtilization();
  #databaseWaits = 0;

  async awaitDatabase<Result>(answer: Promise<Result>): Promise<Result> {
    this.#count("handlers");
    this.#databaseWaits++;
    try {
      return await answer;
    } finally {
      this.#count("handlers");
      this.#databaseWaits--;
    }
  }

  /** For a call that blocks the thread, which would otherwise look like work. */
  blockOnEndpoints<Result>(call: () => Result): Result {
    this.#count("handlers");
    try {
      return call();
    } finally {
      this.#count("endpoints");
    }
  }

  /** The time since the last call. */
  take(): TimeUse {
    this.#count("handlers");
    const time = this.#time;
    this.#time = { ...NO_TIME };
    return time;
  }

  #count(activeAs: keyof TimeUse): void {
    const now = performance.eventLoopUtilization();
    this.#time[activeAs] += now.active - this.#seen.active;
    this.#time[this.#databaseWaits > 0 ? "database" : "endpoints"] += now.idle - this.#seen.idle;
    this.#seen = now;
  }
}
