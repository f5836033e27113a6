import type { AccountInfo } from "@polkadot/types/interfaces";
import type { SubstrateEvent } from "@subql/types";
import { Account, Transfer } from "./types";

async function credit(id: string, amount: bigint): Promise<void> {
  const account = (await Account.get(id)) ?? Account.create({ id, balance: BigInt(0), transferCount: 0 });
  account.balance += amount;
  account.transferCount += 1;
  await account.save();
}

async function record({ block, event, phase }: SubstrateEvent, value: bigint): Promise<void> {
  const [fromId, toId] = [0, 1].map((at) => event.data[at].toHex().slice(0, 42));
  const blockNumber = block.block.header.number.toNumber();
  await Transfer.create({
    // Two inherents come before the first transfer.
    id: `${Number(chainId)}-${blockNumber}-${phase.asApplyExtrinsic.toNumber() - 2}`,
    chainId: Number(chainId),
    blockNumber,
    timestamp: BigInt(Number(block.timestamp) / 1000),
    txHash: "",
    fromId,
    toId,
    value,
  }).save();
  await credit(fromId, -value);
  await credit(toId, value);
}

export async function handleTransfer(transfer: SubstrateEvent): Promise<void> {
  await record(transfer, BigInt(transfer.event.data[2].toString()));
}

export async function handleState(transfer: SubstrateEvent): Promise<void> {
  const account = await api.query.system.account(transfer.event.data[1].toString());
  await record(transfer, (account as unknown as AccountInfo).data.free.toBigInt());
}
