// An endpoint's answer is a claim. `Auditor` decides when to check one, and a chain family supplies the `Evidence`.

import type { BlockRef } from "../types.js";

export interface HeightRange {
  from: number;
  to: number;
}

/** What `endpoints` say that a filter selects in a range. The heights that `blocks` leaves out are its gaps. */
export interface Claim<Block> extends HeightRange {
  blocks: Block[];
  endpoints: string[];
}

export type Finding =
  /** The endpoint's index has what the samples show. */
  | "complete"
  /** Its index lacks something that its blocks have. */
  | "missing"
  /** The replica that answered has not reached the range's end. */
  | "lagging"
  | "unknown";

/** Ways to learn what a range holds. All but `read` draw on something besides the index that gave the claim. */
export interface Evidence<Filter, Block> {
  /** May stop short of `range.to`. The endpoints in `avoid` are asked only if no other will answer. */
  read(filter: Filter, range: HeightRange, avoid: ReadonlySet<string>, signal: AbortSignal): Promise<Claim<Block>>;
  /** The endpoints that could be asked now. */
  endpoints(): string[];
  /** Compares an endpoint's index with its blocks at these heights, up to the first that tells unless `all` is set. */
  sample(filter: Filter, endpoint: string, heights: number[], all: boolean, signal: AbortSignal): Promise<Finding>;
  /**
   * Whether a gap stays empty in an answer that shows its node to have had the gap's last block. Where no
   * answer can show that, it asks `tries` times.
   */
  checkReach(filter: Filter, endpoint: string, gap: HeightRange, tries: number, signal: AbortSignal): Promise<Finding>;
  /** Reads a range without the index. Undefined if that cannot be done. */
  rebuild(filter: Filter, range: HeightRange, signal: AbortSignal): Promise<Claim<Block> | undefined>;
  /** What a header that is in hand says of whether the filter selects anything in its block. */
  expect(filter: Filter, block: BlockRef): "nothing" | "something" | "unknown";
  /** Reads one block without the index, if it has anything. Rejects while the index trails and nothing can stand in. */
  rebuildBlock(filter: Filter, block: BlockRef, signal: AbortSignal): Promise<Block | undefined>;
}
