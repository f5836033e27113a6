import { toQuantity } from "../../common/quantity.js";
import { expectRpcError } from "../../rpc/error.js";
import type { RpcBlock, RpcLog } from "../types.js";
import { EVERY_LOG, type Probe, unlessRefused } from "./probe.js";
import type { Span } from "./query.js";
import { logsFromReceipts } from "./receipts.js";
import type { LogQuery } from "./types.js";

/** Every node keeps at least this many of the newest blocks. */
const ALWAYS_KEPT = 128;
/** Some chains have heights with no block, but not this many in a row. */
const LONGEST_GAP = 30;
const MOST_PEER_CALLS = 40;

type Finding = "kept" | "pruned" | "unknown";

/** Finds out whether an endpoint has pruned old logs and answers for them with nothing. */
export class HistoryCheck {
  /** The endpoint is believed from this height on. */
  #keptFrom = Number.POSITIVE_INFINITY;
  #sampledFrom = Number.POSITIVE_INFINITY;

  async isPruned(probe: Probe, query: LogQuery, span: Span, logs: RpcLog[]): Promise<boolean> {
    if (span.from >= this.#keptFrom) return false;
    const firstLog = logs.length > 0 ? Number(logs[0].blockNumber) : Number.POSITIVE_INFINITY;
    this.#keptFrom = Math.min(this.#keptFrom, firstLog);
    const to = Math.min(span.to, this.#keptFrom - 1, probe.endpoint.head - ALWAYS_KEPT);
    const silent = { from: Math.max(1, span.from), to };
    if (silent.from > silent.to) return false;

    let finding = silent.from >= this.#sampledFrom ? "unknown" : await sampleBlocks(probe, silent);
    if (finding === "unknown") {
      this.#sampledFrom = Math.min(this.#sampledFrom, silent.from);
      finding = await askPeers(probe, query, silent);
    }
    if (finding === "kept") this.#keptFrom = Math.min(this.#keptFrom, span.from);
    return finding === "pruned";
  }
}

/** Looks for a block whose header says that it has logs, and asks for them. */
async function sampleBlocks(probe: Probe, { from, to }: Span): Promise<Finding> {
  let missingSince: number | undefined;
  for (const height of new Set([from, Math.floor((from + to) / 2), to])) {
    const block = await unlessRefused(probe.ask<RpcBlock | null>("eth_getBlockByNumber", [toQuantity(height), false]));
    missingSince = block === null ? (missingSince ?? height) : undefined;
    if (height - (missingSince ?? height) > LONGEST_GAP) return "pruned";
    if (!block || !/[1-9a-f]/i.test(String(block.logsBloom ?? "")) || block.transactions?.length === 0) continue;

    const span = { from: height, to: height };
    const logs = await unlessRefused(probe.logs(EVERY_LOG, span));
    if (logs === undefined) return "unknown";
    if (logs.length > 0) return "kept";
    // A bloom can be wrong. It was, if the receipts are there and hold no log either.
    const inReceipts = await unlessRefused(logsFromReceipts(probe.ask, span, {}).then((found) => found ?? null));
    if (inReceipts === null || inReceipts?.length) return "pruned";
  }
  return "unknown";
}

async function askPeers(probe: Probe, query: LogQuery, span: Span): Promise<Finding> {
  for (const peer of await probe.peers(span.to)) if (await hasLogs(peer, query, span)) return "pruned";
  return "unknown";
}

async function hasLogs(peer: Probe, query: LogQuery, span: Span): Promise<boolean> {
  let width = Math.min(span.to - span.from + 1, peer.endpoint.options.sync?.intervalCeiling ?? Infinity);
  for (let from = span.from, calls = 0; from <= span.to && calls < MOST_PEER_CALLS; calls++) {
    try {
      if ((await peer.logs(query, { from, to: Math.min(span.to, from + width - 1) })).length > 0) return true;
      from += width;
    } catch (error) {
      const { meaning, hint } = expectRpcError(error);
      if (meaning === "rate-limited") throw error;
      if (meaning !== "range-too-wide") return meaning === "too-many-results";
      width = hint.blocks !== undefined && hint.blocks < width ? hint.blocks : Math.ceil(width / 2);
    }
  }
  return false;
}
