// The project's views and named queries, which the query service finds in the database.

import { inSchema } from "../names.js";
import type { Layout, Sql } from "../types.js";
import { installUserSql } from "../user-sql.js";

export interface UserFiles {
  /** File name to text, of sql/views/*.sql and of graphql/*.graphql. */
  views: Record<string, string>;
  namedQueries: Record<string, string>;
}

export async function installUserFiles(sql: Sql, layout: Layout, files: UserFiles): Promise<void> {
  await sql.query(`update ${inSchema(layout, "_schema")} set named_queries = $1::text::json`, [
    JSON.stringify(files.namedQueries),
  ]);
  if (Object.keys(files.views).length > 0) await installUserSql(sql, layout, files.views);
}
