// Errors that name the chain at fault, so that the other chains of its loop can go on without it.

import { ChainloomError } from "../common/errors.js";
import type { IndexerOptions } from "./types.js";

/** How long a chain that makes no progress may hold up the others, unless the order is strict. */
export const STALL_MS = 10_000;

/** The code of an error after which a chain is to run in a loop of its own for a while. */
export const CHAIN_STALLED = "chain-stalled";

/** Whether the loop has several chains, and goes on without one that fails or stalls. */
export function isLenient({ order, chains }: IndexerOptions): boolean {
  return order === "lenient" && chains.length > 1;
}

export function blame(chainId: string, error: unknown): unknown {
  return error instanceof Error ? Object.assign(error, { chainAtFault: chainId }) : error;
}

export function chainAtFault(error: unknown): string | undefined {
  return (error as { chainAtFault?: string } | null | undefined)?.chainAtFault;
}

export function chainStalled(chainId: string, waitingFor: string): unknown {
  return blame(chainId, new ChainloomError(CHAIN_STALLED, `Chain ${chainId} is waiting for ${waitingFor}.`));
}
