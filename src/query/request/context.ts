// A request on its way through the engine.

import type { ExecutionArgs, ExecutionResult } from "graphql";
import type { Caller } from "../../database/reader-types.js";
import type { Quota } from "../access/quota.js";
import type { Served } from "../catalog.js";
import type { CheckedOperation } from "./document.js";

/** One request, or one batch of them. */
export interface RequestContext {
  caller: Caller;
  /** With `--rate-limit`. */
  quota: Quota | undefined;
  /** The size of its results so far, in characters. */
  size: number;
  /** The fields that it asked for. */
  complexity: number;
  introspection: number;
}

export interface Prepared {
  served: Served;
  operation: CheckedOperation;
  args: ExecutionArgs;
}

export type Answer = ExecutionResult | AsyncIterableIterator<ExecutionResult>;

export function newRequestContext(caller: Caller, quota?: Quota): RequestContext {
  return { caller, quota, size: 0, complexity: 0, introspection: 0 };
}

export function withinQuota<Result>(
  { quota }: RequestContext,
  cost: number,
  work: () => Promise<Result>,
): Promise<Result> {
  return quota ? quota.run(cost, work) : work();
}
