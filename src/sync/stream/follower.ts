import type { SyncContext } from "../context.js";
import { type LinkedOptions, Selection } from "../fetch/linked-logs.js";
import { type Header, headerOf, refOf } from "../head/headers.js";
import { blocksWithin, emptyBlock, mergeBlocks, orphaned } from "../payload/log-blocks.js";
import type { LogBlock } from "../payload/log-codec.js";
import { packPayload } from "../payload/payload.js";
import { type Needs, nextWantedHeight, partsAt } from "../plan/plan.js";
import type { BlockRef, StreamEvent } from "../types.js";
import { mayBeDropped } from "./abort.js";
import type { Contents, Stretch } from "./assembler.js";
import { targetOf } from "./backfill.js";
import { adviceAt } from "./range-queue.js";
import type { Trail } from "./trail.js";

type Unread = Omit<Stretch, "blocks">;

interface Step extends Stretch, Contents {
  last: BlockRef;
}

/** The blocks of a parent-linked chain that have logs or that a handler wants. */
export async function readLinked(
  { linkedLogs }: SyncContext,
  needs: Needs,
  chain: Header[],
  options: LinkedOptions,
): Promise<LogBlock[]> {
  const logs = needs.logs.length > 0 ? await linkedLogs.read(new Selection(needs.logs), chain, options) : [];
  return mergeBlocks([logs, chain.filter((header) => partsAt(needs, header.height).length > 0).map(emptyBlock)]);
}

/**
 * Makes the segments that a backfill cannot: those that may be reorganised, or that some replica may not have yet.
 * There are three ways to tie them to one chain: `#stride` below the head's margin, and within it `#skim` on a fast
 * chain and `#link` on any other.
 */
export class Follower {
  readonly #context: SyncContext;
  readonly #trail: Trail;
  readonly #signal: AbortSignal;
  /** The newest block that had something for the handlers. */
  #lastFound: LogBlock | undefined;
  #glancedAt: Header | undefined;

  constructor(context: SyncContext, trail: Trail, signal: AbortSignal) {
    this.#context = context;
    this.#trail = trail;
    this.#signal = signal;
  }

  /** Blocks come fast and the last ones had nothing for the handlers, so polls can be few. */
  get isQuiet(): boolean {
    return this.#context.head.isFast && (this.#lastFound?.height ?? -1) <= this.#context.head.settled;
  }

  /** A segment after `cursor` on `top`'s chain, or a reorg. Undefined if there is nothing worth a segment yet. */
  async step(cursor: number, top: Header, final: boolean): Promise<StreamEvent | undefined> {
    const { plan, head } = this.#context;
    const from = cursor + 1;
    const limit = Math.min(top.height, plan.spanAt(from).to);
    const { settled } = head;
    const strides = limit <= settled || settled - cursor >= head.margin;
    const step = await (strides ? this.#stride(from, Math.min(limit, settled)) : this.#near(from, limit, top, final));
    if (!step || "kind" in step) return step;

    const { to, last, needs, wide, blocks, parts } = step;
    this.#lastFound = blocks.at(-1) ?? this.#lastFound;
    this.#signal.throwIfAborted();
    const tally = this.#context.unsettled.begin(step, final);
    const atHead = to === targetOf(this.#context) || (!final && to >= (head.isFast ? settled : top.height));
    const payload = packPayload({ meta: { version: needs.version, wide }, blocks, parts });
    return { kind: "segment", segment: { from, to, final, atHead, last: { ...refOf(last), tally }, payload } };
  }

  /** Covers a range. Its last block is read before the logs: if they came from a later fork, it shows as an orphan. */
  async #stride(from: number, limit: number): Promise<Step | StreamEvent> {
    const { plan, headers, rangeLogs } = this.#context;
    const asked = { signal: this.#signal, urgent: true };
    const upTo = Math.min(limit, from + adviceAt(this.#context, from, limit).width - 1);
    const end = await headers.atOrBelow(upTo, asked);
    const needs = plan.needsOf(from, upTo);
    const fetching = mayBeDropped(rangeLogs.readSome(needs.logs, from, upTo, { final: false, signal: this.#signal }));
    const reorg = await this.#trail.check(end, 0);
    if (reorg) return reorg;

    const fetched = await fetching;
    const { to, ...contents } = await this.#assemble({ ...fetched, from, needs });
    const last = to === upTo ? end : await headers.atOrBelow(to, asked);
    // A header that was read after the logs vouches for them only if the chain has not changed since before them.
    if (last !== end && (await headers.atOrBelow(upTo, asked)).hash !== end.hash) throw orphaned(end);
    const newest = contents.blocks.at(-1);
    if (newest && newest.height >= last.height && newest.hash !== last.hash) throw orphaned(last);
    return { from, to, last, needs, wide: fetched.wide, ...contents };
  }

  async #near(from: number, limit: number, top: Header, final: boolean): Promise<Step | StreamEvent | undefined> {
    const { plan, head, headers, breadth } = this.#context;
    const { needs, wide } = breadth.nearHead(plan.needsOf(from, limit));
    const stretch = { from, to: limit, needs, wide };
    const skims = head.isFast && limit === top.height && limit < plan.end && nextWantedHeight(needs, from) > limit;
    if (skims) return this.#glancedAt === top ? undefined : this.#skim(stretch, top, final);
    // Goes out together with the requests for the headers.
    const glances = limit > from && !headers.known(top.parentHash);
    return this.#link(stretch, top, final, glances ? mayBeDropped(this.#glance(needs, from, limit)) : undefined);
  }

  /**
   * Takes one range and no headers. A log proves that the node had its block and all before it, so the segment ends at
   * the last log. The range begins at the previous segment's last log, which proves that both are on one chain.
   */
  async #skim(stretch: Unread, top: Header, final: boolean): Promise<Step | StreamEvent | undefined> {
    const { head, headers, times } = this.#context;
    const { from, to: limit, needs } = stretch;
    const previous = this.#lastFound?.height === from - 1 && this.#lastFound.count > 0 ? this.#lastFound : undefined;
    const answer = await this.#glance(needs, previous?.height ?? from, limit);
    if (!answer) return this.#link(stretch, top, final, undefined);
    const found = answer.length > 0 ? new Selection(needs.logs).pick(blocksWithin(answer, from, limit)) : [];
    const overlaps = previous !== undefined && answer[0]?.hash === previous.hash;
    const newest = found.at(-1);
    if (!newest) {
      const reorg = overlaps || this.isQuiet ? undefined : await this.#trail.check(top, 0);
      this.#glancedAt = top;
      return reorg;
    }
    if (final || !this.#trail.endsBy(from - 1) || !(overlaps || from - 1 <= head.settled)) {
      return this.#link({ ...stretch, to: newest.height }, top, final, Promise.resolve(answer));
    }
    const reorg = overlaps ? undefined : await this.#trail.check(top, 0);
    if (reorg) return reorg;

    await times.dropIfFalse(found);
    const { blocks, parts } = await this.#assemble({ ...stretch, to: newest.height, blocks: found });
    const end = blocks[blocks.length - 1];
    const asked = { signal: this.#signal, urgent: true };
    const last = end.time === undefined ? headerOf(await headers.blockOf(end, false, asked)) : end;
    this.#glancedAt = end.height === newest.height ? top : undefined;
    return { ...stretch, to: end.height, last, blocks, parts };
  }

  async #glance(needs: Needs, from: number, to: number): Promise<LogBlock[] | undefined> {
    if (needs.logs.length === 0) return [];
    return this.#context.linkedLogs.glance(new Selection(needs.logs), from, to, this.#signal);
  }

  /** Links every block to its parent, and gets its logs by hash unless a glance proves them. */
  async #link(
    { from, to: limit, needs, wide }: Unread,
    top: Header,
    isLastReading: boolean,
    glancing: Promise<LogBlock[] | undefined> | undefined,
  ): Promise<Step | StreamEvent> {
    const { headers } = this.#context;
    const signal = this.#signal;
    const chain = (await headers.link(top, from - 1, signal)).filter((header) => header.height <= limit);
    const reorg = await this.#trail.check(top);
    if (reorg) return reorg;
    const blocks = await readLinked(this.#context, needs, chain, { signal, isLastReading, glanced: await glancing });
    const { to, ...contents } = await this.#assemble({ from, to: limit, needs, wide, blocks, listsAll: true });
    const last = chain.findLast((header) => header.height <= to) ?? (await headers.atOrBelow(to, { signal }));
    return { from, to, last, needs, wide, ...contents };
  }

  async #assemble(stretch: Stretch): Promise<Contents & { to: number }> {
    const { assembler } = this.#context;
    const draft = assembler.draft({ ...stretch, blocks: blocksWithin(stretch.blocks, stretch.from, stretch.to) });
    return { to: draft.to, ...(await assembler.fill(draft, { final: false, signal: this.#signal })) };
  }
}
