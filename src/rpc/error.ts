import { ChainloomError } from "../common/errors.js";
import type { RpcMeaning } from "./types.js";

/** What a refusal says would work. It can be wrong. */
export interface Hint {
  blocks?: number;
  /** The cap on whatever there was too much of: results, addresses, or calls in a batch. */
  limit?: number;
  waitMs?: number;
}

export interface RpcErrorDetails {
  rpcCode?: number;
  rpcData?: unknown;
  hint?: Hint;
  /** The failure says nothing about the call, which did not reach the node or was taken away from it. */
  notDelivered?: boolean;
}

/** Its message and data hold no secret. */
export class RpcError extends ChainloomError {
  override name = "RpcError";
  readonly meaning: RpcMeaning;
  readonly rpcCode: number | undefined;
  readonly rpcData: unknown;
  readonly hint: Hint;
  readonly notDelivered: boolean;

  constructor(meaning: RpcMeaning, message: string, details: RpcErrorDetails = {}) {
    super(`rpc-${meaning}`, message);
    this.meaning = meaning;
    this.rpcCode = details.rpcCode;
    this.rpcData = details.rpcData;
    this.hint = details.hint ?? {};
    this.notDelivered = details.notDelivered ?? false;
  }
}

/** Rethrows any error that is not an `RpcError`. */
export function expectRpcError(error: unknown): RpcError {
  if (error instanceof RpcError) return error;
  throw error;
}

export function closedError(): ChainloomError {
  return new ChainloomError("closed", "The connection to the chain has been closed.");
}

/** The same call cannot succeed on that endpoint, but a smaller one may. */
export const TOO_BIG: readonly RpcMeaning[] = [
  "range-too-wide",
  "too-many-results",
  "response-too-large",
  "too-many-addresses",
];
