// What one client may use under `--rate-limit`: requests, the cost of its queries, and a share of the connections
// and of the subscriptions.

import { GraphQLError } from "graphql";
import pLimit, { type LimitFunction } from "p-limit";

export interface QuotaLimits {
  requestsPerSecond: number;
  costPerSecond: number;
  maxConnections: number;
  maxQueue: number;
}

/** A client that ignores a refusal would send its next request as soon as it has one. */
export const REFUSAL_DELAY_MS = 100;
/** How many seconds of its budget for cost a client may spend at once. */
const COST_BURST_SECONDS = 10;
/** A count or an aggregate returns few rows however many it reads, so time in the database costs too. */
const COST_PER_MS = 100;

/** A token bucket that can be overdrawn, since what a query costs is known only afterwards. */
class Bucket {
  #tokens: number;
  #filledAt = performance.now();
  readonly #perSecond: number;
  readonly #capacity: number;

  constructor(perSecond: number, capacity: number) {
    this.#perSecond = perSecond;
    this.#capacity = capacity;
    this.#tokens = capacity;
  }

  /** Until there is a whole token. */
  secondsToWait(): number {
    const now = performance.now();
    this.#tokens = Math.min(this.#capacity, this.#tokens + ((now - this.#filledAt) * this.#perSecond) / 1000);
    this.#filledAt = now;
    return Math.max(0, Math.ceil((1 - this.#tokens) / this.#perSecond));
  }

  take(tokens: number): void {
    this.#tokens -= tokens;
  }
}

function tooMany(limit: string, retryAfter: number): GraphQLError {
  const http = { status: 429, headers: { "retry-after": String(retryAfter) } };
  return new GraphQLError(`Over the limit of ${limit}. Try again in ${retryAfter} s.`, {
    extensions: { code: "RATE_LIMITED", retryAfter, http },
  });
}

export class Quota {
  /** The work for its subscriptions waits here, and so takes only a few places in the queue that all clients share. */
  readonly feedQueue: LimitFunction;
  #subscriptions = 0;
  readonly #requests: Bucket;
  readonly #cost: Bucket;
  /** The client's statements wait here, and not in the queue that all clients share. */
  readonly #limit: LimitFunction;
  readonly #limits: QuotaLimits;

  constructor(limits: QuotaLimits) {
    this.#limits = limits;
    this.#requests = new Bucket(limits.requestsPerSecond, limits.requestsPerSecond);
    this.#cost = new Bucket(limits.costPerSecond, limits.costPerSecond * COST_BURST_SECONDS);
    this.#limit = pLimit(Math.ceil(limits.maxConnections / 2));
    this.feedQueue = pLimit(Math.ceil(limits.maxConnections / 4));
  }

  /** Counts a request, or throws its refusal. */
  admit(count = 1): void {
    const { requestsPerSecond, maxQueue } = this.#limits;
    this.#checkCost();
    const seconds = this.#requests.secondsToWait();
    if (seconds > 0) throw tooMany(`${requestsPerSecond} requests a second (--rate-limit)`, seconds);
    if (this.#limit.pendingCount > maxQueue) throw tooMany(`${maxQueue} waiting statements (--query-queue-limit)`, 1);
    this.#requests.take(count);
  }

  /** Counts the further operations of a batch that was admitted. */
  addRequests(count: number): void {
    this.#requests.take(count);
  }

  /** Returns the function that gives it back. A client gets no more than are `free`, so some remain for a newcomer. */
  addSubscription(free: number): () => void {
    if (this.#subscriptions >= free)
      throw tooMany(`${this.#subscriptions} subscriptions, which is one client's share (--subscription-limit)`, 1);
    this.#subscriptions++;
    return () => void this.#subscriptions--;
  }

  /** `cost` is in the rows that `work` could return. */
  run<Result>(cost: number, work: () => Promise<Result>): Promise<Result> {
    return this.#limit(async () => {
      this.#checkCost();
      this.#cost.take(cost);
      const startedAt = performance.now();
      try {
        return await work();
      } finally {
        this.#cost.take(Math.max(0, (performance.now() - startedAt) * COST_PER_MS - cost));
      }
    });
  }

  #checkCost(): void {
    const seconds = this.#cost.secondsToWait();
    if (seconds > 0) throw tooMany(`${this.#limits.costPerSecond} rows of cost a second (--rate-limit-cost)`, seconds);
  }
}
