import type { BlockRef } from "../../../chain/blocks.js";
import { toQuantity } from "../../../common/quantity.js";
import type { RpcMeaning } from "../../../rpc/dialect.js";
import { expectRpcError } from "../../../rpc/error.js";
import type { RequestOptions, RpcClient } from "../../../rpc/types.js";
import { retryUntilFound } from "../../../sync/retry.js";
import { isZeroHash } from "../sync/block.js";
import type { RpcReceipt, RpcTransaction } from "../sync/types.js";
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

  /** By number, which every node that has the method accepts. The receipts name their block. */
  async #ofBlock(block: BlockRef, options: RequestOptions): Promise<RpcReceipt[]> {
    try {
      const receipts = await this.#rpc.request<RpcReceipt[] | null>(
        "eth_getBlockReceipts",
        [toQuantity(block.height)],
        {
          ...options,
          height: block.height,
          attempts: 3,
          throwOn: ["response-too-large"],
        },
      );
      this.#wholeBlockFailures = 0;
      return (receipts ?? []).filter((receipt) => isInBlock(receipt, block));
    } catch (error) {
      if (expectRpcError(error).meaning !== "rate-limited") this.#wholeBlockFailures++;
      return [];
    }
  }

  async #single(block: BlockRef, hash: string, options: RequestOptions): Promise<Found> {
    if (isZeroHash(hash)) return null;
    let elsewhere: RpcReceipt | undefined;
    const ask = async (throwOn: RpcMeaning[] = []): Promise<RpcReceipt | undefined> => {
      const found = await this.#rpc
        .request<RpcReceipt | null>("eth_getTransactionReceipt", [hash], { ...options, height: block.height, throwOn })
        .catch((error) => (throwOn.includes(expectRpcError(error).meaning) ? null : Promise.reject(error)));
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
