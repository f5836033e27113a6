import type { SubstrateEvent } from "chainloom/substrate";
import { Transfer } from "./types";

export async function handleTransfer({ event, block, idx }: SubstrateEvent): Promise<void> {
  // Early runtimes give an event's fields no names.
  const [from, to, amount] = event.data;
  const blockNumber = block.block.header.number.toNumber();
  await Transfer.create({
    // Every chain writes to the same tables, so the id begins with the chain's.
    id: `${chainId.slice(0, 10)}-${blockNumber}-${idx}`,
    chainId,
    from: from.toString(),
    to: to.toString(),
    amount: BigInt(amount.toString()),
    blockNumber,
    timestamp: block.timestamp,
  }).save();
}
