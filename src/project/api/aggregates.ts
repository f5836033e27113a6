// Which aggregates the API offers, and of what.

import type { Field, ScalarType } from "../model.js";

export const AGGREGATES = [
  "sum",
  "distinctCount",
  "min",
  "max",
  "average",
  "stddevSample",
  "stddevPopulation",
  "varianceSample",
  "variancePopulation",
] as const;

export type Aggregate = (typeof AGGREGATES)[number];

/** Undefined for enums, JSON and lists. */
export function scalarOf({ type, list }: Field): ScalarType | undefined {
  return type.kind === "scalar" && !list ? type.name : undefined;
}

export function isNumber(field: Field): boolean {
  const scalar = scalarOf(field);
  return scalar === "Int" || scalar === "BigInt" || scalar === "BigDecimal" || scalar === "Float";
}

export function isExtreme(aggregate: Aggregate): boolean {
  return aggregate === "min" || aggregate === "max";
}

export function canSelect(aggregate: Aggregate, field: Field): boolean {
  return aggregate === "distinctCount" || isNumber(field) || (isExtreme(aggregate) && scalarOf(field) === "Date");
}

export function canOrderBy(aggregate: Aggregate, field: Field): boolean {
  const isWord = field.type.kind === "enum" || scalarOf(field) === "String";
  return canSelect(aggregate, field) || (isExtreme(aggregate) && isWord);
}
