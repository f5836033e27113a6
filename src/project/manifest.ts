// Manifests after reading and checking: plain data that can cross a thread. Paths are absolute, and hex is lower case.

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

/** A family adds its filter. */
export interface Handler {
  /** Unique within the manifest, templates included; counts from 0. */
  key: number;
  /** The export of the mapping file. */
  name: string;
  kind: string;
  /** In a custom data source: its kind and filter for the processor, and its position as written. */
  custom?: { kind: string; filter?: unknown; position: number };
}

/** Every family has this kind of handler. */
export interface BlockHandler extends Handler {
  kind: "block";
  modulo?: number;
  cron?: string;
}

export interface Asset {
  file: string;
}

/** What a source with a `processor` has besides the ordinary handlers that the processor builds on. */
export interface CustomSource {
  file: string;
  /** Files by name. */
  assets: Record<string, string>;
  written: { kind: string; processor: object };
}

/** What data sources and templates share. A family adds its options, and narrows the handlers and assets. */
export interface Source {
  assets: Record<string, Asset>;
  mappingFile: string;
  handlers: Handler[];
  custom?: CustomSource;
  endBlock?: number;
}

export type DataSource<Of extends Source = Source> = Of & { startBlock: number };
export type Template<Of extends Source = Source> = Of & {
  name: string;
  /** Set where a parent has been joined: the name that handlers use, and the first block of this version. */
  version?: { of: string; fromBlock: number };
};

/** An earlier version of the project, which handles the blocks below `untilBlock`. */
export interface Parent {
  /** `ipfs://<cid>`, or a path. */
  reference: string;
  untilBlock: number;
  /** Where the manifest says so, for messages. */
  place: string;
}

/** An instance of a template, which a handler has created. */
export interface DynamicSource {
  templateName: string;
  args?: Record<string, unknown>;
  startBlock: number;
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

export interface ChainManifest<Of extends Source = Source, Network = unknown> {
  /** A name in `families/index.ts`. */
  family: string;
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
  /** The family's own settings under `network`. */
  network?: Network;
  dataSources: DataSource<Of>[];
  templates: Template<Of>[];
  runnerOptions: { unsafe?: boolean; unfinalizedBlocks?: boolean; skipTransactions?: boolean; historical?: boolean };
  reindex: Partial<Record<ReindexReason, ReindexAction>>;
  immuneTables: string[];
  /** The names under `env`. */
  variables?: string[];
  parent?: Parent;
  /** `api.scalars`: how the API writes dates and bytes. */
  scalars?: "subquery" | "standard";
  jobs: Job[];
  /** Settings that were accepted but have no meaning here, such as `network.dictionary`. */
  ignored: string[];
}

export type SourceOf<Manifest extends ChainManifest> = Manifest extends ChainManifest<infer Of> ? Of : never;

export function isBlockHandler(handler: Handler): handler is BlockHandler {
  return handler.kind === "block";
}

export interface Project {
  root: string;
  /** Set when the project was opened through a multi-chain manifest. */
  multiChainFile?: string;
  chains: ChainManifest[];
  model: Model;
  /** Set where parents have been joined: the chains without them, which are what is built. */
  ownChains?: ChainManifest[];
  /** The project's `.env` and the variables that its manifests list, which is all that handlers see of `process.env`. */
  env: Record<string, string>;
}

/** The data sources and templates of all these chains. */
export function sourcesOf<Of extends Source>(chains: ChainManifest<Of>[]): (DataSource<Of> | Template<Of>)[] {
  return chains.flatMap(({ dataSources, templates }) => [...dataSources, ...templates]);
}

/** The bundles of these chains' handlers, once each. */
export function mappingFilesOf(chains: ChainManifest[]): string[] {
  return [...new Set(sourcesOf(chains).map(({ mappingFile }) => mappingFile))];
}

export function assetsOf<Of extends Source>(chains: ChainManifest<Of>[]): Of["assets"][string][] {
  return sourcesOf(chains).flatMap(({ assets }) => Object.values(assets) as Of["assets"][string][]);
}

export function firstHeight({ dataSources }: { dataSources: Pick<DataSource, "startBlock">[] }): number {
  if (dataSources.length === 0) return 1;
  return dataSources.reduce((first, { startBlock }) => Math.min(first, startBlock), Number.POSITIVE_INFINITY);
}
