// The progress of a deployment, as its database tells it.

import { inSchema } from "../database/names.js";
import { type ChainConfig, firstBlock } from "../database/setup/chain-config.js";
import { requireLayout } from "../database/setup/maintenance.js";
import type { Sql } from "../database/types.js";
import type { ChainStatus } from "../indexer/types.js";
import { idleStatus } from "./report.js";

interface ChainRow {
  chain_id: string;
  config: ChainConfig;
  height: number;
  ended: boolean;
  live: boolean | null;
  status: ChainStatus | null;
}

export async function readDeploymentStatus(sql: Sql, schema: string): Promise<ChainStatus[]> {
  const layout = await requireLayout(sql, schema);
  const rows = await sql.query<ChainRow>(
    `select chain_id, config, height::float8, progress = 'ended' as ended, expires_at > now() as live, status
     from ${inSchema(layout, "_chains")} left join ${inSchema(layout, "_leases")} using (chain_id) order by ordinal`,
  );
  return rows.map(({ chain_id, config, height, ended, live, status }) => {
    if (live && status) return { ...status, height };
    const idle = { ...idleStatus(chain_id, firstBlock(config), height), targetHeight: status?.targetHeight };
    if (status?.state === "failed") return { ...idle, state: "failed", error: status.error };
    return ended ? { ...idle, state: "ended", healthy: true } : { ...idle, waitingFor: "a node to be started" };
  });
}
