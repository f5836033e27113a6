// Merges the blocks of a loop's chains by time.

import { STALL_MS } from "./chain-errors.js";
import type { Feed } from "./feed.js";

/** What the order reads of a chain's feed. */
export type FeedState = Pick<
  Feed,
  "peek" | "nextTime" | "position" | "ended" | "failure" | "isCaughtUp" | "nearHeadSince"
>;

/** How long a block near its chain's head waits for an earlier one that may never come. */
const HEAD_WAIT_MS = 500;

/**
 * The next block is the earliest by time, and among equals that of the first chain in the list. It has to wait while a
 * chain that has no block yet could still come up with an earlier one. Only the strict order waits without end.
 */
export class BlockOrder<Chain extends { feed: FeedState }> {
  /** The newest time for which handlers have run, in Unix ms. A block before it is out of order already. */
  reached = 0;
  /** The chain that the last call of `next` had to wait for. */
  awaited: Chain | undefined;
  /** When that wait ends by itself, as `performance.now()` counts. */
  retryAt = Number.POSITIVE_INFINITY;
  readonly #chains: Chain[];
  readonly #isStrict: boolean;
  /** Since when each chain has had no block, and when it last moved on through empty ones. */
  readonly #waits = new Map<Chain, { since: number; height: number; movedAt: number }>();
  /** The chains whose last block came before `reached`. */
  readonly #late = new Set<Chain>();

  constructor(chains: Chain[], isStrict: boolean) {
    this.#chains = chains;
    this.#isStrict = isStrict;
  }

  next(): Chain | undefined {
    const chains = this.#chains;
    if (chains.length === 1) return chains[0].feed.peek() && chains[0];
    this.awaited = undefined;
    this.retryAt = Number.POSITIVE_INFINITY;
    let first: Chain | undefined;
    for (const chain of chains) {
      const { feed } = chain;
      // A failure is reported at once, since the others need not reach its time to go on.
      if (!this.#isStrict && feed.failure) return undefined;
      if (!feed.peek()) continue;
      this.#noteBlock(chain);
      if (!first || feed.nextTime < first.feed.nextTime) first = chain;
    }
    if (!first) return undefined;

    if (!this.#isStrict && this.#late.has(first)) first = this.#overtaking() ?? first;
    let winsTies = true;
    for (const chain of chains) {
      const { feed } = chain;
      if (chain === first) winsTies = false;
      if (feed.peek() || feed.ended) continue;
      const mayBeEarlier = winsTies ? feed.nextTime <= first.feed.nextTime : feed.nextTime < first.feed.nextTime;
      if (mayBeEarlier && this.#waitsFor(chain, first.feed)) return undefined;
    }
    return first;
  }

  /** A chain that was added afterwards can take days to catch up, and the others stay at their heads meanwhile. */
  #overtaking(): Chain | undefined {
    const due = ({ feed }: Chain): boolean =>
      feed.nextTime >= this.reached &&
      feed.nearHeadSince !== undefined &&
      performance.now() >= feed.nearHeadSince + HEAD_WAIT_MS;
    return this.#chains.filter(due).sort((a, b) => a.feed.nextTime - b.feed.nextTime)[0];
  }

  #waitsFor(chain: Chain, ready: FeedState): boolean {
    const until = this.#isStrict ? Number.POSITIVE_INFINITY : this.#endOfWait(chain, ready);
    if (performance.now() >= until) return false;
    this.awaited = chain;
    this.retryAt = until;
    return true;
  }

  #endOfWait(chain: Chain, ready: FeedState): number {
    const { feed } = chain;
    const headWaitEnd = ready.nearHeadSince === undefined ? undefined : ready.nearHeadSince + HEAD_WAIT_MS;
    if (feed.isCaughtUp) return headWaitEnd ?? 0;
    const [{ height }, now] = [feed.position, performance.now()];
    const wait = this.#waits.get(chain) ?? { since: now, height, movedAt: now };
    if (wait.height !== height) Object.assign(wait, { height, movedAt: now });
    this.#waits.set(chain, wait);
    if (headWaitEnd === undefined || feed.nextTime >= this.reached) return wait.movedAt + STALL_MS;
    // After a restart, a chain that is in order also stands before `reached`, until its next block has arrived.
    return this.#late.has(chain) ? headWaitEnd : Math.max(headWaitEnd, wait.since + STALL_MS);
  }

  #noteBlock(chain: Chain): void {
    if (this.#waits.size > 0) this.#waits.delete(chain);
    if (chain.feed.nextTime < this.reached) this.#late.add(chain);
    else if (this.#late.size > 0) this.#late.delete(chain);
  }
}
