// The rows of a table, at present or at the scope's point in history.

import { currentTable, historyTable, versionColumns } from "../../database/names.js";
import type { Column, Relation, Table } from "../../project/api/catalog.js";
import { identifier, join, NOTHING, type Sql, sql, trusted } from "./fragment.js";
import { PRESENT } from "./history.js";
import type { Scope } from "./statement.js";
import { kindOf, type Value } from "./value-kinds.js";

export interface Rows {
  table: Table;
  alias: Sql;
  /** What follows `from`, with the alias. */
  source: Sql;
  conditions: Sql[];
}

export function rowsOf({ statement, point }: Scope, table: Table): Rows {
  const { layout } = statement.environment;
  const { entity } = table;
  const alias = statement.alias();
  const current = trusted(currentTable(layout, entity));
  if (!point) return { table, alias, source: sql`${current} ${alias}`, conditions: [] };

  const versions = versionColumns(layout);
  const [from, to] = [identifier(versions.from), identifier(versions.to)];
  const names = [...entity.fields.map(({ column }) => column), ...(entity.fullText ? ["_tsv"] : [])];
  const columns = join([...names.map(identifier), from]);
  // With no `where` inside the union, the planner treats it as one table: it can merge the two indexes in order.
  const source = sql`(select ${columns}, ${trusted(PRESENT)} as ${to} from ${current}
    union all select ${columns}, ${to} from ${trusted(historyTable(layout, entity))}) ${alias}`;
  return { table, alias, source, conditions: [sql`${alias}.${from} <= ${point}`, sql`${alias}.${to} > ${point}`] };
}

export function where(rows: Rows, ...conditions: (Sql | undefined)[]): Rows {
  return { ...rows, conditions: [...rows.conditions, ...conditions.filter((condition) => condition !== undefined)] };
}

export function fromClause({ source, conditions }: Rows): Sql {
  return sql`from ${source}${conditions.length > 0 ? sql` where ${join(conditions, " and ")}` : NOTHING}`;
}

export function columnOf({ alias }: Rows, { field }: Column): Sql {
  return sql`${alias}.${identifier(field.column)}`;
}

export function idOf(rows: Rows): Sql {
  return columnOf(rows, rows.table.columns[0]);
}

export function columnValue({ statement }: Scope, rows: Rows, column: Column): Value {
  const kind = kindOf(statement.environment.layout, column.field);
  return { sql: columnOf(rows, column), kind, nullable: column.field.nullable };
}

export function withId(rows: Rows, id: Sql): Rows {
  return where(rows, sql`${idOf(rows)} = ${id}`);
}

/** The row that `parent` points at. */
export function referenced(scope: Scope, relation: Relation, parent: Rows): Rows {
  return withId(rowsOf(scope, relation.target), columnOf(parent, relation.column));
}

/** The rows that point at `parent`. */
export function referring(scope: Scope, relation: Relation, parent: Rows): Rows {
  const rows = rowsOf(scope, relation.source);
  return where(rows, sql`${columnOf(rows, relation.column)} = ${idOf(parent)}`);
}

export function exists(rows: Rows): Sql {
  return sql`exists (select ${fromClause(rows)})`;
}

/** A value of the one row that there may be. The limit spares a look into history once a version is found. */
export function selectOne(value: Sql, rows: Rows): Sql {
  return sql`(select ${value} ${fromClause(rows)} limit 1)`;
}
