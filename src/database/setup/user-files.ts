// The project's views and named queries, which the query service finds in the database.

import { inSchema } from "../names.js";
import type { Layout, Sql } from "../types.js";
import { dropUserSql, installUserSql } from "../user-sql.js";
import { saveGrants } from "./manual-grants.js";
import { detachPromotions, writePromotion } from "./promoted-views.js";

export interface UserFiles {
  /** File name to text, of sql/views/*.sql and of graphql/*.graphql. */
  views: Record<string, string>;
  namedQueries: Record<string, string>;
}

/** Frees the tables of our views, so that they can be altered. The result makes views of `files`, with the old grants. */
export async function detachViews(
  sql: Sql,
  { schema }: Layout,
): Promise<(layout: Layout, files: UserFiles) => Promise<void>> {
  const restoreGrants = await saveGrants(sql, { schema });
  const promotions = await detachPromotions(sql, schema);
  await dropUserSql(sql, schema);
  return async (layout, files) => {
    await installUserFiles(sql, layout, files);
    await restoreGrants();
    for (const promotion of promotions) await writePromotion(sql, promotion, layout);
  };
}

export async function installUserFiles(sql: Sql, layout: Layout, files: UserFiles): Promise<void> {
  await sql.query(`update ${inSchema(layout, "_schema")} set named_queries = $1::text::json`, [
    JSON.stringify(files.namedQueries),
  ]);
  if (Object.keys(files.views).length > 0) await installUserSql(sql, layout, files.views);
}
