import type { BlockPlace, BlockRef } from "../../../chain/blocks.js";
import { toQuantity } from "../../../common/quantity.js";
import type { RpcMeaning } from "../../../rpc/dialect.js";
import { expectRpcError } from "../../../rpc/error.js";
import type { RequestOptions, RpcClient } from "../../../rpc/types.js";
import { retryUntilFound } from "../../../sync/retry.js";
import { isZeroHash } from "../sync/block.js";
import type { RpcBlock, RpcLog, RpcReceipt, RpcTransaction } from "../sync/types.js";
import type { EvmBlocks } from "./blocks.js";

/** From this many on, one call for all of a block's receipts is the cheaper way. */
const WHOLE_BLOCK_FROM = 4;
const FAILURES_BEFORE_GIVING_UP = 3;
/** A receipt that is only fetched ahead may be a system transaction's, which has none. */
const RETRIES_AHEAD = [0];
/** Some nodes refuse where others answer null. */
const NOT_FOUND: RpcMeaning[] = ["block-not-yet-known", "unknown"];

/** Null if the transaction has none in its block and never will. Undefined if the endpoints lack it for now. */
type Found = RpcReceipt | null | undefined;

export function isInBlock(item: Record<string, unknown> | null | undefined, block: BlockRef): boolean {
  return typeof item?.blockHash === "string" && item.blockHash.toLowerCase() === block.hash;
}

/** A block lists hashes or whole transactions. */
export function hashOf(listed: unknown): string {
  return typeof listed === "string" ? listed : (listed as RpcTransaction).hash;
}

export type Requester = RpcClient["request"];

function askReceipt(ask: Requester, hash: string, options: RequestOptions): Promise<RpcReceipt | null> {
  return ask("eth_getTransactionReceipt", [hash], options);
}

/** By number, which every node that has the method accepts. Receipts of another block at that height are left out. */
async function askBlockReceipts(ask: Requester, block: BlockRef, options: RequestOptions): Promise<RpcReceipt[]> {
  const throwOn: RpcMeaning[] = [...(options.throwOn ?? []), "response-too-large"];
  const limits = { ...options, height: block.height, attempts: 3, throwOn };
  const receipts = await ask<RpcReceipt[] | null>("eth_getBlockReceipts", [toQuantity(block.height)], limits);
  return Array.isArray(receipts) ? receipts.filter((receipt) => isInBlock(receipt, block)) : [];
}

/** Every log of one block, or undefined if the block or one of its receipts is not to be had just now. */
export async function logsFromReceipts(
  ask: Requester,
  { height, hash }: BlockPlace,
  options: RequestOptions,
): Promise<RpcLog[] | undefined> {
  const about = { ...options, height };
  const block = await (hash === undefined
    ? ask<RpcBlock | null>("eth_getBlockByNumber", [toQuantity(height), false], about)
    : ask<RpcBlock | null>("eth_getBlockByHash", [hash, false], about));
  return block && Number(block.number) === height ? logsFromBlockReceipts(ask, block, options) : undefined;
}

/** The same for a header that is in hand. A pushed one lists no transactions, and then any receipts stand for all. */
export async function logsFromBlockReceipts(
  ask: Requester,
  block: RpcBlock,
  options: RequestOptions,
): Promise<RpcLog[] | undefined> {
  const about = { ...options, height: Number(block.number) };
  const ref = { height: about.height, hash: block.hash.toLowerCase() };
  const isWhole = (receipt: RpcReceipt | null): receipt is RpcReceipt =>
    isInBlock(receipt, ref) && Array.isArray(receipt?.logs);
  const together = await askBlockReceipts(ask, ref, { ...options, throwOn: ["method-unsupported"] }).catch(
    (error) => void expectRpcError(error),
  );
  const receipts = together?.filter(isWhole) ?? [];
  if (!block.transactions && receipts.length === 0) {
    const listing = await ask<RpcBlock | null>("eth_getBlockByHash", [block.hash, false], about);
    return listing?.transactions ? logsFromBlockReceipts(ask, listing, options) : undefined;
  }

  const found = new Set(receipts.map((receipt) => receipt.transactionHash));
  const missing = (block.transactions ?? []).filter((hash) => !found.has(hash));
  const rest = await Promise.all(missing.map((hash) => askReceipt(ask, hash, about)));
  return rest.every(isWhole) ? [...receipts, ...rest].flatMap((receipt) => receipt.logs) : undefined;
}

/** The receipts that handlers read. */
export class Receipts {
  readonly #rpc: RpcClient;
  readonly #blocks: EvmBlocks;
  #wholeBlockFailures = 0;

  constructor(rpc: RpcClient, blocks: EvmBlocks) {
    this.#rpc = rpc;
    this.#blocks = blocks;
  }

  /** The receipts of these transactions, in the same order. */
  async of(block: BlockRef, hashes: string[], options: RequestOptions): Promise<Found[]> {
    const whole = hashes.length >= WHOLE_BLOCK_FROM && this.#wholeBlockFailures < FAILURES_BEFORE_GIVING_UP;
    const listed = whole ? await this.#ofBlock(block, options) : [];
    const byHash = new Map(listed.map((receipt) => [receipt.transactionHash.toLowerCase(), receipt]));
    return Promise.all(hashes.map((hash) => byHash.get(hash) ?? this.#single(block, hash, options)));
  }

  async #ofBlock(block: BlockRef, options: RequestOptions): Promise<RpcReceipt[]> {
    try {
      const receipts = await askBlockReceipts(this.#rpc.request, block, options);
      this.#wholeBlockFailures = 0;
      return receipts;
    } catch (error) {
      if (expectRpcError(error).meaning !== "rate-limited") this.#wholeBlockFailures++;
      return [];
    }
  }

  async #single(block: BlockRef, hash: string, options: RequestOptions): Promise<Found> {
    if (isZeroHash(hash)) return null;
    let elsewhere: RpcReceipt | undefined;
    const ask = async (throwOn: RpcMeaning[] = []): Promise<RpcReceipt | undefined> => {
      const found = await askReceipt(this.#rpc.request, hash, { ...options, height: block.height, throwOn }).catch(
        (error) => (throwOn.includes(expectRpcError(error).meaning) ? null : Promise.reject(error)),
      );
      if (found && isInBlock(found, block)) return found;
      elsewhere = found ?? undefined;
      // Nodes drop their index of old transactions long before they drop the blocks, and it names one block only.
      if (this.#wholeBlockFailures >= FAILURES_BEFORE_GIVING_UP) return undefined;
      return (await this.#ofBlock(block, options)).find((each) => each.transactionHash.toLowerCase() === hash);
    };
    const found = await retryUntilFound(() => ask(NOT_FOUND), options.signal, RETRIES_AHEAD);
    if (found) return found;
    if (await this.#hasNone(block, hash, elsewhere, options)) return null;
    return options.urgent ? retryUntilFound(ask, options.signal) : undefined;
  }

  /** A system log's transaction is in no block. One that two blocks list has run in one of them only. */
  async #hasNone(
    block: BlockRef,
    hash: string,
    elsewhere: RpcReceipt | undefined,
    options: RequestOptions,
  ): Promise<boolean> {
    if (elsewhere) {
      const other = { height: Number(elsewhere.blockNumber), hash: String(elsewhere.blockHash).toLowerCase() };
      if (!(other.height >= 0) || other.height === block.height) return false;
      const found = await Promise.all([block, other].map(({ height }) => this.#blocks.hashAt(height, options)));
      return found[0] === block.hash && found[1] === other.hash;
    }
    const { transactions } =
      this.#blocks.recentReply(block.hash) ?? (await this.#blocks.blockOf(block, false, options));
    return !transactions.some((listed) => hashOf(listed).toLowerCase() === hash);
  }
}
