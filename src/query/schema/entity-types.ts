// An entity's type, with its connections, filter and orderings.

import { countsFirstChain } from "../../database/first-chain.js";
import type { Layout } from "../../database/types.js";
import { type ApiTable, type Member, type Relation, toManyFilterType } from "../../project/api/catalog.js";
import { type Condition, conditions, distinctColumns, orderings } from "../../project/api/choices.js";
import { PRESENT, pointArgument } from "../sql/history.js";
import type { ApiSettings } from "../types.js";
import { aggregateFields, defineAggregates, inBothDirections } from "./aggregate-types.js";
import type { Definitions, InputFields, OutputField, OutputFields } from "./definitions.js";
import { filterType, outputType } from "./shared-types.js";

export interface SchemaContext {
  define: Definitions;
  layout: Layout;
  settings: ApiSettings;
}

export function pointArguments(layout: Layout): InputFields {
  const name = pointArgument(layout);
  const block = countsFirstChain(layout) ? "the commit of this block of the first chain" : "this block";
  const description = `Read as of ${name === "timestamp" ? "this Unix time in milliseconds" : block}.`;
  return name ? { [name]: { type: "String", defaultValue: PRESENT, description } } : {};
}

export function listArguments(layout: Layout, { types }: ApiTable): InputFields {
  return {
    filter: types.filter,
    orderBy: `[${types.orderBy}!]`,
    orderByNull: "NullOrder",
    distinct: { type: `[${types.distinct}]`, defaultValue: null },
    first: "Int",
    last: "Int",
    offset: "Int",
    after: "Cursor",
    before: "Cursor",
    ...pointArguments(layout),
  };
}

function defineConnection(
  { define, settings }: SchemaContext,
  table: ApiTable,
  names: { connection: string; edge: string },
  edgeFields: OutputFields = {},
): void {
  define.object(names.edge, { ...edgeFields, cursor: "Cursor", node: table.types.row });
  define.object(names.connection, {
    nodes: `[${table.types.row}]!`,
    edges: `[${names.edge}!]!`,
    pageInfo: "PageInfo!",
    totalCount: "Int!",
    ...(settings.aggregates ? aggregateFields(table) : {}),
  });
}

function reverseField(layout: Layout, { source }: Relation): OutputField {
  return { type: `${source.types.connection}!`, args: listArguments(layout, source) };
}

function memberField(context: SchemaContext, member: Member): OutputField {
  const { layout } = context;
  switch (member.kind) {
    case "column": {
      const { field } = member.column;
      return { type: outputType(layout, field), description: field.description };
    }
    case "forward":
      return { type: member.relation.target.types.row, description: member.relation.column.field.description };
    case "oneToOne":
      return { type: member.relation.source.types.row, description: member.description };
    case "reverse": {
      const { relation, description } = member;
      const deprecationReason = relation.oneToOneName && `Use ${relation.oneToOneName}.`;
      return { ...reverseField(layout, relation), description, deprecationReason };
    }
    case "manyToMany": {
      const { far, connectionType, edgeType } = member;
      const joinRows = { [far.reverseName]: reverseField(layout, far) };
      defineConnection(context, far.target, { connection: connectionType, edge: edgeType }, joinRows);
      return { type: `${connectionType}!`, args: listArguments(layout, far.target) };
    }
  }
}

function conditionType({ define, settings }: SchemaContext, condition: Condition): string {
  if (condition.kind === "column") return filterType(condition.column.field);
  if (condition.kind === "forward") return condition.relation.target.types.filter;
  if (condition.kind !== "reverse") return "Boolean";
  const name = toManyFilterType(condition.relation);
  const { filter, aggregatesFilter } = condition.relation.source.types;
  const quantifiers = { some: filter, every: filter, none: filter };
  if (!define.has(name))
    define.input(name, settings.aggregates ? { ...quantifiers, aggregates: aggregatesFilter } : quantifiers);
  return name;
}

function orderingNames(table: ApiTable, { aggregates }: ApiSettings): Iterable<string> {
  if (aggregates) return orderings(table).keys();
  return [...orderings(table)]
    .filter(([, ordering]) => ordering.kind !== "measure" || ordering.measure.aggregate === "count")
    .map(([name]) => name);
}

export function defineEntity(context: SchemaContext, table: ApiTable): void {
  const { define, settings } = context;
  const { types, entity } = table;
  const fields: OutputFields = { nodeId: "ID!" };
  for (const [name, member] of table.members) fields[name] = memberField(context, member);
  define.object(types.row, fields, { description: entity.description, isNode: true });
  defineConnection(context, table, types);

  const filter: InputFields = {};
  for (const [name, condition] of conditions(table)) filter[name] = conditionType(context, condition);
  define.input(types.filter, { ...filter, and: `[${types.filter}!]`, or: `[${types.filter}!]`, not: types.filter });

  define.enum(types.orderBy, ["NATURAL", ...inBothDirections(orderingNames(table, settings))]);
  define.enum(types.distinct, [...distinctColumns(table).keys()]);
  if (settings.aggregates) defineAggregates(define, table);
}
