// Fills a new schema's tables in bulk, and builds their indexes afterwards.

import { ChainloomError, codeOf, messageOf } from "../common/errors.js";
import { columnList } from "../database/columns.js";
import { currentTable, historyTable, versionColumns } from "../database/names.js";
import { bothTables } from "../database/setup/ddl.js";
import { moveLongRows } from "../database/setup/overflow.js";
import type { Layout, Sql } from "../database/types.js";
import type { Entity } from "../project/model.js";
import type { CopyOptions, CopyPlan, RowSelection } from "./types.js";

/** 64 MB. A table is copied in such pieces so that there is progress to show. */
const PAGES_AT_ONCE = 8192;
/** PostgreSQL's classes of error for a value that does not fit, and for a violated constraint. */
const BAD_DATA = /^2[23]/;

interface Step {
  entity: Entity;
  activity: string;
  /** How many pages it reads, as a measure of its length. */
  pages: number;
  run(): Promise<void>;
}

export async function loadRows(
  sql: Sql,
  layout: Layout,
  plan: CopyPlan,
  { from, onProgress }: CopyOptions,
): Promise<void> {
  const steps: Step[] = [];
  for (const entity of layout.model.entities)
    steps.push(...(await stepsFor(sql, layout, entity, plan.rowsOf(layout, entity))));
  const total = steps.reduce((sum, { pages }) => sum + pages, 1);
  let done = 0;
  for (const { entity, activity, pages, run } of steps) {
    onProgress?.(done / total, activity);
    await run().catch((error: unknown) => {
      if (!BAD_DATA.test(codeOf(error) ?? "")) throw error;
      const { column, detail = "" } = error as { column?: string; detail?: string };
      const field = entity.fields.find((each) => each.column === column);
      const advice = field ? plan.adviceForNull(entity, field) : "Change schema.graphql so that they do.";
      const cause = field ? `some have no ${field.name}, which is required` : `${messageOf(error)} ${detail}`.trim();
      throw new ChainloomError(
        "rows-do-not-fit",
        `The ${entity.name} rows of "${from}" do not fit the project: ${cause.slice(0, 300)}. Nothing was changed. ${advice}`,
      );
    });
    done += pages;
  }
}

async function stepsFor(sql: Sql, layout: Layout, entity: Entity, selections: RowSelection[]): Promise<Step[]> {
  if (selections.length === 0) return [];
  const tables = bothTables(layout, entity);
  const steps: Step[] = [];
  const add = (activity: string, pages: number, text: string): unknown =>
    steps.push({ entity, activity, pages, run: () => sql.exec(text) });
  const sizes = { current: 0, past: 0 };
  for (const selection of selections) {
    const [{ pages }] = await sql.query<{ pages: number }>(
      "select (pg_relation_size($1::text::regclass) / current_setting('block_size')::int)::float8 as pages",
      [selection.table],
    );
    sizes[selection.into] ||= pages;
    const pieces = selection.subquery ? 1 : Math.max(1, Math.ceil(pages / PAGES_AT_ONCE));
    for (let piece = 0; piece < pieces; piece++) {
      add(`copying ${entity.table}`, pages / pieces, insertion(layout, entity, selection, piece, pieces));
    }
  }
  steps.push({
    entity,
    activity: `checking ${entity.table} for long values`,
    pages: 0,
    run: () => moveLongRows(sql, layout, entity, []),
  });
  for (const { isCurrent, definition } of await dropIndexes(sql, tables)) {
    add(`building the indexes of ${entity.table}`, sizes[isCurrent ? "current" : "past"], definition);
  }
  add(`analyzing ${entity.table}`, 0, `analyze ${tables}`);
  return steps;
}

function insertion(layout: Layout, entity: Entity, selection: RowSelection, piece: number, pieces: number): string {
  const { into, table, values, where = "true", subquery } = selection;
  const conditions = [`(${where})`];
  if (piece > 0) conditions.push(`ctid >= '(${piece * PAGES_AT_ONCE},0)'`);
  if (piece < pieces - 1) conditions.push(`ctid < '(${(piece + 1) * PAGES_AT_ONCE},0)'`);
  const target = into === "current" ? currentTable(layout, entity) : historyTable(layout, entity);
  return `insert into ${target} (${columnList(entity, versionColumns(layout)[into])})
    select ${values.join(", ")} from ${subquery ? `(${subquery}) source` : table} where ${conditions.join(" and ")}`;
}

/** Returns the statements that make them again, as the catalog has them. `tables` begins with the current one. */
async function dropIndexes(sql: Sql, tables: string[]): Promise<{ isCurrent: boolean; definition: string }[]> {
  const indexes = await sql.query<{ isCurrent: boolean; removal: string; definition: string }>(
    `select indrelid = ($1::text[])[1]::regclass as "isCurrent",
       case when c.oid is null then 'drop index ' || indexrelid::regclass
         else format('alter table %s drop constraint %I', indrelid::regclass, conname) end as removal,
       case when c.oid is null then pg_get_indexdef(indexrelid)
         else format('alter table %s add constraint %I %s', indrelid::regclass, conname, pg_get_constraintdef(c.oid)) end as definition
     from pg_index left join pg_constraint c on conindid = indexrelid
     where indrelid = any($1::text[]::regclass[]) order by indexrelid`,
    [tables],
  );
  await sql.exec(indexes.map(({ removal }) => removal).join(";\n"));
  return indexes;
}
