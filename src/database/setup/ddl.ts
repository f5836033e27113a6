// The statements that make a model's enums, tables and indexes.

import { createHash } from "node:crypto";
import pg from "pg";
import type { Entity, EnumType, Field, Index } from "../../project/model.js";
import { currentTable, fitName, historyTable, inSchema, quote, sqlType, versionColumns } from "../names.js";
import { startCountingDdl } from "../row-counts.js";
import type { Layout } from "../types.js";

/** A tsvector holds at most 1 MB, and a longer text must not stop a chain. */
const SEARCHED_CHARACTERS = 100_000;

/** An index other than a primary key. */
export interface TableIndex {
  name: string;
  /** The entity's table, for messages. */
  table: string;
  of: "current" | "past";
  /** The fields that it was declared with. */
  fields: string[];
  /** A backfill can do without it. */
  deferrable: boolean;
  /** It would rule out HOT updates, so a table with storage settings, as an often updated one has, goes without it. */
  hindersUpdates?: boolean;
  /** `how` may be "concurrently". */
  ddl(how?: string): string;
}

export const literal: (text: string) => string = pg.escapeLiteral;

export function bothTables(layout: Layout, entity: Entity): string[] {
  return [currentTable(layout, entity), historyTable(layout, entity)];
}

export function enumDdl(layout: Layout, { sqlName, values }: EnumType): string {
  return `create type ${inSchema(layout, sqlName)} as enum (${values.map(literal).join(", ")})`;
}

/** With "C", text is compared and ordered by its bytes, on every server and in the store alike. */
export function columnType(layout: Layout, field: Field): string {
  const type = sqlType(layout, field);
  return type === "text" && layout.byteOrder ? 'text collate "C"' : type;
}

export function columnDdl(layout: Layout, field: Field): string {
  return `${quote(field.column)} ${columnType(layout, field)}${field.nullable ? "" : " not null"}`;
}

export function entityDdl(layout: Layout, entity: Entity): string[] {
  const [current, history] = bothTables(layout, entity);
  const versions = versionColumns(layout);
  const columns = (versionNames: string[]): string =>
    [
      ...entity.fields.map((field) => columnDdl(layout, field)),
      ...versionNames.map((name) => `${name} bigint not null${versions.current.includes(name) ? " default 0" : ""}`),
    ].join(", ");
  return [
    `create table ${current} (${columns(versions.current)}, primary key (id))`,
    `create table ${history} (${columns(versions.past)})`,
    ...startCountingDdl(layout, entity),
    ...fullTextDdl(layout, entity),
    ...tableIndexes(layout, entity).map(({ ddl }) => ddl()),
    ...commentsDdl(layout, entity).filter((statement) => !statement.endsWith(" is null")),
  ];
}

export function fullTextDdl(layout: Layout, entity: Entity): string[] {
  if (!entity.fullText) return [];
  const { fields, language } = entity.fullText;
  const text = fields.map((name) => `coalesce(${columnOf(entity, name)}::text, '')`).join(" || ' ' || ");
  const vector = `to_tsvector(${literal(language)}::regconfig, left(${text}, ${SEARCHED_CHARACTERS}))`;
  return bothTables(layout, entity).map(
    (table) => `alter table ${table} add column _tsv tsvector generated always as (${vector}) stored`,
  );
}

/** The index that finds the earlier versions of a row. */
export function versionsIndex(layout: Layout, entity: Entity): TableIndex {
  const definition = `btree (id, ${versionColumns(layout).to})`;
  const index = plainIndex(layout, entity, "past", indexName(entity, "versions"), definition);
  return { ...index, deferrable: layout.history !== "off" };
}

function brin(columns: string[]): string {
  return `brin (${columns.join(", ")}) with (pages_per_range = 16, autosummarize = on)`;
}

/** The index that finds the current rows written before an old point or after a recent one, at the table's two ends. */
export function startsIndex(layout: Layout, entity: Entity): TableIndex {
  const definition = brin([versionColumns(layout).from]);
  return { ...plainIndex(layout, entity, "current", indexName(entity, "starts"), definition), hindersUpdates: true };
}

/** Rows lie in the order in which they were written, so a few bytes for many pages tell where to look for a point. */
function pointIndexes(layout: Layout, entity: Entity): TableIndex[] {
  if (layout.history === "off" || layout.format < 2) return [];
  const { from, to } = versionColumns(layout);
  return [startsIndex(layout, entity), plainIndex(layout, entity, "past", indexName(entity, "ends"), brin([to, from]))];
}

export function searchIndexes(layout: Layout, entity: Entity): TableIndex[] {
  const tables = entity.fullText ? (["current", "past"] as const) : [];
  return tables.map((of, position) =>
    plainIndex(layout, entity, of, indexName(entity, `search ${position}`), "gin (_tsv)"),
  );
}

/** The indexes that the entity declares or implies. */
export function declaredIndexes(layout: Layout, entity: Entity): TableIndex[] {
  const indexes = entity.indexes.flatMap((index) => {
    const { fields, unique, method } = index;
    function on(of: TableIndex["of"], columns: string[], isUnique = false): TableIndex {
      const name = indexName(entity, `${isUnique ? "unique" : of} ${method} ${columns}`, columns);
      const made = plainIndex(layout, entity, of, name, `${method} (${columns.join(", ")})`, isUnique);
      // Each commit checks its unique values against the current rows.
      return { ...made, fields, deferrable: of === "past" || !unique };
    }
    const keys = indexColumns(entity, index);
    if (layout.history !== "off") return [on("current", keys), on("past", keys)];
    const columns = fields.map((name) => columnOf(entity, name));
    return [on("current", keys), ...(unique ? [on("current", columns, true)] : [])];
  });
  // Two declarations can come to one index.
  const needed = indexes.filter(({ deferrable }) => !deferrable);
  return [...new Map([...indexes, ...needed].map((index) => [index.name, index])).values()];
}

export function tableIndexes(layout: Layout, entity: Entity): TableIndex[] {
  return [
    versionsIndex(layout, entity),
    ...pointIndexes(layout, entity),
    ...searchIndexes(layout, entity),
    ...declaredIndexes(layout, entity),
  ];
}

function plainIndex(
  layout: Layout,
  entity: Entity,
  of: TableIndex["of"],
  name: string,
  definition: string,
  unique = false,
): TableIndex {
  const table = of === "current" ? currentTable(layout, entity) : historyTable(layout, entity);
  const ddl = (how = ""): string =>
    `create ${unique ? "unique " : ""}index ${how} ${quote(name)} on ${table} using ${definition}`;
  return { name, table: entity.table, of, fields: [], deferrable: true, ddl };
}

/** With the id last, ordering and cursors need no sort. */
export function indexColumns(entity: Entity, { fields, method }: Index): string[] {
  return [...new Set(method === "btree" ? [...fields, "id"] : fields)].map((name) => columnOf(entity, name));
}

export function commentsDdl(layout: Layout, entity: Entity): string[] {
  const table = currentTable(layout, entity);
  const text = (description?: string): string => (description ? literal(description) : "null");
  return [
    `comment on table ${table} is ${text(entity.description)}`,
    ...entity.fields.map((field) => `comment on column ${table}.${quote(field.column)} is ${text(field.description)}`),
  ];
}

function columnOf(entity: Entity, name: string): string {
  return quote(entity.fields.find((field) => field.name === name)?.column ?? name);
}

/** Index names are unique in the whole schema, and the readable part alone could be that of another. */
function indexName({ table }: Entity, purpose: string, columns: string[] = []): string {
  const hash = createHash("sha256").update(`${table} ${purpose}`).digest("hex").slice(0, 8);
  return fitName([`_${table}`, ...columns, hash].join("_").replaceAll('"', ""));
}
