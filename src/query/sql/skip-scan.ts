// Goes from each value of an indexed column straight to the next, however many rows have it. PostgreSQL would read them all.

import type { Column } from "../../project/api/catalog.js";
import type { Repeats } from "../types.js";
import { identifier, join, NOTHING, type SqlFragment, sql } from "./fragment.js";
import { type Key, orderClause } from "./order.js";
import { columnOf, firstRow, fromClause, type Rows, rowWithId, timeCheck, traitsOf, where } from "./rows.js";
import type { Scope } from "./statement.js";

const VALUES = identifier("#values");
const VALUE = identifier("#value");

export interface SkipScan {
  column: Column;
  descending?: boolean;
  /** Conditions on that column alone. */
  bounds?: SqlFragment[];
  /** They choose each value's row. */
  tieBreaks?: Key[];
  limit?: SqlFragment;
}

/** Undefined unless `rows` are a whole table, which is large and has an index on this column. */
export function repeatsOf(scope: Scope, rows: Rows, column: Column): Repeats | undefined {
  const { repeats, repeatsInHistory } = traitsOf(scope, rows.table, column);
  if (!rows.isWhole || column.field.nullable) return undefined;
  return scope.point ? repeatsInHistory : repeats;
}

export function repeatsOften(scope: Scope, rows: Rows, column: Column): boolean {
  const repeats = repeatsOf(scope, rows, column);
  return repeats === "often" || repeats === "mostly";
}

/** One of `rows` for each value, in the order of the values. The recursion goes no further than the limit needs. */
export function skipScan(
  scope: Scope,
  rows: Rows,
  { column, descending, bounds = [], tieBreaks = [], limit }: SkipScan,
): Rows {
  const { table, alias } = rows;
  const [key, value] = [columnOf(rows, column), sql`${VALUES}.${VALUE}`];
  const [nearest, beyond, direction] = descending ? [sql`greatest`, sql`<`, sql` desc`] : [sql`least`, sql`>`, NOTHING];
  // It stops at the values of all versions: a search for the next one that holds at the point could take any time.
  function next(condition?: SqlFragment): SqlFragment {
    const candidates = (rows.parts ?? [rows.source]).map((source) => {
      const rest = where({ table, alias, source, conditions: bounds }, condition, timeCheck(scope));
      return sql`(select ${key} ${fromClause(rest)} order by 1${direction} limit 1)`;
    });
    return sql`${nearest}(${join(candidates)})`;
  }
  const row =
    column === table.columns[0]
      ? firstRow(rowWithId(scope, table, value), NOTHING)
      : firstRow(where(rows, sql`${key} = ${value}`), tieBreaks.length > 0 ? orderClause(tieBreaks) : NOTHING);
  const source = sql`(with recursive ${VALUES} (${VALUE}) as (
      select ${next()} union all select ${next(sql`${key} ${beyond} ${value}`)} from ${VALUES} where ${value} is not null)
    select ${row.alias}.* from ${VALUES}, lateral ${row.source}${limit ? sql` limit ${limit}` : NOTHING}) ${alias}`;
  return { table, alias, source, conditions: [] };
}
