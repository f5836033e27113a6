// Bounds the memory that the service holds on behalf of its clients, all of them together.

import type { GraphQLError } from "graphql";
import { overLimit } from "./errors.js";
import type { Limits } from "./settings.js";

/** Whatever holds memory. One with `evict` can be made to give it up. */
export interface Holder {
  evict?(): void;
  /** Stands for the client, under `--rate-limit`. */
  readonly owner?: object;
}

/** A client that has left data unread for this long gives way when memory is short. */
const MIN_EVICTION_AGE_MS = 2_000;
/** Large answers leave room for events and small ones. */
const SHARE_FOR_LARGE = 0.9;
const MAX_SMALL_BYTES = 65_536;
const SHARE_FOR_LASTING = 0.75;
const SHARE_FOR_ONE_CLIENT = SHARE_FOR_LASTING / 2;
/** A request is held as bytes, as text, parsed and coerced. */
export const REQUEST_EXPANSION = 8;
/** A request up to this size is always taken. The limits on connections and operations bound those. */
export const MAX_UNCOUNTED_BYTES = 1_024;

export class MemoryPool {
  /** Oldest first. */
  readonly #holdings = new Map<Holder, { bytes: number; since: number }>();
  readonly #usedByOwner = new WeakMap<object, number>();
  #used = 0;
  readonly #limits: Limits;

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  get used(): number {
    return this.#used;
  }

  /** Subscriptions are refused from here on, or they would leave no room for requests. */
  get isNearlyFull(): boolean {
    return this.#used > this.#capacity * SHARE_FOR_LASTING;
  }

  get #capacity(): number {
    return this.#limits.maxMemoryBytes / 2;
  }

  /** Sets how much `holder` has. False if there is no room for that, and then it keeps what it had. */
  hold(holder: Holder, bytes: number): boolean {
    if (bytes === 0) {
      this.release(holder);
      return true;
    }
    const holding = this.#holdings.get(holder) ?? { bytes: 0, since: performance.now() };
    const share = bytes > MAX_SMALL_BYTES ? SHARE_FOR_LARGE : 1;
    const more = bytes - holding.bytes;
    if (more > 0 && (this.#isOverShare(holder, more) || !this.#makeRoom(holder, more, share))) return false;
    this.#count(holder, more);
    holding.bytes = bytes;
    this.#holdings.set(holder, holding);
    return true;
  }

  release(holder: Holder): void {
    this.#count(holder, -(this.#holdings.get(holder)?.bytes ?? 0));
    this.#holdings.delete(holder);
  }

  refusal(): GraphQLError {
    return overLimit("maxMemoryBytes", this.#limits, 503);
  }

  #count({ owner }: Holder, bytes: number): void {
    this.#used += bytes;
    if (owner) this.#usedByOwner.set(owner, (this.#usedByOwner.get(owner) ?? 0) + bytes);
  }

  #isOverShare({ owner }: Holder, bytes: number): boolean {
    const owned = (owner && this.#usedByOwner.get(owner)) ?? 0;
    return owned > 0 && owned + bytes > this.#capacity * SHARE_FOR_ONE_CLIENT;
  }

  #makeRoom(asker: Holder, bytes: number, share: number): boolean {
    // A request or answer within its own limits always fits into an empty pool.
    const fits = (): boolean => this.#used === 0 || this.#used + bytes <= this.#capacity * share;
    if (fits()) return true;
    for (const [holder, { since }] of this.#holdings) {
      if (fits() || performance.now() - since < MIN_EVICTION_AGE_MS) break;
      if (holder === asker || !holder.evict) continue;
      this.release(holder);
      holder.evict();
    }
    return fits();
  }
}

/** Each has half of the limit, so that subscriptions, which last, cannot crowd out answers. */
export interface Memory {
  /** Requests under way, and subscriptions. */
  input: MemoryPool;
  /** Answers and events that have not been read, and messages that have not arrived whole. */
  output: MemoryPool;
}

export function createMemory(limits: Limits): Memory {
  return { input: new MemoryPool(limits), output: new MemoryPool(limits) };
}
