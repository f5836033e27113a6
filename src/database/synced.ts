// Whether a deployment has caught up: the one rule behind `/synced`, `_metadata.synced` and `promote`.

import { readUnbuiltIndexes, unbuiltIndexesSql } from "./deferred-indexes.js";
import { inSchema } from "./names.js";
import type { Layout, Sql } from "./types.js";

const HAS_NODE = "coalesce(expires_at > now(), false)";
const TARGET = "(status ->> 'targetHeight')::bigint";
/** A chain that makes no blocks has caught up too, although no commit says so and its node reports that it stands still. */
const IS_AT_HEAD = `status ->> 'state' in ('following', 'ended', 'stopped')
  and (height >= ${TARGET} or progress = 'head' and status ->> 'healthy' is distinct from 'false')`;

function chainsBehind(layout: Layout, needsNode: boolean): string {
  const isSynced = needsNode ? `${HAS_NODE} and ${IS_AT_HEAD}` : `progress = 'head' or ${IS_AT_HEAD}`;
  return `from ${inSchema(layout, "_chains")} left join ${inSchema(layout, "_leases")} using (chain_id)
    where progress <> 'ended' and (${isSynced}) is not true`;
}

/** The SQL condition that every chain has ended, or has a node that keeps it at its head, and that every index is built. */
export function syncedSql(layout: Layout): string {
  return `not exists (select ${chainsBehind(layout, true)}) and not exists (${unbuiltIndexesSql(layout)})`;
}

/** Undefined if it has caught up. Without `needsNode`, it is enough that each chain was at its head when its node stopped. */
export async function whyNotSynced(
  sql: Pick<Sql, "query">,
  layout: Layout,
  { needsNode = true } = {},
): Promise<string | undefined> {
  if (layout.chains.length === 0) return "It has no chain yet.";
  const chains = await sql.query<{ chainId: string; height: string; target: string | null; hasNode: boolean }>(
    `select chain_id as "chainId", height, ${TARGET} as target, ${HAS_NODE} as "hasNode" ${chainsBehind(layout, needsNode)} order by ordinal`,
  );
  const reasons = chains.map(({ chainId, height, target, hasNode }) => {
    const rest = hasNode ? (target === null ? "" : ` of ${target}`) : ", and no node is indexing it";
    return `Chain ${chainId} is at block ${height}${rest}.`;
  });
  const tables = new Set((await readUnbuiltIndexes(sql, layout)).map(({ table }) => table));
  if (tables.size > 0) reasons.push(`Indexes of ${[...tables].join(", ")} are not built yet.`);
  return reasons.join(" ") || undefined;
}
