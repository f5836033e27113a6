// A filter through relations lets a row enter or leave a list when another row changes. This finds such rows.

import { getNamedType } from "graphql";
import type { Layout } from "../../database/types.js";
import type { ApiTable, Column, Relation } from "../../project/api/catalog.js";
import { conditions } from "../../project/api/choices.js";
import { identifier, join, type SqlFragment, sql } from "../sql/fragment.js";
import { fieldsOf, type Input, itemsOf } from "../sql/input.js";
import type { FilterPlan } from "./types.js";
import { feedRows, parsedRow, tableAfter } from "./versions.js";

/** What a filter reads of one table, and where it goes from there. */
interface Reach {
  table: ApiTable;
  columns: Set<Column>;
  links: { relation: Relation; isForward: boolean; reach: Reach }[];
}

/** Past this many rows in one commit, subscribers are told to query again. */
export const MAX_AFFECTED_ROWS = 20_000;

const COMMIT = sql`$1::bigint`;

function newReach(table: ApiTable): Reach {
  return { table, columns: new Set([table.columns[0]]), links: [] };
}

function explore(reach: Reach, input: Input): Reach {
  for (const item of itemsOf(input)) explore(reach, item);
  if (Array.isArray(input.value)) return reach;
  const isFilter = getNamedType(input.type).name === reach.table.types.filter;
  for (const [name, part] of fieldsOf(input)) {
    const condition = conditions(reach.table).get(name);
    // Under `aggregates`, columns are named outside a filter.
    if (condition?.kind === "column") reach.columns.add(condition.column);
    if (!condition || !isFilter) explore(reach, part);
    else if (condition.kind !== "column") {
      const { relation } = condition;
      const isForward = condition.kind.startsWith("forward");
      const other = newReach(isForward ? relation.target : relation.source);
      (isForward ? reach : other).columns.add(relation.column);
      reach.links.push({ relation, isForward, reach: explore(other, part) });
    }
  }
  return reach;
}

function named({ field }: Column): SqlFragment {
  return identifier(field.column);
}

/** The values of `column` in the rows of which the commit changed something that is read, on either side of it. */
function changedValues(layout: Layout, { table, columns }: Reach, column: Column): SqlFragment {
  const read = sql`row(${join([...columns].map(named))})::text`;
  return sql`select unnest(array_agg(${named(column)}))
    from (select place as _place, version as _version from ${feedRows(layout, table)} and number = ${COMMIT}) _sides,
      ${parsedRow(layout, table, sql`_version`)} _row
    group by _place having count(*) = 1 or count(distinct ${read}) = 2`;
}

/** The values of `column` in the rows from which a changed row is reached. */
function reachingValues(layout: Layout, { table, links }: Reach, column: Column): SqlFragment[] {
  return links.map(({ relation, isForward, reach }) => {
    const [near, far] = isForward ? [relation.column, reach.table.columns[0]] : [table.columns[0], relation.column];
    const values = join([changedValues(layout, reach, far), ...reachingValues(layout, reach, far)], " union ");
    return sql`select ${named(column)} from ${tableAfter(layout, table, COMMIT)} _near
      where ${named(near)} = any (array(${values}))`;
  });
}

function entitiesBeyond({ links }: Reach): string[] {
  return links.flatMap(({ reach }) => [reach.table.entity.name, ...entitiesBeyond(reach)]);
}

/** Undefined if the filter reads only the row's own fields. The statement takes a commit's number, and gives ids. */
export function planRelated(layout: Layout, table: ApiTable, filter: Input): FilterPlan["related"] {
  const reach = explore(newReach(table), filter);
  if (reach.links.length === 0) return undefined;
  const ids = join(reachingValues(layout, reach, table.columns[0]), " union all ");
  const affected = sql`select distinct id::text collate "C" from (${ids}) _ids order by 1 limit ${MAX_AFFECTED_ROWS + 1}`;
  return { entities: [...new Set(entitiesBeyond(reach))], affected: affected.text };
}
