// How far each chain has come, as the nodes have stored it.

import { inSchema } from "../database/names.js";
import type { Layout, Sql } from "../database/types.js";

export interface ChainReport {
  chainId: string;
  /** A node's own word for it, or `offline` when no node holds the chain. */
  state: string;
  healthy: boolean;
  height: number;
  startHeight?: number;
  targetHeight?: number;
  finalizedHeight?: number;
  /** In blocks. */
  lag?: number;
  /** Of the newest indexed block, in Unix ms. */
  blockTime?: number;
  eventsPerSecond: number;
  blocksPerSecond: number;
  waitingFor?: string;
  error?: string;
}

interface StoredChain {
  chain_id: string;
  height: string;
  time: string | null;
  progress: string;
  held: boolean | null;
  status: Partial<ChainReport> | null;
}

export async function readChainReports(sql: Pick<Sql, "query">, layout: Layout): Promise<ChainReport[]> {
  const chains = await sql.query<StoredChain>(
    `select chain_id, height, time, progress, expires_at > now() as held, status
     from ${inSchema(layout, "_chains")} left join ${inSchema(layout, "_leases")} using (chain_id) order by ordinal`,
  );
  return chains.map(({ chain_id, height, time, progress, held, status }) => {
    const hasEnded = progress === "ended";
    const unattended = hasEnded ? "ended" : status?.state === "failed" ? "failed" : "offline";
    const targetHeight = status?.targetHeight === undefined ? undefined : Math.max(status.targetHeight, Number(height));
    return {
      chainId: chain_id,
      state: held ? (status?.state ?? "starting") : unattended,
      healthy: held ? (status?.healthy ?? true) : hasEnded,
      height: Number(height),
      startHeight: status?.startHeight,
      targetHeight,
      finalizedHeight: status?.finalizedHeight,
      lag: targetHeight === undefined ? undefined : targetHeight - Number(height),
      blockTime: time === null ? undefined : Number(time),
      eventsPerSecond: (held && status?.eventsPerSecond) || 0,
      blocksPerSecond: (held && status?.blocksPerSecond) || 0,
      waitingFor: held || hasEnded ? status?.waitingFor : "a node to index this chain",
      error: status?.error,
    };
  });
}
