// Filters on a field of which format 1 cut values short. Some rows hold a value whole and others cut, and both equal it.

import { cutFormsOf, hasCutValues } from "../../database/cut-values.js";
import type { Layout } from "../../database/types.js";
import type { Entity, Field } from "../../project/model.js";
import { type SqlFragment, sql } from "./fragment.js";
import { encodeBytes, encodeText } from "./operands.js";
import type { Operator, Operators } from "./operators.js";
import { listOf } from "./value-kinds.js";

/** The operators that take the place of the field's usual ones. Undefined for a field without cut values. */
export function cutValueOperators({ cutValues }: Layout, entity: Entity, field: Field): Operators | undefined {
  if (!hasCutValues(cutValues, entity, field)) return undefined;
  function withCutForms(value: unknown): unknown[] {
    if (value === null) return [value];
    const whole = field.type.name === "Bytes" ? `0x${encodeBytes(value).toLowerCase()}` : encodeText(value);
    return [whole, ...cutFormsOf(cutValues, entity, field, whole)];
  }
  const operator = (operand: Operator["operand"], conclude: (isListed: SqlFragment) => SqlFragment): Operator => ({
    operand,
    build(value, input, statement) {
      const { type, encode } = listOf(value.kind);
      const forms = statement.parameter(input, {
        type,
        encode: (given) => encode([given].flat().flatMap(withCutForms)),
      });
      return conclude(sql`(${value.sql} = any (${forms}))`);
    },
  });
  return {
    equalTo: operator("same", (isListed) => isListed),
    notEqualTo: operator("same", (isListed) => sql`not ${isListed}`),
    notDistinctFrom: operator("same", (isListed) => sql`${isListed} is true`),
    distinctFrom: operator("same", (isListed) => sql`${isListed} is not true`),
    in: operator("sameList", (isListed) => isListed),
    notIn: operator("sameList", (isListed) => sql`not ${isListed}`),
  };
}
