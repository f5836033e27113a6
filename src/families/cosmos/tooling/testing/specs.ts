// What tests say of made-up blocks.

export interface CosmosEventSpec {
  type: string;
  /** Pairs allow a key to repeat. */
  attributes?: Record<string, string> | [key: string, value: string][];
}

export interface CosmosMessageSpec {
  /** A type URL that is built in or listed under `chaintypes`, or any other with bytes as its value. */
  type: string;
  /** A CosmWasm message's `msg` may be given as JSON. */
  value?: object;
  events?: CosmosEventSpec[];
}

export interface CosmosTransactionSpec {
  messages: CosmosMessageSpec[];
  memo?: string;
  /** Not 0 for a transaction that failed, whose messages have no events. */
  code?: number;
  /** Those of no message, such as the fee's. */
  events?: CosmosEventSpec[];
}

export interface CosmosBlockPlace {
  /** By default, the block after the last one. */
  height?: number;
  time?: Date;
}

export interface CosmosBlockSpec extends CosmosBlockPlace {
  transactions?: CosmosTransactionSpec[];
  /** The block's own. */
  events?: CosmosEventSpec[];
}
