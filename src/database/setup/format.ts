// The formats of a schema. A new schema is made as format 1 and extended by the same steps that upgrade an old one.

import { BOOKKEEPING_TABLES, bookkeepingDdl, FORMAT_VERSION } from "../bookkeeping.js";
import { readLayout } from "../layout.js";
import { inSchema } from "../names.js";
import type { Layout, Sql } from "../types.js";
import type { FormatStep } from "./format-2/step.js";
import { FORMAT_2_STEPS } from "./format-2/steps.js";
import { applyGrants, readGrants } from "./grants.js";

interface Migration {
  /** The format that it leads to. */
  format: number;
  steps: FormatStep[];
  /** Why indexed rows cannot be carried over, if they cannot. */
  needsReindex?: string;
}

/** Oldest first. Whoever raises `FORMAT_VERSION` adds one. */
export const MIGRATIONS: Migration[] = [{ format: 2, steps: FORMAT_2_STEPS }];

const allSteps = (): FormatStep[] => MIGRATIONS.flatMap(({ steps }) => steps);

/** The names of Chainloom's own tables in a schema of the current format. */
export function ownTables(): string[] {
  return [...BOOKKEEPING_TABLES, ...allSteps().flatMap(({ tables }) => tables ?? [])];
}

/** Creates Chainloom's own tables, in the current format. */
export function ownTablesDdl(layout: Pick<Layout, "schema">): string {
  return [bookkeepingDdl(layout), ...allSteps().flatMap((step) => step.ddl?.(layout) ?? [])].join(";\n");
}

/**
 * Brings a schema to the current format, under its lock. Whatever writes to a schema calls this first, while readers
 * take it as it is. Returns the reasons why the schema must now be indexed again.
 */
export async function upgradeFormat(sql: Sql, schema: string): Promise<string[]> {
  const layout = await readLayout(sql, schema);
  if (!layout || layout.format === FORMAT_VERSION) return [];
  const pending = MIGRATIONS.filter(({ format }) => format > layout.format);
  for (const step of pending.flatMap(({ steps }) => steps)) {
    if (step.ddl) await sql.exec(step.ddl(layout));
    await step.convert?.(sql, layout);
  }
  // A query service's own role must be able to read the new tables too.
  const readers = (await readGrants(sql, schema)).filter(
    ({ relation, column, privilege }) => relation === "_schema" && !column && privilege === "SELECT",
  );
  const added = pending.flatMap(({ steps }) => steps.flatMap(({ tables }) => tables ?? []));
  await applyGrants(
    sql,
    schema,
    added.flatMap((relation) => readers.map((grant) => ({ ...grant, relation }))),
  );
  await sql.query(`update ${inSchema(layout, "_schema")} set format = $1, revision = revision + 1`, [FORMAT_VERSION]);
  return pending.flatMap((migration) => migration.needsReindex ?? []);
}

/** For new tables that were filled from a schema of an older `format`. What `_schema` says of the tables stays. */
export async function convertCopy(sql: Sql, layout: Layout, format: number): Promise<void> {
  const steps = MIGRATIONS.filter((migration) => migration.format > format).flatMap((migration) => migration.steps);
  if (steps.length === 0) return;
  const table = inSchema(layout, "_schema");
  const [{ row }] = await sql.query<{ row: string }>(`select stored::text as row from ${table} stored`);
  for (const step of steps) await step.convert?.(sql, layout);
  await sql.exec(`delete from ${table}`);
  await sql.query(`insert into ${table} select ($1::text::${table}).*`, [row]);
}
