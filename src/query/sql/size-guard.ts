// Keeps a response within `maxResponseBytes`, before it is sent and, if it may be large, while it is being built.

import { asText, type Json, join, NOTHING, type SqlFragment, sql } from "./fragment.js";
import type { Statement } from "./statement.js";

/** Counting has a price, and rules out parallel plans. So it begins only where a statement passes this many values. */
const VALUES_NOT_COUNTED = 20_000;

/** A setting is the one variable that a read-only statement can have. It holds the bytes that have been built. */
const BUILT = sql`current_setting('chainloom.built')::bigint`;

function setBuilt(bytes: SqlFragment): SqlFragment {
  return sql`set_config('chainloom.built', (${bytes})::text, true)`;
}

function isCounting(statement: Statement): boolean {
  return statement.valueCount > VALUES_NOT_COUNTED;
}

function maxBytes({ environment }: Statement): number {
  return Math.min(environment.settings.maxResponseBytes, Number.MAX_SAFE_INTEGER);
}

/** Once the limit is passed this is skipped. That spoils the JSON, which `selectColumns` then withholds. */
export function withinBudget(statement: Statement, json: Json): Json {
  if (!isCounting(statement)) return json;
  const built = sql`select ${BUILT} as before, case when ${BUILT} <= ${maxBytes(statement)} then ${asText(json)} end as item`;
  const added = setBuilt(sql`before + coalesce(octet_length(item), 0)`);
  return [sql`(select case when ${added} is not null then item end from (${built} offset 0) built)`];
}

/** A number of list items that is sure to be too many, since each holds the fixed text of `item`. */
export function tooManyOf(statement: Statement, item: Json): number {
  const fixedText = item.filter((part) => typeof part === "string").join("");
  return Math.ceil(maxBytes(statement) / fixedText.length) + 1;
}

/** The whole statement. Every column is null if together they are too large. */
export function selectColumns(statement: Statement, columns: SqlFragment[]): SqlFragment {
  const names = columns.map((_, i) => sql`c${i}`);
  const start = isCounting(statement) ? sql`${setBuilt(sql`0`)}, ` : NOTHING;
  // `offset 0` keeps the planner from copying an expression into each place that uses it.
  const fields = sql`select ${start}${join(columns.map((column, i) => sql`${column} as ${names[i]}`))} offset 0`;
  const sizes = names.map((name) => sql`octet_length(${name})::bigint`);
  const fits = sql`${join(sizes, " + ")} <= ${maxBytes(statement)}`;
  const measured = sql`select *, ${fits} as fits from (${fields}) fields${columns.length > 1 ? sql` offset 0` : NOTHING}`;
  return sql`select ${join(names.map((name) => sql`case when fits then ${name} end`))} from (${measured}) measured`;
}
