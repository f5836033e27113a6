// What tests say about made-up blocks and calls. Values are in viem's shapes: `bigint`, hex strings, plain objects.

import type { TraceType } from "../../sync/types.js";

/** By name, or in order. */
export type Params = Record<string, unknown> | readonly unknown[];

export interface EventSpec {
  /** A name in the project's ABIs, or a signature such as `Transfer(address indexed from, address indexed to, uint256 value)`. */
  event: string;
  params?: Params;
  /** The default is the address of the first source whose ABI has the event. */
  address?: string;
}

export interface RawLogSpec {
  address: string;
  topics: string[];
  data?: string;
}

export type LogSpec = EventSpec | RawLogSpec;

export interface TransactionSpec {
  /** A name in the project's ABIs, or a signature. With `params`, it makes the input. */
  function?: string;
  params?: Params;
  input?: string;
  hash?: string;
  from?: string;
  /** Null creates a contract. The default is the source that has the function, or else the first log's address. */
  to?: string | null;
  value?: bigint;
  gasPrice?: bigint;
  gasUsed?: bigint;
  reverted?: boolean;
  logs?: LogSpec[];
  /** The frames below the transaction's own, which trace handlers get too. */
  calls?: CallSpec[];
}

/** A call frame. `from` is by default the contract that its parent runs in. */
export interface CallSpec
  extends Pick<TransactionSpec, "function" | "params" | "input" | "from" | "value" | "reverted" | "calls"> {
  to?: string;
  type?: TraceType;
  output?: string;
}

export interface BlockPlace {
  /** The default is the next one, starting where all of the manifest's sources have started. */
  number?: number;
  /** Unix seconds. The default is 12 after the last block's. */
  timestamp?: number | bigint;
}

export interface BlockSpec extends BlockPlace {
  transactions?: TransactionSpec[];
}

export interface CallMock {
  /** A name in the project's ABIs, or a signature such as `balanceOf(address) returns (uint256)`. */
  function: string;
  /** Absent matches every contract. */
  address?: string;
  /** Absent matches any parameters. */
  params?: Params;
  /** An array when the function has several results. */
  returns?: unknown;
  /** The reason to revert with. */
  reverts?: string;
}
