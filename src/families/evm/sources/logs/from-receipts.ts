import { toQuantity } from "../../../../common/quantity.js";
import { expectRpcError } from "../../../../rpc/error.js";
import type { RequestOptions, RpcClient } from "../../../../rpc/types.js";
import type { RpcBlock, RpcLog, RpcReceipt } from "../../sync/types.js";
import type { Span } from "./query.js";

export type Ask = RpcClient["request"];

/** Every log of one block, or undefined if the block or one of its receipts is not to be had just now. */
export async function logsFromReceipts(ask: Ask, span: Span, options: RequestOptions): Promise<RpcLog[] | undefined> {
  const height = toQuantity(span.from);
  const about = { ...options, height: span.from };
  const block = await (span.hash === undefined
    ? ask<RpcBlock | null>("eth_getBlockByNumber", [height, false], about)
    : ask<RpcBlock | null>("eth_getBlockByHash", [span.hash, false], about));
  return block && Number(block.number) === span.from ? logsFromBlockReceipts(ask, block, options) : undefined;
}

/** The same for a header that is in hand. A pushed one lists no transactions, and then any receipts stand for all. */
export async function logsFromBlockReceipts(
  ask: Ask,
  block: RpcBlock,
  options: RequestOptions,
): Promise<RpcLog[] | undefined> {
  const about = { ...options, height: Number(block.number) };
  const together = await ask<(RpcReceipt | null)[] | null>("eth_getBlockReceipts", [toQuantity(about.height)], {
    ...about,
    attempts: 3,
    throwOn: ["method-unsupported", "response-too-large"],
  }).catch((error) => void expectRpcError(error));
  const isOfBlock = (receipt: RpcReceipt | null): receipt is RpcReceipt =>
    receipt?.blockHash === block.hash && Array.isArray(receipt.logs);
  const receipts = Array.isArray(together) ? together.filter(isOfBlock) : [];
  if (!block.transactions && receipts.length === 0) {
    const listing = await ask<RpcBlock | null>("eth_getBlockByHash", [block.hash, false], about);
    return listing?.transactions ? logsFromBlockReceipts(ask, listing, options) : undefined;
  }

  const found = new Set(receipts.map((receipt) => receipt.transactionHash));
  const missing = (block.transactions ?? []).filter((hash) => !found.has(hash));
  const rest = await Promise.all(
    missing.map((hash) => ask<RpcReceipt | null>("eth_getTransactionReceipt", [hash], about)),
  );
  return rest.every(isOfBlock) ? [...receipts, ...rest].flatMap((receipt) => receipt.logs) : undefined;
}
