// `filter` and `having` as SQL conditions. A part with no operator in it is left out, and compiles to undefined.

import { getNamedType, isInputObjectType } from "graphql";
import type { Aggregate } from "../../project/api/aggregates.js";
import type { Relation } from "../../project/api/catalog.js";
import { type Condition, conditions } from "../../project/api/choices.js";
import { cutValueOperators } from "./cut-values.js";
import { combine, type SqlFragment, sql } from "./fragment.js";
import { fieldsOf, type Input, itemsOf } from "./input.js";
import { measureValue } from "./measures.js";
import { isQuick, type Operators, operatorsFor } from "./operators.js";
import { BadInput, nullCondition, OverLimit } from "./refusal.js";
import { columnValue, exists, fromClause, joined, type Rows, referring, timeCheck, where } from "./rows.js";
import type { Scope } from "./statement.js";
import type { Value } from "./value-kinds.js";

type Filter = SqlFragment | undefined;

const MAX_FILTER_DEPTH = 100;
/** In characters of SQL. */
const MAX_QUICK_FILTER_LENGTH = 1_000;

/** All the fields of `input` must hold. In `having`, a null is left out unless it is an operand. */
function allOf(scope: Scope, input: Input, compile: (name: string, part: Input) => Filter): Filter {
  scope.statement.countPart();
  if (input.label.split(".").length > MAX_FILTER_DEPTH) {
    throw new OverLimit(
      `A filter is nested more than ${MAX_FILTER_DEPTH} levels deep. Put its conditions in one list.`,
    );
  }
  const parts = fieldsOf(input).map(([name, part]) => {
    if (part.value !== null) return compile(name, part);
    if (input.label.startsWith("having") && isInputObjectType(getNamedType(part.type))) return undefined;
    throw nullCondition(part.label);
  });
  return combine("and", parts);
}

function compare(scope: Scope, value: Value, input: Input, overrides?: Operators): Filter {
  const operators = overrides ? { ...operatorsFor(value.kind), ...overrides } : operatorsFor(value.kind);
  return allOf(scope, input, (name, operand) => operators[name].build(value, operand, scope.statement));
}

/** `input` is like `{ value: { greaterThan } }`, or for `count` like `{ greaterThan }`. */
function compareMeasures(scope: Scope, rows: Rows, aggregate: string, input: Input): Filter {
  if (aggregate === "count") return compare(scope, measureValue(scope, rows, { aggregate }), input);
  return allOf(scope, input, (name, operators) => {
    const member = rows.table.members.get(name);
    if (member?.kind !== "column") return undefined;
    const measure = { aggregate: aggregate as Aggregate, column: member.column };
    if (aggregate === "distinctCount" && operators.type.toString() === "HavingDatetimeFilter") {
      throw new BadInput(`${operators.label}: A count cannot be compared with a date.`);
    }
    return compare(scope, measureValue(scope, rows, measure), operators);
  });
}

function byAggregates(scope: Scope, rows: Rows, input: Input): Filter {
  let counted = rows;
  const condition = allOf(scope, input, (name, part) => {
    if (name !== "filter") return compareMeasures(scope, rows, name, part);
    counted = filtered(scope, rows, part);
    return undefined;
  });
  return condition && sql`(select ${condition} ${fromClause(counted)})`;
}

function byReferring(scope: Scope, parent: Rows, relation: Relation, input: Input): Filter {
  return allOf(scope, input, (quantifier, part) => {
    const rows = referring(scope, relation, parent);
    if (quantifier === "aggregates") return byAggregates(scope, rows, part);
    const condition = compileFilter(scope, rows, part);
    if (!condition) return undefined;
    const found = exists(where(rows, quantifier === "every" ? sql`not (${condition})` : condition));
    return quantifier === "some" ? found : sql`not ${found}`;
  });
}

/** For a filter with which one scan of a table could take far longer than the time limit. */
function watched(scope: Scope, rows: Rows, filter: Filter): Filter {
  return filter && combine("and", [timeCheck(scope, rows), filter]);
}

function byCondition(scope: Scope, rows: Rows, condition: Condition, input: Input): Filter {
  if (condition.kind === "column") {
    const overrides = cutValueOperators(scope.statement.environment.layout, rows.table.entity, condition.column.field);
    const filter = compare(scope, columnValue(scope, rows, condition.column), input, overrides);
    return fieldsOf(input).every(([name]) => isQuick(name)) ? filter : watched(scope, rows, filter);
  }
  const { kind, relation } = condition;
  if (kind === "reverse") return byReferring(scope, rows, relation, input);
  const related = (kind === "reverseExists" ? referring : joined)(scope, relation, rows);
  if (kind !== "forward") return input.value ? exists(related) : sql`not ${exists(related)}`;
  const inner = compileFilter(scope, related, input);
  return inner && exists(where(related, inner));
}

function compileFilter(scope: Scope, rows: Rows, input: Input): Filter {
  const filter = allOf(scope, input, (name, part) => {
    const condition = conditions(rows.table).get(name);
    if (condition) return byCondition(scope, rows, condition, part);
    if (name === "and" || name === "or") {
      return combine(
        name,
        itemsOf(part).map((item) => compileFilter(scope, rows, item)),
      );
    }
    const negated = compileFilter(scope, rows, part);
    return negated && sql`not (${negated})`;
  });
  return filter && filter.text.length > MAX_QUICK_FILTER_LENGTH ? watched(scope, rows, filter) : filter;
}

export function filtered(scope: Scope, rows: Rows, filter: Input | undefined): Rows {
  return where(rows, filter && compileFilter(scope, rows, filter));
}

export function compileHaving(scope: Scope, rows: Rows, input: Input): Filter {
  return allOf(scope, input, (name, part) => {
    if (name !== "AND" && name !== "OR") return compareMeasures(scope, rows, name, part);
    const parts = itemsOf(part).map((item) => compileHaving(scope, rows, item));
    return combine(name === "AND" ? "and" : "or", parts);
  });
}
