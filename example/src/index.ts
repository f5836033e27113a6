import type { Address } from "viem";
import { Holder, Token, Transfer } from "./types";
import type { TransferLog } from "./types/abi-interfaces/Erc20";
import { Erc20__abi } from "./types/contracts";

const NETWORKS: Record<string, string> = {
  1: "ethereum",
  10: "optimism",
  137: "polygon",
  8453: "base",
  42161: "arbitrum",
};

/** Every chain runs this handler and writes to the same tables, so ids that belong to one chain begin with its id. */
export async function handleTransfer(log: TransferLog): Promise<void> {
  const { from, to, value } = log.params;
  const token = await findToken(log.address as Address);
  await Transfer.create({
    id: `${chainId}-${log.blockNumber}-${log.transactionIndex}-${log.logIndex}`,
    network: token.network,
    tokenId: token.id,
    fromId: from.toLowerCase(),
    toId: to.toLowerCase(),
    value,
    blockNumber: log.blockNumber,
    timestamp: new Date(Number(log.block.timestamp) * 1000),
    transactionHash: log.transactionHash,
  }).save();
  await addToHolder(from, { sent: value });
  await addToHolder(to, { received: value });
}

/** The contract is called only for its first transfer. */
async function findToken(address: Address): Promise<Token> {
  const id = `${chainId}-${address.toLowerCase()}`;
  const known = await Token.get(id);
  if (known) return known;
  const contract = { address, abi: Erc20__abi };
  const [symbol, decimals] = await Promise.all([
    client.readContract({ ...contract, functionName: "symbol" }),
    client.readContract({ ...contract, functionName: "decimals" }),
  ]);
  const token = Token.create({ id, network: NETWORKS[chainId] ?? `chain-${chainId}`, address, symbol, decimals });
  await token.save();
  return token;
}

/** A holder's id has no chain in it: all chains add to one row, and none overwrites another's update. */
async function addToHolder(address: Address, { sent = 0n, received = 0n }): Promise<void> {
  const id = address.toLowerCase();
  const holder = (await Holder.get(id)) ?? Holder.create({ id, totalSent: 0n, totalReceived: 0n, transferCount: 0 });
  holder.totalSent += sent;
  holder.totalReceived += received;
  holder.transferCount += 1;
  await holder.save();
}
