import type { Claim } from "../../chain/sync.js";
import { countItems } from "../payload/blocks.js";
import { type FilterNeed, type Needs, withAnyKey } from "./needs.js";
import type { SourceIndex } from "./sources.js";

/** From this many children on, asking for a template's items with any key is tried. */
const FIRST_THRESHOLD = 500;
/** What a call costs, counted in items. Naming a key in it costs about one more. */
const CALL_COST = 1000;
const FULL_REPLY = 10_000;
const SAMPLED_BLOCKS = 16;

/** The filter that would have named the children, guessed ones included, and how many blocks it could span. */
interface NamedFilter {
  keys: number;
  width: number;
}

interface Sample {
  to: number;
  keys: (string | undefined)[];
  itemsPerBlock: number;
  named: NamedFilter;
}

/**
 * Chooses, for each template, between naming its children's keys and a wildcard. A wildcard takes one call for any
 * number of children, those to come included, but also brings items that match no child.
 */
export class Wildcards {
  readonly #sources: SourceIndex;
  readonly #thresholds = new Map<string, number>();
  readonly #unmatchedPerBlock = new Map<string, number>();
  readonly #samples = new Map<string, Sample>();

  constructor(sources: SourceIndex) {
    this.#sources = sources;
  }

  isUsedFor({ template, filter }: FilterNeed): boolean {
    const keys = template && this.#sources.model.keys?.ofFilter(filter);
    return keys ? keys.length >= (this.#thresholds.get(template) ?? FIRST_THRESHOLD) : false;
  }

  /** For the few blocks near the head, unmatched items cost less than naming many keys. */
  nearHead(needs: Needs): { needs: Needs; wildcard: string[] } {
    const { model } = this.#sources;
    const isBetter = (need: FilterNeed): boolean =>
      this.isUsedFor(need) || (model.keys?.ofFilter(need.filter)?.length ?? 0) > FIRST_THRESHOLD;
    const wildcard = needs.filters.flatMap((need) => (need.template && isBetter(need) ? need.template : []));
    const filters = needs.filters.map((need) =>
      wildcard.includes(need.template ?? "") ? { ...need, filter: withAnyKey(model, need.filter) } : need,
    );
    return { needs: { ...needs, filters }, wildcard };
  }

  /** Uses a wildcard from now on, unless the unmatched items of so many heights would cost more than so many calls. */
  widen(template: string, heights: number, calls: number): void {
    const unmatched = (this.#unmatchedPerBlock.get(template) ?? 0) * heights;
    if (unmatched <= calls * CALL_COST) this.#thresholds.set(template, 0);
  }

  /** Notes what a wildcard has brought. */
  sample(template: string, { from, to, blocks }: Claim, named: NamedFilter): void {
    if (this.#samples.has(template) || blocks.length === 0) return;
    const { model } = this.#sources;
    const step = Math.ceil(blocks.length / SAMPLED_BLOCKS);
    const items = blocks.filter((_, i) => i % step === 0).flatMap((block) => model.unpack(block));
    const itemsPerBlock = countItems(blocks) / (to - from + 1);
    this.#samples.set(template, { to, keys: items.map((item) => model.keys?.ofItem(item)), itemsPerBlock, named });
  }

  /**
   * Goes back to naming children where a wildcard brought too many unmatched items. That is known only for the blocks
   * up to `reached`, which handlers have run.
   */
  judge(reached: number): void {
    for (const [template, { to, keys, itemsPerBlock, named }] of this.#samples) {
      if (to > reached) continue;
      this.#samples.delete(template);
      const { starts } = this.#sources.childrenOf(template);
      const ownShare = keys.filter((key) => starts.has(key ?? "")).length / keys.length;
      const width = Math.min(named.width, FULL_REPLY / (itemsPerBlock * ownShare));
      const unmatchedPerBlock = itemsPerBlock * (1 - ownShare);
      const children = Math.max(starts.size, named.keys);
      if (!(unmatchedPerBlock * width > children + CALL_COST)) continue;
      // The children are named until there are twice as many.
      this.#thresholds.set(template, Math.max(FIRST_THRESHOLD, children * 2));
      this.#unmatchedPerBlock.set(template, unmatchedPerBlock);
    }
  }
}
