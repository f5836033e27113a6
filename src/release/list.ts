// The deployments in a database, with the names that stand for them.

import { codeOf } from "../common/errors.js";
import { readChainStates } from "../database/chain-states.js";
import { readLayout } from "../database/layout.js";
import { readPromotions } from "../database/promotions.js";
import { whyNotSynced } from "../database/synced.js";
import type { Connection } from "../database/types.js";

export interface Deployment {
  schema: string;
  names: { name: string; promotedAt: string; previous?: string }[];
  synced: boolean;
  chains: { chainId: string; height: number; hasNode: boolean }[];
}

/** Those that the role may read, and that this version can. */
export async function listDeployments(connection: Connection): Promise<Deployment[]> {
  const schemas = await connection.query<{ schema: string }>(
    `select nspname::text as schema from pg_class c join pg_namespace n on n.oid = relnamespace
     where relname = '_schema' and has_schema_privilege(n.oid, 'usage') and has_table_privilege(c.oid, 'select') order by n.oid`,
  );
  const promotions = await readPromotions(connection);
  const deployments: Deployment[] = [];
  for (const { schema } of schemas) {
    const layout = await readLayout(connection, schema).catch((error: unknown) => {
      if (codeOf(error) !== "newer-format") throw error;
    });
    if (!layout) continue;
    deployments.push({
      schema,
      names: promotions
        .filter((each) => each.schema === schema)
        .map(({ name, promotedAt, previous }) => ({ name, promotedAt, previous })),
      synced: !(await whyNotSynced(connection, layout, { needsNode: !connection.embedded })),
      chains: (await readChainStates(connection, layout)).map(({ chainId, height, held }) => ({
        chainId,
        height,
        hasNode: held,
      })),
    });
  }
  return deployments;
}

export function deploymentLines(deployments: Deployment[]): string[] {
  const rows = deployments.map(({ schema, names, synced, chains }) => [
    schema,
    names.map(({ name }) => name).join(", ") || "-",
    synced ? "yes" : "no",
    `${chains.filter(({ hasNode }) => hasNode).length} of ${chains.length}`,
    chains.map(({ chainId, height }) => `${chainId}: ${height}`).join(", "),
  ]);
  const table = [["SCHEMA", "PROMOTED AS", "SYNCED", "NODES", "BLOCKS"], ...rows];
  const width = (column: number): number => Math.max(...table.map((row) => row[column].length));
  return table.map((row) =>
    row
      .map((cell, column) => cell.padEnd(width(column)))
      .join("  ")
      .trimEnd(),
  );
}
