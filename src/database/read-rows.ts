// Rows for the store. They travel as one JSON text, an array of arrays of `columnText`, which is cheap to pass on.

import type { Entity, Field } from "../project/model.js";
import { columnText, entityNamed } from "./columns.js";
import { currentTable, quote, sqlType } from "./names.js";
import type { Layout, Sql } from "./types.js";

export interface RowFilter {
  /** An index into the entity's fields. */
  field: number;
  negated: boolean;
  /** As PostgreSQL reads them. Null stands for itself. */
  values: (string | null)[];
}

export type Comparison = "<" | "<=" | ">" | ">=";

export interface RowBound {
  field: number;
  operator: Comparison;
  value: string;
}

export interface RowQuery {
  entity: string;
  filters: RowFilter[];
  bounds?: RowBound[];
  /** Text goes by its bytes, so that the store can give the same order. Ties go by id. */
  order?: { field: number; descending: boolean };
  limit?: number;
}

/** How far a walk through a table has come: the files that hold the table, and a page of it. */
export interface WalkPlace {
  file: string;
  page: number;
}

export interface WalkStep {
  rows: string;
  next?: WalkPlace;
}

/** About 2 MB. */
const PAGES_PER_STEP = 256;

export interface RowSource {
  find(query: RowQuery): Promise<string>;
  /**
   * Reads a table in the order in which it lies on disk, in less than half the time that the order of ids takes.
   * It gives each row at least once, except those that are written meanwhile.
   */
  walk(entity: string, from?: WalkPlace): Promise<WalkStep>;
  /** On disk, less the room that is kept free. */
  tableBytes(entity: string): Promise<number>;
}

/** The rows of `pg_class` for a table and, if it has one, its overflow table, which a query of it reads too. */
function withOverflow(parameter: string): string {
  const table = `${parameter}::text::regclass`;
  return `from pg_class where oid = any(array(select inhrelid from pg_inherits where inhparent = ${table}) || ${table}::oid)`;
}

export function createRowSource(sql: Sql, layout: Layout): RowSource {
  function rowsOf(entity: Entity, rest: string): string {
    return `(select coalesce(json_agg(_row)::text, '[]')
      from (select array[${entity.fields.map(columnText)}] as _row from ${currentTable(layout, entity)} ${rest}) found)`;
  }

  function condition(field: Field, { negated, values }: RowFilter, parameter: number): string {
    const column = quote(field.column);
    const listed = `${column} = any($${parameter}::text[]::${sqlType(layout, field)}[])`;
    if (negated) return `(${column} is not null and not ${listed})`;
    return values.includes(null) ? `(${listed} or ${column} is null)` : listed;
  }

  const sortKey = (field: Field): string =>
    quote(field.column) + (sqlType(layout, field) === "text" ? ' collate "C"' : "");

  return {
    async find({ entity: name, filters, bounds = [], order, limit }) {
      const entity = entityNamed(layout.model, name);
      const { fields } = entity;
      const where = [
        ...filters.map((filter, i) => condition(fields[filter.field], filter, i + 2)),
        ...bounds.map(
          ({ field, operator }, i) =>
            `${sortKey(fields[field])} ${operator} $${filters.length + i + 2}::text::${sqlType(layout, fields[field])}`,
        ),
      ].join(" and ");
      const sort =
        order && `order by ${sortKey(fields[order.field])} ${order.descending ? "desc" : ""}, ${sortKey(fields[0])}`;
      const values = [
        ...filters.map((filter) => filter.values.filter((value) => value !== null)),
        ...bounds.map(({ value }) => value),
      ];
      const found = rowsOf(entity, `where ${where || "true"} ${sort ?? ""} limit $1`);
      const [{ rows }] = await sql.query<{ rows: string }>(`select ${found} as rows`, [limit ?? null, ...values]);
      return rows;
    },
    async walk(name, from) {
      const entity = entityNamed(layout.model, name);
      const first = from?.page ?? 0;
      const page = first + PAGES_PER_STEP;
      const [{ rows, file, pages }] = await sql.query<{ rows: string; file: string; pages: number }>(
        `select ${rowsOf(entity, "where ctid >= $1::text::tid and ctid < $2::text::tid")} as rows,
           file, pages from (
           select string_agg(pg_relation_filenode(oid)::text, ' ' order by oid) as file,
             (max(pg_relation_size(oid)) / current_setting('block_size')::int)::float8 as pages
           ${withOverflow("$3")}) stored`,
        [`(${first},0)`, `(${page},0)`, currentTable(layout, entity)],
      );
      // VACUUM FULL and its like move every row, into a new file.
      if (from && file !== from.file) return { rows, next: { file, page: 0 } };
      return { rows, next: page < pages ? { file, page } : undefined };
    },
    async tableBytes(entity) {
      const table = currentTable(layout, entityNamed(layout.model, entity));
      const [{ bytes }] = await sql.query<{ bytes: string }>(
        `select sum(coalesce(pg_relation_size(nullif(reltoastrelid, 0)), 0) + pg_relation_size(oid) * coalesce(
           (select option_value::int from pg_options_to_table(reloptions) where option_name = 'fillfactor'), 100) / 100) as bytes
         ${withOverflow("$1")}`,
        [table],
      );
      return Number(bytes);
    },
  };
}
