// `orderBy` and `distinct` as a list of keys that puts rows in one total order.

import type { Column } from "../../project/api/catalog.js";
import { distinctColumns, type Ordering, orderings } from "../../project/api/choices.js";
import { sortable } from "./collation.js";
import { join, NOTHING, type SqlFragment, sql } from "./fragment.js";
import { namesOf } from "./input.js";
import { measureValue } from "./measures.js";
import { columnValue, fromClause, type Rows, referenced, referring, selectOne } from "./rows.js";
import type { Arguments } from "./selection.js";
import type { Scope } from "./statement.js";
import type { Value } from "./value-kinds.js";

export interface SortKey extends Value {
  descending: boolean;
  nullsFirst: boolean;
}

export interface Key extends SortKey {
  /** The same for keys that order by the same thing. */
  name: string;
  /** If it is one of the row's own. */
  column?: Column;
}

/** `SUM_VALUE_DESC` is `SUM_VALUE`, descending. */
export function splitDirection(value: string): { name: string; descending: boolean } {
  return { name: value.slice(0, value.lastIndexOf("_")), descending: value.endsWith("_DESC") };
}

function orderingValue(scope: Scope, rows: Rows, ordering: Ordering): Value {
  if (ordering.kind === "column") return columnValue(scope, rows, ordering.column);
  if (ordering.kind === "related") {
    const related = referenced(scope, ordering.relation, rows);
    const value = orderingValue(scope, related, ordering.inner);
    return { ...value, sql: selectOne(value.sql, related), nullable: true };
  }
  const related = referring(scope, ordering.relation, rows);
  const value = measureValue(scope, related, ordering.measure);
  return { ...value, sql: sql`(select ${value.sql} ${fromClause(related)})` };
}

/** `rows` are unique under `keys`. With `distinct`, `keys` are its fields, and `tieBreaks` choose each one's row. */
export function orderOf(scope: Scope, rows: Rows, args: Arguments): { keys: Key[]; tieBreaks?: Key[] } {
  const { table } = rows;
  const asked = new Map<string, Key>();
  function keyOf(enumName: string, ordering: Ordering, descending: boolean, nulls?: unknown): Key {
    const column = ordering.kind === "column" ? ordering.column : undefined;
    const name = column?.name ?? enumName;
    const nullsFirst = nulls ? nulls === "NULLS_FIRST" : descending;
    return (
      asked.get(name) ?? {
        ...sortable(scope.statement.environment.layout, orderingValue(scope, rows, ordering)),
        name,
        column,
        descending,
        nullsFirst,
      }
    );
  }

  for (const value of [...namesOf(args.orderBy), "ID_ASC"]) {
    const { name, descending } = splitDirection(value);
    const ordering = orderings(table).get(name);
    if (!ordering) continue;
    const key = keyOf(name, ordering, descending, args.orderByNull?.value);
    asked.set(key.name, key);
  }
  const all = [...asked.values()];
  const total = all.slice(0, all.findIndex(({ name }) => name === table.columns[0].name) + 1);

  const distinct = [...new Set(namesOf(args.distinct))].flatMap((name) => distinctColumns(table).get(name) ?? []);
  if (distinct.length === 0) return { keys: total };
  const keys = distinct.map((column) => keyOf(column.name, { kind: "column", column }, false));
  return { keys, tieBreaks: total.filter((key) => !keys.includes(key)) };
}

export function reversed<Sort extends SortKey>(keys: Sort[]): Sort[] {
  return keys.map((key) => ({ ...key, descending: !key.descending, nullsFirst: !key.nullsFirst }));
}

export function orderClause(keys: SortKey[]): SqlFragment {
  const terms = keys.map(({ sql: value, descending, nullable, nullsFirst }) => {
    // Only where it matters: any other than the default placement keeps an index from being used.
    const placement = nullsFirst ? sql` nulls first` : sql` nulls last`;
    return sql`${value}${descending ? sql` desc` : NOTHING}${nullable && nullsFirst !== descending ? placement : NOTHING}`;
  });
  return sql`order by ${join(terms)}`;
}
