import type { Workload } from "../chains.js";
import type { Command } from "../processes.js";
import type { Installation } from "../workspace.js";

export type Query = <Row = Record<string, unknown>>(text: string, values?: unknown[]) => Promise<Row[]>;

export type BulkService = "hypersync" | "portal";

export interface Job {
  workload: Workload;
  chains: { chainId: number; urls: string[]; endBlock?: number; bulk?: Partial<Record<BulkService, string>> }[];
  databasePort: number;
  /** Where GraphQL is served, by a query service or by an indexer on PGlite. */
  apiPort: number;
  history?: boolean;
  pglite?: boolean;
  /** Chainloom runs every chain in one process, as the peers but SubQuery always do. */
  oneProcess?: boolean;
  /** The size of the schema, if it is to have more than the workload's two entities. */
  entities?: number;
}

/** The current rows, as `from` items with the columns that `tables` gives them. */
export interface Tables {
  transfers: string;
  accounts: string;
  /** For the entities that an exchange adds. */
  tableOf?(entity: string): string;
}

export interface Deployment {
  folder: string;
  /** Run before the indexers, in this order. */
  sql?: string;
  steps: Record<string, Command>;
  indexers: Command[];
  tables: Tables;
  /** For a contender that builds its indexes after a backfill. */
  hasEveryIndex?(query: Query): Promise<boolean>;
  queryService?: Command;
  dev?: { command: Command; tables: Tables };
  /** Its folder, and a file from which the PGlite that wrote it resolves. */
  pglite?: { folder: string; resolveFrom: string };
}

export interface Contender {
  installations: Installation[];
  workloads: Workload[];
  deploy(job: Job): Promise<Deployment>;
}

/** Gives the contenders' columns common names. Each argument is a `select` without the keyword. */
export function tables(transfers: string, accounts: string, withDetails = false): Tables {
  return {
    transfers: `(select ${withDetails ? "details" : "null"}, ${transfers}) t (details, id, chain, height, time, hash, sender, recipient, value)`,
    accounts: `(select ${accounts}) a (id, balance, transfers)`,
  };
}

export function plainTables(schema: string, withDetails = false, where = ""): Tables {
  const common = tables(
    `id, chain_id, block_number, timestamp, tx_hash, from_id, to_id, value from "${schema}".transfers ${where}`,
    `id, balance, transfer_count from "${schema}".accounts ${where}`,
    withDetails,
  );
  return { ...common, tableOf: (entity) => `"${schema}".${entity.toLowerCase()}s ${where}` };
}

export const databaseUrl = (port: number): string => `postgres://postgres:postgres@127.0.0.1:${port}/postgres`;
