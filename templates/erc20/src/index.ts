import { Transfer } from "./types";
import type { TransferLog } from "./types/abi-interfaces/Erc20Events";

export async function handleTransfer(log: TransferLog): Promise<void> {
  const { from, to, value } = log.params;
  await Transfer.create({
    // Every chain writes to the same tables, so the id begins with the chain's.
    // Some chains count logIndex from 0 in each transaction.
    id: `${chainId}-${log.blockNumber}-${log.transactionIndex}-${log.logIndex}`,
    chainId,
    token: log.address.toLowerCase(),
    from: from.toLowerCase(),
    to: to.toLowerCase(),
    value,
    blockNumber: log.blockNumber,
    timestamp: new Date(Number(log.block.timestamp) * 1000),
    transactionHash: log.transactionHash,
  }).save();
}
