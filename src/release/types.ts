// Releases: a deployment is a schema, which `fork` and `adopt` make by copying, and `promote` gives a stable name.

import type { SchemaRequest } from "../database/setup/prepare.js";
import type { Connection, Layout, Sql } from "../database/types.js";
import type { Entity, Field } from "../project/model.js";

/** Some of a source table's rows, as they go into one of an entity's tables. */
export interface RowSelection {
  into: "current" | "past";
  /** The source table, with its schema. */
  table: string;
  /** SQL for the entity's fields and then its version columns. */
  values: string[];
  where?: string;
  /** What to select from in place of `table`, which is then not read piece by piece. */
  subquery?: string;
}

/** What differs between `fork` and `adopt`. All of it runs in one transaction, and sees one snapshot of the source. */
export interface CopyPlan {
  /** The project, with the source's kind of history. */
  request: SchemaRequest;
  /** Whether the source is shared by several chains. */
  multiChain: boolean;
  /** Registers the source's chains in the new schema, each at the block that the copy is to stand at. */
  writeChains(connection: Connection, layout: Layout): Promise<void>;
  rowsOf(layout: Layout, entity: Entity): RowSelection[];
  /** What to do about stored rows that lack a required value. */
  adviceForNull(entity: Entity, field: Field): string;
  /** Once the rows and their indexes are in place. */
  finish(sql: Sql, layout: Layout): Promise<void>;
}

export interface CopyOptions {
  from: string;
  into: string;
  /** Where the embedded database lies, to see how much room there is. */
  folder?: string;
  /** `share` rises from 0 to 1. */
  onProgress?(share: number, activity: string): void;
}

export interface CopyResult {
  /** Each chain's id and checkpoint in the copy. */
  heights: Map<string, number>;
  /** Sentences that say why it stands there, and what else the user should know. */
  notes: string[];
}
