// Between the main thread and the thread that runs one call of a hook.

import type { BridgeEnd } from "../../common/bridge.js";
import type { StatementResult } from "../../database/types.js";
import type { HookContext, RollbackContext } from "./context.js";

export type HookFacts = Omit<HookContext, "sql" | "db" | "reindex"> & Partial<Omit<RollbackContext, keyof HookContext>>;

export interface HookCall {
  /** Bundles that may export it. The first that does is used. */
  files: string[];
  name: string;
  facts: HookFacts;
  env: Record<string, string>;
  logLevel: string;
  bridge: BridgeEnd;
}

export interface HookOutcome {
  exported: boolean;
  wantsReindex: boolean;
}

/** What the main thread does for a hook's thread. */
export interface HookHost {
  log(line: string): void;
  execute(text: string, values?: unknown[]): Promise<StatementResult<unknown>>;
  done(outcome: HookOutcome): void;
  failed(description: string): void;
}
