// The statements that make a model's enums, tables and indexes.

import { createHash } from "node:crypto";
import pg from "pg";
import type { Entity, EnumType, Field, Index } from "../../project/model.js";
import { currentTable, fitName, historyTable, inSchema, quote, sqlType, versionColumns } from "../names.js";
import type { Layout } from "../types.js";

/** A tsvector holds at most 1 MB, and a longer text must not stop a chain. */
const SEARCHED_CHARACTERS = 100_000;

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
    `create index ${quote(indexName(entity, "versions"))} on ${history} (id, ${versions.to})`,
    ...fullTextDdl(layout, entity),
    ...indexesOf(layout, entity).values(),
    ...commentsDdl(layout, entity).filter((statement) => !statement.endsWith(" is null")),
  ];
}

export function fullTextDdl(layout: Layout, entity: Entity): string[] {
  if (!entity.fullText) return [];
  const { fields, language } = entity.fullText;
  const text = fields.map((name) => `coalesce(${columnOf(entity, name)}::text, '')`).join(" || ' ' || ");
  const vector = `to_tsvector(${literal(language)}::regconfig, left(${text}, ${SEARCHED_CHARACTERS}))`;
  return bothTables(layout, entity).flatMap((table, position) => [
    `alter table ${table} add column _tsv tsvector generated always as (${vector}) stored`,
    `create index ${quote(indexName(entity, `search ${position}`))} on ${table} using gin (_tsv)`,
  ]);
}

/** The name of each index that the entity declares or implies, to the statement that creates it. */
export function indexesOf(layout: Layout, entity: Entity): Map<string, string> {
  const [current, history] = bothTables(layout, entity);
  const statements = new Map<string, string>();
  function add(kind: string, table: string, method: Index["method"], columns: string[]): void {
    const definition = `on ${table} using ${method} (${columns.join(", ")})`;
    const name = indexName(entity, `${kind} ${method} ${columns}`, columns);
    statements.set(name, `create ${kind === "unique" ? "unique " : ""}index ${quote(name)} ${definition}`);
  }
  for (const index of entity.indexes) {
    const { fields, unique, method } = index;
    const columns = fields.map((name) => columnOf(entity, name));
    const keys = indexColumns(entity, index);
    add("current", current, method, keys);
    if (layout.history !== "off") add("past", history, method, keys);
    else if (unique) add("unique", current, method, columns);
  }
  return statements;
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
