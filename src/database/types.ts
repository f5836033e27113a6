import type { ClientConfig } from "pg";
import type { Model } from "../project/model.js";

export type DatabaseTarget =
  { kind: "postgres"; config: ClientConfig } | { kind: "embedded"; pglite: EmbeddedDatabase; folder?: string };

/** The part of PGlite's interface that is used. */
export interface EmbeddedRunner {
  query<Row>(text: string, values?: unknown[], options?: { blob?: Blob }): Promise<StatementResult<Row>>;
  /** Only a database in a thread of its own keeps to `timeoutMs`. */
  exec(text: string, options?: { rowMode?: "array" | "object"; timeoutMs?: number }): Promise<{ rows: unknown[] }[]>;
}

export interface EmbeddedDatabase extends EmbeddedRunner {
  readonly closed: boolean;
  transaction<Result>(work: (runner: EmbeddedRunner) => Promise<Result>): Promise<Result>;
  close(): Promise<void>;
}

export interface StatementResult<Row> {
  rows: Row[];
  command?: string;
  rowCount?: number | null;
}

/**
 * `bigint` and `numeric` columns come as strings, and JSON parsed, from both kinds of database. Statements run in the
 * order of the calls, and within a transaction those that are not awaited one by one share a round trip.
 */
export interface Sql {
  query<Row>(text: string, values?: unknown[]): Promise<Row[]>;
  /** As `query`, with what the server says of the statement. */
  execute<Row>(text: string, values?: unknown[]): Promise<StatementResult<Row>>;
  /** Any number of statements, without parameters. */
  exec(text: string): Promise<void>;
  /** Loads COPY's text format into `target`, a table with its list of columns. */
  copy(target: string, data: Uint8Array): Promise<void>;
}

/** One session, used by one caller at a time; the others queue. It does not reconnect. */
export interface Connection extends Sql {
  readonly embedded: boolean;
  /** Which database it is, for messages. */
  readonly place: string;
  transaction<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result>;
  close(): Promise<void>;
}

export type HistoryMode = "off" | "height" | "time";

/** Each `Entity.field` of which format 1 cut values short. For an id, with the digests that those values end in. */
export type CutValues = Record<string, string[]>;

/** What is needed to name and shape a schema's tables. */
export interface Layout {
  schema: string;
  /** Below `FORMAT_VERSION` until a node has upgraded the schema, which until then lacks what later formats add. */
  format: number;
  model: Model;
  history: HistoryMode;
  multiChain: boolean;
  /** `_schema.revision` when this was read. */
  revision: number;
  /** The ids in `_chains` when this was read, in the order of their ordinals. */
  chains: string[];
  /** Text columns have the collation "C". In a schema from format 1 they have the database's, until it is wiped. */
  byteOrder?: boolean;
  /** With `byteOrder`: a collation of this server that knows the case of letters beyond ASCII, which "C" does not. */
  caseCollation?: string;
  cutValues?: CutValues;
  /** Whether the API writes dates with Z and bytes as 0x. One chain's manifest is enough to ask for it. */
  standardScalars?: boolean;
}
