// Drops, oldest first, what no reorg, cache, subscriber or query can need any more.

import type { Advance } from "./batch.js";
import { readChains } from "./commit-log.js";
import { undoUnfinalized } from "./finality.js";
import { countsFirstChain, isCommittedSql, prunePositions } from "./first-chain.js";
import { historyTable, inSchema, STAMPS_PER_CHAIN, versionColumns } from "./names.js";
import type { Layout, Sql } from "./types.js";
import { pruneFeed } from "./write-feed.js";

const ROLLBACKS_KEPT = "30 days";
/** A chain that has been silent for this long, while the others made this many commits, loses its unfinalized ones. */
const MAX_SILENCE = "30 minutes";
const MAX_PINNED_COMMITS = 1000;
/** Dropping old history reads the history tables whole, so it waits until this share of the retention is due. */
const RETENTION_STEP = 0.1;

/** Under the schema's lock. `retention` is in blocks or in seconds, as the history is. */
export async function prune(sql: Sql, layout: Layout, retention?: number): Promise<void> {
  await undoStoppedChain(sql, layout);
  await pruneFeed(sql, layout);
  const table = (name: string): string => inSchema(layout, name);
  const [row] = await sql.query<{ horizon: string; cleared: string }>(
    `select cleared, least(newest,
       (select min(number) - 1 from ${table("_commits")} where not final),
       (select min(coalesce(oldest_needed, 0)) from ${table("_leases")} where expires_at > clock_timestamp())) as horizon
     from ${table("_log")}`,
  );
  const [cleared, horizon] = [Number(row.cleared), Number(row.horizon)];
  if (horizon > cleared) {
    // With history on, a commit that touched rows or moved a cron cursor stays, without its ids, as a place to rewind to.
    const dropped = await sql.query<{ undo: boolean; advances: Advance[] }>(
      `with moved as (update ${table("_log")} set cleared = $2, pruned = greatest(pruned, $2)),
         reported as (delete from ${table("_rollbacks")} where hook_done and made_at < now() - interval '${ROLLBACKS_KEPT}'),
         details as (delete from ${table("_changes")} where number > $1 and number <= $2)
       delete from ${table("_commits")} where number > $1 and number <= $2
         and ($3 or undo or touched::text = '{"read":[],"written":[]}' and not exists (
           select from json_array_elements(advances) a
           where a -> 'before' ->> 'mappingState' <> a -> 'after' ->> 'mappingState'))
       returning undo, advances`,
      [cleared, horizon, layout.history === "off"],
    );
    const advances = dropped.flatMap((commit) => (commit.undo ? [] : commit.advances));
    if (layout.history === "off") await dropUndoVersions(sql, layout, advances);
  }
  if (layout.history !== "off" && retention !== undefined) await dropOldHistory(sql, layout, retention);
}

async function deleteVersions(sql: Sql, layout: Layout, condition: string): Promise<void> {
  await sql.exec(
    layout.model.entities.map((entity) => `delete from ${historyTable(layout, entity)} where ${condition}`).join(";"),
  );
}

async function dropUndoVersions(sql: Sql, layout: Layout, settled: Advance[]): Promise<void> {
  const heights = new Map<string, number>();
  for (const { chainId, after } of settled) heights.set(chainId, Math.max(after.height, heights.get(chainId) ?? 0));
  const ranges = [...(await readChains(sql, layout)).values()].flatMap(({ chainId, ordinal }) => {
    const [first, height] = [ordinal * STAMPS_PER_CHAIN, heights.get(chainId)];
    return height === undefined ? [] : `_end_block between ${first} and ${first + height}`;
  });
  if (ranges.length > 0) await deleteVersions(sql, layout, ranges.join(" or "));
}

async function dropOldHistory(sql: Sql, layout: Layout, retention: number): Promise<void> {
  const table = (name: string): string => inSchema(layout, name);
  const [point, span] = layout.history === "time" ? ["time", retention * 1000] : ["height", retention];
  const pointOf = (side: string): string => `coalesce((a -> '${side}' ->> '${point}')::bigint, 0)`;
  const counted = countsFirstChain(layout) ? layout.chains.slice(0, 1) : null;
  const isCounted = (chainId: string): string => `coalesce(${chainId} = any($2::text[]), true)`;
  // Whatever a reorg could still undo keeps its versions. A chain that has ended holds no other back.
  const [row] = await sql.query<{ history_from: string; floor: string | null }>(
    `select history_from, least(
       (select coalesce(min(coalesce(${point}, 0)) filter (where progress <> 'ended'), max(${point})) - $1 from ${table("_chains")}
        where ${isCounted("chain_id")}),
       (select min(${pointOf("before")}) - 1 from ${table("_commits")}, json_array_elements(advances) a
        where number > cleared and not undo and ${isCounted("a ->> 'chainId'")})) as floor
     from ${table("_log")}`,
    [span, counted],
  );
  const floor = Number(row.floor);
  if (floor - Number(row.history_from) <= span * RETENTION_STEP) return;
  const isPast = counted
    ? isCommittedSql(layout, "_end_block", `${floor}::bigint`)
    : `${versionColumns(layout).to} < ${floor}`;
  await deleteVersions(sql, layout, isPast);
  if (counted) await prunePositions(sql, layout, floor);
  // Oldest first, without gaps: a rewind must see every later commit, also those of a chain that was behind in time.
  await sql.query(
    `with moved as (update ${table("_log")} set history_from = $1 returning cleared)
     delete from ${table("_commits")} using moved where number <= least(cleared, (
       select number - 1 from ${table("_commits")}, json_array_elements(advances) a
       where ${pointOf("after")} >= $1 and ${isCounted("a ->> 'chainId'")} order by number limit 1))`,
    [floor, counted],
  );
}

/**
 * Until a chain's commits are final, everyone keeps undo records. One that has stopped must not make that endless.
 * If its node only indexed the same blocks again the last time, another undo would just throw the others' work away.
 */
async function undoStoppedChain(sql: Sql, layout: Layout): Promise<void> {
  if (!layout.multiChain) return;
  const [stopped] = await sql.query<{ chain_id: string }>(
    `select a ->> 'chainId' as chain_id
     from ${inSchema(layout, "_commits")}, json_array_elements(advances) a
     where not final and a -> 'witness' is not null group by 1
     having max(made_at) < now() - interval '${MAX_SILENCE}'
       and max(number) < (select newest from ${inSchema(layout, "_log")}) - ${MAX_PINNED_COMMITS}
     except select chain_id from ${inSchema(layout, "_rollbacks")} join ${inSchema(layout, "_chains")} using (chain_id)
     where reason = 'stopped' and from_height >= height`,
  );
  if (stopped) await undoUnfinalized(sql, layout, { chainId: stopped.chain_id, reason: "stopped" }, -1);
}
