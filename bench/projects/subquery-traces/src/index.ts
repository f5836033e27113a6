import { record } from "./transfers";
import type { TransferTrace } from "./types/abi-interfaces/Erc20";

export async function handleTrace(trace: TransferTrace): Promise<void> {
  const [to, value] = trace.params;
  const { transactionIndex, blockNumber, block, transactionHash, from } = trace;
  await record({
    index: transactionIndex,
    blockNumber,
    timestamp: block.timestamp,
    txHash: transactionHash,
    from,
    to,
    value,
  });
}
