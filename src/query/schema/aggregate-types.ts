// An entity's types for aggregates, groups, and conditions on both.

import { AGGREGATES, type Aggregate, canSelect, isExtreme, isNumber, scalarOf } from "../../project/api/aggregates.js";
import { type ApiTable, aggregateTypes, type Column } from "../../project/api/catalog.js";
import { groupings, groupOrderings } from "../../project/api/choices.js";
import type { Field } from "../../project/model.js";
import type { Definitions, InputFields, OutputFields } from "./definitions.js";
import { havingType, valueType } from "./shared-types.js";

export function inBothDirections(names: Iterable<string>): string[] {
  const values: string[] = [];
  for (const name of names) values.push(`${name}_ASC`, `${name}_DESC`);
  return values;
}

function resultType(aggregate: Aggregate, field: Field): string {
  if (aggregate === "distinctCount") return "BigInt";
  if (isExtreme(aggregate) || scalarOf(field) === "Float") return valueType(field);
  return aggregate === "sum" && scalarOf(field) === "Int" ? "BigInt" : "BigFloat";
}

function fieldsFor(columns: Column[], type: (field: Field) => string): Record<string, string> {
  return Object.fromEntries(columns.map(({ name, field }) => [name, type(field)]));
}

export function defineAggregates(define: Definitions, table: ApiTable): void {
  const { types, columns } = table;
  const isReferring = columns.some(({ field }) => field.relation);
  // SubQuery offers every aggregate of a date in `having`, so queries that name them must stay valid.
  const comparable = columns.filter(({ field }) => isNumber(field) || scalarOf(field) === "Date");
  const args = { orderBy: `[${types.orderBy}!]!`, orderByNull: "NullOrder" };
  const outputs: OutputFields = {
    keys: { type: "[String]", description: "The group's values, in the order of `groupBy`." },
    count: { type: "Int!", description: "The number of rows." },
    first: { type: types.row, args, description: "The row that a list with this ordering would begin with." },
    last: { type: types.row, args, description: "The row that a list with this ordering would end with." },
  };
  const filters: InputFields = { filter: types.filter, count: "IntFilter" };
  const having: InputFields = { AND: `[${types.having}!]`, OR: `[${types.having}!]`, count: havingType("Int") };

  for (const aggregate of AGGREGATES) {
    const names = aggregateTypes(table, aggregate);
    if (comparable.length > 0) {
      having[aggregate] = names.having;
      define.input(
        names.having,
        fieldsFor(comparable, (field) => havingType(valueType(field))),
      );
    }
    const measured = columns.filter(({ field }) => canSelect(aggregate, field));
    if (measured.length === 0) continue;
    outputs[aggregate] = names.output;
    define.object(
      names.output,
      fieldsFor(measured, (field) => resultType(aggregate, field) + (aggregate === "sum" ? "!" : "")),
    );
    if (!isReferring) continue;
    filters[aggregate] = names.filter;
    define.input(
      names.filter,
      fieldsFor(measured, (field) => `${resultType(aggregate, field)}Filter`),
    );
  }

  define.object(types.aggregates, outputs);
  if (isReferring) define.input(types.aggregatesFilter, filters);
  define.input(types.having, having);
  define.enum(types.groupBy, [...groupings(table).keys()]);
  define.enum(types.groupOrderBy, inBothDirections(["KEYS", ...groupOrderings(table).keys()]));
}

/** The fields that a connection to `table` has for aggregates. */
export function aggregateFields({ types }: ApiTable): OutputFields {
  return {
    aggregates: { type: types.aggregates, description: "Of all the rows that the filter matches, whatever the page." },
    groupedAggregates: {
      type: `[${types.aggregates}!]`,
      args: {
        groupBy: `[${types.groupBy}!]!`,
        having: types.having,
        orderBy: `[${types.groupOrderBy}!]`,
        first: "Int",
        offset: "Int",
      },
    },
  };
}
