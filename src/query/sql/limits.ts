// Bounds on what one request may make the compiler and the database do. All but the cost are far above real use.

import { OverLimit } from "./refusal.js";

const SIZE_LIMITS = {
  /** Also keeps the number of parameters below the protocol's limit. */
  parts: { most: 50_000, noun: "fields and conditions, once fragments are spread" },
  /** Planning takes time and memory for each. */
  reads: { most: 2_000, noun: "reads of tables" },
  /** PostgreSQL allows 1664 columns. */
  roots: { most: 1_500, noun: "root fields" },
  /** A filter is repeated for each count and aggregate that follows it. */
  text: { most: 4_000_000, noun: "characters of SQL" },
  /** A variable is sent once for each place that uses it. */
  values: { most: 16_000_000, noun: "characters of values, counting each use of a variable" },
};

/** Returns a function that adds to a total, and refuses the request once that is past the limit. */
export function meter(name: keyof typeof SIZE_LIMITS): (amount?: number) => number {
  const { most, noun } = SIZE_LIMITS[name];
  let total = 0;
  return (amount = 1) => {
    total += amount;
    if (total > most) throw new OverLimit(`The query needs more than ${most} ${noun}. Split it into several.`);
    return total;
  };
}

export function checkCost(rows: number, maxCost: number, advice: string): void {
  if (rows <= maxCost) return;
  throw new OverLimit(
    `The query's estimated cost is at least ${Math.ceil(rows)} rows, and the limit is ${maxCost}. ` +
      `${advice}, or raise --query-max-cost.`,
  );
}
