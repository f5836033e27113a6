// The rows of a table, at present or at the scope's point in history.

import { countsFirstChain, isCommittedSql } from "../../database/first-chain.js";
import { currentTable, historyTable, versionColumns } from "../../database/names.js";
import type { ApiTable, Column, Relation } from "../../project/api/catalog.js";
import type { ColumnTraits } from "../types.js";
import { identifier, join, NOTHING, type SqlFragment, sql, trusted } from "./fragment.js";
import { PRESENT } from "./history.js";
import type { Scope } from "./statement.js";
import { kindOf, type Value } from "./value-kinds.js";

export interface Rows {
  table: ApiTable;
  alias: SqlFragment;
  /** What follows `from`, with the alias. */
  source: SqlFragment;
  conditions: SqlFragment[];
  /** Whether these are all of the table's rows, at the scope's point. */
  isWhole?: boolean;
  /** In history: what `source` unites, each with the same alias. The first condition is then on a version's start. */
  parts?: SqlFragment[];
}

/** `columns` are those that both tables have. A version holds from `from` until just before `to`. */
export function storageOf(
  { statement, point, points }: Scope,
  { entity }: ApiTable,
): Record<"current" | "past" | "columns" | "from" | "to", SqlFragment> {
  const { layout } = statement.environment;
  // Every read at a point comes by here, so no relation, filter or aggregate escapes that point's checks.
  if (point) points.get(point)?.add(entity.name);
  const { from, to } = versionColumns(layout);
  const names = [...entity.fields.map(({ column }) => column), ...(entity.fullText ? ["_tsv"] : []), from];
  return {
    current: trusted(currentTable(layout, entity)),
    past: trusted(historyTable(layout, entity)),
    columns: join(names.map(identifier)),
    from: identifier(from),
    to: identifier(to),
  };
}

/** Without `row`, the time is checked each time that the scan begins, and with it for each row. */
export function timeCheck({ statement }: Scope, row?: Rows): SqlFragment | undefined {
  const name = statement.environment.settings.timeCheck;
  // As `is not null`, it leaves the planner's estimates alone.
  return name === undefined ? undefined : sql`${trusted(name)}(${row ? idOf(row) : 0}) is not null`;
}

export function rowsOf(scope: Scope, table: ApiTable): Rows {
  return { ...where(versionsOf(scope, table), timeCheck(scope)), isWhole: !scope.sourceOf };
}

export function traitsOf({ statement }: Scope, { entity }: ApiTable, { field }: Column): ColumnTraits {
  return statement.environment.settings.statistics?.[`${entity.name}.${field.name}`] ?? {};
}

function versionsOf(scope: Scope, table: ApiTable): Rows {
  const { statement, point } = scope;
  const alias = statement.alias();
  const { current, past, columns, from, to } = storageOf(scope, table);
  if (!point) return { table, alias, source: sql`${scope.sourceOf?.(table) ?? current} ${alias}`, conditions: [] };
  // With no `where` inside the union, the planner treats it as one table: it can merge the two indexes in order.
  const selects = [
    sql`select ${columns}, ${trusted(PRESENT)} as ${to} from ${current}`,
    sql`select ${columns}, ${to} from ${past}`,
  ];
  const source = sql`(${join(selects, " union all ")}) ${alias}`;
  const parts = selects.map((select) => sql`(${select}) ${alias}`);
  const { layout } = statement.environment;
  const isCommitted = (stamp: SqlFragment): SqlFragment =>
    trusted(isCommittedSql(layout, sql`${alias}.${stamp}`.text, point.text));
  const begun = countsFirstChain(layout)
    ? sql`${isCommitted(from)} and not ${isCommitted(to)}`
    : sql`${alias}.${from} <= ${point}`;
  return { table, alias, source, parts, conditions: [begun, sql`${alias}.${to} > ${point}`] };
}

/** For `selectOne`. In history it takes one step in each table's index, however many versions the row has. */
export function rowWithId(scope: Scope, table: ApiTable, id: SqlFragment): Rows {
  const { statement, point } = scope;
  if (!point || countsFirstChain(statement.environment.layout)) return withId(versionsOf(scope, table), id);
  const alias = statement.alias();
  const { current, past, columns, from, to } = storageOf(scope, table);
  // The planner takes a plain `<` to leave a third of the versions. Expecting one, it would fetch all of a hot row's and sort them.
  const lasted = sql`least(${from}, ${to}) <> ${to}`;
  const source = sql`(select ${columns} from ${current} where id = ${id} union all
    (select ${columns} from ${past} where id = ${id} and ${to} > ${point} and ${lasted} order by ${to} limit 1)) ${alias}`;
  return { table, alias, source, conditions: [sql`${alias}.${from} <= ${point}`] };
}

export function where(rows: Rows, ...conditions: (SqlFragment | undefined)[]): Rows {
  const added = conditions.filter((condition) => condition !== undefined);
  return added.length === 0 ? rows : { ...rows, conditions: [...rows.conditions, ...added], isWhole: false };
}

export function fromClause({ source, conditions }: Rows): SqlFragment {
  return sql`from ${source}${conditions.length > 0 ? sql` where ${join(conditions, " and ")}` : NOTHING}`;
}

export function columnOf({ alias }: Rows, { field }: Column): SqlFragment {
  return sql`${alias}.${identifier(field.column)}`;
}

export function idOf(rows: Rows): SqlFragment {
  return columnOf(rows, rows.table.columns[0]);
}

export function columnValue({ statement }: Scope, rows: Rows, column: Column): Value {
  const kind = kindOf(statement.environment.layout, column.field);
  return { sql: columnOf(rows, column), kind, nullable: column.field.nullable };
}

function withId(rows: Rows, id: SqlFragment): Rows {
  return where(rows, sql`${idOf(rows)} = ${id}`);
}

/** The row that `parent` points at, for `selectOne`. */
export function referenced(scope: Scope, relation: Relation, parent: Rows): Rows {
  return rowWithId(scope, relation.target, columnOf(parent, relation.column));
}

/** The same for a filter, in a form that the planner can turn into a join. */
export function joined(scope: Scope, relation: Relation, parent: Rows): Rows {
  return withId(rowsOf(scope, relation.target), columnOf(parent, relation.column));
}

/** The rows that point at `parent`. */
export function referring(scope: Scope, relation: Relation, parent: Rows): Rows {
  const rows = rowsOf(scope, relation.source);
  return where(rows, sql`${columnOf(rows, relation.column)} = ${idOf(parent)}`);
}

export function firstRow(rows: Rows, order: SqlFragment): Rows {
  const { table, alias } = rows;
  return {
    table,
    alias,
    source: sql`(select ${alias}.* ${fromClause(rows)} ${order} limit 1) ${alias}`,
    conditions: [],
  };
}

export function exists(rows: Rows): SqlFragment {
  return sql`exists (select ${fromClause(rows)})`;
}

/** A value of the one row that there may be. */
export function selectOne(value: SqlFragment, rows: Rows): SqlFragment {
  return sql`(select ${value} ${fromClause(rows)} limit 1)`;
}
