// Where each chain stands, and what its node last said of it.

import { inSchema } from "./names.js";
import type { ChainConfig } from "./setup/chain-config.js";
import type { Layout, Sql } from "./types.js";

export interface ChainState<Status> {
  chainId: string;
  config: ChainConfig;
  height: number;
  /** Of the newest indexed block, in Unix ms. */
  time: number | null;
  ended: boolean;
  /** Whether a node is indexing it now. If not, `status` is that of the last one. */
  held: boolean;
  status: Status | null;
}

export function readChainStates<Status>(sql: Pick<Sql, "query">, layout: Layout): Promise<ChainState<Status>[]> {
  return sql.query(
    `select chain_id as "chainId", config, height::float8, time::float8, progress = 'ended' as ended,
       coalesce(expires_at > now(), false) as held, status
     from ${inSchema(layout, "_chains")} left join ${inSchema(layout, "_leases")} using (chain_id) order by ordinal`,
  );
}
