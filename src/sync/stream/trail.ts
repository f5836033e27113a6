import { codeOf } from "../../common/errors.js";
import type { SyncContext } from "../context.js";
import type { Header } from "../head/headers.js";
import { BLOCK_UNAVAILABLE } from "../payload/log-blocks.js";
import type { BlockRef, StreamEvent } from "../types.js";

/** After a reorg is seen, this many blocks below it are asked for at once, which finds most forks in one round trip. */
const LIKELY_DEPTH = 12;

/** The blocks that stored and delivered data rests on, oldest first: the newest final one, and those after it. */
export class Trail {
  readonly #context: SyncContext;
  readonly #signal: AbortSignal;
  #refs: BlockRef[];
  /** The height up to which the indexer has been told that they are final. */
  #finalHeight = -1;

  constructor(context: SyncContext, known: readonly BlockRef[], signal: AbortSignal) {
    this.#context = context;
    this.#signal = signal;
    this.#refs = [...known];
  }

  get allFinal(): boolean {
    return this.#refs.every((ref) => ref.height <= this.#finalHeight);
  }

  endsBy(height: number): boolean {
    return (this.#refs.at(-1)?.height ?? -1) <= height;
  }

  add(ref: BlockRef, final: boolean): void {
    const above = this.#refs.findLastIndex((each) => each.height <= ref.height) + 1;
    this.#refs.splice(above, 0, ref);
    if (final) this.#settleThrough(above);
  }

  /** A reorg event if the trail is not on `top`'s chain, as far as blocks at the same heights show. */
  async check(top: Header, reach = this.#context.head.margin): Promise<StreamEvent | undefined> {
    const index = this.#newestUpTo(top.height);
    if (index >= 0 && !(await this.#isCanonical(index, top, reach))) return this.#findFork(index, top);
    // The chain may have got shorter, and end at a height within a segment.
    const { headers, head } = this.#context;
    const above = top === head.tip ? headers.known(this.#refs[index + 1]?.hash ?? "") : undefined;
    const ours = above && headers.recallHash(above, top.height);
    return ours === undefined || ours === top.hash ? undefined : { kind: "reorg", ancestor: this.#refs[index] };
  }

  /** The event that is due now that `final` is the final block, if one is. */
  async finalize(final: Header): Promise<StreamEvent | undefined> {
    const index = this.#newestUpTo(final.height);
    const block = this.#refs[index];
    if (!block || block.height <= this.#finalHeight) return undefined;
    if (!(await this.#isCanonical(index, final, 0))) return this.#findFork(index, final);
    this.#settleThrough(index);
    return { kind: "final", block };
  }

  #newestUpTo(height: number): number {
    return this.#refs.findLastIndex((ref) => ref.height <= height);
  }

  #settleThrough(index: number): void {
    for (const ref of this.#refs.slice(0, index + 1)) this.#context.unsettled.settle(ref);
    this.#finalHeight = this.#refs[index].height;
    this.#refs = this.#refs.slice(index);
  }

  /** Within `reach` of `top` it goes by parent hashes, since a replica may answer for a height from a stale fork. */
  async #isCanonical(index: number, top: Header, reach: number): Promise<boolean> {
    const { headers, head, logger } = this.#context;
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
      if (!lacking || index > 0 || height > Math.min(head.settled, head.final?.height ?? -1)) throw error;
      logger.warn(`No endpoint has block ${height} any more, so its hash could not be checked.`);
      return true;
    }
  }

  async #findFork(orphan: number, top: Header): Promise<StreamEvent> {
    const { headers, head } = this.#context;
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
    return { kind: "reorg", ancestor: this.#refs[canonical] };
  }
}
