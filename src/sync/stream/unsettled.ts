import type { EvmDataSource } from "../../families/evm/manifest/types.js";
import type { LogRange } from "../cache/write-buffer.js";
import type { SyncContext } from "../context.js";
import type { PartStore } from "../fetch/part-store.js";
import { blocksWithin } from "../payload/log-blocks.js";
import { type LogBlock, unpackLogs } from "../payload/log-codec.js";
import { withoutUnborn } from "../plan/plan.js";
import { queriesOf, selectorOf } from "../plan/queries.js";
import type { BlockRef } from "../types.js";
import type { HeightRange } from "../verify/types.js";
import type { Stretch } from "./assembler.js";
import { Readings } from "./readings.js";

type Parts = Pick<SyncContext, "plan" | "rangeLogs" | "cache"> & { store: PartStore; dataSources: EvmDataSource[] };

/** Whether a block has a log for one of the manifest's own sources, which unlike children are the same in every run. */
function ownBlockTest(dataSources: EvmDataSource[]): (block: LogBlock) => boolean {
  const sources = dataSources.map(({ handlers, address, startBlock, endBlock = Number.POSITIVE_INFINITY }) => {
    return { startBlock, endBlock, selectors: queriesOf(handlers, address ? [address] : undefined).map(selectorOf) };
  });
  return (block) => {
    const logs = unpackLogs(block);
    const active = sources.filter(({ startBlock, endBlock }) => startBlock <= block.height && block.height <= endBlock);
    return active.some(({ selectors }) => selectors.some((selects) => logs.some(selects)));
  };
}

/** What was delivered before it was final. It is read once more when it is, and only that reading is cached. */
export class Unsettled {
  readonly #parts: Parts;
  readonly #readings = new Readings();
  readonly #isOwn: (block: LogBlock) => boolean;
  /** The heights that the tally counts, ascending, and the one at which it begins. */
  #ownHeights: number[] = [];
  #from = Number.POSITIVE_INFINITY;
  /** The lowest height that this process has delivered before it was final. */
  #firstHeight = Number.POSITIVE_INFINITY;
  #inWork: (HeightRange & { last: BlockRef }) | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#isOwn = ownBlockTest(parts.dataSources);
  }

  /** Notes a new segment, which replaces whatever was delivered for its heights and those after. */
  begin(stretch: Stretch, final: boolean): BlockRef["tally"] {
    const { from, to } = stretch;
    this.#readings.keep(0, from - 1);
    this.#ownHeights = this.#ownHeights.filter((height) => height < from);
    this.add(stretch, final);
    if (final) return undefined;
    this.#from = Math.min(this.#from, from);
    this.#firstHeight = Math.min(this.#firstHeight, from);
    for (const block of blocksWithin(stretch.blocks, from, to))
      if (this.#isOwn(block)) this.#ownHeights.push(block.height);
    return { from: this.#from, blocks: this.#ownHeights.length };
  }

  /** Notes more logs for a segment. Those of a `final` one have been checked block by block. */
  add({ from, to, needs, wide, blocks }: Stretch, final: boolean): void {
    if (from > to) return;
    const within = blocksWithin(blocks, from, to);
    const asked = needs.logs.flatMap((need) => {
      const { query, template } = need;
      const queries = template && wide.includes(template) ? [{ topics: query.topics }] : withoutUnborn(query, need, to);
      return queries.map((each) => ({ query: each, from, to }));
    });
    if (!final) {
      this.#readings.add(asked, within);
      return;
    }
    const withLogs = within.filter((block) => block.count > 0);
    this.#parts.cache?.put(
      asked.map((range) => ({ ...range, blocks: withLogs, endpoints: [] })),
      [],
    );
    for (const { hash } of within) this.#parts.store.settle(hash);
  }

  /** The handlers are in this segment, which they may end early if its children have too many logs. */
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
   * Reads a range again, and gives a height at or before the first log that was missed in it. What another process
   * delivered is known only by the tallies of `resumed`, the blocks that it left in the database.
   */
  async findMissed(range: HeightRange, resumed: BlockRef[], signal: AbortSignal): Promise<number | undefined> {
    const { plan, rangeLogs, cache } = this.#parts;
    const tallied = resumed.flatMap(({ height, tally }) =>
      tally && tally.from < this.#firstHeight ? { height, ...tally } : [],
    );
    const start = Math.min(Math.max(range.from, this.#readings.from), ...tallied.map(({ from }) => from));
    const end = Math.max(range.to, ...tallied.map(({ height }) => height));
    const ownHeights: number[] = [];
    for (let from = start; from <= Math.min(end, plan.end); ) {
      const upTo = Math.min(end, plan.spanAt(from).to);
      const repeated: LogRange[] = [];
      const options = { final: false, signal, repeated };
      const { to, blocks } = await rangeLogs.readSome(plan.needsOf(from, upTo).logs, from, upTo, options);
      const missed = this.#readings.firstMissed(blocksWithin(blocks, range.from, range.to));
      if (missed !== undefined) return missed;
      if (tallied.length > 0) for (const block of blocks) if (this.#isOwn(block)) ownHeights.push(block.height);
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
    const short = tallied.find(
      ({ from, height, blocks }) => ownHeights.filter((at) => at >= from && at <= height).length > blocks,
    );
    return short && Math.max(range.from, short.from);
  }

  /** The blocks up to `height` are canonical and final. */
  settle(height: number): void {
    for (const hash of this.#readings.keep(height + 1, Number.POSITIVE_INFINITY)) this.#parts.store.settle(hash);
    this.#ownHeights = this.#ownHeights.filter((at) => at > height);
    this.#from = Math.max(this.#from, height + 1);
  }
}
