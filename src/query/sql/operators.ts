// The operators of filters. The schema offers what is listed here.

import { lowerCase, sortable, withCases } from "./collation.js";
import { type SqlFragment, sql, trusted } from "./fragment.js";
import type { Input } from "./input.js";
import { type Encode, encodeText } from "./operands.js";
import { BadInput, shown } from "./refusal.js";
import type { Statement } from "./statement.js";
import { KINDS, listOf, type Value, type ValueKind } from "./value-kinds.js";

export interface Operator {
  /** `same` is the type of the field; `item` is that of an item of a list. */
  operand: "same" | "sameList" | "item" | "Boolean" | "String" | "[String!]";
  build(value: Value, operand: Input, statement: Statement): SqlFragment;
}

export type Operators = Record<string, Operator>;

function each<Entry>(table: Record<string, Entry>, make: (entry: Entry) => Operator, suffix = ""): Operators {
  return Object.fromEntries(Object.entries(table).map(([name, entry]) => [name + suffix, make(entry)]));
}

const ORDER_SYMBOLS = {
  equalTo: "=",
  notEqualTo: "<>",
  lessThan: "<",
  lessThanOrEqualTo: "<=",
  greaterThan: ">",
  greaterThanOrEqualTo: ">=",
};
const SYMBOLS = { ...ORDER_SYMBOLS, distinctFrom: "is distinct from", notDistinctFrom: "is not distinct from" };
const LIST_SYMBOLS = { in: "= any", notIn: "<> all" };

function comparison(symbol: string): Operator {
  return {
    operand: "same",
    build(value, input, statement) {
      const sides = [value, { ...value, sql: statement.parameter(input, value.kind) }];
      const [left, right] = /^[<>]=?$/.test(symbol)
        ? sides.map((side) => sortable(statement.environment.layout, side))
        : sides;
      return sql`${left.sql} ${trusted(symbol)} ${right.sql}`;
    },
  };
}

const isNull: Operator = {
  operand: "Boolean",
  build: (value, input) => (input.value ? sql`${value.sql} is null` : sql`${value.sql} is not null`),
};

export const HAVING_OPERATORS = each(ORDER_SYMBOLS, comparison);

export const SCALAR_OPERATORS: Operators = {
  isNull,
  ...each(SYMBOLS, comparison),
  ...each(LIST_SYMBOLS, (symbol) => ({
    operand: "sameList",
    build: (value, input, statement) =>
      sql`${value.sql} ${trusted(symbol)} (${statement.parameter(input, listOf(value.kind))})`,
  })),
};

const escaped = (value: unknown): string => encodeText(value).replace(/[\\%_]/g, "\\$&");

function encodeLike(value: unknown): string {
  const pattern = encodeText(value);
  if (pattern.replace(/\\./gs, "").endsWith("\\")) {
    throw new BadInput(`${shown(value)} ends in a backslash that escapes nothing. Double it to match a backslash.`);
  }
  return pattern;
}

const PATTERNS: Record<string, Encode> = {
  includes: (value) => `%${escaped(value)}%`,
  startsWith: (value) => `${escaped(value)}%`,
  endsWith: (value) => `%${escaped(value)}`,
  like: encodeLike,
};

function patternOperators(name: string, encode: Encode): [string, Operator][] {
  const negated = `not${name[0].toUpperCase()}${name.slice(1)}`;
  const keywords = {
    [name]: "like",
    [negated]: "not like",
    [`${name}Insensitive`]: "ilike",
    [`${negated}Insensitive`]: "not ilike",
  };
  return Object.entries(
    each(keywords, (keyword) => ({
      operand: "same",
      build(value, input, statement) {
        const text = keyword.endsWith("ilike") ? withCases(statement.environment.layout, value.sql) : value.sql;
        return sql`${text} ${trusted(keyword)} ${statement.parameter(input, { ...KINDS.String, encode })}`;
      },
    })),
  );
}

export const STRING_OPERATORS: Operators = {
  ...SCALAR_OPERATORS,
  ...Object.fromEntries(Object.entries(PATTERNS).flatMap(([name, encode]) => patternOperators(name, encode))),
  ...each(
    SYMBOLS,
    (symbol) => ({
      operand: "same",
      build(value, input, statement) {
        const { layout } = statement.environment;
        const operand = statement.parameter(input, KINDS.String);
        return sql`${lowerCase(layout, value.sql)} ${trusted(symbol)} ${lowerCase(layout, operand)}`;
      },
    }),
    "Insensitive",
  ),
  ...each(
    LIST_SYMBOLS,
    (symbol) => ({
      operand: "sameList",
      build(value, input, statement) {
        const { layout } = statement.environment;
        const items = lowerCase(layout, sql`unnest(${statement.parameter(input, listOf(KINDS.String))})`);
        return sql`${lowerCase(layout, value.sql)} ${trusted(symbol)} (array(select ${items}))`;
      },
    }),
    "Insensitive",
  ),
};

const CONTAINMENT = each({ contains: "@>", containedBy: "<@" }, comparison);

function keyOperator(symbol: string, operand: "String" | "[String!]"): Operator {
  const kind = operand === "String" ? KINDS.String : listOf(KINDS.String);
  return {
    operand,
    build: (value, input, statement) => sql`${value.sql} ${trusted(symbol)} ${statement.parameter(input, kind)}`,
  };
}

export const JSON_OPERATORS: Operators = {
  ...SCALAR_OPERATORS,
  ...CONTAINMENT,
  containsKey: keyOperator("?", "String"),
  containsAllKeys: keyOperator("?&", "[String!]"),
  containsAnyKeys: keyOperator("?|", "[String!]"),
};

/** `any` takes the list on its right, so each comparison is mirrored. */
const ANY_SYMBOLS = {
  anyEqualTo: "=",
  anyNotEqualTo: "<>",
  anyLessThan: ">",
  anyLessThanOrEqualTo: ">=",
  anyGreaterThan: "<",
  anyGreaterThanOrEqualTo: "<=",
};

export const ENUM_LIST_OPERATORS: Operators = {
  isNull,
  ...each(SYMBOLS, comparison),
  ...CONTAINMENT,
  overlaps: comparison("&&"),
  ...each(ANY_SYMBOLS, (symbol) => ({
    operand: "item",
    build: (value, input, statement) =>
      sql`${statement.parameter(input, value.kind.item ?? value.kind)} ${trusted(symbol)} any (${value.sql})`,
  })),
};

/** The others take a list, a pattern or JSON, and the longer that is, the longer each row may take. */
export function isQuick(operator: string): boolean {
  return operator === "isNull" || Object.hasOwn(SYMBOLS, operator);
}

export function operatorsFor(kind: ValueKind): Operators {
  if (kind.item) return ENUM_LIST_OPERATORS;
  if (kind === KINDS.Json) return JSON_OPERATORS;
  return kind.type === KINDS.String.type ? STRING_OPERATORS : SCALAR_OPERATORS;
}
