// What a hook or job is given. Types only, since projects import them.

import type { Knex } from "knex";

export interface HookContext<Args = Record<string, unknown>> {
  /** The chain of the node that runs it; in `on_index_rollback`, the chain that went back. */
  chainId: string;
  /** The name of the database schema. */
  schema: string;
  /** A job's `args`. */
  args: Args;
  /** Runs one statement, with `$1`, `$2`... for `values`. The project's tables need no schema name. */
  sql<Row = Record<string, unknown>>(text: string, values?: unknown[]): Promise<Row[]>;
  /** knex, on the same session. Within `db.transaction`, use only its argument. */
  readonly db: Knex;
  /** Asks for a reindex once the hook has returned. The manifest's `reindex.manual` decides what then happens. */
  reindex(): void;
}

export interface RollbackContext extends HookContext {
  /** The checkpoint before and after. */
  fromHeight: number;
  toHeight: number;
  /** `dependency`: it built on rows that another chain took back. `stopped`: its node was away for too long. */
  reason: "reorg" | "rewind" | "dependency" | "stopped";
}
