import { toQuantity } from "../../../../common/quantity.js";
import type { ChainBlock, RpcBlock, RpcLog, RpcReceipt, RpcTransaction } from "../../../../sync/types.js";
import { toChainLog } from "../../runtime/views/receipt.js";

export interface WholeBlock {
  block: RpcBlock<RpcTransaction>;
  logs: RpcLog[];
  receipt(hash: string): Promise<RpcReceipt>;
}

export function toChainBlock({ block, logs: rpcLogs, receipt }: WholeBlock): ChainBlock {
  const logs = rpcLogs.map(toChainLog);
  const time = Number(block.timestamp);
  return {
    height: Number(block.number),
    hash: block.hash,
    logs,
    knownTime: time,
    time: () => time,
    header: () => block,
    transactions: () => block.transactions,
    transaction: (hash) => block.transactions.find((transaction) => transaction.hash === hash),
    allLogs: () => logs,
    receipt,
  };
}

/** The parameters of a call that reads the state at `block`, if there is one. */
export function pinned(params: unknown[], block: ChainBlock | undefined): unknown[] {
  return block ? [...params, toQuantity(block.height)] : params;
}
