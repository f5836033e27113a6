import type { HeightRange } from "../../chain/blocks.js";
import type { Connection, RangeAdvice } from "../../chain/sync.js";
import { blocksWithin, mergeBlocks } from "../payload/blocks.js";
import { memoryOfBlocks } from "../payload/payload.js";
import { guessesToList } from "../plan/factory-events.js";
import type { Plan } from "../plan/plan.js";
import type { PredictedChildren } from "../plan/predicted-children.js";
import { ENOUGH_ITEMS, type RangeReader } from "../ranges/range-reader.js";
import { ReadAhead } from "../ranges/read-ahead.js";
import type { Trust } from "../verify/trust.js";
import { mayBeDropped } from "./abort.js";
import type { LoadedRange } from "./assembler.js";

interface Slot {
  from: number;
  to: number;
  /** Absent until it is asked for. */
  loaded?: Promise<LoadedRange>;
}

const MAX_BUFFERED_BYTES = 4 * 1024 * 1024;
const MAX_BUFFERED_RANGES = 64;
/** Children that are created meanwhile are missing from the ranges fetched ahead, and each then costs another call. */
const MAX_BUFFERED_RANGES_WITH_TEMPLATES = 8;
/** The auditor can afford to check one in so many empty ranges. */
const MAX_AWAITED_RANGES = 32;

export interface RangeQueueParts {
  plan: Plan;
  predicted: PredictedChildren;
  ranges: RangeReader;
  evidence: Connection["evidence"];
  trust: Trust;
}

export function adviceAt(
  { plan, ranges }: Pick<RangeQueueParts, "plan" | "ranges">,
  { from, to }: HeightRange,
  final: boolean,
): RangeAdvice {
  if (plan.spanAt(from).idle) return ranges.advise([]);
  const { filters } = plan.needsOf(from, to);
  const needs = filters.length > 0 ? filters : plan.templateFilters().map((filter) => ({ filter }));
  return ranges.advise(needs, final ? from : undefined);
}

/** Fetches the items of final heights, several ranges at a time, and hands them out in order. */
export class RangeQueue {
  readonly #engine: RangeQueueParts;
  readonly #signal: AbortSignal;
  readonly #slots: Slot[] = [];
  readonly #reads = new ReadAhead();
  readonly #catchesBefore: number;
  #limit: number;
  #running = 0;
  #bufferedBytes = 0;

  constructor(engine: RangeQueueParts, after: number, signal: AbortSignal) {
    this.#engine = engine;
    this.#limit = after;
    this.#signal = signal;
    this.#catchesBefore = engine.trust.catches;
  }

  /** An endpoint has been caught leaving out items since this queue began, so what it holds was not checked enough. */
  get predatesCatch(): boolean {
    return this.#engine.trust.catches > this.#catchesBefore;
  }

  extendTo(limit: number): void {
    if (limit <= this.#limit) return;
    const last = this.#slots.at(-1);
    if (last && !last.loaded) last.to = limit;
    else this.#slots.push({ from: this.#limit + 1, to: limit });
    this.#limit = limit;
    this.#startMore();
  }

  /** Undefined at the limit. One call at a time. */
  async take(): Promise<LoadedRange | undefined> {
    this.#signal.throwIfAborted();
    const range = await this.#slots[0]?.loaded;
    if (!range) return undefined;
    if (this.#engine.evidence && range.blocks.at(-1)?.height !== range.to) await this.#awaitEndOfGap();
    this.#slots.shift();
    this.#bufferedBytes -= memoryOfBlocks(range.blocks);
    this.#startMore();
    return range;
  }

  get #maxRanges(): number {
    return this.#engine.plan.hasKeyedTemplates ? MAX_BUFFERED_RANGES_WITH_TEMPLATES : MAX_BUFFERED_RANGES;
  }

  /** The gap at the first range's end may be the start of a hole, which only shows in the ranges after it. */
  async #awaitEndOfGap(): Promise<void> {
    for (let i = 1; i < Math.min(this.#slots.length, this.#maxRanges, MAX_AWAITED_RANGES); i++) {
      if (this.predatesCatch) return;
      this.#startMore(i);
      const later = await this.#slots[i].loaded;
      this.#signal.throwIfAborted();
      if (later?.blocks.length) return;
    }
  }

  /** The slots up to index `awaited` are always asked for, since nothing leaves the queue before them. */
  #startMore(awaited = 0): void {
    const { plan } = this.#engine;
    for (let i = 0; i < Math.min(this.#slots.length, this.#maxRanges) && !this.#signal.aborted; i++) {
      const slot = this.#slots[i];
      if (slot.loaded) continue;
      const spanEnd = Math.min(slot.to, plan.spanAt(slot.from).to);
      const { width, inFlight } = adviceAt(this.#engine, { from: slot.from, to: spanEnd }, true);
      if (i > awaited && (this.#running >= inFlight || this.#bufferedBytes >= MAX_BUFFERED_BYTES)) return;
      this.#shorten(slot, Math.min(spanEnd, slot.from + width - 1));
      slot.loaded = mayBeDropped(this.#load(slot, spanEnd));
    }
  }

  #shorten(slot: Slot, to: number): void {
    if (to >= slot.to) return;
    const index = this.#slots.indexOf(slot) + 1;
    const next = this.#slots[index];
    if (next && !next.loaded) next.from = to + 1;
    else this.#slots.splice(index, 0, { from: to + 1, to: slot.to });
    slot.to = to;
  }

  async #load(slot: Slot, spanEnd: number): Promise<LoadedRange> {
    this.#running++;
    const range = await this.#read(slot, spanEnd);
    this.#running--;
    this.#bufferedBytes += memoryOfBlocks(range.blocks);
    this.#shorten(slot, range.to);
    this.#startMore();
    return range;
  }

  /** The manifest's own sources come first, since their items announce the children to ask for. */
  async #read({ from, to }: Slot, spanEnd: number): Promise<LoadedRange> {
    const { plan, predicted, ranges } = this.#engine;
    const { filters } = plan.needsOf(from, to);
    const ahead = filters.length > 1 ? { reads: this.#reads, limit: spanEnd } : undefined;
    const options = { final: true, signal: this.#signal, ahead };
    const own = await ranges.readSome(
      filters.filter(({ template }) => !template),
      from,
      to,
      options,
    );
    predicted.noteBlocks(own.blocks);

    const expected = predicted.upTo(own.to);
    const needs = plan.needsOf(from, own.to, expected);
    const range = { from, upTo: own.to, enough: ENOUGH_ITEMS };
    const { skipped, ...children } = await ranges.readTogether(
      needs.filters.filter(({ template }) => template),
      range,
      options,
    );
    const blocks = mergeBlocks(plan.model, [blocksWithin(own.blocks, from, children.to), children.blocks]);
    return { ...children, from, needs, blocks, guessed: guessesToList(expected, children.wildcard, skipped) };
  }
}
