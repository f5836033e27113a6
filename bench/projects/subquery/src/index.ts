import type { EthereumBlock } from "@subql/types-ethereum";
import { Account, Transfer } from "./types";
import type { TokenCreatedLog, TransferLog, TransferTransaction } from "./types/abi-interfaces/Erc20";
import { Erc20__factory } from "./types/contracts/factories/Erc20__factory";

const MINT = "0x30f4c30630f4c30630f4c30630f4c30600000002";

interface Movement {
  index: number | bigint;
  blockNumber: number;
  timestamp: bigint;
  txHash: string;
  from: string;
  to: string;
  value: bigint;
}

function decoded<Args>({ args }: { args?: Args }): Args {
  if (!args) throw new Error("The data was not decoded.");
  return args;
}

async function credit(id: string, amount: bigint): Promise<void> {
  const account = (await Account.get(id)) ?? Account.create({ id, balance: BigInt(0), transferCount: 0 });
  account.balance += amount;
  account.transferCount += 1;
  await account.save();
}

export async function record(
  { index, blockNumber, timestamp, txHash, from, to, value }: Movement,
  more?: object,
): Promise<void> {
  const [fromId, toId] = [from.toLowerCase(), to.toLowerCase()];
  await credit(fromId, -value);
  await credit(toId, value);
  const id = `${chainId}-${blockNumber}-${index}`;
  await Transfer.create({
    id,
    chainId: Number(chainId),
    blockNumber,
    timestamp,
    txHash,
    fromId,
    toId,
    value,
    ...more,
  } as Parameters<typeof Transfer.create>[0]).save();
}

export function movementOf(log: TransferLog): Movement {
  const { from, to, value } = decoded(log);
  const { logIndex, blockNumber, transactionHash, block } = log;
  return {
    index: logIndex,
    blockNumber,
    timestamp: block.timestamp,
    txHash: transactionHash,
    from,
    to,
    value: value.toBigInt(),
  };
}

export async function handleTransfer(log: TransferLog): Promise<void> {
  await record(movementOf(log));
}

export async function handleRelated(log: TransferLog): Promise<void> {
  await record(movementOf(log), { details: { logIndex: log.logIndex, earlier: 0 } });
}

export async function handleLookup(log: TransferLog): Promise<void> {
  const movement = movementOf(log);
  const receipts = await store.getByField("Transfer", "toId" as "id", movement.from.toLowerCase(), { limit: 100 });
  await record(movement, { details: { logIndex: log.logIndex, earlier: receipts.length } });
}

export async function handleSender(log: TransferLog): Promise<void> {
  await record({ ...movementOf(log), from: log.transaction.from });
}

export async function handleCall(log: TransferLog): Promise<void> {
  const movement = movementOf(log);
  const balance = await Erc20__factory.connect(log.address, api).balanceOf(movement.to);
  await record({ ...movement, value: balance.toBigInt() });
}

export async function handleCreated(log: TokenCreatedLog): Promise<void> {
  await createDynamicDatasource("Token", { address: decoded(log).token });
}

export async function handleTransaction(transaction: TransferTransaction): Promise<void> {
  const [to, value] = decoded(transaction);
  const { transactionIndex, blockNumber, blockTimestamp, hash, from } = transaction;
  await record({
    index: transactionIndex,
    blockNumber,
    timestamp: blockTimestamp,
    txHash: hash,
    from,
    to: String(to),
    value: BigInt(String(value)),
  });
}

export async function handleBlock({ number, timestamp, hash, miner, gasUsed }: EthereumBlock): Promise<void> {
  await record({ index: 0, blockNumber: number, timestamp, txHash: hash, from: MINT, to: miner, value: gasUsed });
}
