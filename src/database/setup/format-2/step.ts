import type { Layout, Sql } from "../../types.js";

/** One part of what a format adds to the one before it. */
export interface FormatStep {
  /** The tables that `ddl` creates, which are dropped with the schema. */
  tables?: string[];
  /** Statements that add tables or columns. They run in a new schema, before its entities exist, and in an upgrade. */
  ddl?(layout: Pick<Layout, "schema">): string;
  /** Fills in or converts what an upgraded schema holds, after its own `ddl` and the steps before it. */
  convert?(sql: Sql, layout: Layout): Promise<void>;
}
