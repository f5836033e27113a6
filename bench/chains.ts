// The chains that are indexed, and the rows that each workload must make of them.
import {
  accountAddress,
  type BlockContents,
  TestChain,
  TOKEN,
  type TransactionSpec,
  transferLog,
  word,
} from "../test/support/chain.js";

/** What the handlers do. Each workload stores transfers and the balances that follow from them. */
export type Workload =
  | "transfers"
  /** With relations, indexes and a JSON field. */
  | "relations"
  /** The same, and each handler finds the sender's earlier receipts through an index. */
  | "lookups"
  /** Each transfer is a trade, which also updates an exchange's totals and candles. */
  | "dex"
  /** Each transfer fills an order on a margin exchange: JSON fields, an index lookup and ethers' `BigNumber`. */
  | "margin"
  /** The tokens are a factory's children. */
  | "factory"
  /** The sender is read from the log's transaction. */
  | "sender"
  /** The value is the recipient's `balanceOf` at that block. */
  | "calls"
  /** A transaction handler decodes the call. */
  | "transactions"
  /** The transfers are bank sends on a Cosmos chain. */
  | "cosmos"
  /** They are events on a Substrate chain. */
  | "substrate"
  /** The same, and the value is the recipient's free balance at that block. */
  | "substrate-state"
  /** A trace handler decodes the call, which a smart account makes. */
  | "traces"
  /** A block handler credits the miner with the gas used. */
  | "blocks";

export interface Dataset {
  workload: Workload;
  chainIds: number[];
  blocks: number;
  perBlock: number;
  /** Only one block in so many has transfers. */
  every: number;
  accounts: number;
  /** 1 picks accounts evenly. With 2, a few are busy. */
  skew: number;
  logTimestamps: boolean;
  /** A factory creates children in one block in so many. */
  creationEvery?: number;
  /** The indexer has no end block, and the chain goes on, with so many seconds between blocks. */
  liveBlockTime?: number;
}

export interface TransferRow {
  id: string;
  chainId: number;
  height: number;
  time: number;
  hash: string;
  from: string;
  to: string;
  value: bigint;
  logIndex: number;
}

export const FACTORY = "0xfac7000000000000000000000000000000000001";
export const CREATED_EVENT = "TokenCreated(address indexed token)";
export const TRANSFER_EVENT = "Transfer(address indexed from, address indexed to, uint256 value)";
const CREATED_TOPIC = "0x2e2b3f61b70d2d131b2a807371103cc98d51adcaa5e9a8f9c32658ad8426e74e";
/** It emits transfers too, but is no child of the factory. */
const STRANGER = "0x57a4000000000000000000000000000000000001";
const CHILDREN_PER_CREATION = 4;
const FINAL_MARGIN = 1_000;

export const isRelated = (workload: Workload): boolean => workload === "relations" || workload === "lookups";
export const accountNumber = (address: string): number => Number.parseInt(address.slice(-8), 16) - 1;
export const balanceAt = (address: string, height: number): bigint => BigInt(accountNumber(address) * 1_000 + height);
const childAddress = (child: number): string => `0xc41d${accountAddress(child).slice(6)}`;
const relayerOf = (value: bigint, { accounts }: Dataset): string => accountAddress(Number(value) % accounts);

function creations(round: number): TransactionSpec[] {
  return Array.from({ length: CHILDREN_PER_CREATION }, (_, index) => ({
    logs: [{ address: FACTORY, topics: [CREATED_TOPIC, word(childAddress(round * CHILDREN_PER_CREATION + index))] }],
  }));
}

/** A block's logs all come from one contract, so that the server can filter them without parsing any. */
function contentsOf(dataset: Dataset): BlockContents {
  const { workload, blocks, perBlock, every, accounts, skew, liveBlockTime, creationEvery = 5 } = dataset;
  return (height, { random }) => {
    if ((height > blocks && !liveBlockTime) || height % every !== 0) return [];
    let token = TOKEN;
    if (workload === "factory") {
      const rounds = Math.ceil(height / creationEvery);
      if (height % creationEvery === 1) return creations(rounds - 1);
      token = random() < 0.05 ? STRANGER : childAddress(Math.floor(random() * rounds * CHILDREN_PER_CREATION));
    }
    const pick = (): string => accountAddress(Math.floor(accounts * random() ** skew));
    return Array.from({ length: perBlock }, () => {
      const [from, to, value] = [pick(), pick(), BigInt(1 + Math.floor(random() * 1e15))];
      return {
        from: workload === "sender" ? relayerOf(value, dataset) : from,
        input: `0xa9059cbb${word(to).slice(2)}${word(value).slice(2)}`,
        logs: [transferLog(token, from, to, value)],
      };
    });
  };
}

export function createChains(dataset: Dataset, seed: number): TestChain[] {
  const { blocks, logTimestamps, liveBlockTime } = dataset;
  const shape = liveBlockTime
    ? { head: blocks, blockTime: liveBlockTime, genesisTime: Date.now() / 1000 - blocks * liveBlockTime }
    : { head: blocks + FINAL_MARGIN };
  const contents = contentsOf(dataset);
  return dataset.chainIds.map((chainId) => new TestChain({ chainId, seed, logTimestamps, contents, ...shape }));
}

export const isSubstrate = (workload: Workload): boolean => workload.startsWith("substrate");

export function rowsAt(dataset: Dataset, chain: TestChain, height: number): TransferRow[] {
  const { workload } = dataset;
  const { chainId } = chain;
  const time = chain.time(height);
  const row = (logIndex: number, hash: string, from: string, to: string, value: bigint): TransferRow => {
    return { id: `${chainId}-${height}-${logIndex}`, chainId, height, time, hash, from, to, value, logIndex };
  };
  if (workload === "blocks") {
    const { hash, miner, gasUsed } = chain.block(height);
    return [row(0, hash, accountAddress(1), String(miner), BigInt(String(gasUsed)))];
  }
  return chain
    .transfers(height, height)
    .filter(({ token }) => token !== STRANGER)
    .map(({ logIndex, transactionHash, from, to, value }) => {
      if (isSubstrate(workload))
        return row(logIndex, "", from, to, workload === "substrate" ? value : balanceAt(to, height));
      const sender = workload === "sender" ? relayerOf(value, dataset) : from;
      return row(logIndex, transactionHash, sender, to, workload === "calls" ? balanceAt(to, height) : value);
    });
}

const lastHeight = (dataset: Dataset, chain: TestChain): number =>
  dataset.liveBlockTime ? chain.head : dataset.blocks;

export function* allRows(dataset: Dataset, chain: TestChain): Generator<TransferRow> {
  for (let height = 1; height <= lastHeight(dataset, chain); height++) yield* rowsAt(dataset, chain, height);
}

export function lastRow(dataset: Dataset, chain: TestChain, height = lastHeight(dataset, chain)): TransferRow {
  return rowsAt(dataset, chain, height).at(-1) ?? lastRow(dataset, chain, height - 1);
}
