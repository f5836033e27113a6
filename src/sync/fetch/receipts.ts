import { toQuantity } from "../../common/quantity.js";
import { expectRpcError } from "../../rpc/error.js";
import type { RequestOptions, RpcClient } from "../../rpc/types.js";
import { persist } from "../head/headers.js";
import type { BlockRef, RpcReceipt } from "../types.js";

/** From this many on, one call for all of a block's receipts is the cheaper way. */
const WHOLE_BLOCK_FROM = 4;
const FAILURES_BEFORE_GIVING_UP = 3;
/** A receipt that is only fetched ahead may be a system transaction's, which has none. */
const RETRIES_AHEAD = [0];

export function isInBlock(item: Record<string, unknown> | null | undefined, block: BlockRef): boolean {
  return typeof item?.blockHash === "string" && item.blockHash.toLowerCase() === block.hash;
}

export class Receipts {
  readonly #rpc: RpcClient;
  #wholeBlockFailures = 0;

  constructor(rpc: RpcClient) {
    this.#rpc = rpc;
  }

  /** The receipts of these transactions, in the same order. Undefined where no endpoint has one in this block. */
  async of(block: BlockRef, hashes: string[], options: RequestOptions): Promise<(RpcReceipt | undefined)[]> {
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

  #single(block: BlockRef, hash: string, options: RequestOptions): Promise<RpcReceipt | undefined> {
    const ask = async (): Promise<RpcReceipt | undefined> => {
      const asked = { ...options, height: block.height };
      const found = await this.#rpc.request<RpcReceipt | null>("eth_getTransactionReceipt", [hash], asked);
      if (found) return isInBlock(found, block) ? found : undefined;
      // Nodes drop their index of old transactions long before they drop the blocks.
      if (this.#wholeBlockFailures >= FAILURES_BEFORE_GIVING_UP) return undefined;
      return (await this.#ofBlock(block, options)).find((each) => each.transactionHash.toLowerCase() === hash);
    };
    return persist(ask, options.signal, options.urgent ? undefined : RETRIES_AHEAD);
  }
}
