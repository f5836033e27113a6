// Compiles a subscription's filter. Its values become columns, so one statement tries every filter of that shape on
// every changed row, with the very SQL that a list would use.

import type { ApiTable } from "../../project/api/catalog.js";
import { filtered } from "../sql/filter.js";
import { combine, join, type SqlFragment, sql } from "../sql/fragment.js";
import { fieldsOf, type Input, itemsOf } from "../sql/input.js";
import { type Environment, type Request, Statement } from "../sql/statement.js";
import type { ValueKind } from "../sql/value-kinds.js";
import { planRelated } from "./related.js";
import type { SubscriptionPlan } from "./types.js";
import { parsedRow, tableAfter, versionsByKey } from "./versions.js";

/** The statement gives at most one more than this, and is then run for fewer filters. */
export const MAX_MATCHES = 250_000;
const MAX_ALTERNATIVES = 4;

class FilterStatement extends Statement {
  readonly operands: { type: SqlFragment; value: string }[] = [];

  override parameter(input: Input, kind: Pick<ValueKind, "type" | "encode">): SqlFragment {
    // For its checks and limits.
    super.parameter(input, kind);
    return sql`_filter.p${this.operands.push({ type: kind.type, value: kind.encode(input.value) }) - 1}`;
  }
}

/** Conditions of which one must hold. PostgreSQL joins by hash on an equality, but tries every pair for an `or`. */
function alternativesOf(input: Input, compile: (filter: Input) => SqlFragment | undefined): SqlFragment[] {
  const { or: _or, ...others } = input.value as Record<string, unknown>;
  const items = fieldsOf(input).flatMap(([name, part]) => (name === "or" ? itemsOf(part) : []));
  const isSplit = items.length > 1 && items.length <= MAX_ALTERNATIVES;
  const common = compile(isSplit ? { ...input, value: others } : input);
  const branches = isSplit ? items.flatMap((item) => compile(item) ?? []) : [];
  return (branches.length > 0 ? branches : [undefined]).flatMap((branch) => combine("and", [common, branch]) ?? []);
}

/**
 * The statement takes the keys of the rows, a list of each filter's values, and for a filter through relations the
 * commit's number. It gives how many rows it found, and the matches as JSON: `[filter, row, filter, row, …]`.
 */
export function planFilter(
  environment: Environment,
  request: Request,
  table: ApiTable,
  input: Input,
): Pick<SubscriptionPlan, "filter" | "operands"> {
  const { layout } = environment;
  const statement = new FilterStatement(environment, request, true);
  // An old version is judged beside the other tables as the commit found them.
  const sourceOf = (other: ApiTable): SqlFragment =>
    tableAfter(layout, other, sql`$3::bigint - (not _row._is_new)::int`);
  const scope = { statement, path: [], times: 1, points: new Map(), sourceOf };
  const row = { table, alias: sql`_row`, source: sql`_row`, conditions: [] };
  const conditions = alternativesOf(input, (part) => combine("and", filtered(scope, row, part).conditions));
  if (conditions.length === 0) return { operands: "[]" };

  const related = planRelated(layout, table, input);
  const columns = statement.operands.map(({ type }, i) => sql`(item ->> ${i})::${type} as p${i}`);
  // Names `$3` even if the only condition on a relation was empty.
  const isUsed = related ? sql`$3::bigint is not null` : sql`true`;
  const pairs = conditions.map(
    (condition) => sql`select _filter._n || ',' || _row._n as pair from _filter, _row where ${isUsed} and ${condition}`,
  );
  const matching = sql`with _row as materialized (
      select n as _n, is_new as _is_new, _parsed.* from ${versionsByKey(layout, table, sql`$1`)} _version,
        ${parsedRow(layout, table, sql`version`)} _parsed where version is not null),
    _filter as materialized (
      select ${join([sql`n - 1 as _n`, ...columns])} from jsonb_array_elements($2::text::jsonb) with ordinality _given (item, n))
    select (select count(*) from _row)::text, concat('[', string_agg(pair, ','), ']')
    from (${join(pairs, " union all ")} limit ${MAX_MATCHES + 1}) _pairs`;
  return {
    filter: { matching: matching.text, related },
    operands: JSON.stringify(statement.operands.map(({ value }) => value)),
  };
}
