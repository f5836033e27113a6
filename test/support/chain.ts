// A seeded in-memory EVM chain that can grow and reorganise. Blocks are computed when asked for, so any length is free.
// Hashes are no digests: they spell out their fork, height and index, so a look-up by hash needs no table.
import { keccak_256 } from "@noble/hashes/sha3";
import type { RpcBlock, RpcLog, RpcReceipt, RpcTransaction } from "../../src/families/evm/sync/types.js";

export const TOKEN = "0x70ce000000000000000000000000000000000001";
export const TRANSFER = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef";
const ZERO_HASH = `0x${"0".repeat(64)}`;
const BLOCK_INDEX = 0xffffff;
const BLOOM = `0x${"f".repeat(512)}`;

/** Hex must be lower case. */
export interface LogSpec {
  address: string;
  topics: string[];
  data?: string;
}

export interface TransactionSpec {
  from?: string;
  /** Null is a contract creation. The default is the first log's address. */
  to?: string | null;
  input?: string;
  value?: bigint;
  type?: number;
  failed?: boolean;
  /** Its logs are served, but no block lists it and it has no receipt. "zero-hash" also gives it an all-zero hash. */
  system?: "unlisted" | "zero-hash";
  logs?: LogSpec[];
}

export interface BlockContext {
  chainId: number;
  seed: number;
  /** 0 until the first reorg. Differs between the blocks that have stood at one height. */
  fork: number;
  /** Numbers in [0, 1) that depend only on the seed, chain, fork and height. */
  random(): number;
}

/** Must give the same answer whenever it is asked. */
export type BlockContents = (height: number, context: BlockContext) => TransactionSpec[];

export interface ChainOptions {
  chainId?: number;
  seed?: number;
  head?: number;
  /** How far the `finalized` tag trails the head. */
  finality?: number;
  /** Seconds between blocks. With a fraction, neighbours share a timestamp. */
  blockTime?: number;
  genesisTime?: number;
  /** Whether logs carry `blockTimestamp`. */
  logTimestamps?: boolean;
  /** Whether a header's bloom is that of its logs. By default every bit is set. */
  realBlooms?: boolean;
  /** The default is `erc20Transfers()`. Block 0 is always empty. */
  contents?: BlockContents;
}

export interface Transfer {
  height: number;
  logIndex: number;
  transactionHash: string;
  token: string;
  from: string;
  to: string;
  value: bigint;
}

const digits = (value: number | bigint, length: number) => value.toString(16).padStart(length, "0");
export const quantity = (value: number | bigint) => `0x${value.toString(16)}`;
/** A number or an address as a 32-byte word. */
export const word = (value: number | bigint | string) =>
  `0x${typeof value === "string" ? value.slice(2).padStart(64, "0") : digits(value, 64)}`;

/** Numbers in [0, 1) that depend only on `keys`. */
export function seededRandom(...keys: number[]): () => number {
  let state = 0x811c9dc5;
  for (const key of keys) state = scramble(state ^ key) + 1;
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    return scramble(state) / 2 ** 32;
  };
}

function scramble(value: number): number {
  const first = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
  return (second ^ (second >>> 16)) >>> 0;
}

function bloomOf(logs: LogSpec[]): string {
  let bloom = 0n;
  for (const value of logs.flatMap(({ address, topics }) => [address, ...topics])) {
    const digest = keccak_256(Buffer.from(value.slice(2), "hex"));
    for (const at of [0, 2, 4]) bloom |= 1n << BigInt((digest[at] * 256 + digest[at + 1]) % 2048);
  }
  return `0x${digits(bloom, 512)}`;
}

/** The same on every chain. Addresses are spread evenly, like real ones, and are never zero. */
export const accountAddress = (account: number) =>
  `0x${digits(scramble(account + 1), 8).repeat(4)}${digits(account + 1, 8)}`;

export function transferLog(token: string, from: string, to: string, value: bigint): LogSpec {
  return { address: token, topics: [TRANSFER, word(from), word(to)], data: word(value) };
}

/** Every `every`-th block up to `lastBlock` has `perBlock` transfers, one a transaction, taking turns among `tokens`. */
export function erc20Transfers({
  perBlock = 2,
  every = 1,
  lastBlock = Number.POSITIVE_INFINITY,
  accounts = 20,
  tokens = [TOKEN],
} = {}): BlockContents {
  return (height, { random }) => {
    if (height > lastBlock || height % every !== 0) return [];
    // A few accounts are busy, as on a real chain.
    const pick = () => accountAddress(Math.floor(accounts * random() ** 2));
    return Array.from({ length: perBlock }, (_, index) => {
      const [from, to, value] = [pick(), pick(), BigInt(1 + Math.floor(random() * 1e15))];
      const log = transferLog(tokens[index % tokens.length], from, to, value);
      return { from, input: `0xa9059cbb${log.topics[2].slice(2)}${log.data?.slice(2)}`, logs: [log] };
    });
  };
}

/** Methods that take a height describe the canonical block there, and do not check it against the head. */
export class TestChain {
  readonly chainId: number;
  readonly seed: number;
  readonly finality: number;
  readonly logTimestamps: boolean;
  head: number;
  readonly #realBlooms: boolean;
  readonly #blockTime: number;
  readonly #genesisTime: number;
  readonly #contents: BlockContents;
  /** Where each reorg began, oldest first. */
  readonly #forkStarts: number[] = [];
  readonly #listeners = new Set<() => void>();

  constructor(options: ChainOptions = {}) {
    this.chainId = options.chainId ?? 1;
    this.seed = options.seed ?? 1;
    this.head = options.head ?? 100;
    this.finality = options.finality ?? 32;
    this.logTimestamps = options.logTimestamps ?? true;
    this.#realBlooms = options.realBlooms ?? false;
    this.#blockTime = options.blockTime ?? 12;
    this.#genesisTime = options.genesisTime ?? 1_700_000_000;
    this.#contents = options.contents ?? erc20Transfers();
  }

  get finalized(): number {
    return Math.max(0, this.head - this.finality);
  }

  mine(count = 1): void {
    this.head += count;
    for (const listener of this.#listeners) listener();
  }

  /** Replaces the newest `depth` blocks, then moves the head by `growth`, which may be zero or less. */
  reorg(depth: number, growth = 1): void {
    this.#forkStarts.push(this.head - depth + 1);
    this.mine(growth);
  }

  /** Returns the function that ends it. */
  onHead(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  fork(height: number): number {
    return this.#forkStarts.findLastIndex((start) => start <= height) + 1;
  }

  time(height: number): number {
    return Math.floor(this.#genesisTime + height * this.#blockTime);
  }

  hash(height: number): string {
    return this.#hash(height, BLOCK_INDEX);
  }

  /** Where a canonical hash points. `index` is absent for a block's hash. */
  locate(hash: string): { height: number; index?: number } | undefined {
    const height = Number.parseInt(hash.slice(-16, -6), 16);
    const index = Number.parseInt(hash.slice(-6), 16);
    if (!(height <= this.head) || this.#hash(height, index) !== hash.toLowerCase()) return undefined;
    return index === BLOCK_INDEX ? { height } : { height, index };
  }

  logs(height: number): RpcLog[] {
    const specs = this.#specs(height);
    if (specs.length === 0) return [];
    const [blockNumber, blockHash] = [quantity(height), this.hash(height)];
    const blockTimestamp = this.logTimestamps ? quantity(this.time(height)) : undefined;
    const logs: RpcLog[] = [];
    specs.forEach((spec, index) => {
      const transactionHash = spec.system === "zero-hash" ? ZERO_HASH : this.#hash(height, index);
      for (const { address, topics, data = "0x" } of spec.logs ?? []) {
        const place = { transactionHash, transactionIndex: quantity(index), logIndex: quantity(logs.length) };
        logs.push({ address, topics, data, blockNumber, blockHash, blockTimestamp, ...place, removed: false });
      }
    });
    return logs;
  }

  /** The canonical ERC-20 transfers of `from..to`: what an indexer must end up with. */
  transfers(from = 1, to = this.head): Transfer[] {
    const transfers: Transfer[] = [];
    for (let height = from; height <= to; height++) {
      for (const { address, topics, data, logIndex, transactionHash } of this.logs(height)) {
        if (topics[0] !== TRANSFER || topics.length !== 3) continue;
        const parties = { from: `0x${topics[1].slice(26)}`, to: `0x${topics[2].slice(26)}`, value: BigInt(data) };
        transfers.push({ height, logIndex: Number(logIndex), transactionHash, token: address, ...parties });
      }
    }
    return transfers;
  }

  block(height: number, withTransactions = false): RpcBlock<string | RpcTransaction> {
    const hash = this.hash(height);
    const listed = this.#listed(height);
    return {
      number: quantity(height),
      hash,
      parentHash: height === 0 ? ZERO_HASH : this.hash(height - 1),
      timestamp: quantity(this.time(height)),
      baseFeePerGas: "0x7",
      difficulty: "0x0",
      totalDifficulty: "0x0",
      extraData: "0x",
      gasLimit: quantity(60_000_000),
      gasUsed: quantity(listed.length * 40_000),
      logsBloom: this.#realBlooms ? bloomOf(this.logs(height)) : BLOOM,
      miner: accountAddress(0),
      mixHash: hash,
      nonce: "0x0000000000000000",
      receiptsRoot: hash,
      sha3Uncles: hash,
      size: quantity(600 + listed.length * 180),
      stateRoot: hash,
      transactionsRoot: hash,
      uncles: [],
      transactions: withTransactions ? this.transactions(height) : listed.map(([index]) => this.#hash(height, index)),
    };
  }

  transactions(height: number): RpcTransaction[] {
    return this.#listed(height).map(([index, spec]) => ({
      hash: this.#hash(height, index),
      ...this.#sharedFields(height, index, spec),
      chainId: quantity(this.chainId),
      input: spec.input ?? "0x",
      value: quantity(spec.value ?? 0n),
      nonce: quantity(height),
      gas: quantity(90_000),
      gasPrice: "0x9",
      maxFeePerGas: "0x10",
      maxPriorityFeePerGas: "0x2",
      accessList: [],
      v: "0x0",
      yParity: "0x0",
      r: word(1),
      s: word(2),
    }));
  }

  receipts(height: number): RpcReceipt[] {
    const logsOf = new Map<number, RpcLog[]>();
    for (const log of this.logs(height)) {
      const index = Number(log.transactionIndex);
      if (!logsOf.get(index)?.push(log)) logsOf.set(index, [log]);
    }
    return this.#listed(height).map(([index, spec]) => ({
      transactionHash: this.#hash(height, index),
      ...this.#sharedFields(height, index, spec),
      contractAddress: spec.to === null ? `0x${this.#hash(height, index).slice(-40)}` : null,
      cumulativeGasUsed: quantity((index + 1) * 40_000),
      effectiveGasPrice: "0x9",
      gasUsed: quantity(40_000),
      logsBloom: BLOOM,
      status: spec.failed ? "0x0" : "0x1",
      logs: logsOf.get(index) ?? [],
    }));
  }

  #sharedFields(height: number, index: number, spec: TransactionSpec) {
    return {
      blockHash: this.hash(height),
      blockNumber: quantity(height),
      transactionIndex: quantity(index),
      from: spec.from ?? accountAddress(0),
      to: spec.to === undefined ? (spec.logs?.[0]?.address ?? TOKEN) : spec.to,
      type: quantity(spec.type ?? 2),
    };
  }

  #listed(height: number): [number, TransactionSpec][] {
    return [...this.#specs(height).entries()].filter(([, spec]) => !spec.system);
  }

  #specs(height: number): TransactionSpec[] {
    if (height === 0) return [];
    const { chainId, seed } = this;
    const fork = this.fork(height);
    return this.#contents(height, { chainId, seed, fork, random: seededRandom(seed, chainId, fork, height) });
  }

  #hash(height: number, index: number): string {
    const fork = this.fork(height);
    const noise = digits(scramble(scramble(scramble(height + 1) ^ index) ^ scramble(this.seed) ^ fork), 8);
    const origin = `${digits(this.seed >>> 0, 8)}${digits(this.chainId, 10)}${digits(fork, 6)}`;
    return `0x${noise.repeat(3)}${origin}${digits(height, 10)}${digits(index, 6)}`;
  }
}
