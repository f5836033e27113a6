import type { RpcLog } from "../../sync/types.js";

export interface Cleaned {
  logs: RpcLog[];
  /** The heights of logs that lie outside the range, and were dropped. */
  strays: number[];
}

function isLog(log: RpcLog | null): boolean {
  return (
    typeof log?.address === "string" &&
    typeof log.blockHash === "string" &&
    typeof log.data === "string" &&
    Array.isArray(log.topics) &&
    log.blockNumber !== null
  );
}

/** The usual case, in one pass: whole logs of the range, none removed, in strict order, one hash for each height. */
function isClean(logs: RpcLog[], from: number, to: number): boolean {
  let previous: RpcLog | undefined;
  let height = from - 1;
  let transactionIndex = 0;
  let logIndex = 0;
  for (const log of logs) {
    if (!isLog(log) || log.removed) return false;
    const nextTransaction = Number(log.transactionIndex);
    const nextLog = Number(log.logIndex);
    if (previous && log.blockNumber === previous.blockNumber) {
      const follows =
        nextTransaction > transactionIndex || (nextTransaction === transactionIndex && nextLog > logIndex);
      if (!follows || log.blockHash !== previous.blockHash) return false;
    } else {
      if (!(Number(log.blockNumber) > height)) return false;
      height = Number(log.blockNumber);
    }
    previous = log;
    transactionIndex = nextTransaction;
    logIndex = nextLog;
  }
  return height <= to;
}

function identityOf({ transactionHash, transactionIndex, logIndex, address, topics, data }: RpcLog): string {
  return `${transactionHash} ${Number(transactionIndex)} ${Number(logIndex)} ${address} ${topics} ${data}`.toLowerCase();
}

/** Drops removed logs, copies and logs outside `from..to`, and orders the rest. Returns a text if they cannot be used. */
export function cleanLogs(result: unknown, from: number, to: number): Cleaned | string {
  if (!Array.isArray(result)) return "the result is not a list";
  if (isClean(result, from, to)) return { logs: result, strays: [] };
  const strays: number[] = [];
  const blocks = new Map<number, { hash: string; logs: Map<string, RpcLog> }>();
  for (const log of result as RpcLog[]) {
    if (log?.removed) continue;
    const height = Number(log?.blockNumber);
    if (!isLog(log) || !Number.isInteger(height)) return "a log lacks some of its fields";
    if (height < from || height > to) {
      strays.push(height);
      continue;
    }
    const block = blocks.get(height) ?? { hash: log.blockHash, logs: new Map() };
    if (block.hash !== log.blockHash) return `it has logs of two different blocks at height ${height}`;
    block.logs.set(identityOf(log), log);
    blocks.set(height, block);
  }
  const byPlace = (a: RpcLog, b: RpcLog): number =>
    Number(a.transactionIndex) - Number(b.transactionIndex) || Number(a.logIndex) - Number(b.logIndex);
  const ordered = [...blocks].sort(([a], [b]) => a - b);
  return { logs: ordered.flatMap(([, block]) => [...block.logs.values()].sort(byPlace)), strays };
}
