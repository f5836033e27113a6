import { basename, join, resolve } from "node:path";
import { ChainloomError } from "../common/errors.js";
import { defaultCacheBytes } from "../common/memory.js";
import type { HistoryMode, Layout } from "../database/types.js";
import type { IndexerSettings } from "../indexer/types.js";
import type { ChainManifest, Project } from "../project/manifest.js";
import type { SyncOptions } from "../sync/types.js";

/** How a project is indexed. What is optional comes from the manifest, or has a default that depends on it. */
export interface NodeSettings {
  schema: string;
  history?: HistoryMode;
  multiChain: boolean;
  /** True merges the chains strictly by time, and false gives each a thread. Absent merges them if history is by time. */
  ordered?: boolean;
  unfinalizedBlocks?: boolean;
  blockConfirmations?: number;
  /** A bare amount is blocks or seconds, as the history is. */
  retention?: { amount: number; isDuration: boolean };
  timeoutSeconds: number;
  queryLimit: number;
  storeCacheBytes?: number;
  guess?: boolean;
  /** False keeps every index up to date during a backfill. */
  deferIndexes?: boolean;
  cache?: { folder?: string; maxBytes: number };
  /** The schema is the dev command's, and is wiped at the start. */
  development?: boolean;
}

/** The settings that shape a schema. */
export type SchemaSettings = Pick<NodeSettings, "schema" | "history" | "multiChain" | "development">;

/** Where Chainloom keeps its own files for a project. */
export function stateFolder(root: string, name: string): string {
  return join(root, ".chainloom", name);
}

export function defaultSchemaName(root: string): string {
  return basename(root) || "app";
}

export function isMultiChain(project: Project, settings: SchemaSettings): boolean {
  return settings.multiChain || project.multiChainFile !== undefined || project.chains.length > 1;
}

/** The history that a new schema would get. As in SubQuery, the manifest outranks the flag. */
export function wantedHistory(project: Project, settings: SchemaSettings): HistoryMode {
  const { historical } = project.chains[0].runnerOptions;
  const flagged = settings.history ?? "height";
  if (!(historical ?? flagged !== "off")) return "off";
  return flagged === "time" || isMultiChain(project, settings) ? "time" : "height";
}

export function syncOptions(manifest: ChainManifest, settings: NodeSettings, needsTimes: boolean): SyncOptions {
  const { cache, guess, unfinalizedBlocks, blockConfirmations } = settings;
  return {
    unfinalizedBlocks: unfinalizedBlocks ?? manifest.runnerOptions.unfinalizedBlocks ?? true,
    blockConfirmations,
    needsTimes,
    guess,
    cache: cache && { folder: resolve(cache.folder ?? stateFolder(manifest.root, "cache")), maxBytes: cache.maxBytes },
  };
}

export function indexerSettings(
  settings: NodeSettings,
  { history, chains }: Layout,
  chainsInLoop: number,
): IndexerSettings {
  const {
    retention,
    timeoutSeconds,
    queryLimit,
    storeCacheBytes = defaultCacheBytes(chainsInLoop / chains.length),
  } = settings;
  if (retention?.isDuration && history === "height") {
    throw new ChainloomError(
      "bad-setting",
      "--history-retention is a duration, but this schema's history is by height. Give a number of blocks.",
    );
  }
  const minBulkRows = settings.deferIndexes === false ? Number.POSITIVE_INFINITY : undefined;
  return { timeoutSeconds, queryLimit, storeCacheBytes, minBulkRows, retention: retention?.amount };
}
