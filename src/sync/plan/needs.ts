// What has to be fetched for a range of heights.

import type { HeightRange } from "../../chain/blocks.js";
import type { DataModel } from "../../chain/model.js";

export interface FilterNeed {
  filter: unknown;
  /** Set when the filter's keys are those of a template's children. */
  template?: string;
  /** The first height that is needed of each child. */
  starts?: ReadonlyMap<string, number>;
}

/** Every `step`th height of a range, which a handler is given with that `part`. */
export interface BlockNeed extends HeightRange {
  step: number;
  part: string;
  /** See `DataModel.locatorOf`. */
  locator?: unknown;
  /** The range lists the blocks that the locator found, and no other height is wanted for this need. */
  isLocated?: boolean;
}

export interface Needs {
  /** The number of children that were known when these needs were worked out. */
  version: number;
  filters: FilterNeed[];
  blocks: BlockNeed[];
}

/** The kinds of part that handlers are sure to read at a height. */
export function partsAt({ blocks }: Needs, height: number): string[] {
  const kinds: string[] = [];
  for (const { from, to, step, part } of blocks)
    if (height >= from && height <= to && height % step === 0) kinds.push(part);
  return kinds;
}

/** The first height from `height` on that a handler is given whether or not it has items, as a block handler is. */
export function nextWantedHeight({ blocks }: Needs, height: number): number {
  let first = Number.POSITIVE_INFINITY;
  for (const { from, to, step, isLocated } of blocks) {
    if (isLocated) continue;
    const next = Math.ceil(Math.max(from, height) / step) * step;
    if (next <= to) first = Math.min(first, next);
  }
  return first;
}

export function withAnyKey({ keys }: DataModel, filter: unknown): unknown {
  return keys ? keys.withKeys(filter, undefined) : filter;
}

/** The filter without the children that are created after `to`, whose items up to there nobody needs. */
export function activeBy({ keys }: DataModel, filter: unknown, { starts }: FilterNeed, to: number): unknown[] {
  const active = starts && keys?.ofFilter(filter)?.filter((key) => (starts.get(key) ?? to) <= to);
  if (!keys || !active) return [filter];
  return active.length > 0 ? [keys.withKeys(filter, active)] : [];
}
