// Manifests after reading and checking: plain data that can cross a thread. Paths are absolute, and hex is lower case.

import type { Abi } from "viem";
import type { Model } from "./model.js";

/** What the user set for an endpoint's range controller. A value that is absent is learned. */
export interface RangeSettings {
  initialBlockInterval?: number;
  backoffMultiplicative?: number;
  accelerationAdditive?: number;
  intervalCeiling?: number;
  backoffMillis?: number;
  queryTimeoutMillis?: number;
}

export interface EndpointSettings {
  url: string;
  headers?: Record<string, string>;
  /** 0 turns batching off. */
  batchSize?: number;
  /** Calls a second. */
  rateLimit?: number;
  /** Preferred while it is healthy. */
  primary?: boolean;
  sync?: RangeSettings;
}

/** A 32-byte word, `"!null"` for any word that is present, or null for anything at all. */
export type TopicFilter = string | null;

/** The positions of the parameters that an event indexes. */
export type EventVersion = number[];

interface HandlerBase {
  /** Unique within the manifest, templates included; counts from 0. */
  key: number;
  /** The export of the mapping file. */
  name: string;
}

export interface LogHandler extends HandlerBase {
  kind: "log";
  topics: TopicFilter[];
  /** Set where the ABI has several versions of the event, and the filter names one. */
  version?: EventVersion;
}

export interface TransactionHandler extends HandlerBase {
  kind: "transaction";
  /** Absent means every transaction, whatever the source's address. */
  filter?: {
    from?: string;
    /** Null selects contract creations; absent means the source's address. */
    to?: string | null;
    type?: string;
    /** Hex that the input starts with; null selects an empty input. */
    inputPrefix?: string | null;
  };
}

export interface BlockHandler extends HandlerBase {
  kind: "block";
  modulo?: number;
  cron?: string;
}

export type Handler = LogHandler | TransactionHandler | BlockHandler;

export interface Asset {
  file: string;
  abi: Abi;
}

interface SourceBase {
  address?: string;
  /** A key of `assets`. */
  abiName?: string;
  assets: Record<string, Asset>;
  mappingFile: string;
  handlers: Handler[];
  endBlock?: number;
}

export interface DataSource extends SourceBase {
  startBlock: number;
}

export interface Template extends SourceBase {
  name: string;
  /** A new source also gets the logs that came before its creation in the same block. */
  wholeBlock?: true;
}

export type ReindexReason = "manual" | "migration" | "rollback" | "config_modified" | "schema_modified";
export type ReindexAction = "exception" | "wipe" | "ignore";

export interface Job {
  name: string;
  /** An export of the mapping file, or a folder under `sql/`. */
  hook: string;
  args: Record<string, unknown>;
  crontab?: string;
  intervalSeconds?: number;
}

export interface ChainManifest {
  file: string;
  /** The project's folder. */
  root: string;
  name?: string;
  schemaFile: string;
  chainId: string;
  endpoints: EndpointSettings[];
  /** `network.finalityDepth`: blocks behind the head that count as final. It outranks the `finalized` tag. */
  finalityDepth?: number;
  /** Inclusive, sorted and disjoint. */
  bypassBlocks: [from: number, to: number][];
  dataSources: DataSource[];
  templates: Template[];
  runnerOptions: { unsafe?: boolean; unfinalizedBlocks?: boolean; skipTransactions?: boolean; historical?: boolean };
  reindex: Partial<Record<ReindexReason, ReindexAction>>;
  immuneTables: string[];
  /** `api.scalars`: how the API writes dates and bytes. */
  scalars?: "subquery" | "standard";
  jobs: Job[];
  /** Settings that were accepted but have no meaning here, such as `network.dictionary`. */
  ignored: string[];
}

export interface Project {
  root: string;
  /** Set when the project was opened through a multi-chain manifest. */
  multiChainFile?: string;
  chains: ChainManifest[];
  model: Model;
  /** The project's `.env`, which is all that handlers see of `process.env`. */
  env: Record<string, string>;
}

/** The data sources and templates of all these chains. */
export function sourcesOf(chains: ChainManifest[]): (DataSource | Template)[] {
  return chains.flatMap(({ dataSources, templates }) => [...dataSources, ...templates]);
}

export function assetsOf(chains: ChainManifest[]): Asset[] {
  return sourcesOf(chains).flatMap(({ assets }) => Object.values(assets));
}

export function firstHeight({ dataSources }: { dataSources: Pick<DataSource, "startBlock">[] }): number {
  if (dataSources.length === 0) return 1;
  return dataSources.reduce((first, { startBlock }) => Math.min(first, startBlock), Number.POSITIVE_INFINITY);
}
