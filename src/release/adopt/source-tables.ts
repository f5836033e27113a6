// SubQuery's entity tables. With history, a table holds every version, each with a `_block_range` of heights or times.

import { inSchema, quote, sqlType } from "../../database/names.js";
import type { Layout, Sql } from "../../database/types.js";
import type { Entity } from "../../project/model.js";
import type { RowSelection } from "../types.js";
import { METADATA_TABLE } from "./source-chains.js";

/** SubQuery's own. The last two are those of its `--timestamp-field`. */
const OWN_COLUMNS = ["_id", "_block_range", "_tsv", "created_at", "updated_at"];
const OWN_TABLES = ["_global", "_poi"];

type SourceLayout = Pick<Layout, "schema" | "history" | "model">;

/** A sentence for each difference between the project and the tables. `left` names tables and columns to leave behind. */
export async function compareTables(
  sql: Sql,
  source: SourceLayout,
  tables: string[],
  left: string[],
): Promise<string[]> {
  const rows = await sql.query<{ table: string; column: string; type: string }>(
    `select relname::text as table, attname::text as column,
       case when t.typtype = 'e' then 'enum' when item.typtype = 'e' then 'enum[]'
         else replace(format_type(atttypid, null), ' without time zone', '') end as type
     from pg_class c join pg_namespace n on n.oid = relnamespace join pg_attribute on attrelid = c.oid
       join pg_type t on t.oid = atttypid left join pg_type item on item.oid = t.typelem
     where nspname = $1 and relkind in ('r', 'p') and attnum > 0 and not attisdropped order by attnum`,
    [source.schema],
  );
  const problems: string[] = [];
  const noteExtra = (kind: string, name: string): void => {
    if (!left.includes(name))
      problems.push(`The project has nothing for the ${kind} ${name}. To go without it, give --leave=${name}`);
  };
  for (const { name, table, fields } of source.model.entities) {
    const types = new Map(rows.filter((row) => row.table === table).map(({ column, type }) => [column, type]));
    if (types.size === 0) {
      problems.push(`The entity ${name} has no table ${table}.`);
      continue;
    }
    if (types.has("_block_range") !== (source.history !== "off")) {
      problems.push(
        `The table ${table} ${source.history === "off" ? "keeps" : "lacks"} history, unlike what the metadata says.`,
      );
    }
    for (const field of fields) {
      const wanted = field.type.kind === "enum" ? `enum${field.list ? "[]" : ""}` : sqlType(source as Layout, field);
      const [place, found] = [`${table}.${field.column}`, types.get(field.column)];
      if (!found) problems.push(`${name}.${field.name} has no column ${place}.`);
      else if (found !== wanted) problems.push(`${name}.${field.name} needs ${wanted}, but ${place} is ${found}.`);
      types.delete(field.column);
    }
    for (const column of types.keys()) if (!OWN_COLUMNS.includes(column)) noteExtra("column", `${table}.${column}`);
  }
  const known = [...OWN_TABLES, ...source.model.entities.map(({ table }) => table)];
  for (const table of tables) if (!known.includes(table) && !METADATA_TABLE.test(table)) noteExtra("table", table);
  return problems;
}

/** The versions, with `_next`: where the following version of the same row begins. */
function withNext(schema: string, entity: Entity): string {
  const id = entity.fields[0].type.name === "String" ? 'id collate "C"' : "id";
  return `select *, lead(lower(_block_range)) over (partition by ${id} order by _block_range) as _next
    from ${inSchema({ schema }, entity.table)} where not isempty(_block_range)`;
}

/**
 * From when until when a row of the entity has two versions at once. SubQuery leaves those where a chain that is behind
 * writes a row which another has written at a later time, and each of the two then lacks the other's update.
 */
export async function findOverlap(
  sql: Sql,
  schema: string,
  entity: Entity,
): Promise<{ from: number; to: number } | undefined> {
  const [span] = await sql.query<{ from: number | null; to: number }>(
    `select (min(lower(_block_range)) filter (where _block_range @> _next))::float8 as from,
       max(coalesce(upper(_block_range), lower(_block_range)))::float8 as to from (${withNext(schema, entity)}) versions`,
  );
  return span.from === null ? undefined : { from: span.from, to: span.to };
}

/** The entity's versions as they were at `point`, a height or a time. Where they `overlap`, each ends as the next begins. */
export function selectVersions(
  schema: string,
  copy: Layout,
  entity: Entity,
  point: number | undefined,
  overlap: boolean,
): RowSelection[] {
  const table = inSchema({ schema }, entity.table);
  const fields = entity.fields.map((field) =>
    field.type.kind === "enum" ? `${quote(field.column)}::text::${sqlType(copy, field)}` : quote(field.column),
  );
  if (copy.history === "off") return [{ into: "current", table, values: [...fields, "0"] }];
  const [from, to] = ["lower(_block_range)", overlap ? "least(upper(_block_range), _next)" : "upper(_block_range)"];
  // With history by time, SubQuery does not say which block wrote a version. Stamp 0 is older than every block.
  const placed = (bound: string): string[] => (copy.history === "time" ? ["0", bound] : [bound]);
  const limit = point ?? Number.MAX_SAFE_INTEGER;
  const origin = { table, subquery: overlap ? withNext(schema, entity) : undefined };
  return [
    {
      ...origin,
      into: "current",
      values: [...fields, ...placed(from)],
      where: `${from} <= ${limit} and (${to} <= ${limit}) is not true`,
    },
    {
      ...origin,
      into: "past",
      values: [...fields, ...placed(from), ...placed(to)],
      where: `${to} <= ${limit} and ${from} < ${to}`,
    },
  ];
}
