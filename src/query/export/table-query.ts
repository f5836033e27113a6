// The SQL that reads one entity for an export, by the same rules of history as the API.

import { GraphQLSchema } from "graphql";
import { VERSION } from "../../common/version.js";
import type { Layout } from "../../database/types.js";
import type { ApiTable } from "../../project/api/catalog.js";
import { DEFAULT_SETTINGS } from "../settings.js";
import { join, sql, trusted } from "../sql/fragment.js";
import { pointChecks } from "../sql/history.js";
import { columnValue, fromClause, idOf, rowsOf } from "../sql/rows.js";
import { type Scope, Statement } from "../sql/statement.js";
import type { Format } from "./types.js";

export interface TableQuery {
  /** Gives `values` for each row: a JSON list of texts. */
  rows: string;
  /** Gives `refusal`: null if history can answer for the point, and otherwise "!" and the reason. */
  check?: string;
}

export function tableQuery(layout: Layout, table: ApiTable, format: Format, at: number | undefined): TableQuery {
  const settings = { ...DEFAULT_SETTINGS, version: VERSION };
  const environment = { layout, settings, schema: new GraphQLSchema({}), rootFields: new Map(), tables: new Map() };
  const statement = new Statement(environment, { fragments: {}, variables: {} }, false);
  const point = at === undefined ? undefined : trusted(`'${at}'::bigint`);
  const scope: Scope = { statement, path: [], times: 1, point, points: new Map() };
  const rows = rowsOf(scope, table);
  const values = table.columns.map((column) => format.select(columnValue(scope, rows, column)));
  return {
    rows: sql`select to_json(array[${join(values)}]) as values ${fromClause(rows)} order by ${idOf(rows)}`.text,
    check: point && sql`select coalesce(${join(pointChecks(layout, point, [table.entity.name]))}) as refusal`.text,
  };
}
