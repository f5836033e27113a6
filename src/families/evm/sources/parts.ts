import type { BlockPlace, BlockRef, PartName } from "../../../chain/blocks.js";
import type { FetchedParts, PartSource } from "../../../chain/sync.js";
import type { RequestOptions, RpcClient } from "../../../rpc/types.js";
import { orphaned } from "../../../sync/errors.js";
import { CALL_BYTES, runningMean } from "../../../sync/parts/part-fetcher.js";
import { makePart } from "../../../sync/payload/payload.js";
import { retryUntilFound } from "../../../sync/retry.js";
import { BLOCK, HEADER, LOGS } from "../sync/block.js";
import { packLogs, unpackLogs } from "../sync/log-codec.js";
import type { AnyBlock, RpcTransaction } from "../sync/types.js";
import { type EvmBlocks, headerOf } from "./blocks.js";
import { type ReadBlock, readFullBlock } from "./full-blocks.js";
import type { LogFetcher } from "./logs/types.js";
import { hashOf, isInBlock, Receipts } from "./receipts.js";

/** The transactions of others that are worth reading past to save one call. */
const BYTES_WORTH_A_CALL = 32 * 1024;
const TRANSACTION_BYTES = 1500;

function idsOf(names: readonly PartName[], kind: string): string[] {
  return names.filter((name) => name.kind === kind).map((name) => name.id);
}

/** Fetches the parts of a block in the cheapest way. */
export class EvmParts implements PartSource {
  readonly usualBytes = { header: 8000, block: 200_000, logs: 200_000, receipt: 3000 };
  readonly #rpc: RpcClient;
  readonly #blocks: EvmBlocks;
  readonly #fetcher: LogFetcher;
  readonly #receipts: Receipts;
  #transactionsPerBlock = 0;

  constructor(rpc: RpcClient, blocks: EvmBlocks, fetcher: LogFetcher) {
    this.#rpc = rpc;
    this.#blocks = blocks;
    this.#fetcher = fetcher;
    this.#receipts = new Receipts(rpc, blocks);
  }

  weigh(wants: readonly PartName[], costOf: (kind: string) => number): number {
    const transactions = idsOf(wants, "transaction").length;
    const others = wants.filter((want) => want.kind !== "transaction");
    const wholeBlock = CALL_BYTES + (this.#transactionsPerBlock * TRANSACTION_BYTES || costOf("block"));
    const forTransactions = Math.min(transactions * BYTES_WORTH_A_CALL, wholeBlock);
    return others.reduce((sum, { kind }) => sum + costOf(kind), forTransactions);
  }

  async read(
    { height, hash }: BlockPlace,
    wants: PartName[],
    options: RequestOptions,
  ): Promise<FetchedParts | undefined> {
    const wantsKind = (kind: string): boolean => wants.some((want) => want.kind === kind);
    const transactionIds = idsOf(wants, "transaction");
    const needsHeader = wantsKind("time") || wantsKind("header");
    const calls = transactionIds.length + (needsHeader ? 1 : 0);
    const full =
      wantsKind("block") || (calls > 1 && calls * BYTES_WORTH_A_CALL > this.#transactionsPerBlock * TRANSACTION_BYTES);

    const read: ReadBlock = (whole, how) => this.#block(height, hash, whole, how);
    const onlyThese = wantsKind("block") || wantsKind("header") ? undefined : transactionIds;
    const block = await (full
      ? readFullBlock(this.#rpc, read, onlyThese, options)
      : needsHeader
        ? read(false, options)
        : undefined);
    const ref = block ? headerOf(block) : hash && { height, hash };
    if (!ref) return undefined;
    if (block)
      this.#transactionsPerBlock = runningMean(
        this.#transactionsPerBlock || block.transactions.length,
        block.transactions.length,
      );

    const receiptIds = idsOf(wants, "receipt");
    const [transactions, receipts, logs] = await Promise.all([
      this.#transactions(ref, transactionIds, full ? block : undefined, options),
      receiptIds.length > 0 ? this.#receipts.of(ref, receiptIds, options) : [],
      wantsKind("logs") ? this.#allLogs(ref, options.signal) : undefined,
    ]);
    const parts = [
      ...transactionIds.map((id, i) => makePart(height, { kind: "transaction", id }, transactions[i])),
      ...receiptIds.flatMap((id, i) => (receipts[i] ? makePart(height, { kind: "receipt", id }, receipts[i]) : [])),
    ];
    if (logs) parts.push(makePart(height, LOGS, logs));
    if (block && wantsKind("block")) parts.push(makePart(height, BLOCK, block));
    else if (block && wantsKind("header")) parts.push(makePart(height, HEADER, headerOnly(block)));
    // Endpoints differ on whether the transactions of system logs have receipts.
    const uncached = receiptIds
      .filter((_, i) => receipts[i] === null)
      .map((id) => makePart(height, { kind: "receipt", id }, null));
    return { block: ref, parts, uncached };
  }

  async #block(
    height: number,
    hash: string | undefined,
    full: boolean,
    options: RequestOptions,
  ): Promise<AnyBlock | undefined> {
    if (!hash) return this.#blocks.blockAt(height, full, options);
    const recent = this.#blocks.recentReply(hash);
    if (recent && (!full || recent.transactions.length === 0)) return recent;
    return this.#blocks.blockOf({ height, hash }, full, options);
  }

  /** Joined by hash, since indexes can be wrong. Undefined for a transaction that the block does not list. */
  async #transactions(
    ref: BlockRef,
    hashes: string[],
    fullBlock: AnyBlock | undefined,
    options: RequestOptions,
  ): Promise<(RpcTransaction | undefined)[]> {
    if (hashes.length === 0) return [];
    if (!fullBlock) {
      const once = { ...options, height: ref.height, attempts: 3 };
      const singles = await Promise.all(
        hashes.map((hash) =>
          this.#rpc.request<RpcTransaction>("eth_getTransactionByHash", [hash], once).catch(() => undefined),
        ),
      );
      if (singles.every((transaction) => isInBlock(transaction, ref))) return singles;
    }
    const read: ReadBlock = (whole, how) => this.#blocks.blockOf(ref, whole, how);
    const block = fullBlock ?? (await readFullBlock(this.#rpc, read, hashes, options));
    const byHash = new Map(
      ((block?.transactions ?? []) as RpcTransaction[]).map((each) => [each.hash.toLowerCase(), each]),
    );
    return hashes.map((hash) => byHash.get(hash));
  }

  async #allLogs(ref: BlockRef, signal: AbortSignal | undefined): Promise<unknown[]> {
    const logs = await retryUntilFound(() => this.#fetcher.fetchBlock({ topics: [] }, ref, signal), signal);
    if (!logs) throw orphaned(ref);
    return packLogs(logs).flatMap(unpackLogs);
  }
}

function headerOnly(block: AnyBlock): AnyBlock {
  return { ...block, transactions: block.transactions.map(hashOf) };
}
