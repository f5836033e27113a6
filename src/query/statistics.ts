// What PostgreSQL's statistics say of the indexed columns of large tables. They choose between forms of SQL that give
// the same answer, where the planner knows only one of them.

import { currentTable, historyTable, inSchema, versionColumns } from "../database/names.js";
import { startsIndex } from "../database/setup/ddl.js";
import type { Layout, Sql } from "../database/types.js";
import type { ColumnTraits, Repeats, Statistics } from "./types.js";

/** A smaller table is quick to read in any way. */
const MIN_ROWS = 100_000;
/** Skipping to a value costs about ten pages. So do these many rows, when read through an index and in disk order. */
const MIN_REPEATS = { often: 32, mostly: 1_000 };
const MIN_CORRELATION = 0.9;

/** A column with which a valid B-tree begins. */
interface IndexedColumn {
  table: string;
  column: string;
  rows: number;
  distinct: number;
  correlation: number | null;
}

function repeatsOf(parts: IndexedColumn[]): Repeats | undefined {
  const rows = parts.reduce((sum, part) => sum + part.rows, 0);
  const perValue = rows / Math.max(1, ...parts.map(({ distinct }) => distinct));
  if (rows < MIN_ROWS) return undefined;
  if (perValue < MIN_REPEATS.often) return "seldom";
  return perValue < MIN_REPEATS.mostly ? "often" : "mostly";
}

/** The traits are coarse, so that they seldom change. */
export async function readStatistics(sql: Pick<Sql, "query">, layout: Layout): Promise<Statistics> {
  const { entities } = layout.model;
  const columns = await sql.query<IndexedColumn>(
    `select distinct name as table, a.attname::text as column, greatest(t.reltuples, 0)::float8 as rows, correlation::float8,
       coalesce(case when n_distinct < 0 then -n_distinct * t.reltuples else n_distinct end, t.reltuples)::float8 as distinct
     from unnest($1::text[]) name join pg_class t on t.oid = to_regclass(name)
       join pg_index on indrelid = t.oid and indisvalid and indpred is null
       join pg_class i on i.oid = indexrelid join pg_am am on am.oid = i.relam and amname = 'btree'
       join pg_attribute a on attrelid = t.oid and attnum = indkey[0]
       left join pg_stats s on (schemaname, tablename, s.attname, inherited) = ($2::name, t.relname, a.attname, false)`,
    [entities.flatMap((entity) => [currentTable(layout, entity), historyTable(layout, entity)]), layout.schema],
  );
  const inWritingOrder = await sql.query<{ table: string }>(
    `select name::text as table from unnest($1::name[], $2::text[]) given (name, index)
       join pg_index on indexrelid = to_regclass(index) and indisvalid
       join pg_stats on (schemaname, tablename, attname, inherited) = ($3::name, name, $4::name, false)
     where correlation > ${MIN_CORRELATION}`,
    [
      entities.map(({ table }) => table),
      entities.map((entity) => inSchema(layout, startsIndex(layout, entity).name)),
      layout.schema,
      versionColumns(layout).from,
    ],
  );

  const statistics: Statistics = {};
  for (const entity of entities) {
    for (const field of entity.fields) {
      const [current, past] = [currentTable(layout, entity), historyTable(layout, entity)].map((table) =>
        columns.find((each) => each.table === table && each.column === field.column),
      );
      if (!current) continue;
      const isOrdered = current.rows >= MIN_ROWS && inWritingOrder.some(({ table }) => table === entity.table);
      const traits: ColumnTraits = {
        repeats: repeatsOf([current]),
        repeatsInHistory: past && repeatsOf([current, past]),
        inWritingOrder: (isOrdered && field === entity.fields[0]) || undefined,
        rises: (isOrdered && Number(current.correlation) > MIN_CORRELATION) || undefined,
      };
      if (Object.values(traits).some(Boolean)) statistics[`${entity.name}.${field.name}`] = traits;
    }
  }
  return statistics;
}
