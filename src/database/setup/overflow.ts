// Rows with a value that is too long for a B-tree go, whole, to an overflow table, which indexes such fields by hash.
// It inherits from the entity's table, so every query, view and grant on that covers it. It is made when the first long
// value comes, with triggers that route rows to it: a table without long values pays nothing.

import type { Entity, Field } from "../../project/model.js";
import { columnList } from "../columns.js";
import { maxKeyBytes } from "../key-limits.js";
import { currentTable, historyTable, inSchema, overflowName, quote, versionColumns } from "../names.js";
import { countingTriggersDdl } from "../row-counts.js";
import type { Layout, Sql } from "../types.js";
import { bothTables, indexColumns, literal } from "./ddl.js";

/** `pg_column_size` counts a value's header too. */
const HEADER_BYTES = 4;

interface Overflow {
  parent: string;
  /** The name of the overflow table, and of the function that its parent's triggers call. */
  name: string;
  isCurrent: boolean;
}

function overflowsOf(layout: Layout, entity: Entity): Overflow[] {
  return [
    { parent: currentTable(layout, entity), name: inSchema(layout, overflowName(entity, "current")), isCurrent: true },
    { parent: historyTable(layout, entity), name: inSchema(layout, overflowName(entity, "past")), isCurrent: false },
  ];
}

/** The SQL condition that a field of `row` is too long, which is never so for a field that is in no index. */
function isLong(entity: Entity, field: Field, row: string): string {
  const limit = maxKeyBytes(entity, field);
  return limit ? `pg_column_size(${row}.${quote(field.column)}) > ${limit + HEADER_BYTES}` : "false";
}

function anyLong(entity: Entity, names: string[], row: string): string {
  const fields = entity.fields.filter(({ name }) => names.includes(name));
  return fields.map((field) => isLong(entity, field, row)).join(" or ");
}

/** The fields that the entity's overflow tables take long values of, which the current one's comment lists. */
export async function readLongFields(sql: Sql, layout: Layout, entity: Entity): Promise<string[]> {
  const [{ comment }] = await sql.query<{ comment: string | null }>(
    "select obj_description(to_regclass($1), 'pg_class') as comment",
    [overflowsOf(layout, entity)[0].name],
  );
  return comment?.split(" ") ?? [];
}

/** The indexed fields of which these tables, which have the entity's columns, hold a long value. It reads them whole. */
async function findLongFields(sql: Sql, entity: Entity, tables: string[]): Promise<string[]> {
  const tests = entity.fields.map((field) => `bool_or(${isLong(entity, field, "stored")})`);
  const rows = await sql.query<{ found: (boolean | null)[] }>(
    tables.map((table) => `select to_json(array[${tests}]) as found from ${table} stored`).join(" union all "),
  );
  return entity.fields.filter((_, i) => rows.some(({ found }) => found[i])).map(({ name }) => name);
}

/** From now on, the entity's tables take long values of these fields. */
export async function allowLongValues(sql: Sql, layout: Layout, entity: Entity, fields: string[]): Promise<void> {
  const known = await readLongFields(sql, layout, entity);
  if (fields.some((name) => !known.includes(name))) await fitOverflow(sql, layout, entity, [...known, ...fields]);
}

/** After a change of the entity's columns, and before its new indexes are built, moves the rows that would not fit. */
export async function moveLongRows(sql: Sql, layout: Layout, entity: Entity, known: string[]): Promise<void> {
  const fields = [...known, ...(await findLongFields(sql, entity, bothTables(layout, entity)))];
  if (fields.length === 0) return;
  await fitOverflow(sql, layout, entity, fields);
  for (const overflow of overflowsOf(layout, entity)) {
    const columns = columnsOf(layout, entity, overflow);
    const moved = await sql.query(
      `with moved as (delete from only ${overflow.parent} stored where ${anyLong(entity, fields, "stored")} returning *)
       insert into ${overflow.name} (${columns}) select ${columns} from moved returning 1`,
    );
    if (moved.length === 0) continue;
    // A new index takes in the rows that this transaction deleted, unless a volatile default has the table rewritten.
    await sql.exec(
      `alter table ${overflow.parent} add "#rewrite" float8 default random(); alter table ${overflow.parent} drop "#rewrite"`,
    );
  }
}

/** The triggers name columns, whose types cannot be changed while they exist. `moveLongRows` makes them again. */
export function dropRoutingDdl(layout: Layout, entity: Entity): string[] {
  return overflowsOf(layout, entity).flatMap(({ parent, name }) => [
    ...["_long_row", "_long_id"].map((trigger) => `drop trigger if exists ${trigger} on ${parent}`),
    `drop function if exists ${name}`,
  ]);
}

/** Drops all of an entity's tables. */
export function dropEntityDdl(layout: Layout, entity: Entity): string {
  const names = overflowsOf(layout, entity).map(({ name }) => name);
  return `drop table if exists ${[...names, ...bothTables(layout, entity)]}; drop function if exists ${names}`;
}

async function fitOverflow(sql: Sql, layout: Layout, entity: Entity, longFields: string[]): Promise<void> {
  const fields = [...new Set(longFields)];
  const overflows = overflowsOf(layout, entity);
  const oldIndexes = await sql.query<{ name: string }>(
    "select indexrelid::regclass::text as name from pg_index where indrelid in (to_regclass($1), to_regclass($2))",
    overflows.map(({ name }) => name),
  );
  const statements = [
    ...oldIndexes.map(({ name }) => `drop index ${name}`),
    ...overflows.flatMap((overflow) => [
      `create table if not exists ${overflow.name} () inherits (${overflow.parent})`,
      ...indexesDdl(layout, entity, overflow, fields),
      ...routingDdl(layout, entity, overflow, fields),
    ]),
    ...countingTriggersDdl(layout, entity, overflows[0].name),
    `comment on table ${overflows[0].name} is ${literal(fields.join(" "))}`,
  ];
  await sql.exec(statements.join(";\n"));
}

function columnsOf(layout: Layout, entity: Entity, { isCurrent }: Overflow): string {
  return columnList(entity, versionColumns(layout)[isCurrent ? "current" : "past"]);
}

/** The parent's indexes, each up to its first long column, or by the hash of that column if it comes first. */
function indexesDdl(layout: Layout, entity: Entity, { name, isCurrent }: Overflow, fields: string[]): string[] {
  const long = entity.fields.filter((field) => fields.includes(field.name)).map(({ column }) => quote(column));
  function btree(columns: string[]): string {
    const end = columns.findIndex((column) => long.includes(column));
    return end === 0 ? `hash (${columns[0]})` : `btree (${end < 0 ? columns : columns.slice(0, end)})`;
  }
  const declared = isCurrent || layout.history !== "off" ? entity.indexes : [];
  const definitions = new Set([
    btree([quote("id"), ...(isCurrent ? [] : [versionColumns(layout).to])]),
    ...declared.map((index) => {
      const columns = indexColumns(entity, index);
      return index.method === "btree" ? btree(columns) : `${index.method} (${columns})`;
    }),
    ...(entity.fullText ? ["gin (_tsv)"] : []),
  ]);
  return [...definitions].map((definition) => `create index on ${name} using ${definition}`);
}

/**
 * The primary key covers the parent alone, so the triggers object in its place to an id that is stored twice. They
 * object in the same way to an update that makes a row long, upon which the commit deletes and inserts that row.
 */
function routingDdl(layout: Layout, entity: Entity, overflow: Overflow, fields: string[]): string[] {
  const { parent, name, isCurrent } = overflow;
  const columns = columnsOf(layout, entity, overflow);
  const longOf = (row: string): string[] =>
    entity.fields.filter((field) => fields.includes(field.name)).map(({ column }) => `${row}.${quote(column)}`);
  // A row of format 1 can be over the limit and still fit. `execute` plans anew, for the number of rows that this statement added.
  const findClash = `
    if tg_op = 'UPDATE' and (${longOf("new")}) is not distinct from (${longOf("old")}) then return new; end if;
    if tg_level = 'STATEMENT' then
      execute ${literal(`select count(*) > 0 from added join ${name} using (id)`)} into clash;
    else
      clash := tg_op = 'UPDATE' or exists (select from ${parent} stored where stored.id = new.id);
    end if;
    if clash then raise unique_violation using table = tg_table_name, schema = tg_table_schema; end if;`;
  const body = `#variable_conflict use_column
    declare clash boolean; begin ${isCurrent ? findClash : ""}
    if tg_level = 'ROW' then insert into ${name} (${columns}) select ${columns} from (select new.*) given; end if;
    return null; end`;
  const rowTrigger = `create or replace trigger _long_row before insert ${isCurrent ? "or update" : ""} on ${parent}
    for each row when (${anyLong(entity, fields, "new")}) execute function ${name}()`;
  const statementTrigger = `create or replace trigger _long_id after insert on ${parent}
    referencing new table as added for each statement execute function ${name}()`;
  return [
    `create or replace function ${name}() returns trigger language plpgsql as ${literal(body)}`,
    rowTrigger,
    ...(isCurrent ? [statementTrigger] : []),
  ];
}
