// What the values of a table's enums and the fields of its filter stand for.

import { AGGREGATES, type Aggregate, canOrderBy, canSelect, scalarOf } from "./aggregates.js";
import type { ApiTable, Column, Relation } from "./catalog.js";
import { constant, plural } from "./inflection.js";

/** A count of rows, or an aggregate of a column. */
export type Measure = { aggregate: "count" } | { aggregate: Aggregate; column: Column };

export type Ordering =
  | { kind: "column"; column: Column }
  | { kind: "related"; relation: Relation; inner: Ordering }
  | { kind: "measure"; relation: Relation; measure: Measure };

export interface Grouping {
  column: Column;
  bucket?: string;
}

export type Condition =
  | { kind: "column"; column: Column }
  | { kind: "forward" | "forwardExists" | "reverse" | "reverseExists"; relation: Relation };

const BUCKETS = ["minute", "hour", "day", "week", "month"];
/**
 * The most orderings through two relations for one entity. They grow with the square of its relations, and every client
 * downloads the schema.
 */
const MAX_DISTANT_ORDERINGS = 500;
const AGGREGATE_CONSTANTS = AGGREGATES.map((aggregate) => ({ aggregate, prefix: constant(aggregate) }));

/** Works the choices out once for each table. Where two have one name, the first keeps it. */
function choices<Choice>(
  list: (table: ApiTable) => Iterable<[string, Choice]>,
): (table: ApiTable) => Map<string, Choice> {
  const known = new WeakMap<ApiTable, Map<string, Choice>>();
  return (table) => {
    const ready = known.get(table);
    if (ready) return ready;
    const byName = new Map<string, Choice>();
    for (const [name, choice] of list(table)) if (!byName.has(name)) byName.set(name, choice);
    known.set(table, byName);
    return byName;
  };
}

/** As the part of an enum value before `_ASC`. */
function orderName(column: Column): string {
  return column.constant.replace(/_+$/, "");
}

function* measures(table: ApiTable, allows: typeof canSelect): Iterable<[string, Measure]> {
  yield ["COUNT", { aggregate: "count" }];
  for (const column of table.columns) {
    const name = orderName(column).replace(/^_+/, "");
    for (const { aggregate, prefix } of AGGREGATE_CONSTANTS) {
      if (allows(aggregate, column.field)) yield [`${prefix}_${name}`, { aggregate, column }];
    }
  }
}

const relationMeasures = choices((table) => measures(table, canOrderBy));

/** Without `_ASC` and `_DESC`. */
export const groupOrderings = choices((table) => measures(table, canSelect));

function relationName({ target, column }: Relation): string {
  return constant(`${target.stem}-by-${column.name}`);
}

const forwardRelations = choices<Relation>(function* (table) {
  for (const member of table.members.values()) {
    if (member.kind === "forward") yield [relationName(member.relation), member.relation];
  }
});

/** What the row at the end of two relations can be ordered by. Its id is a column of the row before it. */
const distantColumns = choices<Ordering>((table) =>
  table.columns
    .slice(1)
    .filter(({ field }) => !field.relation && !field.list && field.type.kind !== "json")
    .map((column) => [orderName(column), { kind: "column", column }]),
);

/** Whole pairs of relations, in the schema's order, while they fit. */
function* throughTwoRelations(table: ApiTable): Iterable<[string, Ordering]> {
  let room = MAX_DISTANT_ORDERINGS;
  for (const [nearName, near] of forwardRelations(table)) {
    for (const [farName, far] of forwardRelations(near.target)) {
      const columns = distantColumns(far.target);
      room -= columns.size;
      if (room < 0) return;
      for (const [name, column] of columns) {
        const inner: Ordering = { kind: "related", relation: far, inner: column };
        yield [`${nearName}__${farName}__${name}`, { kind: "related", relation: near, inner }];
      }
    }
  }
}

/** Without `_ASC` and `_DESC`. */
export const orderings = choices<Ordering>(function* (table) {
  for (const column of table.columns) yield [orderName(column), { kind: "column", column }];
  yield ["PRIMARY_KEY", { kind: "column", column: table.columns[0] }];
  for (const [name, member] of table.members) {
    if (member.kind === "forward") {
      const { relation } = member;
      const prefix = relationName(relation);
      for (const column of relation.target.columns) {
        yield [`${prefix}__${orderName(column)}`, { kind: "related", relation, inner: { kind: "column", column } }];
      }
    } else if (member.kind === "reverse") {
      const { relation } = member;
      const byColumn = constant(`${plural(relation.source.stem)}-by-${relation.column.name}`);
      yield [`${byColumn}__COUNT`, { kind: "measure", relation, measure: { aggregate: "count" } }];
      const prefix = constant(name);
      for (const [suffix, measure] of relationMeasures(relation.source)) {
        yield [`${prefix}_${suffix}`, { kind: "measure", relation, measure }];
      }
    }
  }
  yield* throughTwoRelations(table);
});

export const groupings = choices<Grouping>(function* (table) {
  for (const column of table.columns) yield [column.constant, { column }];
  for (const column of table.columns.filter(({ field }) => scalarOf(field) === "Date")) {
    for (const bucket of BUCKETS) yield [`${orderName(column)}_TRUNCATED_TO_${constant(bucket)}`, { column, bucket }];
  }
});

export const distinctColumns = choices<Column>((table) =>
  table.columns.map((column) => [column.field.column.toUpperCase(), column]),
);

/** Without `and`, `or` and `not`. */
export const conditions = choices<Condition>(function* (table) {
  for (const [name, member] of table.members) {
    if (member.kind === "column") yield [name, member];
    else if (member.kind === "forward" || member.kind === "reverse") yield [name, member];
  }
  for (const [name, member] of table.members) {
    if (member.kind === "reverse") yield [`${name}Exist`, { kind: "reverseExists", relation: member.relation }];
    // Also for a required relation, since nothing makes its row exist.
    if (member.kind === "forward") yield [`${name}Exists`, { kind: "forwardExists", relation: member.relation }];
  }
});
