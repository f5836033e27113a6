import type { BlockRef, HeightRange } from "../../chain/blocks.js";
import type { ChainCache } from "../cache/chain-cache.js";
import type { FilterRange } from "../cache/write-buffer.js";
import type { PartStore } from "../parts/part-store.js";
import { blocksWithin, emptyBlock } from "../payload/blocks.js";
import { memoryOfBlocks } from "../payload/payload.js";
import { activeBy, withAnyKey } from "../plan/needs.js";
import type { Plan } from "../plan/plan.js";
import type { RangeReader } from "../ranges/range-reader.js";
import type { DeliveredBlock } from "../types.js";
import type { LoadedRange } from "./assembler.js";
import { Readings } from "./readings.js";

interface DeliveriesParts {
  plan: Plan;
  ranges: RangeReader;
  cache: ChainCache | undefined;
  store: PartStore;
  /** The blocks came from an index, which may have trailed them. */
  rereads: boolean;
}

/** What waits in memory to be cached while finality stalls. */
const MAX_UNCACHED_BYTES = 32 * 2 ** 20;

/**
 * Tracks the blocks that were delivered before they were final. Those that came from a node's index, which can trail,
 * are read a second time once final, and only then cached.
 */
export class Deliveries {
  readonly #parts: DeliveriesParts;
  readonly #readings: Readings;
  /** What needs no second reading, until it is final. */
  #uncached: FilterRange[] = [];
  /** The lowest height that awaits its second reading. */
  #from = Number.POSITIVE_INFINITY;
  /** The lowest height that this process has delivered before it was final. */
  #firstHeight = Number.POSITIVE_INFINITY;
  #inWork: (HeightRange & { last: BlockRef }) | undefined;

  constructor(parts: DeliveriesParts) {
    this.#parts = parts;
    this.#readings = new Readings(parts.plan.model);
  }

  /** A stream begins after `height`. What was delivered above it may be of an orphan, and must not reach the cache. */
  restartAfter(height: number): void {
    this.#forgetAfter(height);
    this.#uncached = [];
  }

  /** Notes a new segment, which replaces whatever was delivered for its heights and those after. Gives its `rereadFrom`. */
  begin(range: LoadedRange, final: boolean): number | undefined {
    const { from } = range;
    this.#forgetAfter(from - 1);
    this.add(range, final);
    if (final || !this.#parts.rereads) return undefined;
    this.#from = Math.min(this.#from, from);
    this.#firstHeight = Math.min(this.#firstHeight, from);
    return this.#from;
  }

  /** Notes more items for a segment. Those of a `final` one have been checked block by block. */
  add({ from, to, needs, wildcard, blocks }: LoadedRange, final: boolean): void {
    if (from > to) return;
    const { plan, cache, store, rereads } = this.#parts;
    const within = blocksWithin(blocks, from, to);
    const asked = needs.filters.flatMap((need) => {
      const isWildcard = wildcard.includes(need.template ?? "");
      const filters = isWildcard ? [withAnyKey(plan.model, need.filter)] : activeBy(plan.model, need.filter, need, to);
      return filters.map((filter) => ({ filter, from, to }));
    });
    const withItems = within.filter((block) => block.count > 0);
    const ranges = asked.map((range) => ({ ...range, blocks: withItems, endpoints: [] }));
    if (final) {
      cache?.put(ranges, []);
      for (const { hash } of within) store.finalize(hash);
    } else if (rereads) this.#readings.add(asked, within);
    else {
      this.#readings.add([], within.map(emptyBlock));
      const bytes = this.#uncached.reduce((sum, range) => sum + memoryOfBlocks(range.blocks), 0);
      if (cache && bytes < MAX_UNCACHED_BYTES) this.#uncached.push(...ranges);
    }
  }

  /** The handlers are in this segment, which they may end early if its children have too many items. */
  noteInWork(segment: HeightRange & { last: BlockRef }): void {
    this.#inWork = segment;
  }

  /** The block that a segment rested on, if a stream that begins after `height` goes on from the middle of it. */
  takeCutShort(height: number): BlockRef | undefined {
    const segment = this.#inWork;
    this.#inWork = undefined;
    return segment && segment.from <= height && height < segment.to ? segment.last : undefined;
  }

  /**
   * Reads a range again, and gives a height at or before the first item that was missed in it. What another process
   * delivered is known only by the tallies of `resumed`, the blocks that it left in the database.
   */
  async findMissed(range: HeightRange, resumed: DeliveredBlock[], signal: AbortSignal): Promise<number | undefined> {
    const { plan, ranges, cache } = this.#parts;
    const tallied = resumed.flatMap(({ tally }) => (tally && tally.from < this.#firstHeight ? tally : []));
    const start = Math.min(Math.max(range.from, this.#readings.from), ...tallied.map(({ from }) => from));
    const end = Math.max(range.to, ...tallied.map(({ to }) => to));
    const found: { height: number; items: number }[] = [];
    for (let from = start; from <= Math.min(end, plan.end); ) {
      const upTo = Math.min(end, plan.spanAt(from).to);
      const repeated: FilterRange[] = [];
      const options = { final: false, signal, repeated };
      const { to, blocks } = await ranges.readSome(plan.needsOf(from, upTo).filters, from, upTo, options);
      const missed = this.#readings.firstMissed(blocksWithin(blocks, range.from, range.to));
      if (missed !== undefined) return missed;
      for (const block of tallied.length > 0 ? blocksWithin(blocks, from, to) : []) {
        const { height, count } = block;
        if (count > 0) found.push({ height, items: plan.sources.countHandled(plan.model.unpack(block), height) });
      }
      if (from >= this.#readings.from && this.#readings.agreeWith(blocks, from, to)) {
        cache?.put(
          repeated
            .filter((each) => each.from <= to)
            .map((each) => ({ ...each, to: Math.min(each.to, to), blocks: blocksWithin(each.blocks, from, to) })),
          [],
        );
      }
      from = to + 1;
    }
    const itemsIn = ({ from, to }: HeightRange): number =>
      found.reduce((sum, { height, items }) => (height >= from && height <= to ? sum + items : sum), 0);
    const short = tallied.find((tally) => itemsIn(tally) > tally.items);
    return short && Math.max(range.from, short.from);
  }

  /** The blocks up to `height` are canonical and final. */
  finalize(height: number): void {
    const { store, cache } = this.#parts;
    for (const hash of this.#readings.keep(height + 1, Number.POSITIVE_INFINITY)) store.finalize(hash);
    cache?.put(
      this.#uncached.filter(({ to }) => to <= height),
      [],
    );
    this.#uncached = this.#uncached.filter(({ to }) => to > height);
    this.#from = Math.max(this.#from, height + 1);
  }

  #forgetAfter(height: number): void {
    this.#readings.keep(0, height);
    this.#uncached = this.#uncached.filter(({ to }) => to <= height);
  }
}
