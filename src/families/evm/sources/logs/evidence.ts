// What an EVM node knows of a block's logs apart from its log index: the header's bloom, and the receipts.

import type { BlockRef, HeightRange, PackedBlock } from "../../../../chain/blocks.js";
import type { Claim, Evidence, Finding, HeadIndex } from "../../../../chain/sync.js";
import { ChainloomError, codeOf } from "../../../../common/errors.js";
import { toQuantity } from "../../../../common/quantity.js";
import { expectRpcError } from "../../../../rpc/error.js";
import type { RpcClient } from "../../../../rpc/types.js";
import { BLOCK_UNAVAILABLE, orphaned } from "../../../../sync/errors.js";
import { retryUntilFound } from "../../../../sync/retry.js";
import { packLogs, unpackLogs } from "../../sync/log-codec.js";
import { unite } from "../../sync/queries.js";
import type { RpcBlock, RpcLog } from "../../sync/types.js";
import type { EvmBlocks } from "../blocks.js";
import { logsFromBlockReceipts } from "../receipts.js";
import { Bloom } from "./bloom.js";
import { cleanLogs } from "./clean.js";
import { EVERY_LOG, Probe, unlessRefused } from "./probe.js";
import { filterOf, GET_LOGS, matcherOf } from "./query.js";
import type { LogFetcher, LogQuery } from "./types.js";

/** Some chains have heights with no block, but not this many in a row. */
const MAX_EMPTY_HEIGHTS = 30;
/** How many blocks without any log are stepped over in search of one that has some. */
const MAX_STEPS_BACK = 6;
const RECEIPT_OPTIONS = { attempts: 8 };

function queryFor({ address, topics }: Pick<RpcLog, "address" | "topics">): LogQuery {
  return { addresses: [address], topics: topics.map((topic) => [topic]) };
}

/** The log whose contract is likely to add the fewest others to an answer. */
function rarestOf(logs: RpcLog[]): RpcLog | undefined {
  const counts = new Map<string, number>();
  for (const { address } of logs) counts.set(address, (counts.get(address) ?? 0) + 1);
  return logs.toSorted((a, b) => Number(counts.get(a.address)) - Number(counts.get(b.address)))[0];
}

/** The times are left out, since nothing has compared them with their headers'. */
function packSelected(query: LogQuery, logs: RpcLog[], { from, to }: HeightRange): PackedBlock[] | undefined {
  const cleaned = cleanLogs(logs.filter(matcherOf(query)), from, to);
  return typeof cleaned === "string"
    ? undefined
    : packLogs(cleaned.logs).map((each) => ({ ...each, timeMs: undefined }));
}

export class LogEvidence implements Evidence<LogQuery>, HeadIndex<LogQuery> {
  readonly everything = EVERY_LOG;
  readonly #rpc: RpcClient;
  readonly #fetcher: LogFetcher;
  readonly #blocks: EvmBlocks;
  /** A bloom has failed to admit a log of its own block. */
  #bloomsMislead = false;

  constructor(rpc: RpcClient, fetcher: LogFetcher, blocks: EvmBlocks) {
    this.#rpc = rpc;
    this.#fetcher = fetcher;
    this.#blocks = blocks;
  }

  async readUnverified(
    query: LogQuery,
    { from, to }: HeightRange,
    signal: AbortSignal,
  ): Promise<PackedBlock[] | undefined> {
    const { logs, pieced } = await this.#fetcher.fetchFrom(query, from, to, signal);
    return pieced ? undefined : packLogs(logs);
  }

  endpoints(): string[] {
    return this.#rpc.handles.filter((endpoint) => endpoint.up && !endpoint.lacks(GET_LOGS)).map(({ name }) => name);
  }

  async sample(query: LogQuery, name: string, heights: number[], all: boolean, signal: AbortSignal): Promise<Finding> {
    const probe = this.#probe(name, signal);
    let found: Finding = "unknown";
    for (const height of new Set(heights.filter((each) => each > 0))) {
      try {
        const block = await headerAt(probe, height);
        const neighbor = height > MAX_EMPTY_HEIGHTS ? height - MAX_EMPTY_HEIGHTS : height + MAX_EMPTY_HEIGHTS;
        if (block === null && (await headerAt(probe, neighbor)) === null) return "missing";
        const finding = block ? await compare(probe, query, block) : "unknown";
        if (finding === "missing" || (finding === "complete" && !all)) return finding;
        if (finding === "complete") found = finding;
      } catch (error) {
        return findingAfter(error);
      }
    }
    return found;
  }

  /** The query is widened to a log of the last block that has any. Only a node that had that block can answer with it. */
  async checkReach(
    query: LogQuery,
    name: string,
    gap: HeightRange,
    tries: number,
    signal: AbortSignal,
  ): Promise<Finding> {
    const probe = this.#probe(name, signal);
    try {
      let block = await headerAt(probe, gap.to);
      let { to } = gap;
      while (block && hasNoLogs(block) && to > Math.max(gap.from, gap.to - MAX_STEPS_BACK)) {
        block = await headerAt(probe, --to);
      }
      let marker: RpcLog | undefined;
      let logs: RpcLog[] = [];
      for (let left = tries; left > 0 && !marker; left--) {
        marker = block ? rarestOf(await logsByHash(probe, block)) : undefined;
        logs = await probe.logs(marker ? unite([query, queryFor(marker)]) : query, gap);
        if (logs.some(matcherOf(query))) return "lagging";
      }
      if (!marker) return block ? await compare(probe, query, block) : "unknown";
      if (Number(logs.at(-1)?.blockNumber) >= to) return "complete";
      // Some nodes give system logs only to a filter by hash.
      const byNumber = await probe.logs(EVERY_LOG, { from: to, to });
      return byNumber.length > 0 && !byNumber.some(matcherOf(queryFor(marker))) ? "unknown" : "lagging";
    } catch (error) {
      return findingAfter(error);
    }
  }

  async rebuild(query: LogQuery, range: HeightRange, signal: AbortSignal): Promise<Claim | undefined> {
    const options = { ...RECEIPT_OPTIONS, signal };
    const logsAt = async (height: number): Promise<RpcLog[] | undefined> => {
      const block = await this.#blocks.blockAt(height, false, options);
      if (!block || block.transactions.length === 0) return [];
      return retryUntilFound(() => logsFromBlockReceipts(this.#rpc.request, block as RpcBlock, options), signal);
    };
    const heights = Array.from({ length: range.to - range.from + 1 }, (_, i) => range.from + i);
    // The first block shows whether the others are worth asking for.
    const first = await unlessLacking(logsAt(range.from));
    const rest = first && (await unlessLacking(Promise.all(heights.slice(1).map(logsAt))));
    const found = rest && [first, ...rest];
    const blocks = found?.every((logs) => logs !== undefined) ? packSelected(query, found.flat(), range) : undefined;
    return blocks && { from: range.from, to: range.to, blocks, endpoints: [] };
  }

  expect(query: LogQuery, { hash }: BlockRef): "nothing" | "something" | "unknown" {
    const block = this.#blocks.recentHeader(hash);
    const bloom = new Bloom(block?.logsBloom);
    if (block?.transactions?.length === 0) return "nothing";
    if (bloom.provesNothing || this.#bloomsMislead) return "unknown";
    return bloom.admits(query) ? "something" : "nothing";
  }

  /** Learns from a block with logs whether this chain's blooms can rule anything out. */
  observe(block: PackedBlock): void {
    const header = this.#blocks.recentHeader(block.hash);
    if (!header || block.count === 0) return;
    const [first] = unpackLogs({ ...block, count: 1 });
    this.#bloomsMislead ||= !new Bloom(header.logsBloom).admits(queryFor(first));
  }

  async rebuildBlock(query: LogQuery, ref: BlockRef, signal: AbortSignal): Promise<PackedBlock | undefined> {
    const options = { ...RECEIPT_OPTIONS, signal, urgent: true };
    const span = { from: ref.height, to: ref.height, hash: ref.hash };
    const header = (this.#blocks.recentHeader(ref.hash) ??
      (await this.#blocks.blockOf(ref, false, options))) as RpcBlock;
    let logs = await unlessLacking(logsFromBlockReceipts(this.#rpc.request, header, options));
    if (!logs) {
      logs = await this.#fetcher.fetchBlock(EVERY_LOG, ref, signal);
      if (!logs) throw orphaned(ref);
      if (logs.length === 0 && this.expect(query, ref) === "something") {
        const problem = `The bloom of block ${ref.height} shows logs, but no endpoint has them or the block's receipts.`;
        throw new ChainloomError(BLOCK_UNAVAILABLE, problem);
      }
    }
    return packSelected(query, logs, span)?.[0];
  }

  #probe(name: string, signal: AbortSignal): Probe {
    const [endpoint] = this.#rpc.handles.filter((each) => each.name === name);
    return new Probe(this.#rpc, endpoint, {}, signal);
  }
}

function hasNoLogs({ transactions, logsBloom }: RpcBlock): boolean {
  const bloom = new Bloom(logsBloom);
  return transactions?.length === 0 || (bloom.isEmpty && !bloom.provesNothing);
}

function headerAt(probe: Probe, height: number): Promise<RpcBlock | null | undefined> {
  const asked = probe.ask<RpcBlock | null>("eth_getBlockByNumber", [toQuantity(height), false]);
  return unlessRefused(asked.then((block) => (block && Number(block.number) !== height ? undefined : block)));
}

/** One try, since a replica that lacks the block refuses its hash, and the next try may reach another. */
async function logsByHash(probe: Probe, { number, hash }: RpcBlock): Promise<RpcLog[]> {
  const span = { from: Number(number), to: Number(number), hash };
  const result = await probe
    .ask(GET_LOGS, [filterOf(EVERY_LOG, span)], { throwOn: ["block-not-yet-known"] })
    .catch((error) => {
      if (expectRpcError(error).meaning === "block-not-yet-known") throw error;
    });
  const cleaned = cleanLogs(result, span.from, span.to);
  return typeof cleaned === "string" ? [] : cleaned.logs;
}

/** Compares a block in which the query found nothing with the endpoint's index. */
async function compare(probe: Probe, query: LogQuery, block: RpcBlock): Promise<Finding> {
  const bloom = new Bloom(block.logsBloom);
  if (hasNoLogs(block)) return "unknown";
  const span = { from: Number(block.number), to: Number(block.number) };
  const indexed = await unlessRefused(probe.logs(EVERY_LOG, span));
  if (indexed?.some(matcherOf(query))) return "missing";
  if (indexed?.length && (bloom.provesNothing || !bloom.admits(query))) return "complete";
  const inReceipts = await unlessLacking(logsFromBlockReceipts(probe.ask, block, {}));
  if (inReceipts?.some(matcherOf(query))) return "missing";
  if (indexed?.length !== 0) return indexed ? "complete" : "unknown";
  // A bloom can be wrong. It was, if the receipts are there and hold no log either.
  return (inReceipts ? inReceipts.length > 0 : !bloom.provesNothing) ? "missing" : "unknown";
}

function findingAfter(error: unknown): Finding {
  const { meaning, message, notDelivered } = expectRpcError(error);
  // A failure that passes is no reason to do without the check.
  if (notDelivered || meaning === "rate-limited" || meaning === "quota-exhausted") {
    throw new ChainloomError(BLOCK_UNAVAILABLE, `An answer could not be checked. ${message}.`);
  }
  if (meaning === "block-not-yet-known") return "lagging";
  return meaning === "history-pruned" ? "missing" : "unknown";
}

function unlessLacking<Result>(question: Promise<Result>): Promise<Result | undefined> {
  return question.catch((error) => void (codeOf(error) === BLOCK_UNAVAILABLE || expectRpcError(error)));
}
