// What handlers are given, under SubQuery's names. Types only.

import type { providers, utils } from "ethers";
import type { PublicClient } from "viem";
import type { CommonGlobals } from "../../../mapping/public.js";
import type { TraceType } from "../sync/types.js";

/** Decoded parameters as ethers v5 gives them: by position and by name. */
export type EthereumResult = utils.Result;

export interface EthereumLog<Args extends EthereumResult = EthereumResult, Params = unknown> {
  /** Checksummed. */
  address: string;
  topics: string[];
  data: string;
  blockHash: string;
  blockNumber: number;
  transactionHash: string;
  transactionIndex: number;
  logIndex: number;
  removed: boolean;
  /** The event's parameters in ethers v5's shapes. Undefined when the source's ABI does not have the event. */
  args?: Args;
  /** The event's parameters as viem's `decodeEventLog` gives them: `bigint`, checksummed addresses, plain objects. */
  params: Params;
  block: EthereumBlock;
  transaction: EthereumTransaction;
}

export interface EthereumTransaction<Args extends EthereumResult = EthereumResult, Params = unknown> {
  hash: string;
  blockHash: string;
  blockNumber: number;
  /** Unix seconds. */
  blockTimestamp: bigint;
  transactionIndex: bigint;
  /** Checksummed. */
  from: string;
  /** Checksummed. At run time it is null when the transaction creates a contract. */
  to?: string;
  value: bigint;
  input: string;
  nonce: bigint;
  gas: bigint;
  gasPrice: bigint;
  maxFeePerGas?: bigint;
  maxPriorityFeePerGas?: bigint;
  maxFeePerBlobGas?: bigint;
  /** Hex, such as `0x2`. */
  type: string;
  /** Hex. */
  chainId?: string;
  v: bigint;
  r: string;
  s: string;
  accessList?: string[];
  blobVersionedHashes?: string[];
  /** The call's parameters in ethers v5's shapes. Undefined when the source's ABI cannot decode the input. */
  args?: Args;
  /** The call's parameters as viem's `decodeFunctionData` gives them: an array, in order. */
  params: Params;
  /** All of the transaction's logs, from any contract. */
  logs?: EthereumLog[];
  /** The type parameter is for chains whose receipts have more fields. */
  receipt: <Receipt extends EthereumReceipt = EthereumReceipt>() => Promise<Receipt>;
}

/** A call frame: a transaction's own call, or one that a contract made. */
export interface EthereumTrace<Args extends EthereumResult = EthereumResult, Params = unknown> {
  type: TraceType;
  /** Checksummed. In a `selfdestruct`, the contract. */
  from: string;
  /** Checksummed: the callee, the new contract or the beneficiary. At run time it is null when a creation failed. */
  to: string;
  /** What moves from `from` to `to`. It is 0 in a `delegatecall`, a `callcode` and a `staticcall`. */
  value: bigint;
  input: string;
  /** What was returned, or the new contract's code. */
  output: string;
  /** False if it or a parent was reverted. */
  success: boolean;
  /** The way to it from the top frame, which has `[]`. */
  traceAddress: number[];
  /** Its place among the frames of its transaction, from 0. */
  traceIndex: number;
  transactionHash: string;
  transactionIndex: number;
  blockHash: string;
  blockNumber: number;
  /** The call's parameters in ethers v5's shapes. Undefined when the source's ABI cannot decode the input. */
  args?: Args;
  /** The call's parameters as viem's `decodeFunctionData` gives them: an array, in order. */
  params: Params;
  transaction: EthereumTransaction;
  block: EthereumBlock;
}

export interface EthereumBlock {
  number: number;
  hash: string;
  parentHash: string;
  /** Unix seconds. */
  timestamp: bigint;
  miner: string;
  nonce: string;
  mixHash: string;
  logsBloom: string;
  sha3Uncles: string;
  uncles: string[];
  stateRoot: string;
  receiptsRoot: string;
  transactionsRoot: string;
  extraData?: string;
  difficulty: bigint;
  totalDifficulty: bigint;
  size: bigint;
  gasLimit: bigint;
  gasUsed: bigint;
  baseFeePerGas?: bigint;
  blobGasUsed?: bigint;
  excessBlobGas?: bigint;
  /** This and the next three are Avalanche's. */
  blockGasCost?: bigint;
  blockExtraData: string;
  extDataGasUsed: string;
  extDataHash: string;
  transactions: EthereumTransaction[];
  /** Every log of the block, from any contract. */
  logs: EthereumLog[];
}

export interface EthereumReceipt {
  transactionHash: string;
  transactionIndex: number;
  blockHash: string;
  blockNumber: number;
  from: string;
  to: string;
  contractAddress: string;
  status: boolean;
  /** A number at run time. SubQuery declares a string, and projects are written against that. */
  type: string;
  gasUsed: bigint;
  cumulativeGasUsed: bigint;
  effectiveGasPrice: bigint;
  logsBloom: string;
  logs: EthereumLog[];
}

/** A log as handlers get it under `skipTransactions`. */
export interface LightEthereumLog<Args extends EthereumResult = EthereumResult, Params = unknown>
  extends Omit<EthereumLog<Args, Params>, "block" | "transaction"> {
  block: LightEthereumBlock;
}

export interface LightEthereumBlock extends Omit<EthereumBlock, "transactions" | "logs"> {
  /** Hashes. */
  transactions: string[];
  logs: LightEthereumLog[];
}

/** The globals of mapping code. */
export interface HandlerGlobals extends CommonGlobals {
  /** An ethers v5 provider that reads the state at the end of the block being handled. */
  api: providers.Provider;
  /** An ethers v5 provider that is pinned to no block. */
  unsafeApi: providers.JsonRpcProvider | undefined;
  /** A viem client that reads the state at the end of the block being handled. */
  client: PublicClient;
}
