import type { CosmosEvent } from "@subql/types-cosmos";
import { Account, Transfer } from "./types";

async function credit(id: string, amount: bigint): Promise<void> {
  const account = (await Account.get(id)) ?? Account.create({ id, balance: BigInt(0), transferCount: 0 });
  account.balance += amount;
  account.transferCount += 1;
  await account.save();
}

export async function handleTransfer({ block: { header }, tx, msg, event }: CosmosEvent): Promise<void> {
  const attribute = (name: string): string => String(event.attributes.find(({ key }) => key === name)?.value);
  const [fromId, toId] = [attribute("sender"), attribute("recipient")];
  const value = BigInt(msg?.msg.decodedMsg.amount[0].amount);
  const chain = Number(header.chainId.split("-")[1]);
  await Transfer.create({
    id: `${chain}-${header.height}-${tx.idx}`,
    chainId: chain,
    blockNumber: header.height,
    timestamp: BigInt(header.time.getTime() / 1000),
    txHash: tx.decodedTx.body.memo,
    fromId,
    toId,
    value,
  }).save();
  await credit(fromId, -value);
  await credit(toId, value);
}
