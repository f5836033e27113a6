import type { DatabaseTarget, Layout } from "../database/types.js";
import type { HandlerTiming } from "../mapping/types.js";
import type { ChainManifest } from "../project/manifest.js";
import type { ChainSync } from "../sync/types.js";
import type { TimeUse } from "./time-use.js";

export interface IndexerSettings {
  /** The time allowed for one handler call. */
  timeoutSeconds: number;
  /** The largest `limit` of a store query. */
  queryLimit: number;
  /** The memory for cached rows. */
  storeCacheBytes: number;
  /** A backfill drops its indexes at the first commit of so many rows. */
  minBulkRows?: number;
  /** How much history to keep, in blocks or in seconds as the history is. Absent keeps all of it. */
  retention?: number;
}

/** A chain that is connected, and registered in the schema. */
export interface IndexedChain {
  manifest: ChainManifest;
  sync: ChainSync;
  /** Of its mapping files when the manifest was read. Without it, no change of them is noticed. */
  handlersHash?: string;
}

export interface IndexerOptions extends IndexerSettings {
  /** Their blocks are merged by time. */
  chains: IndexedChain[];
  /** Whether a block waits for every other chain (the default), or only briefly for one that is at its head or stalled. */
  order?: "strict" | "lenient";
  env: Record<string, string>;
  target: DatabaseTarget;
  layout: Layout;
  /** Awaited each time this process has become the leader, before it indexes. */
  onLeading?(): Promise<void>;
}

/** Safe to show. The leader also stores it in `_leases.status`, about once a second. */
export interface ChainStatus {
  chainId: string;
  state: "starting" | "standby" | "backfilling" | "following" | "ended" | "stopped" | "failed";
  startHeight: number;
  /** The checkpoint. */
  height: number;
  /** The time of the newest indexed block whose time is known, in Unix ms. */
  blockTime?: number;
  targetHeight?: number;
  headHeight?: number;
  /** No endpoint tells the newest block. The head and the target are then the last known ones, and the lag is unknown. */
  headUnknown?: boolean;
  finalizedHeight?: number;
  /** Since this process started. An event is one handler call. */
  events: number;
  blocks: number;
  reorgs: number;
  conflicts: number;
  /** Over the last few seconds. */
  eventsPerSecond: number;
  blocksPerSecond: number;
  storeHits: number;
  storeMisses: number;
  handlers: Record<string, HandlerTiming>;
  /** During a backfill: the shares of its recent time in which it ran handlers, or waited for endpoints or the database. */
  timeShares?: TimeUse;
  /** The setting of PostgreSQL that holds a backfill back, in a sentence. */
  limitingSetting?: string;
  /** When the checkpoint last moved, in Unix ms. */
  advancedAt?: number;
  /** False once the chain has failed, or has stood still for a minute; `waitingFor` or `error` then says why. */
  healthy: boolean;
  /** Failing endpoints have kept it from advancing for some seconds. This shows long before `healthy` turns false. */
  endpointsFailing?: boolean;
  /** How many indexes a backfill has left to be built at its end. */
  unbuiltIndexes?: number;
  waitingFor?: string;
  error?: string;
  /** When it failed, in Unix ms. */
  errorAt?: number;
}

export interface Indexer {
  /**
   * Resolves when every source has ended or after `stop`. Rejects with a `ChainloomError` whose code is, among others,
   * `handler-failed`, `reorg-too-deep`, `project-rebuilt`, or `schema-changed` when `_schema.revision` is no longer the layout's.
   */
  readonly done: Promise<void>;
  status(): ChainStatus[];
  /** Ends within seconds, whatever handlers and endpoints are doing. */
  stop(): Promise<void>;
}
