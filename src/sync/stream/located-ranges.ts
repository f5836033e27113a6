import type { PackedBlock } from "../../chain/blocks.js";
import type { DataModel } from "../../chain/model.js";
import { blocksWithin, emptyBlock, mergeBlocks } from "../payload/blocks.js";
import type { RangeReader } from "../ranges/range-reader.js";
import type { LoadedRange } from "./assembler.js";
import type { RangeQueue } from "./range-queue.js";

/** Fewer blocks are read sooner than it is found out which of them to read. */
const MIN_HEIGHTS = 200;
/** So many heights are read whole after a stretch in which most were needed, or in which nothing could tell. */
const UNLOCATED_HEIGHTS = 20_000;

/** Spares handlers that take every height the blocks that have nothing for them. See `DataModel.locatorOf`. */
export class LocatedRanges {
  readonly #model: DataModel;
  readonly #reader: RangeReader;
  readonly #queue: RangeQueue;
  readonly #signal: AbortSignal;
  #rest: LoadedRange | undefined;
  #unlocatedThrough = -1;

  constructor(model: DataModel, reader: RangeReader, queue: RangeQueue, signal: AbortSignal) {
    this.#model = model;
    this.#reader = reader;
    this.#queue = queue;
    this.#signal = signal;
  }

  /** Like `RangeQueue.take`. */
  async take(): Promise<LoadedRange | undefined> {
    const isRest = this.#rest !== undefined;
    const range = this.#rest ?? (await this.#queue.take());
    this.#rest = undefined;
    if (!range) return undefined;
    const { from, needs } = range;
    const everyHeight = needs.blocks.filter(({ step }) => step === 1);
    const locators = everyHeight.flatMap(({ locator }) => (locator === undefined ? [] : [locator]));
    if (locators.length === 0 || locators.length < everyHeight.length) return range;
    if (!isRest && range.to - from < MIN_HEIGHTS) return range;

    const located = from > this.#unlocatedThrough ? await this.#locate(this.#model.unite(locators), range) : undefined;
    const to = located?.to ?? Math.min(range.to, this.#unlocatedThrough);
    if (to < range.to) this.#rest = { ...range, from: to + 1, blocks: blocksWithin(range.blocks, to + 1, range.to) };
    const blocks = blocksWithin(range.blocks, from, to);
    if (!located) return { ...range, to, blocks };
    return {
      ...range,
      to,
      blocks: mergeBlocks(this.#model, [blocks, located.blocks.map(emptyBlock)]),
      needs: { ...needs, blocks: needs.blocks.map((need) => ({ ...need, isLocated: need.step === 1 })) },
    };
  }

  async #locate(
    filter: unknown,
    { from, to }: LoadedRange,
  ): Promise<{ to: number; blocks: PackedBlock[] } | undefined> {
    const signal = this.#signal;
    // Whatever went wrong, reading every block gives the right result.
    const located = await this.#reader.readSome([{ filter }], from, to, { final: true, signal }).catch(() => undefined);
    signal.throwIfAborted();
    const isDense = located && located.blocks.length > Math.max(MIN_HEIGHTS / 4, (located.to - from + 1) / 2);
    if (!located || isDense) this.#unlocatedThrough = from + UNLOCATED_HEIGHTS;
    return located;
  }
}
