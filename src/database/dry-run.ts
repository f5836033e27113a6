// Tells what a change would destroy, by making it in a transaction that is rolled back. So it is refused as the real one is.

import { readChainStates } from "./chain-states.js";
import { readLayout } from "./layout.js";
import { rowCountSql } from "./row-counts.js";
import { joinTransaction } from "./transaction-scope.js";
import type { Connection, Sql } from "./types.js";

export interface Contents {
  /** By table. */
  rows: Record<string, number>;
  /** By chain id. */
  heights: Record<string, number>;
}

async function readContents(sql: Sql, schema: string): Promise<Contents> {
  const contents: Contents = { rows: {}, heights: {} };
  const layout = await readLayout(sql, schema);
  if (!layout) return contents;
  for (const entity of layout.model.entities) {
    const [{ count }] = await sql.query<{ count: string }>(`select ${rowCountSql(layout, entity)} as count`);
    contents.rows[entity.table] = Number(count);
  }
  for (const { chainId, height } of await readChainStates(sql, layout)) contents.heights[chainId] = height;
  return contents;
}

export async function dryRun(
  connection: Connection,
  schema: string,
  change: (connection: Connection) => Promise<unknown>,
): Promise<{ before: Contents; after: Contents }> {
  const before = await readContents(connection, schema);
  return connection.transaction(async (sql) => {
    await sql.exec("savepoint dry_run");
    await change(joinTransaction(connection, sql));
    const after = await readContents(sql, schema);
    await sql.exec("rollback to savepoint dry_run");
    return { before, after };
  });
}
