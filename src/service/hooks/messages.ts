// Between the main thread and the thread that runs one call of a hook.

import type { HookContext, RollbackContext } from "./context.js";

export type HookFacts = Omit<HookContext, "sql" | "reindex"> & Partial<Omit<RollbackContext, keyof HookContext>>;

export interface HookCall {
  /** Bundles that may export it. The first that does is used. */
  files: string[];
  name: string;
  facts: HookFacts;
  env: Record<string, string>;
  logLevel: string;
}

export interface HookOutcome {
  exported: boolean;
  wantsReindex: boolean;
}

export type FromHook =
  | { kind: "log"; line: string }
  | { kind: "sql"; id: number; text: string; values?: unknown[] }
  | { kind: "done"; outcome: HookOutcome }
  | { kind: "failed"; description: string };

export interface SqlAnswer {
  id: number;
  rows?: unknown[];
  error?: { message: string; code?: string };
}
