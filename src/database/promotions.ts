// Stable names. A name is a schema of views, and what it stands for is the comment on its view `_chains`: every role
// can read a comment, so a query service needs no grant to follow the name.

import type { Grant } from "./setup/grants.js";
import type { Sql } from "./types.js";

export const PROMOTION_MARK = "Promoted by Chainloom: ";

export interface Promotion {
  name: string;
  /** The deployment that the name stands for, and the one before it. */
  schema: string;
  previous?: string;
  promotedAt: string;
  /** The views that Chainloom keeps under the name. */
  views: string[];
  /** Grants on views and columns that only an earlier deployment had, for when it is promoted again. */
  dormantGrants: Grant[];
}

export async function readPromotions(sql: Pick<Sql, "query">, name?: string): Promise<Promotion[]> {
  const rows = await sql.query<{ name: string; text: string }>(
    `select nspname::text as name, description as text
     from pg_class c join pg_namespace n on n.oid = relnamespace
       join pg_description d on d.objoid = c.oid and d.classoid = c.tableoid and objsubid = 0
     where relname = '_chains' and relkind = 'v' and starts_with(description, $1) and nspname::text = coalesce($2::text, nspname::text)
     order by 1`,
    [PROMOTION_MARK, name ?? null],
  );
  return rows.map((row) => ({ ...JSON.parse(row.text.slice(PROMOTION_MARK.length)), name: row.name }));
}

/** The deployment that `name` stands for, or else `name` itself. */
export async function resolveName(sql: Pick<Sql, "query">, name: string): Promise<string> {
  return (await readPromotions(sql, name)).at(0)?.schema ?? name;
}
