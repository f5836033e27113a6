// `aggregates` and `groupedAggregates` of a connection.

import type { Aggregate } from "../../project/api/aggregates.js";
import { groupings, groupOrderings } from "../../project/api/choices.js";
import { sortable } from "./collation.js";
import { countOf } from "./count.js";
import { compileHaving } from "./filter.js";
import {
  asText,
  isConstant,
  type Json,
  join,
  jsonList,
  literal,
  NOTHING,
  orNull,
  type SqlFragment,
  sql,
} from "./fragment.js";
import { endOrder, GroupEnds } from "./group-ends.js";
import { namesOf } from "./input.js";
import { measureValue } from "./measures.js";
import { orderClause, type SortKey, splitDirection } from "./order.js";
import { writeObject, writeOutput } from "./output.js";
import { sizeOf } from "./page.js";
import { columnValue, firstRow, fromClause, type Rows } from "./rows.js";
import { type Arguments, argumentsOf, type Selected, subfields } from "./selection.js";
import { tooManyOf } from "./size-guard.js";
import { forResponse } from "./standard-scalars.js";
import type { Scope } from "./statement.js";
import { KINDS, type Value, writeValue } from "./value-kinds.js";

/** Gives the JSON of the one row that there may be. Rows hold aggregates in their turn, so it is handed in. */
type SelectRow = (scope: Scope, field: Selected, rows: Rows) => SqlFragment;

/** Without groups, these come from the kept count or an index, where there is one. */
const ANSWERED_APART = ["__typename", "keys", "count", "first", "last"];

interface Group {
  rows: Rows;
  keys: Json;
  count: SqlFragment;
  /** The JSON of the row that `first` or `last` asks for. */
  selectEnd(scope: Scope, field: Selected): SqlFragment;
}

function writeMeasures(outer: Scope, field: Selected, { rows, keys, count, selectEnd }: Group): Json {
  return writeObject(outer, field, (measure, scope) => {
    if (measure.name === "keys") return keys;
    if (measure.name === "first" || measure.name === "last") return orNull(selectEnd(scope, measure));
    if (measure.name === "count") return [count];
    return writeObject(scope, measure, ({ name }) => {
      const member = rows.table.members.get(name);
      if (member?.kind !== "column") return ["null"];
      const aggregate = measure.name as Aggregate;
      return writeOutput(scope, measureValue(scope, rows, { aggregate, column: member.column }));
    });
  });
}

export function writeAggregates(scope: Scope, field: Selected, rows: Rows, selectRow: SelectRow): Json {
  scope.statement.countRows(scope.times);
  const needsScan = subfields(scope.statement, field).some(({ name }) => !ANSWERED_APART.includes(name));
  const json = writeMeasures(scope, field, {
    rows,
    keys: ["null"],
    count: needsScan ? sql`count(*)` : countOf(scope, rows),
    selectEnd: (inner, end) => selectRow(inner, end, firstRow(rows, endOrder(inner, rows, end))),
  });
  if (!needsScan || isConstant(json)) return json;
  // A selection of nothing but `__typename` under each measure has no aggregate, and must come out once all the same.
  return [sql`(select ${asText(json)} ${fromClause(rows)} group by ())`];
}

function groupKeys(scope: Scope, rows: Rows, args: Arguments): Value[] {
  return namesOf(args.groupBy).flatMap((name) => {
    scope.statement.countPart();
    const grouping = groupings(rows.table).get(name);
    if (!grouping) return [];
    const value = columnValue(scope, rows, grouping.column);
    return grouping.bucket ? { ...value, sql: sql`date_trunc(${literal(grouping.bucket)}, ${value.sql})` } : value;
  });
}

/** Groups come in no order unless one is asked for or they are paged. Their keys settle ties. */
function groupOrder(scope: Scope, rows: Rows, args: Arguments, keys: Value[]): SqlFragment {
  const asked = [...new Set(namesOf(args.orderBy))];
  if (keys.length === 0 || (asked.length === 0 && !args.first && !args.offset)) return NOTHING;
  const sortKeys = [...asked, "KEYS_ASC"].flatMap((value): SortKey[] => {
    const { name, descending } = splitDirection(value);
    const measure = groupOrderings(rows.table).get(name);
    // A group with no value to rank it by is never among the top ones.
    if (measure) return [{ ...measureValue(scope, rows, measure), descending, nullsFirst: false }];
    return keys.map((key) => ({
      ...sortable(scope.statement.environment.layout, key),
      descending,
      nullsFirst: descending,
    }));
  });
  return sql` ${orderClause(sortKeys)}`;
}

export function writeGroups(outer: Scope, field: Selected, rows: Rows, selectRow: SelectRow): Json {
  const { statement } = outer;
  const args = argumentsOf(statement, field);
  const first = sizeOf(args.first);
  // The number of groups is not known, so it is taken to be a page. The limit on the response's size bounds it.
  const expected = Math.min(first ?? Number.POSITIVE_INFINITY, statement.environment.settings.queryLimit);
  const scope = { ...outer, times: outer.times * expected };
  statement.countRows(scope.times);

  const keys = groupKeys(scope, rows, args);
  const printed = keys.map((key) => {
    const { kind } = forResponse(statement.environment.layout, key);
    return writeValue({ ...key, sql: kind.print(key.sql), kind: KINDS.String });
  });
  const keyColumns = keys.map((key) => key.sql);
  const ends = new GroupEnds(rows, keyColumns);
  const group = writeMeasures(scope, field, {
    rows,
    keys: jsonList(printed),
    count: sql`count(*)`,
    selectEnd: (inner, end) => selectRow(inner, end, ends.rowOf(inner, end)),
  });
  const having = args.having && compileHaving(scope, rows, args.having);
  const clauses = [
    sql` group by ${keys.length > 0 ? join(keyColumns) : sql`()`}`,
    having ? sql` having ${having}` : NOTHING,
    groupOrder(scope, rows, args, keys),
    sql` limit ${Math.min(first ?? Number.POSITIVE_INFINITY, tooManyOf(statement, group))}`,
    args.offset ? sql` offset ${statement.offset(args.offset, outer.times)}` : NOTHING,
  ];
  const groups = sql`(select ${asText(group)} as item ${fromClause(ends.source())}${join(clauses, "")}) groups`;
  return ["[", sql`(select string_agg(groups.item, ',') from ${groups})`, "]"];
}
