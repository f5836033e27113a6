// Rows and connections as JSON. They hold each other, to any depth.

import type { ManyToMany } from "../../project/api/catalog.js";
import { writeAggregates, writeGroups } from "./aggregates.js";
import { countOf } from "./count.js";
import { filtered } from "./filter.js";
import { asText, type Json, NOTHING, orNull, type SqlFragment, sql } from "./fragment.js";
import { enter } from "./history.js";
import { writeFields, writeObject, writeOutput } from "./output.js";
import { Page } from "./page.js";
import {
  columnOf,
  columnValue,
  firstRow,
  fromClause,
  idOf,
  type Rows,
  referenced,
  referring,
  rowsOf,
  selectOne,
  where,
} from "./rows.js";
import { type Arguments, type Selected, subfields } from "./selection.js";
import { withinBudget } from "./size-guard.js";
import type { Scope } from "./statement.js";
import { writeToken } from "./tokens.js";

/** The join rows between a many-to-many field's parent and the row at hand. */
type JoinRows = (scope: Scope) => Rows;

function writeMember(outer: Scope, field: Selected, row: Rows): Json {
  const { table } = row;
  const member = table.members.get(field.name);
  if (!member) return ['"', writeToken(table.entity.table, [columnValue(outer, row, table.columns[0])]), '"'];
  if (member.kind === "column") return writeOutput(outer, columnValue(outer, row, member.column));
  const { scope, args } = enter(outer, field);
  switch (member.kind) {
    case "forward":
      return orNull(selectRow(scope, field, referenced(scope, member.relation, row)));
    case "oneToOne":
      // Rows that were stored before the relation was enforced may claim the same one-to-one relation.
      return orNull(selectRow(scope, field, firstRow(referring(scope, member.relation, row), sql`order by id`)));
    case "reverse":
      return writeConnection(scope, field, args, referring(scope, member.relation, row));
    case "manyToMany":
      return writeManyToMany(scope, field, args, member, row);
  }
}

function writeRow(scope: Scope, field: Selected, row: Rows): Json {
  scope.statement.countRows(scope.times);
  const fields = subfields(scope.statement, field, row.table.types.row);
  return writeFields(scope, fields, (member, inner) => writeMember(inner, member, row));
}

/** Null if there is no such row. */
export function selectRow(scope: Scope, field: Selected, rows: Rows): SqlFragment {
  return selectOne(asText(writeRow(scope, field, rows)), rows);
}

function writeManyToMany(
  scope: Scope,
  field: Selected,
  args: Arguments,
  { near, far }: ManyToMany,
  parent: Rows,
): Json {
  const targets = rowsOf(scope, far.target);
  const joins = referring(scope, near, parent);
  const ids = sql`(select ${columnOf(joins, far.column)} ${fromClause(joins)})`;
  // In history the planner cannot know that ids are unique, and would walk through every version of every target.
  const joined = where(
    targets,
    scope.point ? sql`${idOf(targets)} = any (array${ids})` : sql`${idOf(targets)} in ${ids}`,
  );
  return writeConnection(scope, field, args, joined, (inner) => {
    const rows = referring(inner, near, parent);
    return where(rows, sql`${columnOf(rows, far.column)} = ${idOf(targets)}`);
  });
}

function writeEdge(outer: Scope, edge: Selected, page: Page, joinRows?: JoinRows): Json {
  outer.statement.countRows(outer.times);
  return writeObject(outer, edge, (field, inner) => {
    if (field.name === "cursor") return page.cursor();
    if (field.name === "node" || !joinRows) return writeRow(inner, field, page.rows);
    const { scope, args } = enter(inner, field);
    return writeConnection(scope, field, args, joinRows(scope));
  });
}

export function writeConnection(outer: Scope, field: Selected, args: Arguments, all: Rows, joinRows?: JoinRows): Json {
  const { statement } = outer;
  const fields = subfields(statement, field);
  const rows = filtered(outer, all, args.filter);
  const hasPageInfo = fields.some(({ name }) => name === "pageInfo");
  const page = new Page(outer, { all, filtered: rows }, args, hasPageInfo);
  const size = page.size ?? statement.environment.settings.queryLimit;
  let readsPage = false;

  const json = writeFields(outer, fields, (part, scope) => {
    const forEachRow = { ...scope, times: scope.times * size };
    readsPage ||= part.name === "nodes" || part.name === "edges";
    switch (part.name) {
      case "nodes":
        return page.list(asText(writeRow(forEachRow, part, page.rows)));
      case "edges":
        return page.list(asText(writeEdge(forEachRow, part, page, joinRows)));
      case "pageInfo":
        statement.countRows(scope.times);
        return writeObject(scope, part, ({ name }) => page.info(name));
      case "totalCount":
        statement.countRows(scope.times);
        return [countOf(scope, page.rows)];
      case "aggregates":
        return writeAggregates(scope, part, rows, selectRow);
      default:
        return writeGroups(scope, part, rows, selectRow);
    }
  });
  if (!readsPage && !hasPageInfo) return withinBudget(statement, json);
  // Without a list there may be no aggregate in the text, and it must come out once all the same.
  const [mark, grouping] = readsPage ? [page.mark(), NOTHING] : [[], sql` group by ()`];
  return withinBudget(statement, [sql`(select ${asText([...json, ...mark])} from ${page.source()}${grouping})`]);
}
