import type { SyncContext } from "../context.js";
import { ENOUGH_LOGS } from "../fetch/range-logs.js";
import { ReadAhead } from "../fetch/read-ahead.js";
import { blocksWithin, mergeBlocks } from "../payload/log-blocks.js";
import { sizeOfBlocks } from "../payload/log-codec.js";
import { guessesToList } from "../plan/announcement.js";
import { mayBeDropped } from "./abort.js";
import type { Stretch } from "./assembler.js";

interface Slot {
  from: number;
  to: number;
  /** Absent until it is asked for. */
  loaded?: Promise<Stretch>;
}

const BUFFERED_BYTES = 4 * 1024 * 1024;
const BUFFERED_RANGES = 64;
/** Children that are created meanwhile are missing from the ranges fetched ahead, and each then costs another call. */
const BUFFERED_RANGES_WITH_TEMPLATES = 8;

/** How many heights one request from `from` on should span, and how many such requests to have in flight. */
export function adviceAt(
  { plan, rangeLogs }: SyncContext,
  from: number,
  to: number,
): { width: number; inFlight: number } {
  if (plan.spanAt(from).idle) return rangeLogs.advice([]);
  const { logs } = plan.needsOf(from, to);
  return rangeLogs.advice(logs.length > 0 ? logs : plan.templateQueries().map((query) => ({ query })));
}

/** Fetches the logs of final heights, several ranges at a time, and hands them out in order. */
export class RangeQueue {
  readonly #context: SyncContext;
  readonly #signal: AbortSignal;
  readonly #slots: Slot[] = [];
  readonly #reads = new ReadAhead();
  #limit: number;
  #running = 0;
  #bufferedBytes = 0;

  constructor(context: SyncContext, after: number, signal: AbortSignal) {
    this.#context = context;
    this.#limit = after;
    this.#signal = signal;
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
  async take(): Promise<Stretch | undefined> {
    this.#signal.throwIfAborted();
    const stretch = await this.#slots[0]?.loaded;
    if (!stretch) return undefined;
    this.#slots.shift();
    this.#bufferedBytes -= sizeOfBlocks(stretch.blocks);
    this.#startMore();
    return stretch;
  }

  #startMore(): void {
    const { plan } = this.#context;
    const mostRanges = plan.hasTemplates ? BUFFERED_RANGES_WITH_TEMPLATES : BUFFERED_RANGES;
    for (let i = 0; i < Math.min(this.#slots.length, mostRanges) && !this.#signal.aborted; i++) {
      const slot = this.#slots[i];
      if (slot.loaded) continue;
      const spanEnd = Math.min(slot.to, plan.spanAt(slot.from).to);
      const { width, inFlight } = adviceAt(this.#context, slot.from, spanEnd);
      // The first is always asked for, since nothing leaves the queue before it.
      if (i > 0 && (this.#running >= inFlight || this.#bufferedBytes >= BUFFERED_BYTES)) return;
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

  async #load(slot: Slot, spanEnd: number): Promise<Stretch> {
    this.#running++;
    const stretch = await this.#read(slot, spanEnd);
    this.#running--;
    this.#bufferedBytes += sizeOfBlocks(stretch.blocks);
    this.#shorten(slot, stretch.to);
    this.#startMore();
    return stretch;
  }

  /** The manifest's own sources come first, since their logs announce the children to ask for. */
  async #read({ from, to }: Slot, spanEnd: number): Promise<Stretch> {
    const { plan, coming, rangeLogs } = this.#context;
    const { logs } = plan.needsOf(from, to);
    const ahead = logs.length > 1 ? { reads: this.#reads, limit: spanEnd } : undefined;
    const options = { final: true, signal: this.#signal, ahead };
    const own = await rangeLogs.readSome(
      logs.filter(({ template }) => !template),
      from,
      to,
      options,
    );
    coming.noteLogs(own.blocks);

    const expected = coming.upTo(own.to);
    const needs = plan.needsOf(from, own.to, expected);
    const range = { from, upTo: own.to, enough: ENOUGH_LOGS };
    const { skipped, ...children } = await rangeLogs.readTogether(
      needs.logs.filter(({ template }) => template),
      range,
      options,
    );
    const blocks = mergeBlocks([blocksWithin(own.blocks, from, children.to), children.blocks]);
    return { ...children, from, needs, blocks, guessed: guessesToList(expected, children.wide, skipped) };
  }
}
