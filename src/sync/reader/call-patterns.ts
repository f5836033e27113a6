// The rules by which a block's items lead to a handler's calls.

import type { BlockContents } from "../../chain/blocks.js";
import { fillPattern, type Pattern, patternOf } from "../../common/prediction/pattern.js";
import type { SourceIndex } from "../plan/sources.js";

export interface CallRule {
  /** The event of the items that lead to the call. Undefined for a call that each wanted block leads to. */
  event: string | undefined;
  pattern: Pattern;
  /** The key of the item that it was seen with. Without one, items of any key lead to the call. */
  key: string | undefined;
}

const MAX_ITEMS_SEARCHED = 256;

const fixedLength = ({ pattern }: CallRule): number =>
  pattern.filter((part) => typeof part === "string").join("").length;

/** The rules that would have foretold a call in this block, once each, and those that use an item's values first. */
export function rulesFor(call: string, block: BlockContents, sources: SourceIndex): CallRule[] {
  const { values, keys } = sources.model;
  const rules = new Map<string, CallRule>();
  for (const item of block.items.slice(0, MAX_ITEMS_SEARCHED)) {
    if (!sources.isHandled(item)) continue;
    const pattern = patternOf(call, values?.places ?? 0, (place) => values?.at(item, place));
    const rule = { event: values?.eventOf(item) ?? "", pattern, key: keys?.ofItem(item) };
    const id = JSON.stringify([rule.event, pattern]);
    if (!rules.has(id)) rules.set(id, rule);
  }
  if (sources.wantsBlock(block.height)) rules.set("", { event: undefined, pattern: [call], key: undefined });
  return [...rules.values()].sort((a, b) => fixedLength(a) - fixedLength(b));
}

/** The calls that a rule foretells for a block. */
export function foretell({ event, pattern, key }: CallRule, block: BlockContents, sources: SourceIndex): string[] {
  if (event === undefined) return sources.wantsBlock(block.height) ? [pattern.join("")] : [];
  const { values, keys } = sources.model;
  return block.items.flatMap((item) => {
    const isAlike = (values?.eventOf(item) ?? "") === event && (!key || keys?.ofItem(item) === key);
    if (!isAlike || !sources.isHandled(item)) return [];
    return fillPattern(pattern, (place) => values?.at(item, place)) ?? [];
  });
}
