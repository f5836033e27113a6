// Refuses a time at which an entity's history is not a true snapshot. `database/out-of-order.ts` records those times.

import { doubtfulEntitiesSql, EVERY_ENTITY, tracksOrder } from "../../database/out-of-order.js";
import type { Layout } from "../../database/types.js";
import { bookkeeping, join, literal, type SqlFragment, sql, trusted } from "./fragment.js";

/** How many spans on either side are joined, where they touch, into the one that the message names. */
const MAX_JOINED_SPANS = 1000;

const REMEDY = literal(
  'Ask for a time outside that span, or run "chainloom reindex --wipe" and index all chains in one process, ' +
    "with --ordered to keep the order at the head too.",
);

/** Null if the history of all these entities is true at the point, and otherwise "!" and the reason. */
export function orderCheck(layout: Layout, point: SqlFragment, entities: string[]): SqlFragment[] {
  if (!tracksOrder(layout) || entities.length === 0) return [];
  const names = join([EVERY_ENTITY, ...entities].map(literal));
  if (layout.format < 2) return [unknownOrder(layout, point, names)];
  const spans = bookkeeping(layout, "_out_of_order");
  const near = (side: SqlFragment): SqlFragment =>
    sql`(select during from ${spans} where entity = hit.entity and ${side} limit ${MAX_JOINED_SPANS})`;
  const joined = sql`select unnest(range_agg(during)) as span from (select hit.during
    union all ${near(sql`upper(during) > ${point} order by upper(during)`)}
    union all ${near(sql`upper(during) <= ${point} order by upper(during) desc`)}) near`;
  return [
    sql`(select concat('!History', ' of ' || nullif(hit.entity, ${literal(EVERY_ENTITY)}), ' is not a true snapshot from timestamp ', lower(span), ' to ',
        upper(span) - 1, ': there, chains did not use their shared rows in the order of time. ', ${REMEDY})
      from (select entity, during from ${spans}
        where during @> ${point} and entity in (${names}) limit 1) hit, lateral (${joined}) joined
      where span @> ${point})`,
  ];
}

/** For a schema that no node has upgraded yet. */
function unknownOrder(layout: Layout, point: SqlFragment, names: SqlFragment): SqlFragment {
  return sql`(select concat('!History may not be a true snapshot from timestamp 0 to ', max(time) - 1,
      ': an earlier Chainloom did not record whether chains used their shared rows in the order of time. ', ${REMEDY})
    from ${bookkeeping(layout, "_chains")} having max(time) > ${point}
      and exists (select from (${trusted(doubtfulEntitiesSql(layout))}) found where entity in (${names})))`;
}
