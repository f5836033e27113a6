// A table whose rows seldom change has them in the order of writing, and an index of where each block's lie. So a
// query as of a point need only read the rows before it or those after it, whichever are fewer.

import { countsFirstChain } from "../../database/first-chain.js";
import { ALWAYS_TAILORED } from "../../database/reader-types.js";
import { bookkeeping, type SqlFragment, sql, trusted } from "./fragment.js";
import type { Key } from "./order.js";
import { fromClause, type Rows, storageOf, timeCheck, traitsOf, where } from "./rows.js";
import type { Scope } from "./statement.js";

interface Split {
  /** A guess that fewer rows came after the point than before it. */
  isLate: SqlFragment;
  /** The current rows that were written up to the point, and the others. */
  before: Rows;
  after: Rows;
  /** The versions that held at the point, and have ended since. */
  replaced: Rows;
}

export function splitAtPoint(scope: Scope, rows: Rows): Split | undefined {
  const { point } = scope;
  const { layout } = scope.statement.environment;
  const { table, alias, parts, isWhole } = rows;
  const { inWritingOrder } = traitsOf(scope, table, table.columns[0]);
  if (!point || !parts || !isWhole || !inWritingOrder || countsFirstChain(layout)) return undefined;
  const { current, from } = storageOf(scope, table);
  const first = sql`(select min(${from}) from ${current} where ctid < '(1,0)')`;
  const last = sql`(select max(${layout.history === "time" ? sql`time` : sql`height`}) from ${bookkeeping(layout, "_chains")})`;
  const after = { table, alias, source: parts[0], conditions: [sql`${alias}.${from} > ${point}`] };
  return {
    isLate: sql`${trusted(ALWAYS_TAILORED)} ${point} > (${first} + ${last}) / 2`,
    before: { ...rows, source: parts[0] },
    after: where(after, timeCheck(scope)),
    replaced: { ...rows, source: parts[1] },
  };
}

/**
 * The current ones among a list's `rows` in history, for a page in the order of `key`. The planner takes a key that rises
 * with time for independent of the point, and has to be kept from two mistakes.
 */
export function currentPart(scope: Scope, rows: Rows, source: SqlFragment, key: Key): Rows {
  const part = { ...rows, source };
  if (!scope.point || !key.column || !traitsOf(scope, rows.table, key.column).rises) return part;
  const split = splitAtPoint(scope, rows);
  // With a bound on both it expects next to no rows, and would fetch them all. `is true` hides the index on the point.
  const [begun, ...others] = rows.conditions;
  if (!split) return { ...part, conditions: [sql`(${begun}) is true`, ...others] };
  if (!key.descending || key.nullable) return part;
  // Newest first, it would pass over every later row. So the largest key at an early point is found first, and
  // `offset 0` keeps that search from the key's index.
  const largest = (from: SqlFragment): SqlFragment => sql`(select ${key.sql} from ${from} order by 1 desc limit 1)`;
  const early = sql`(select ${key.sql} ${fromClause(split.before)} offset 0) ${rows.alias}`;
  return where(part, sql`${key.sql} <= case when ${split.isLate} then ${largest(source)} else ${largest(early)} end`);
}
