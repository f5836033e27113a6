// EVM chain data, as endpoints send it and as the runtime reads it.

export interface RpcLog {
  address: string;
  topics: string[];
  data: string;
  blockNumber: string;
  blockHash: string;
  blockTimestamp?: string | number;
  transactionHash: string;
  transactionIndex: string;
  logIndex: string;
  removed?: boolean;
}

export interface RpcTransaction {
  hash: string;
  [field: string]: unknown;
}

export interface RpcBlock<Transaction = string> {
  number: string;
  hash: string;
  parentHash: string;
  timestamp: string;
  transactions: Transaction[];
  [field: string]: unknown;
}

export interface RpcReceipt {
  transactionHash: string;
  logs: RpcLog[];
  [field: string]: unknown;
}

export type AnyBlock = RpcBlock<unknown>;

/** Hex is lower case. */
export interface ChainLog {
  address: string;
  topics: string[];
  data: string;
  transactionHash: string;
  transactionIndex: number;
  logIndex: number;
  /** The fields that only some nodes send. */
  extra?: Record<string, unknown>;
}

export type TraceType = "call" | "delegatecall" | "staticcall" | "callcode" | "create" | "selfdestruct";

/** A call frame. Hex is lower case. */
export interface ChainTrace {
  transactionHash: string;
  transactionIndex: number;
  /** Its place among its transaction's frames. */
  traceIndex: number;
  traceAddress: number[];
  type: TraceType;
  from: string;
  /** Null for a creation that failed. */
  to: string | null;
  /** What it moves, as a quantity. */
  value: string;
  input: string;
  output: string;
  /** Neither it nor a parent was reverted. */
  success: boolean;
}

export type ChainItem = ChainLog | ChainTrace;
