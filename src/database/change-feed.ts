// The changes made at the head of the chains, for subscribers. Polling works on a replica and behind a pooler.

import type { Writes } from "./batch.js";
import { inSchema } from "./names.js";
import type { Layout, Sql } from "./types.js";

export interface LiveChanges {
  /** Pass it as `after` next time. */
  newest: number;
  /** Some changes after `after` had already been pruned. */
  missed: boolean;
  /** Oldest first. A backfill's commits are left out. */
  changes: ({ entity: string } & Writes)[];
}

/** Without `after`, only tells where the log stands. */
export async function readLiveChanges(
  sql: Pick<Sql, "query">,
  layout: Pick<Layout, "schema">,
  entities: string[],
  after?: number,
): Promise<LiveChanges> {
  const rows = await sql.query<{ newest: string; pruned: string; entity: string | null; writes: string | null }>(
    `select newest, pruned, entity, writes from ${inSchema(layout, "_log")}
     left join (${inSchema(layout, "_commits")} join ${inSchema(layout, "_changes")} using (number))
       on number > $1 and live and writes is not null and entity = any($2)
     order by number, entity`,
    [after ?? null, entities],
  );
  return {
    newest: Number(rows[0].newest),
    missed: after !== undefined && after < Number(rows[0].pruned),
    changes: rows.flatMap(({ entity, writes }) =>
      entity && writes ? { entity, ...(JSON.parse(writes) as Writes) } : [],
    ),
  };
}
