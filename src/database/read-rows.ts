// Rows for the store. They travel as one JSON text, an array of arrays of `columnText`, which is cheap to pass on.

import type { Field } from "../project/model.js";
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

export interface RowQuery {
  entity: string;
  filters: RowFilter[];
  /** Text goes by its bytes, so that the store can give the same order. Ties go by id. */
  order?: { field: number; descending: boolean };
  limit?: number;
}

export interface RowSource {
  find(query: RowQuery): Promise<string>;
  /** The next rows of a walk through the whole table. The last of them is where the walk goes on. */
  page(entity: string, afterId: string | undefined, limit: number): Promise<string>;
  /** On disk, less the room that is kept free. */
  tableBytes(entity: string): Promise<number>;
}

export function createRowSource(sql: Sql, layout: Layout): RowSource {
  async function select(name: string, rest: string, values: unknown[]): Promise<string> {
    const entity = entityNamed(layout.model, name);
    const [{ rows }] = await sql.query<{ rows: string | null }>(
      `select json_agg(_row)::text as rows
       from (select array[${entity.fields.map(columnText)}] as _row from ${currentTable(layout, entity)} ${rest}) found`,
      values,
    );
    return rows ?? "[]";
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
    find({ entity, filters, order, limit }) {
      const { fields } = entityNamed(layout.model, entity);
      const where = filters.map((filter, i) => condition(fields[filter.field], filter, i + 2)).join(" and ");
      const sort =
        order && `order by ${sortKey(fields[order.field])} ${order.descending ? "desc" : ""}, ${sortKey(fields[0])}`;
      const values = filters.map((filter) => filter.values.filter((value) => value !== null));
      return select(entity, `where ${where || "true"} ${sort ?? ""} limit $1`, [limit ?? null, ...values]);
    },
    page(entity, afterId, limit) {
      const idType = sqlType(layout, entityNamed(layout.model, entity).fields[0]);
      const rest = `where $2::text is null or id > $2::text::${idType} order by id limit $1`;
      return select(entity, rest, [limit, afterId ?? null]);
    },
    async tableBytes(entity) {
      const table = currentTable(layout, entityNamed(layout.model, entity));
      const [{ bytes }] = await sql.query<{ bytes: string }>(
        `select coalesce(pg_relation_size(nullif(reltoastrelid, 0)), 0) + pg_relation_size(oid) * coalesce(
           (select option_value::int from pg_options_to_table(reloptions) where option_name = 'fillfactor'), 100) / 100 as bytes
         from pg_class where oid = $1::text::regclass`,
        [table],
      );
      return Number(bytes);
    },
  };
}
