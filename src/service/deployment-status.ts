// The progress of a deployment, as its database tells it.

import { readChainStates } from "../database/chain-states.js";
import { requireLayout } from "../database/setup/maintenance.js";
import type { Sql } from "../database/types.js";
import type { ChainStatus } from "../indexer/types.js";
import { firstHeight } from "../project/manifest.js";
import { idleStatus } from "./report.js";

export async function readDeploymentStatus(sql: Sql, schema: string): Promise<ChainStatus[]> {
  const layout = await requireLayout(sql, schema);
  const rows = await readChainStates<ChainStatus>(sql, layout);
  return rows.map(({ chainId, config, height, ended, held, status }) => {
    if (held && status) return { ...status, height };
    const startHeight = firstHeight({ dataSources: config.sources });
    const idle = {
      ...idleStatus(chainId, startHeight, height),
      targetHeight: status?.targetHeight,
      headUnknown: !ended,
    };
    if (status?.state === "failed") return { ...idle, state: "failed", error: status.error, errorAt: status.errorAt };
    return ended ? { ...idle, state: "ended", healthy: true } : { ...idle, waitingFor: "a node to be started" };
  });
}
