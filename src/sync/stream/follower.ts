import type { BlockRef, Header, PackedBlock } from "../../chain/blocks.js";
import type { Connection } from "../../chain/sync.js";
import { orphaned } from "../errors.js";
import type { PartFetcher } from "../parts/part-fetcher.js";
import { blocksWithin } from "../payload/blocks.js";
import { packPayload } from "../payload/payload.js";
import { nextWantedHeight } from "../plan/needs.js";
import type { Wildcards } from "../plan/wildcards.js";
import type { RangeReader } from "../ranges/range-reader.js";
import type { StreamEvent } from "../types.js";
import { mayBeDropped } from "./abort.js";
import type { Assembler, LoadedRange, SegmentContents } from "./assembler.js";
import { type TargetParts, targetOf } from "./backfill.js";
import { adviceAt } from "./range-queue.js";
import type { UnfinalizedChain, UnfinalizedChainParts } from "./unfinalized-chain.js";

export interface FollowerParts extends TargetParts, UnfinalizedChainParts {
  ranges: RangeReader;
  wildcards: Wildcards;
  parts: PartFetcher;
  assembler: Assembler;
  checkTimes: Connection["checkTimes"];
}

type UnreadRange = Omit<LoadedRange, "blocks">;

interface Step extends LoadedRange, SegmentContents {
  last: BlockRef;
}

/** How many blocks one step links by hash while it is far from the head. */
const MAX_LINKED_BLOCKS = 64;

/**
 * Makes the segments that a backfill cannot: those that may be reorganised, or that some replica may not have yet.
 * `#followByHash` ties them to one chain in any family. Where blocks are read from an index, `#followByRange` saves
 * calls below the head's margin, and `#followByItems` within it on a fast chain.
 */
export class Follower {
  readonly #engine: FollowerParts;
  readonly #unfinalized: UnfinalizedChain;
  readonly #signal: AbortSignal;
  /** The newest block that had something for the handlers. */
  #lastFound: PackedBlock | undefined;
  #readUpTo: Header | undefined;

  constructor(engine: FollowerParts, unfinalized: UnfinalizedChain, signal: AbortSignal) {
    this.#engine = engine;
    this.#unfinalized = unfinalized;
    this.#signal = signal;
  }

  /** Blocks come fast and the last ones had nothing for the handlers, so polls can be few. */
  get isQuiet(): boolean {
    return this.#engine.head.isFast && (this.#lastFound?.height ?? -1) <= this.#engine.head.replicaSafeHeight;
  }

  /** A segment after `cursor` on `top`'s chain, or a reorg. Undefined if there is nothing worth a segment yet. */
  async step(cursor: number, top: Header, final: boolean): Promise<StreamEvent | undefined> {
    const { plan, head } = this.#engine;
    const from = cursor + 1;
    const limit = Math.min(top.height, plan.spanAt(from).to);
    const safe = head.replicaSafeHeight;
    const isFar = limit <= safe || safe - cursor >= head.margin;
    const step = await (isFar ? this.#far(from, Math.min(limit, safe)) : this.#near(from, limit, top, final));
    if (!step || "kind" in step) return step;

    const { to, needs, wildcard, blocks, parts } = step;
    const timed = step.last.timeMs === undefined && blocks.at(-1)?.hash === step.last.hash ? blocks.at(-1) : undefined;
    const last = await this.#engine.parts.withTime(timed ?? step.last, {
      final: false,
      signal: this.#signal,
      urgent: true,
    });
    this.#lastFound = blocks.at(-1) ?? this.#lastFound;
    this.#signal.throwIfAborted();
    const rereadFrom = this.#engine.deliveries.begin(step, final);
    const atHead = to === targetOf(this.#engine) || (!final && to >= (head.isFast ? safe : top.height));
    const payload = packPayload({ meta: { version: needs.version, wildcard }, blocks, parts });
    return { kind: "segment", segment: { from, to, final, atHead, last, rereadFrom, payload } };
  }

  async #far(from: number, limit: number): Promise<Step | StreamEvent> {
    const { plan, headers, linked } = this.#engine;
    if (linked.usesIndex) return this.#followByRange(from, limit);
    const to = Math.min(limit, from + MAX_LINKED_BLOCKS - 1);
    const end = await headers.atOrBelow(to, { signal: this.#signal, urgent: true });
    return this.#followByHash({ from, to, needs: plan.needsOf(from, to), wildcard: [] }, end, false, undefined);
  }

  /** Covers a range. Its last block is read before the items: if they came from a later fork, it shows as an orphan. */
  async #followByRange(from: number, limit: number): Promise<Step | StreamEvent> {
    const { plan, headers, ranges } = this.#engine;
    const asked = { signal: this.#signal, urgent: true };
    const upTo = Math.min(limit, from + adviceAt(this.#engine, { from, to: limit }, false).width - 1);
    const end = await headers.atOrBelow(upTo, asked);
    const needs = plan.needsOf(from, upTo);
    const fetching = mayBeDropped(ranges.readSome(needs.filters, from, upTo, { final: false, signal: this.#signal }));
    const reorg = await this.#unfinalized.check(end, 0);
    if (reorg) return reorg;

    const fetched = await fetching;
    const { to, ...contents } = await this.#assemble({ ...fetched, from, needs });
    const last = to === upTo ? end : await headers.atOrBelow(to, asked);
    // A header that was read after the items vouches for them only if the chain has not changed since before them.
    if (last !== end && (await headers.atOrBelow(upTo, asked)).hash !== end.hash) throw orphaned(end);
    const newest = contents.blocks.at(-1);
    if (newest && newest.height >= last.height && newest.hash !== last.hash) throw orphaned(last);
    return { from, to, last, needs, wildcard: fetched.wildcard, ...contents };
  }

  async #near(from: number, limit: number, top: Header, final: boolean): Promise<Step | StreamEvent | undefined> {
    const { plan, head, headers, wildcards, linked } = this.#engine;
    const { needs, wildcard } = wildcards.nearHead(plan.needsOf(from, limit));
    const range = { from, to: limit, needs, wildcard };
    const needsOnlyItems = limit === top.height && limit < plan.end && nextWantedHeight(needs, from) > limit;
    if (linked.usesIndex && head.isFast && needsOnlyItems)
      return this.#readUpTo === top ? undefined : this.#followByItems(range, top, final);
    // Goes out together with the requests for the headers.
    const readsAhead = limit > from && !headers.known(top.parentHash);
    return this.#followByHash(
      range,
      top,
      final,
      readsAhead ? mayBeDropped(linked.readUnverified(needs, range, this.#signal)) : undefined,
    );
  }

  /**
   * Takes one range and no headers. An item proves that the node had its block and all before it, so the segment ends at
   * the last item. The range begins at the previous segment's last item, which proves that both are on one chain.
   */
  async #followByItems(range: UnreadRange, top: Header, final: boolean): Promise<Step | StreamEvent | undefined> {
    const { head, linked, checkTimes } = this.#engine;
    const { from, to: limit, needs } = range;
    const previous = this.#lastFound?.height === from - 1 && this.#lastFound.count > 0 ? this.#lastFound : undefined;
    const answer = await linked.readUnverified(needs, { from: previous?.height ?? from, to: limit }, this.#signal);
    if (!answer) return this.#followByHash(range, top, final, undefined);
    const found = answer.length > 0 ? linked.select(needs, blocksWithin(answer, from, limit)) : [];
    const overlaps = previous !== undefined && answer[0]?.hash === previous.hash;
    const newest = found.at(-1);
    if (!newest) {
      const reorg = overlaps || this.isQuiet ? undefined : await this.#unfinalized.check(top, 0);
      this.#readUpTo = top;
      return reorg;
    }
    if (final || !this.#unfinalized.endsBy(from - 1) || !(overlaps || from - 1 <= head.replicaSafeHeight)) {
      return this.#followByHash({ ...range, to: newest.height }, top, final, Promise.resolve(answer));
    }
    const reorg = overlaps ? undefined : await this.#unfinalized.checkNow(top);
    if (reorg) return reorg;

    await checkTimes?.(found);
    const { blocks, parts } = await this.#assemble({ ...range, to: newest.height, blocks: found });
    const end = blocks[blocks.length - 1];
    this.#readUpTo = end.height === newest.height ? top : undefined;
    return { ...range, to: end.height, last: end, blocks, parts };
  }

  /** Links every block to its parent, and gets its items by hash unless an unverified reading proves them. */
  async #followByHash(
    { from, to: limit, needs, wildcard }: UnreadRange,
    top: Header,
    isLastReading: boolean,
    unverified: Promise<PackedBlock[] | undefined> | undefined,
  ): Promise<Step | StreamEvent> {
    const { headers, linked } = this.#engine;
    const signal = this.#signal;
    const chain = (await headers.link(top, from - 1, signal)).filter((header) => header.height <= limit);
    const reorg = await this.#unfinalized.check(top);
    if (reorg) return reorg;
    const blocks = await linked.read(needs, chain, { signal, isLastReading, unverified: await unverified });
    const { to, ...contents } = await this.#assemble({ from, to: limit, needs, wildcard, blocks, listsAll: true });
    const last = chain.findLast((header) => header.height <= to) ?? (await headers.atOrBelow(to, { signal }));
    return { from, to, last, needs, wildcard, ...contents };
  }

  async #assemble(range: LoadedRange): Promise<SegmentContents & { to: number }> {
    const { assembler } = this.#engine;
    const planned = assembler.cut({ ...range, blocks: blocksWithin(range.blocks, range.from, range.to) });
    return { to: planned.to, ...(await assembler.fill(planned, { final: false, signal: this.#signal })) };
  }
}
