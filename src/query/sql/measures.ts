// Counts and aggregates as SQL.

import { type Aggregate, canOrderBy, isExtreme } from "../../project/api/aggregates.js";
import type { Measure } from "../../project/api/choices.js";
import { sql, trusted } from "./fragment.js";
import { BadInput } from "./refusal.js";
import { columnValue, type Rows } from "./rows.js";
import type { Scope } from "./statement.js";
import { KINDS, type Value } from "./value-kinds.js";

const FUNCTIONS: Partial<Record<Aggregate, string>> = {
  average: "avg",
  stddevSample: "stddev_samp",
  stddevPopulation: "stddev_pop",
  varianceSample: "var_samp",
  variancePopulation: "var_pop",
};

export function measureValue(scope: Scope, rows: Rows, measure: Measure): Value {
  if (measure.aggregate === "count") return { sql: sql`count(*)`, kind: KINDS.Int, nullable: false };
  const { aggregate, column } = measure;
  if (!canOrderBy(aggregate, column.field)) throw new BadInput(`There is no ${aggregate} of ${column.name}, a date.`);
  const { sql: value, kind } = columnValue(scope, rows, column);
  if (aggregate === "distinctCount") return { sql: sql`count(distinct ${value})`, kind: KINDS.BigInt, nullable: false };

  const call = sql`${trusted(FUNCTIONS[aggregate] ?? aggregate)}(${value})`;
  if (isExtreme(aggregate)) return { sql: call, kind, nullable: true };
  const keepsKind = kind === KINDS.Float || kind === KINDS.BigDecimal;
  const exact = keepsKind ? kind : KINDS.BigInt;
  if (aggregate === "sum") return { sql: sql`coalesce(${call}, 0)`, kind: exact, nullable: false };
  if (aggregate === "average" || keepsKind) return { sql: call, kind: exact, nullable: true };
  return { sql: sql`${call}::float8`, kind: KINDS.FloatAsText, nullable: true };
}
