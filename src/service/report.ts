import type { ChainStatus } from "../indexer/types.js";
import { type ChainManifest, firstHeight } from "../project/manifest.js";
import type { SyncStatus } from "../sync/types.js";

/** Safe to show. */
export interface IndexingReport extends ChainStatus {
  family?: string;
  genesisHash?: string;
  sync: SyncStatus;
}

const PATIENCE_MS = 60_000;

/** The status of a chain that has no indexer running. */
export function idleStatus(chainId: string, startHeight: number, height: number): ChainStatus {
  return {
    chainId,
    state: "stopped",
    startHeight,
    height,
    events: 0,
    blocks: 0,
    reorgs: 0,
    conflicts: 0,
    eventsPerSecond: 0,
    blocksPerSecond: 0,
    storeHits: 0,
    storeMisses: 0,
    handlers: {},
    healthy: false,
  };
}

export function startingStatus(manifest: ChainManifest, sync: SyncStatus, since: number): ChainStatus {
  const startHeight = firstHeight(manifest);
  return {
    ...idleStatus(manifest.chainId, startHeight, startHeight - 1),
    state: "starting",
    healthy: Date.now() - since < PATIENCE_MS,
    waitingFor: sync.waitingFor ?? "the endpoints and the schema",
  };
}

/** How many blocks could be indexed but are not yet. Undefined while that is not known. */
export function lagOf({ targetHeight, height, headUnknown }: ChainStatus): number | undefined {
  return targetHeight === undefined || headUnknown ? undefined : Math.max(0, targetHeight - height);
}

/** Why some chains are unhealthy, if any is. */
export function describeTrouble(statuses: ChainStatus[]): string | undefined {
  const troubles = statuses
    .filter(({ healthy }) => !healthy)
    .map(({ chainId, state, error, waitingFor }) => {
      const cause = error ?? (waitingFor ? `waiting for ${waitingFor}` : state);
      return `Chain ${chainId}: ${cause}`;
    });
  return troubles.length > 0 ? troubles.join("\n") : undefined;
}
