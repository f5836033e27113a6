// Lists of packed blocks, ordered by height.

import type { BlockRef, PackedBlock } from "../../chain/blocks.js";
import type { DataModel, ItemTest } from "../../chain/model.js";
import { orphaned } from "../errors.js";

const HASH_BYTES = 32;
/** Height, time, hash, count and length. */
const BLOCK_HEAD = 8 + 8 + HASH_BYTES + 4 + 4;
const NO_BYTES: Buffer = Buffer.alloc(0);

export function refOf({ height, hash, timeMs }: BlockRef): BlockRef {
  return { height, hash, timeMs };
}

export function emptyBlock({ height, hash, timeMs }: BlockRef): PackedBlock {
  return { height, hash, timeMs, count: 0, bytes: NO_BYTES };
}

function mergeBlock(model: DataModel, a: PackedBlock, b: PackedBlock): PackedBlock {
  if (a.hash !== b.hash) throw orphaned(a);
  const { items } = model;
  const merged = { ...(a.count === 0 ? b : a), timeMs: a.timeMs ?? b.timeMs };
  if (a.parts || b.parts) merged.parts = [...(a.parts ?? []), ...(b.parts ?? [])];
  if (!items || a.count === 0 || b.count === 0) return merged;
  return items.pack(merged, items.merge(model.unpack(a), model.unpack(b)));
}

/** Throws if the lists disagree on a block's hash. */
export function mergeBlocks(model: DataModel, lists: readonly PackedBlock[][]): PackedBlock[] {
  const filled = lists.filter((list) => list.length > 0);
  if (filled.length <= 1) return filled[0] ?? [];
  const byHeight = new Map<number, PackedBlock>();
  for (const block of filled.flat()) {
    const other = byHeight.get(block.height);
    byHeight.set(block.height, other ? mergeBlock(model, other, block) : block);
  }
  return [...byHeight.values()].sort((a, b) => a.height - b.height);
}

export function blocksWithin(blocks: readonly PackedBlock[], from: number, to: number): PackedBlock[] {
  return blocks.filter(({ height }) => height >= from && height <= to);
}

/** Tells whether any of the filters selects an item. Where blocks are packed whole, every item passes. */
export function itemTestOf({ items }: DataModel, filters: readonly unknown[]): ItemTest<unknown> {
  const selectors = items && filters.map((filter) => items.selectorOf(filter));
  return (item) => !selectors || selectors.some((selects) => selects(item));
}

/** Leaves out the items that fail the test, and the blocks that then have none. */
export function keepItems(model: DataModel, blocks: PackedBlock[], isWanted: ItemTest<unknown>): PackedBlock[] {
  const { items } = model;
  if (!items) return blocks;
  return blocks.flatMap((block) => {
    const kept = model.unpack(block).filter(isWanted);
    if (kept.length === 0) return [];
    return kept.length === block.count ? block : items.pack(block, kept);
  });
}

export function countItems(blocks: readonly PackedBlock[]): number {
  return blocks.reduce((count, block) => count + block.count, 0);
}

export function sizeOfBlocks(blocks: readonly PackedBlock[]): number {
  return blocks.reduce((size, block) => size + BLOCK_HEAD + block.bytes.length, 0);
}

/** Fills `sizeOfBlocks(blocks)` bytes of `target`. */
export function writeBlocks(blocks: readonly PackedBlock[], target: Buffer, start: number): void {
  let at = start;
  for (const block of blocks) {
    at = target.writeDoubleLE(block.height, at);
    at = target.writeDoubleLE(block.timeMs ?? -1, at);
    target.write(block.hash.slice(2).padStart(HASH_BYTES * 2, "0"), at, HASH_BYTES, "hex");
    at = target.writeUInt32LE(block.count, at + HASH_BYTES);
    at = target.writeUInt32LE(block.bytes.length, at);
    target.set(block.bytes, at);
    at += block.bytes.length;
  }
}

export function readBlocks(source: Buffer): PackedBlock[] {
  const blocks: PackedBlock[] = [];
  for (let at = 0; at < source.length; ) {
    const time = source.readDoubleLE(at + 8);
    const end = at + BLOCK_HEAD + source.readUInt32LE(at + BLOCK_HEAD - 4);
    blocks.push({
      height: wholeNumber(source.readDoubleLE(at)),
      hash: `0x${source.toString("hex", at + 16, at + 16 + HASH_BYTES)}`,
      timeMs: time < 0 ? undefined : time,
      count: source.readUInt32LE(at + BLOCK_HEAD - 8),
      bytes: source.subarray(at + BLOCK_HEAD, end),
    });
    at = end;
  }
  return blocks;
}

/** Lets the engine hold the value as a small integer, which a number read as a double is not. */
function wholeNumber(value: number): number {
  return value < 2 ** 31 ? value | 0 : value;
}
