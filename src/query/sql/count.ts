// The number of rows, without reading them where that can be helped.

import { rowCountSql } from "../../database/row-counts.js";
import { type SqlFragment, sql, trusted } from "./fragment.js";
import { fromClause, type Rows } from "./rows.js";
import type { Scope } from "./statement.js";
import { splitAtPoint } from "./writing-order.js";

function counted(rows: Rows): SqlFragment {
  return sql`(select count(*) ${fromClause(rows)})`;
}

export function countOf(scope: Scope, rows: Rows): SqlFragment {
  const { layout } = scope.statement.environment;
  if (!rows.isWhole || layout.format < 2) return counted(rows);
  const present = trusted(rowCountSql(layout, rows.table.entity));
  if (!scope.point) return present;
  const split = splitAtPoint(scope, rows);
  if (!split) return counted(rows);
  const { isLate, before, after, replaced } = split;
  return sql`(case when ${isLate} then ${present} - ${counted(after)} else ${counted(before)} end + ${counted(replaced)})`;
}
