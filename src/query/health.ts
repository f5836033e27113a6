// How far each chain has come, as the nodes have stored it.

import { readChainStates } from "../database/chain-states.js";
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
  /** In blocks. Absent while nobody knows where the head is. */
  lag?: number;
  /** The time of the newest indexed block, in Unix ms. */
  blockTime?: number;
  eventsPerSecond: number;
  blocksPerSecond: number;
  endpointsFailing: boolean;
  waitingFor?: string;
  error?: string;
  /** In Unix ms. */
  errorAt?: number;
}

export async function readChainReports(sql: Pick<Sql, "query">, layout: Layout): Promise<ChainReport[]> {
  const chains = await readChainStates<Partial<ChainReport> & { headUnknown?: boolean }>(sql, layout);
  return chains.map(({ chainId, height, time, ended, held, status }) => {
    const unattended = ended ? "ended" : status?.state === "failed" ? "failed" : "offline";
    const targetHeight = status?.targetHeight === undefined ? undefined : Math.max(status.targetHeight, height);
    const knowsHead = targetHeight !== undefined && (ended || (held && !status?.headUnknown));
    return {
      chainId,
      state: held ? (status?.state ?? "starting") : unattended,
      healthy: held ? (status?.healthy ?? true) : ended,
      height,
      startHeight: status?.startHeight,
      targetHeight,
      finalizedHeight: status?.finalizedHeight,
      lag: knowsHead ? targetHeight - height : undefined,
      blockTime: time ?? undefined,
      eventsPerSecond: (held && status?.eventsPerSecond) || 0,
      blocksPerSecond: (held && status?.blocksPerSecond) || 0,
      endpointsFailing: held && Boolean(status?.endpointsFailing),
      waitingFor: held || ended ? status?.waitingFor : "a node to index this chain",
      error: status?.error,
      errorAt: status?.errorAt,
    };
  });
}
