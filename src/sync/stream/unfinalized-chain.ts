import type { BlockRef, Header } from "../../chain/blocks.js";
import { codeOf } from "../../common/errors.js";
import type { Logger } from "../../common/log.js";
import { BLOCK_UNAVAILABLE, orphaned } from "../errors.js";
import type { HeadTracker } from "../head/head.js";
import type { Headers } from "../head/headers.js";
import { refOf } from "../payload/blocks.js";
import type { LinkedBlocks } from "../ranges/linked-blocks.js";
import type { DeliveredBlock, StreamEvent } from "../types.js";
import type { Deliveries } from "./deliveries.js";

/** After a reorg is seen, this many blocks below it are asked for at once, which finds most forks in one round trip. */
const LIKELY_DEPTH = 12;
/** An index that trails its blocks gets this long to catch up before they are read again. */
const MIN_AGE_MS = 2000;

export interface UnfinalizedChainParts {
  head: HeadTracker;
  headers: Headers;
  deliveries: Deliveries;
  linked: LinkedBlocks;
  logger: Logger;
}

/** The blocks that stored and delivered data rests on, oldest first: the newest final one, and those after it. */
export class UnfinalizedChain {
  readonly #engine: UnfinalizedChainParts;
  readonly #signal: AbortSignal;
  readonly #resumed: readonly DeliveredBlock[];
  readonly #addedAt = new WeakMap<BlockRef, number>();
  #refs: BlockRef[];
  /** The height up to which the indexer has been told that they are final. */
  #finalHeight = -1;

  constructor(engine: UnfinalizedChainParts, known: readonly DeliveredBlock[], signal: AbortSignal) {
    this.#engine = engine;
    this.#signal = signal;
    this.#resumed = known;
    this.#refs = [...known];
  }

  get allFinal(): boolean {
    return this.#refs.every((ref) => ref.height <= this.#finalHeight);
  }

  /** Whether a block up to `height` still waits for its second reading. */
  waitsBy(height: number): boolean {
    return this.#refs.some((ref) => ref.height > this.#finalHeight && ref.height <= height);
  }

  /**
   * Goes on from the middle of a segment that ended in `last`. The block at the cut is read before `last` is checked,
   * which ties what the handlers have run to it.
   */
  async resumeWithin(last: BlockRef, height: number, tip: Header): Promise<StreamEvent | undefined> {
    const cut = await this.#engine.headers.atOrBelow(height, { signal: this.#signal, urgent: true });
    if (!this.#refs.includes(last)) this.add(last, false);
    const reorg = await this.checkNow(tip);
    if (!reorg && tip.height >= last.height) this.add(refOf(cut), false);
    return reorg;
  }

  endsBy(height: number): boolean {
    return (this.#refs.at(-1)?.height ?? -1) <= height;
  }

  add(ref: BlockRef, final: boolean): void {
    const above = this.#refs.findLastIndex((each) => each.height <= ref.height) + 1;
    this.#refs.splice(above, 0, ref);
    this.#addedAt.set(ref, performance.now());
    if (final) this.#finalizeThrough(above);
  }

  /** A reorg event if these blocks are not on `top`'s chain, as far as blocks at the same heights show. */
  async check(top: Header, reach = this.#engine.head.margin): Promise<StreamEvent | undefined> {
    const index = this.#newestUpTo(top.height);
    if (index >= 0 && !(await this.#isCanonical(index, top, reach))) return this.#findFork(index, top);
    // The chain may have got shorter, and end at a height within a segment.
    const { headers, head } = this.#engine;
    const above = top === head.tip ? headers.known(this.#refs[index + 1]?.hash ?? "") : undefined;
    const ours = above && headers.recallHash(above, top.height);
    return ours === undefined || ours === top.hash ? undefined : this.#undoAfter(index);
  }

  /**
   * As `check`, for data that was read by height after `top` was seen. Remembered headers tell only of `top`'s chain,
   * which may have been orphaned since, so the endpoints are asked for the newest of these blocks.
   */
  async checkNow(top: Header): Promise<StreamEvent | undefined> {
    const { headers } = this.#engine;
    const newest = this.#refs[this.#newestUpTo(top.height)];
    const isRecalled = newest !== undefined && headers.recallHash(top, newest.height) !== undefined;
    const reorg = await this.check(top, 0);
    if (reorg || !isRecalled) return reorg;
    const current = await headers.atOrBelow(newest.height, { signal: this.#signal, urgent: true });
    if (current.hash !== newest.hash) throw orphaned(top);
    return undefined;
  }

  /** The event that is due now that `final` is the final block, if one is. The stream has delivered up to `cursor`. */
  async finalize(final: Header, cursor: number): Promise<StreamEvent | undefined> {
    const { head, deliveries, linked, logger } = this.#engine;
    const newest = this.#newestUpTo(final.height);
    // Blocks are read again in steps, and not one by one as each passes `MIN_AGE_MS`.
    const index = this.#isRipe(this.#refs[newest])
      ? newest
      : this.#newestUpTo(Math.min(final.height, head.replicaSafeHeight));
    const block = this.#refs[index];
    if (!block || block.height - this.#finalHeight < (index === newest ? 1 : head.margin)) return undefined;
    if (!(await this.#isCanonical(index, final, 0))) return this.#findFork(index, final);

    // The stored final block has no tally, and nothing up to it can be undone.
    const [oldest] = this.#resumed;
    const from = Math.max(this.#finalHeight, oldest && !oldest.tally ? oldest.height : -1) + 1;
    const resumed = this.#resumed.filter(({ height }) => height >= from && height <= block.height);
    const missed = await deliveries.findMissed({ from, to: Math.min(cursor, block.height) }, resumed, this.#signal);
    if (missed !== undefined) {
      logger.warn(`An endpoint left out events when they were new. The blocks from ${missed} on are indexed again.`);
      linked.distrust();
      return { ...this.#undoAfter(this.#newestUpTo(missed - 1)), isReplay: true };
    }
    this.#finalizeThrough(index);
    return { kind: "final", block: refOf(block) };
  }

  #isRipe(ref: BlockRef | undefined): boolean {
    const { head, linked } = this.#engine;
    const addedAt = ref && linked.usesIndex && ref.height > head.replicaSafeHeight ? this.#addedAt.get(ref) : undefined;
    return addedAt === undefined || performance.now() - addedAt >= MIN_AGE_MS;
  }

  #newestUpTo(height: number): number {
    return this.#refs.findLastIndex((ref) => ref.height <= height);
  }

  #finalizeThrough(index: number): void {
    this.#finalHeight = this.#refs[index].height;
    this.#engine.deliveries.finalize(this.#finalHeight);
    this.#refs = this.#refs.slice(index);
  }

  /** Within `reach` of `top` it goes by parent hashes, since a replica may answer for a height from a stale fork. */
  async #isCanonical(index: number, top: Header, reach: number): Promise<boolean> {
    const { headers, head, logger } = this.#engine;
    const { height, hash } = this.#refs[index];
    if (top.height - height <= reach) await headers.link(top, height, this.#signal);
    const recalled = headers.recallHash(top, height);
    if (recalled !== undefined) return recalled === hash;
    try {
      const found = await headers.atOrBelow(height, {
        signal: this.#signal,
        urgent: true,
        throwOn: ["history-pruned"],
      });
      return found.hash === hash;
    } catch (error) {
      const lacking = codeOf(error) === BLOCK_UNAVAILABLE || codeOf(error) === "rpc-history-pruned";
      // Only the oldest can be the final one, which an endpoint is free to have pruned.
      if (!lacking || index > 0 || height > Math.min(head.replicaSafeHeight, head.final?.height ?? -1)) throw error;
      logger.warn(`No endpoint has block ${height} any more, so its hash could not be checked.`);
      return true;
    }
  }

  async #findFork(orphan: number, top: Header): Promise<StreamEvent> {
    const { headers, head } = this.#engine;
    const reach = head.margin + LIKELY_DEPTH;
    const { height } = this.#refs[orphan];
    if (top.height - height <= head.margin) await headers.prefetch(top, height - LIKELY_DEPTH, this.#signal);

    // Steps back in growing strides, and then halves: all before a canonical block are canonical too.
    let canonical = -1;
    let oldestOrphan = orphan;
    for (let stride = 1; oldestOrphan - canonical > 1; stride *= 2) {
      const index = canonical < 0 ? Math.max(0, oldestOrphan - stride) : (canonical + oldestOrphan) >> 1;
      if (await this.#isCanonical(index, top, reach)) canonical = index;
      else oldestOrphan = index;
    }
    return this.#undoAfter(canonical);
  }

  #undoAfter(index: number): Extract<StreamEvent, { kind: "reorg" }> {
    return { kind: "reorg", ancestor: this.#refs[index] && refOf(this.#refs[index]) };
  }
}
