import { ChainloomError } from "../../common/errors.js";
import type { BlockRef, ChainLog } from "../types.js";
import { type LogBlock, NO_BYTES, unpackLogs, withLogs } from "./log-codec.js";

/** The chain has changed under a request, or an endpoint does not have the block yet. Starting over may help. */
export const BLOCK_UNAVAILABLE = "block-unavailable";

export function orphaned({ height, hash }: Pick<BlockRef, "height" | "hash">): ChainloomError {
  return new ChainloomError(BLOCK_UNAVAILABLE, `Block ${height} (${hash}) is not on the endpoints' chain.`);
}

export function emptyBlock({ height, hash, time }: BlockRef): LogBlock {
  return { height, hash, time, count: 0, bytes: NO_BYTES };
}

/** An index alone does not tell logs apart, since some nodes repeat it. */
function identity(log: ChainLog): string {
  return [log.transactionHash, log.logIndex, log.address, log.data, ...log.topics].join();
}

/** The logs of both, once each and in order. Those of `kept` stay the same objects. */
export function mergeLogs(kept: readonly ChainLog[], added: readonly ChainLog[]): ChainLog[] {
  const byIndex = new Set(kept.map((log) => log.logIndex));
  const overlaps = added.some((log) => byIndex.has(log.logIndex));
  const present = new Set(overlaps ? kept.map(identity) : []);
  const fresh = overlaps ? added.filter((log) => !present.has(identity(log))) : added;
  return [...kept, ...fresh].sort((a, b) => a.transactionIndex - b.transactionIndex || a.logIndex - b.logIndex);
}

function mergeBlock(a: LogBlock, b: LogBlock): LogBlock {
  if (a.hash !== b.hash) throw orphaned(a);
  const time = a.time ?? b.time;
  if (a.count === 0 || b.count === 0) return { ...(a.count === 0 ? b : a), time };
  return withLogs({ ...a, time }, mergeLogs(unpackLogs(a), unpackLogs(b)));
}

/** Joins lists that are each ordered by height. Throws if they disagree on a block's hash. */
export function mergeBlocks(lists: readonly LogBlock[][]): LogBlock[] {
  const filled = lists.filter((list) => list.length > 0);
  if (filled.length <= 1) return filled[0] ?? [];
  const byHeight = new Map<number, LogBlock>();
  for (const block of filled.flat()) {
    const other = byHeight.get(block.height);
    byHeight.set(block.height, other ? mergeBlock(other, block) : block);
  }
  return [...byHeight.values()].sort((a, b) => a.height - b.height);
}

export function blocksWithin(blocks: readonly LogBlock[], from: number, to: number): LogBlock[] {
  return blocks.filter(({ height }) => height >= from && height <= to);
}

export function keepLogs(blocks: readonly LogBlock[], wanted: (log: ChainLog) => boolean): LogBlock[] {
  return blocks.flatMap((block) => {
    const logs = unpackLogs(block).filter(wanted);
    if (logs.length === 0) return [];
    return logs.length === block.count ? block : withLogs(block, logs);
  });
}

export function countLogs(blocks: readonly LogBlock[]): number {
  return blocks.reduce((count, block) => count + block.count, 0);
}
