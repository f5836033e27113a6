// Writes the change feed: each changed row before and after its commit. A backfill records only which entities changed.

import { type Batch, unpackIds } from "./batch.js";
import { entityNamed } from "./columns.js";
import { currentTable, inSchema, sqlType } from "./names.js";
import type { Layout, Sql } from "./types.js";

/** What a chain may record in one commit at its head, or in all the commits with which it catches up after a pause. */
const MAX_RECORDED_ROWS = 100_000;
/** A commit of a few blocks near the head is recorded whatever came before it. */
const MAX_HEAD_BLOCKS = 16;
/** How long a cursor lasts. The newest commits stay however old they are. */
const KEPT = "15 minutes";
const MIN_KEPT_COMMITS = 100;

export interface FeedEntry {
  number: number;
  /** Each changed entity with its ids, or with undefined if its rows are not recorded. */
  changed: [entity: string, ids: string[] | undefined][];
}

export async function readFeedAllowance(sql: Sql, layout: Layout, { advances }: Batch): Promise<number> {
  const [{ allowance }] = await sql.query<{ allowance: number }>(
    `select min(feed_allowance) as allowance from ${inSchema(layout, "_chains")} where chain_id = any($1)`,
    [advances.map(({ chainId }) => chainId)],
  );
  return allowance;
}

function countRows({ changes }: Batch): number {
  return Object.values(changes).reduce((sum, { flags }) => sum + flags.length, 0);
}

function keepsUp({ live, blocks }: Batch): boolean {
  return live && blocks.length <= MAX_HEAD_BLOCKS;
}

export function feedEntryOf(batch: Batch, number: number, allowance: number): FeedEntry {
  const isRecorded = countRows(batch) <= (keepsUp(batch) ? MAX_RECORDED_ROWS : allowance);
  const changes = Object.entries(batch.changes);
  return { number, changed: changes.map(([entity, { ids }]) => [entity, isRecorded ? unpackIds(ids) : undefined]) };
}

export async function spendFeedAllowance(sql: Sql, layout: Layout, batch: Batch, allowance: number): Promise<void> {
  const isAtHead = keepsUp(batch) || batch.advances.every(({ atHead }) => atHead);
  const next = isAtHead ? MAX_RECORDED_ROWS : Math.max(0, allowance - countRows(batch));
  if (next === allowance) return;
  await sql.query(`update ${inSchema(layout, "_chains")} set feed_allowance = $2 where chain_id = any($1)`, [
    batch.advances.map(({ chainId }) => chainId),
    next,
  ]);
}

async function recordRows(sql: Sql, layout: Layout, { number, changed }: FeedEntry, isNew: boolean): Promise<void> {
  await Promise.all(
    changed.map(([name, ids]) => {
      const entity = entityNamed(layout.model, name);
      // With `limit`, each id is looked up in the index, whatever the planner believes of the table's size.
      const text = `insert into ${inSchema(layout, "_feed_rows")} (number, entity, place, is_new, id, version)
        select $1, $2, _place, $3, _key, _version from unnest($4::text[]) with ordinality _written (_key, _place),
          lateral (select _stored::text as _version from ${currentTable(layout, entity)} _stored
            where id = _key::${sqlType(layout, entity.fields[0])} limit 1) _found`;
      return ids && sql.query(text, [number, name, isNew, ids]);
    }),
  );
}

/** To be called before the rows are changed. */
export function beginFeedEntry(sql: Sql, layout: Layout, entry: FeedEntry): Promise<void> {
  return recordRows(sql, layout, entry, false);
}

/** To be called after they were changed. */
export async function endFeedEntry(sql: Sql, layout: Layout, entry: FeedEntry): Promise<void> {
  const { number, changed } = entry;
  await Promise.all([
    recordRows(sql, layout, entry, true),
    sql.query(`insert into ${inSchema(layout, "_feed")} (number, row_count, unrecorded) values ($1, $2, $3)`, [
      number,
      changed.reduce((sum, [, ids]) => sum + (ids?.length ?? 0), 0),
      changed.flatMap(([entity, ids]) => (ids ? [] : entity)),
    ]),
  ]);
}

/** Drops the oldest entries, so that those which stay have no gap. */
export async function pruneFeed(sql: Sql, layout: Layout): Promise<void> {
  const feed = inSchema(layout, "_feed");
  await sql.exec(
    `with dropped as (
       delete from ${feed} where number <= least((select max(number) from ${feed}) - ${MIN_KEPT_COMMITS},
         (select min(number) - 1 from ${feed} where made_at > now() - interval '${KEPT}')) returning number)
     delete from ${inSchema(layout, "_feed_rows")} where number = any (array(select number from dropped))`,
  );
}
