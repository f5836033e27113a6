// The statements of all subscriptions. Together they use half of the connections, and leave the rest to queries.

import { setTimeout as sleep } from "node:timers/promises";
import pLimit, { type LimitFunction } from "p-limit";
import { codeOf } from "../../common/errors.js";
import { type FeedPage, readFeedPage } from "../../database/change-feed.js";
import type { Reader, RunStatement, TextRow } from "../../database/reader-types.js";
import type { Layout } from "../../database/types.js";
import type { Quota } from "../access/quota.js";

const RETRY_MS = 500;

/** Repeats `read` through an outage of the database, for as long as it is wanted. The changes wait there. */
export async function withRetry<Result>(read: () => Promise<Result>, isWanted: () => boolean): Promise<Result> {
  for (;;) {
    try {
      return await read();
    } catch (error) {
      if (!["database-unreachable", "overloaded"].includes(codeOf(error) ?? "") || !isWanted()) throw error;
      await sleep(RETRY_MS, undefined, { ref: false });
    }
  }
}

/** Work that serves several clients waits in the shortest of their queues, so that none of them delays another. */
export function inShortestQueue<Result>(quotas: (Quota | undefined)[], work: () => Promise<Result>): Promise<Result> {
  const length = (queue: LimitFunction): number => queue.activeCount + queue.pendingCount;
  let shortest: LimitFunction | undefined;
  for (const quota of quotas) {
    if (quota && (!shortest || length(quota.feedQueue) < length(shortest))) shortest = quota.feedQueue;
  }
  return shortest ? shortest(work) : work();
}

export class FeedReads {
  /** Bounds the deliveries under way, each of which holds a copy of a page while it waits for statements. */
  readonly deliveries: LimitFunction;
  readonly #limit: LimitFunction;
  readonly #waiting = new Map<string, Promise<TextRow[]>>();
  readonly #pages = new Map<string, Promise<FeedPage>>();
  readonly #reader: Reader;

  constructor(reader: Reader, maxConnections: number) {
    this.#reader = reader;
    this.#limit = pLimit(Math.ceil(maxConnections / 2));
    this.deliveries = pLimit(maxConnections);
  }

  readonly run: RunStatement = (text, values) => this.#limit(() => this.#reader.run(text, values));

  /** Callers of the same statement share it, until it begins. */
  readonly runShared: RunStatement = (text, values) => {
    const key = JSON.stringify([text, values]);
    const read =
      this.#waiting.get(key) ??
      this.#limit(() => {
        // Whoever asks from now on may know of a commit that this statement does not see.
        this.#waiting.delete(key);
        return this.#reader.run(text, values);
      });
    this.#waiting.set(key, read);
    return read;
  };

  /** Filters of different shapes share it. */
  page(layout: Layout, entity: string, after: number): Promise<FeedPage> {
    const key = JSON.stringify([layout.schema, entity, after]);
    const page =
      this.#pages.get(key) ?? readFeedPage(this.run, layout, entity, after).finally(() => this.#pages.delete(key));
    this.#pages.set(key, page);
    return page;
  }
}
