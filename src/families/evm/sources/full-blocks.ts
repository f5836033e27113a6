import { ChainloomError } from "../../../common/errors.js";
import { toQuantity } from "../../../common/quantity.js";
import type { RequestOptions, RpcClient } from "../../../rpc/types.js";
import { BLOCK_UNAVAILABLE } from "../../../sync/errors.js";
import { retryUntilFound } from "../../../sync/retry.js";
import type { AnyBlock, RpcTransaction } from "../sync/types.js";
import { headerOf } from "./blocks.js";
import { isInBlock } from "./receipts.js";

const ATTEMPTS = 3;

export type ReadBlock = (full: boolean, options: RequestOptions) => Promise<AnyBlock | undefined>;

/**
 * A block with its transactions. A node can refuse one for good, as too large or for a transaction that it cannot
 * encode. It is then put together from its header and single transactions, of which `wanted` names those needed.
 */
export async function readFullBlock(
  rpc: RpcClient,
  read: ReadBlock,
  wanted: readonly string[] | undefined,
  options: RequestOptions,
): Promise<AnyBlock | undefined> {
  const tryWhole = (): Promise<{ block: AnyBlock | undefined } | undefined> =>
    read(true, { ...options, attempts: ATTEMPTS }).then(
      (block) => ({ block }),
      () => undefined,
    );
  const first = await tryWhole();
  if (first) return first.block;
  // The header is waited for, so the next try comes after any outage.
  const header = await read(false, options);
  const second = header && (await tryWhole());
  if (!header || second?.block) return second?.block;

  const isWanted = new Set(wanted);
  const transactions = (header.transactions as string[]).flatMap((hash, index) =>
    wanted && !isWanted.has(hash.toLowerCase()) ? [] : readTransaction(rpc, header, hash, index, options),
  );
  return { ...header, transactions: await Promise.all(transactions) };
}

async function readTransaction(
  rpc: RpcClient,
  block: AnyBlock,
  hash: string,
  index: number,
  options: RequestOptions,
): Promise<RpcTransaction> {
  const ref = headerOf(block);
  const ask = (method: string, ...params: unknown[]): Promise<RpcTransaction | null> =>
    rpc.request(method, params, { ...options, height: ref.height });
  const found =
    (await ask("eth_getTransactionByHash", hash)) ??
    (await retryUntilFound(
      () => ask("eth_getTransactionByBlockHashAndIndex", ref.hash, toQuantity(index)),
      options.signal,
    ));
  if (!found)
    throw new ChainloomError(BLOCK_UNAVAILABLE, `No endpoint has transaction ${hash} of block ${ref.height}.`);
  // A transaction that two blocks list is found under one of them only.
  const place = { blockHash: block.hash, blockNumber: block.number, transactionIndex: toQuantity(index) };
  return isInBlock(found, ref) ? found : { ...found, ...place };
}
