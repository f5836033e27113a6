import type { SyncContext } from "../context.js";
import { Selection, wideTemplates } from "../fetch/linked-logs.js";
import { type Header, refOf } from "../head/headers.js";
import { blocksWithin, emptyBlock, mergeBlocks, orphaned } from "../payload/log-blocks.js";
import type { LogBlock } from "../payload/log-codec.js";
import { packPayload } from "../payload/payload.js";
import { type Needs, nextWantedHeight, partsAt } from "../plan/plan.js";
import type { StreamEvent } from "../types.js";
import { mayBeDropped } from "./abort.js";
import type { Contents, Stretch } from "./assembler.js";
import { targetOf } from "./backfill.js";
import { adviceAt } from "./range-queue.js";
import type { Trail } from "./trail.js";

interface Step extends Stretch, Contents {
  last: Header;
}

/** The blocks of a parent-linked chain that have logs or that a handler wants. */
export async function readLinked(
  { linkedLogs }: SyncContext,
  needs: Needs,
  chain: Header[],
  signal: AbortSignal,
  glanced?: LogBlock[],
): Promise<LogBlock[]> {
  const logs = needs.logs.length > 0 ? await linkedLogs.read(new Selection(needs.logs), chain, signal, glanced) : [];
  return mergeBlocks([logs, chain.filter((header) => partsAt(needs, header.height).length > 0).map(emptyBlock)]);
}

/**
 * Makes the segments that a backfill cannot: those that may be reorganised, or that some replica may not have yet.
 * Within the head's margin every block is linked to its parent. Below it, a stride covers a range and ties only its
 * last block, whose hash is read before the logs: if they came from a later fork, that block shows as an orphan.
 */
export class Follower {
  readonly #context: SyncContext;
  readonly #trail: Trail;
  readonly #signal: AbortSignal;
  #lastFound = Number.NEGATIVE_INFINITY;
  #glancedAt: Header | undefined;

  constructor(context: SyncContext, trail: Trail, signal: AbortSignal) {
    this.#context = context;
    this.#trail = trail;
    this.#signal = signal;
  }

  /** Blocks come fast and the last ones had nothing for the handlers, so they are not worth a call each. */
  get isQuiet(): boolean {
    return this.#context.head.isFast && this.#lastFound <= this.#context.head.settled;
  }

  /** A segment after `cursor` on `top`'s chain, or a reorg. Undefined if there is nothing worth a segment yet. */
  async step(cursor: number, top: Header, final: boolean): Promise<StreamEvent | undefined> {
    const { plan, head } = this.#context;
    const from = cursor + 1;
    const limit = Math.min(top.height, plan.spanAt(from).to);
    const { settled } = head;
    const strides = limit <= settled || settled - cursor >= head.margin;
    const step = await (strides ? this.#stride(from, Math.min(limit, settled)) : this.#link(from, limit, top));
    if (!step || "kind" in step) return step;

    const { to, last, needs, wide, blocks, parts } = step;
    this.#lastFound = blocks.at(-1)?.height ?? this.#lastFound;
    this.#context.unsettled.hold(last, step);
    const atHead = to === targetOf(this.#context) || (to === top.height && !final) || (to === settled && this.isQuiet);
    const payload = packPayload({ meta: { version: needs.version, wide }, blocks, parts });
    return { kind: "segment", segment: { from, to, final, atHead, last: refOf(last), payload } };
  }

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

  async #link(from: number, limit: number, top: Header): Promise<Step | StreamEvent | undefined> {
    const { plan, headers, linkedLogs } = this.#context;
    const signal = this.#signal;
    const needs = plan.needsOf(from, limit);
    const idles = this.isQuiet && limit < plan.end && nextWantedHeight(needs, from) > limit;
    if (idles && this.#glancedAt === top) return undefined;
    // Goes out together with the requests for the headers.
    const glances = needs.logs.length > 0 && (idles || (limit > from && !headers.known(top.parentHash)));
    const glancing = glances
      ? mayBeDropped(linkedLogs.glance(new Selection(needs.logs), from, limit, signal))
      : undefined;
    if (idles && !(await glancing)?.length) {
      this.#glancedAt = top;
      return undefined;
    }

    const chain = (await headers.link(top, from - 1, signal)).filter((header) => header.height <= limit);
    const reorg = await this.#trail.check(top);
    if (reorg) return reorg;
    const blocks = await readLinked(this.#context, needs, chain, signal, await glancing);
    const wide = wideTemplates(needs.logs);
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
