import type { BlockRef } from "../../chain/blocks.js";
import type { HeadTracker } from "../head/head.js";
import type { Headers } from "../head/headers.js";
import type { PartFetcher } from "../parts/part-fetcher.js";
import { refOf } from "../payload/blocks.js";
import { packPayload } from "../payload/payload.js";
import type { Plan } from "../plan/plan.js";
import type { Coverage } from "../protocol.js";
import type { PackedSegment } from "../types.js";
import { childController, mayBeDropped } from "./abort.js";
import type { Assembler, LoadedRange, SegmentPlan } from "./assembler.js";
import { LocatedRanges } from "./located-ranges.js";
import { RangeQueue, type RangeQueueParts } from "./range-queue.js";

export interface BackfillParts extends RangeQueueParts, TargetParts {
  headers: Headers;
  parts: PartFetcher;
  assembler: Assembler;
}

export interface TargetParts {
  plan: Plan;
  head: HeadTracker;
  unfinalizedBlocks: boolean;
}

const SEGMENTS_AHEAD = 2;

/** A segment whose parts are on their way. */
interface Started {
  segment: Promise<PackedSegment>;
  fetchesParts: boolean;
}

/** The newest height that may be indexed so far. */
export function targetOf({ plan, head, unfinalizedBlocks }: TargetParts): number | undefined {
  const newest = unfinalizedBlocks ? head.tip : head.final;
  return newest && Math.min(newest.height, plan.end);
}

/**
 * Segments of final heights. Items are fetched far ahead, since they are small. Segments are cut from them as late as
 * can be, so that they carry what the handlers have been seen to read by then.
 */
export class Backfill {
  readonly #engine: BackfillParts;
  readonly #controller: AbortController;
  readonly #ranges: RangeQueue;
  readonly #located: LocatedRanges;
  readonly #ahead: Promise<Started | undefined>[] = [];
  #uncut: LoadedRange | undefined;

  constructor(engine: BackfillParts, after: number, signal: AbortSignal) {
    this.#engine = engine;
    this.#controller = childController(signal);
    this.#ranges = new RangeQueue(engine, after, this.#controller.signal);
    this.#located = new LocatedRanges(engine.plan.model, engine.ranges, this.#ranges, this.#controller.signal);
  }

  get predatesCatch(): boolean {
    return this.#ranges.predatesCatch;
  }

  /** Undefined when every height up to `limit` has been handed out. */
  async next(limit: number): Promise<PackedSegment | undefined> {
    this.#ranges.extendTo(limit);
    let started: Started | undefined;
    while (!started && this.#ahead.length > 0) started = await this.#ahead.shift();
    started ??= await this.#start();
    while (started?.fetchesParts && this.#ahead.length < SEGMENTS_AHEAD) {
      const before = this.#ahead.at(-1) ?? Promise.resolve();
      this.#ahead.push(mayBeDropped(before.then(() => this.#start())));
    }
    return started?.segment;
  }

  close(): void {
    this.#controller.abort();
  }

  async #start(): Promise<Started | undefined> {
    const range = this.#uncut ?? (await this.#located.take());
    if (!range) return undefined;
    const planned = this.#engine.assembler.cut(range);
    const rest = { ...range, from: planned.to + 1, blocks: range.blocks.slice(planned.blocks.length) };
    this.#uncut = rest.from <= rest.to ? rest : undefined;
    const coverage = { version: range.needs.version, wildcard: range.wildcard, guessed: range.guessed };
    return { segment: mayBeDropped(this.#pack(planned, coverage)), fetchesParts: planned.wanted.length > 0 };
  }

  async #pack(planned: SegmentPlan, meta: Coverage): Promise<PackedSegment> {
    const { from, to } = planned;
    const contents = await this.#engine.assembler.fill(planned, { final: true, signal: this.#controller.signal });
    const atHead = to === targetOf(this.#engine);
    let last: BlockRef | undefined = contents.blocks.at(-1);
    if (atHead && (last?.height !== to || last.timeMs === undefined)) last = await this.#blockAt(to);
    return { from, to, final: true, atHead, last: last && refOf(last), payload: packPayload({ meta, ...contents }) };
  }

  async #blockAt(height: number): Promise<BlockRef> {
    const { head, headers, parts } = this.#engine;
    const options = { final: true, signal: this.#controller.signal };
    if (head.final?.height === height) return parts.withTime(head.final, options);
    const [fetched] = await parts.fetch([{ height, wants: [] }], options);
    return (await fetched)?.block ?? parts.withTime(await headers.atOrBelow(height, options), options);
  }
}
