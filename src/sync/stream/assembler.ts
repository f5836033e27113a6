import type { BlockContents, HeightRange, PackedBlock, Part, PartName } from "../../chain/blocks.js";
import type { DataModel } from "../../chain/model.js";
import { type FetchedBlock, MAX_BATCH_BYTES, type PartFetcher, type PartOptions } from "../parts/part-fetcher.js";
import { mergeBlocks } from "../payload/blocks.js";
import { findPart, ParsedPart, partKey, TIME } from "../payload/payload.js";
import { type Needs, nextWantedHeight, partsAt } from "../plan/needs.js";
import type { Plan } from "../plan/plan.js";
import type { BlockWants, Child, PrefetchRule } from "../protocol.js";

/** Heights whose items have been fetched. */
export interface LoadedRange extends HeightRange {
  needs: Needs;
  /** The templates whose items were fetched for any key. */
  wildcard: string[];
  /** Children that were not watched yet, and whose items it has all the same. */
  guessed?: Child[];
  blocks: PackedBlock[];
  /** `blocks` has each block that a handler wants, so a height that it lacks has no block. */
  listsAll?: boolean;
}

/** The start of a fetched range, with what is still to be fetched for it. */
export interface SegmentPlan extends HeightRange {
  blocks: PackedBlock[];
  wanted: BlockWants[];
}

export interface SegmentContents {
  blocks: PackedBlock[];
  parts: Part[];
}

const MAX_SEGMENT_ITEMS = 10_000;

/** Decodes no more than a prefetch rule asks about. */
function contentsOf(
  model: DataModel,
  height: number,
  block: PackedBlock | undefined,
  parts = block?.parts,
): BlockContents {
  const byKey = parts && new Map(parts.map((part) => [partKey(part), new ParsedPart(part)]));
  let items: unknown[] | undefined;
  return {
    height,
    get items() {
      items ??= block?.count ? model.unpack(block) : [];
      return items;
    },
    firstItem: () => block && model.items?.first?.(block),
    held: (name) => byKey && findPart(model, name, (each) => byKey.get(partKey(each))),
  };
}

/** Cuts fetched ranges into segments of a bounded size, and adds the parts that the handlers will read. */
export class Assembler {
  readonly #plan: Plan;
  readonly #parts: PartFetcher;
  readonly #needsTimes: boolean;

  constructor(plan: Plan, parts: PartFetcher, needsTimes: boolean) {
    this.#plan = plan;
    this.#parts = parts;
    this.#needsTimes = needsTimes;
  }

  /** With `whole` the segment spans the range, and parts past the size of a segment are left for handlers to miss. */
  cut(range: LoadedRange, whole = false): SegmentPlan {
    const { from, needs, blocks, listsAll } = range;
    const to = whole ? range.to : Math.min(range.to, from + this.#plan.longestSegment - 1);
    const { prefetchRules, model } = this.#plan;
    const segment: SegmentPlan = { from, to, blocks: [], wanted: [] };
    let bytes = 0;
    let items = 0;
    for (let height = from; ; height++) {
      const next = blocks[segment.blocks.length];
      height = Math.min(next?.height ?? to + 1, listsAll ? to + 1 : nextWantedHeight(needs, height));
      if (height > to) return segment;
      const full = bytes >= MAX_BATCH_BYTES || items >= MAX_SEGMENT_ITEMS;
      if (full && !whole) return { ...segment, to: height - 1 };

      const block = next?.height === height ? next : undefined;
      if (block) segment.blocks.push(block);
      items += block?.count ?? 0;
      const wants = full ? [] : partsAt(needs, height).map((kind): PartName => ({ kind, id: "" }));
      const prefetches = !full && prefetchRules.length > 0;
      const contents = prefetches || block?.parts ? contentsOf(model, height, block) : undefined;
      if (prefetches && contents) wants.push(...this.#partsRead(prefetchRules, contents));
      if (this.#needsTimes || !block) wants.push(TIME);
      const lacking = wants.length > 0 ? this.#lacking(wants, block?.timeMs !== undefined, contents) : wants;
      if (lacking.length === 0) continue;
      segment.wanted.push({ height, hash: block?.hash, wants: lacking });
      bytes += this.#parts.weigh(lacking);
    }
  }

  async fill({ blocks, wanted }: SegmentPlan, options: PartOptions): Promise<SegmentContents> {
    const first = await this.#fetch(wanted, options);
    const second = await this.#fetch(this.#wantedAfter(first), options);
    return {
      blocks: mergeBlocks(this.#plan.model, [blocks, first.map(({ block }) => block)]),
      parts: [...blocks, ...first, ...second].flatMap(({ parts }) => parts ?? []),
    };
  }

  #partsRead(rules: readonly PrefetchRule[], block: BlockContents): PartName[] {
    return rules.flatMap(({ handlerKey, kind }) => this.#plan.sources.partsRead(handlerKey, kind, block));
  }

  /** Without repeats, and without what is in hand or comes with a wider part. */
  #lacking(wants: PartName[], hasTime: boolean, contents: BlockContents | undefined): PartName[] {
    const byKey = new Map(wants.map((want) => [partKey(want), want]));
    const isNeedless = (want: PartName): boolean =>
      want.kind === TIME.kind
        ? hasTime
        : byKey.has(this.#plan.model.widerKinds?.[want.kind] ?? "") || contents?.held(want) !== undefined;
    return [...byKey.values()].filter((want) => !isNeedless(want));
  }

  /** What a handler of whole blocks reads, such as the receipts of some transactions, can depend on the parts that came. */
  #wantedAfter(fetched: readonly FetchedBlock[]): BlockWants[] {
    const { model, sources, prefetchRules } = this.#plan;
    const rules = prefetchRules.filter(({ handlerKey }) => sources.takesHeights(handlerKey));
    if (rules.length === 0) return [];
    return fetched.flatMap(({ block: { height, hash }, parts }) => {
      if (parts.length === 0) return [];
      const contents = contentsOf(model, height, undefined, parts);
      const wants = this.#lacking(this.#partsRead(rules, contents), true, contents);
      return wants.length > 0 ? { height, hash, wants } : [];
    });
  }

  async #fetch(wanted: readonly BlockWants[], options: PartOptions): Promise<FetchedBlock[]> {
    const fetched = await Promise.all(await this.#parts.fetch(wanted, options));
    return fetched.filter((each) => each !== undefined);
  }
}
