// A block's items are its logs and then its call frames. A block without frames is packed as its logs alone.

import type { PackedBlock } from "../../../chain/blocks.js";
import { mergeLogs, unpackLogs, withLogs } from "./log-codec.js";
import type { ChainItem, ChainLog, ChainTrace } from "./types.js";

/** No first log has these flags, since they refer to the log before. */
const HAS_TRACES = 0xff;
/** The mark, the number of logs, and their size. */
const HEAD_BYTES = 9;
const ITEMS_PER_TRANSACTION = 2 ** 24;

export function isTrace(item: ChainItem): item is ChainTrace {
  return "traceAddress" in item;
}

/** The same list if it has no frame. */
export function logsOf(items: readonly ChainItem[]): readonly ChainLog[] {
  const hasTraces = items.length > 0 && isTrace(items[items.length - 1]);
  return (hasTraces ? items.slice(0, items.findIndex(isTrace)) : items) as readonly ChainLog[];
}

export function tracesOf(items: readonly ChainItem[]): readonly ChainTrace[] {
  return items.slice(logsOf(items).length) as ChainTrace[];
}

export function positionOf(item: ChainItem): number {
  const first = item.transactionIndex * ITEMS_PER_TRANSACTION;
  return isTrace(item) ? -1 - first - item.traceIndex : first + item.logIndex;
}

export function packItems(block: PackedBlock, items: readonly ChainItem[]): PackedBlock {
  const logs = withLogs(block, logsOf(items));
  if (logs.count === items.length) return logs;
  const head = Buffer.alloc(HEAD_BYTES, HAS_TRACES);
  head.writeUInt32LE(logs.bytes.length, head.writeUInt32LE(logs.count, 1));
  const bytes = Buffer.concat([head, logs.bytes, Buffer.from(JSON.stringify(tracesOf(items)))]);
  return { ...block, count: items.length, bytes };
}

/** The block as if it had no frames. */
export function withoutTraces(block: PackedBlock): PackedBlock {
  const { bytes } = block;
  if (bytes[0] !== HAS_TRACES) return block;
  return {
    ...block,
    count: bytes.readUInt32LE(1),
    bytes: bytes.subarray(HEAD_BYTES, HEAD_BYTES + bytes.readUInt32LE(5)),
  };
}

export function unpackItems(block: PackedBlock): ChainItem[] {
  const logs = withoutTraces(block);
  if (logs === block) return unpackLogs(block);
  const traces: ChainTrace[] = JSON.parse(block.bytes.toString("utf8", HEAD_BYTES + logs.bytes.length));
  return [...unpackLogs(logs), ...traces];
}

export function firstLog(block: PackedBlock): ChainLog | undefined {
  const logs = withoutTraces(block);
  return unpackLogs({ ...logs, count: Math.min(1, logs.count) })[0];
}

/** The items of both, once each and in order. Those of `kept` stay the same objects. */
export function mergeItems(kept: readonly ChainItem[], added: readonly ChainItem[]): ChainItem[] {
  const logs = mergeLogs(logsOf(kept), logsOf(added));
  const traces = new Map([...tracesOf(added), ...tracesOf(kept)].map((trace) => [positionOf(trace), trace]));
  return traces.size === 0 ? logs : [...logs, ...[...traces.values()].sort((a, b) => positionOf(b) - positionOf(a))];
}
