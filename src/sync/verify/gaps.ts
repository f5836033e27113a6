import { LRUCache } from "lru-cache";
import type { HeightRange } from "../../chain/blocks.js";
import type { Claim } from "../../chain/sync.js";

export interface Gap extends HeightRange {
  /** The gap together with its unchecked parts in the claims before and after. */
  whole: HeightRange;
  /** How unlikely so long a whole gap is, as a negative natural logarithm. Undefined before the filter has found anything. */
  surprise: number | undefined;
  /** The usual distance between blocks in which the filter finds something. */
  usualDistance: number;
  /** Over twice as long as any gap that has held up. Few gaps can be, however long the chain. */
  isLongest: boolean;
}

interface FilterRecord {
  /** The recent blocks that had something, and the heights that they were spread over. */
  found: number;
  spread: number;
  /** The length of the longest gap that has held up. */
  longest: number;
  /** The unchecked gaps at the ends of recent claims, which may go on in the next ones. */
  edges: HeightRange[];
}

const MAX_FILTERS = 256;
/** For each filter. Two for each range that can be in flight. */
const MAX_EDGE_GAPS = 128;
/** Fewer blocks in a row are one burst, and say little about the rest of the range. */
const MIN_TELLING_BLOCKS = 8;
/** Claims with fewer are pooled, over about so many blocks, so that narrow ranges do not make the density jump. */
const REMEMBERED_BLOCKS = 64;
/** Even where every block has had something, the next may not. */
const MAX_DENSITY = 0.95;
/** A gap that has held up counts as this many usual distances, so that the next one as long is no surprise. */
const USUAL_DISTANCES = 2;
/** Where this many blocks have something for each gap between them, even a gap of one is worth a doubt. */
const MIN_BLOCKS_PER_RARE_GAP = 50;
export const MIN_DOUBTED_SURPRISE = 4;

export function lengthOf({ from, to }: HeightRange): number {
  return to - from + 1;
}

/** Learns what share of the blocks each filter finds something in, and so which gaps are unusually long. */
export class Gaps {
  readonly #filters = new LRUCache<string, FilterRecord>({ max: MAX_FILTERS });

  /** The gaps at the claim's two ends and the longest between them, in order. */
  of(key: string, { from, to, blocks }: Claim): Gap[] {
    const first = blocks[0]?.height ?? to + 1;
    const last = blocks.at(-1)?.height ?? to;
    let inner = { from: 0, to: -1 };
    let innerGaps = 0;
    for (let i = 1; i < blocks.length; i++) {
      const length = blocks[i].height - blocks[i - 1].height - 1;
      if (length > 0) innerGaps++;
      if (length > lengthOf(inner)) inner = { from: blocks[i - 1].height + 1, to: blocks[i].height - 1 };
    }
    const record = this.#recordOf(key);
    const gaps = [{ from, to: first - 1 }, inner, { from: last + 1, to }]
      .filter((gap) => gap.from <= gap.to)
      .map((gap) => ({ ...gap, whole: gap === inner ? gap : join(record, gap) }));
    const before = densityOf(record);
    if (blocks.length >= MIN_TELLING_BLOCKS) {
      record.found = blocks.length;
      record.spread = last - first + 1 - lengthOf(inner);
    } else if (blocks.length > 0) {
      const since = gaps.find((gap) => gap.from === from)?.whole.from ?? from;
      const kept = 1 - blocks.length / REMEMBERED_BLOCKS;
      record.spread = record.spread * kept + (record.found > 0 ? last : to) - since + 1;
      record.found = record.found * kept + blocks.length;
    }
    const density = Math.min(MAX_DENSITY, Math.max(before, densityOf(record)));
    const surpriseOf = (whole: HeightRange): number | undefined => {
      if (density === 0) return undefined;
      const surprise = -lengthOf(whole) * Math.log1p(-density);
      if (whole !== inner) return surprise;
      const isRare = blocks.length >= innerGaps * MIN_BLOCKS_PER_RARE_GAP;
      // The longest of many is long by chance.
      return Math.max(surprise - Math.log1p(blocks.length), isRare ? MIN_DOUBTED_SURPRISE : Number.NEGATIVE_INFINITY);
    };
    return gaps.map((gap) => ({
      ...gap,
      surprise: surpriseOf(gap.whole),
      usualDistance: 1 / density,
      isLongest: lengthOf(gap.whole) > 2 * record.longest,
    }));
  }

  /** The gap has been checked, so the next one is not joined to it. */
  settle(key: string, { whole, surprise }: Gap, isReal: boolean): void {
    const record = this.#recordOf(key);
    record.edges = edgesApartFrom(record, whole);
    if (!isReal || surprise === undefined) return;
    record.longest = Math.max(record.longest, lengthOf(whole));
    if (densityOf(record) <= USUAL_DISTANCES / lengthOf(whole)) return;
    record.found = USUAL_DISTANCES;
    record.spread = lengthOf(whole);
  }

  #recordOf(key: string): FilterRecord {
    const record = this.#filters.get(key) ?? { found: 0, spread: 0, longest: 0, edges: [] };
    this.#filters.set(key, record);
    return record;
  }
}

function densityOf({ found, spread }: FilterRecord): number {
  return found > 0 ? found / spread : 0;
}

/** Where ranges are narrow, no part of a long hole is unusual by itself. Claims come in any order. */
function join(record: FilterRecord, gap: HeightRange): HeightRange {
  const whole = {
    from: record.edges.find(({ to }) => to === gap.from - 1)?.from ?? gap.from,
    to: record.edges.find(({ from }) => from === gap.to + 1)?.to ?? gap.to,
  };
  record.edges = [whole, ...edgesApartFrom(record, whole)].slice(0, MAX_EDGE_GAPS);
  return whole;
}

function edgesApartFrom({ edges }: FilterRecord, gap: HeightRange): HeightRange[] {
  return edges.filter(({ from, to }) => to < gap.from || from > gap.to);
}
