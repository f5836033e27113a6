// Takes commits back: those named, and all that depend on them. Reorgs and rewinds both end here.

import { type Advance, type Checkpoint, type Reads, writtenIds } from "./batch.js";
import { entityNamed } from "./columns.js";
import { appendToLog, type LogEntry, moveCheckpoint, readChains } from "./commit-log.js";
import { undoPositions } from "./first-chain.js";
import { inSchema } from "./names.js";
import { undoOutOfOrder } from "./out-of-order.js";
import { restoreRows } from "./restore-rows.js";
import type { Layout, Sql } from "./types.js";
import { beginFeedEntry, endFeedEntry } from "./write-feed.js";
import { WriteSet } from "./write-set.js";

export interface Commit {
  number: number;
  advances: Advance[];
  details: LogEntry["details"];
}

export interface Undo {
  commits: number[];
  /** Where each affected chain goes back to. */
  checkpoints: Map<string, Checkpoint>;
  writeSet: WriteSet;
}

const ANY_ROW: Reads = { ids: [], values: {}, all: true };

/** A backfill's commit can list megabytes of ids, and the log can hold millions of commits. */
const COMMITS_AT_ONCE = { exact: 16, rough: 1000 };

type StoredCommit = Pick<LogEntry, "advances" | "touched"> & { number: string; details: Commit["details"] | null };

/** The commits that are not undone, from number `first` on, oldest first. Without `exact`, they tell only their entities. */
export async function* readCommits(sql: Sql, layout: Layout, first: number, exact: boolean): AsyncGenerator<Commit> {
  const limit = COMMITS_AT_ONCE[exact ? "exact" : "rough"];
  for (let from = first; ; ) {
    const rows = await sql.query<StoredCommit>(
      `select number, advances, touched,
         (select json_agg(json_build_object('entity', entity, 'writes', writes::json, 'reads', reads::json))
          from ${inSchema(layout, "_changes")} d where $2 and d.number = c.number) as details
       from ${inSchema(layout, "_commits")} c where number >= $1 and not undo order by number limit $3`,
      [from, exact, limit],
    );
    for (const row of rows)
      yield { number: Number(row.number), advances: row.advances, details: detailsOf(row, exact) };
    if (rows.length < limit) return;
    from = Number(rows[limit - 1].number) + 1;
  }
}

function detailsOf({ touched, details }: StoredCommit, exact: boolean): Commit["details"] {
  if (exact) {
    return (details ?? []).map(({ entity, writes, reads }) => ({
      entity,
      writes: writes ?? undefined,
      reads: reads ?? undefined,
    }));
  }
  return [
    ...touched.written.map((entity) => ({ entity, writes: null })),
    ...touched.read.map((entity) => ({ entity, reads: ANY_ROW })),
  ];
}

/** A commit depends on an earlier one if it follows it on its chain, or read or wrote what that one changed. */
export async function planUndo(
  commits: AsyncIterable<Commit>,
  isWrong: (commit: Commit) => boolean,
  isEnough?: (undo: Undo) => boolean,
): Promise<Undo> {
  const undo: Undo = { commits: [], checkpoints: new Map(), writeSet: new WriteSet() };
  const touchesUndone = ({ entity, writes, reads }: Commit["details"][number]): boolean => {
    if (reads && undo.writeSet.meets(entity, reads)) return true;
    return (
      writes !== undefined && undo.writeSet.meets(entity, writes ? { ids: writtenIds(writes), values: {} } : ANY_ROW)
    );
  };
  for await (const commit of commits) {
    const follows = commit.advances.some(({ chainId }) => undo.checkpoints.has(chainId));
    if (!follows && !isWrong(commit) && !commit.details.some(touchesUndone)) continue;
    undo.commits.push(commit.number);
    for (const { chainId, before } of commit.advances) {
      if (!undo.checkpoints.has(chainId)) undo.checkpoints.set(chainId, before);
    }
    for (const { entity, writes } of commit.details) if (writes !== undefined) undo.writeSet.add(entity, writes);
    if (isEnough?.(undo)) break;
  }
  return undo;
}

/** To be called under the schema's lock. `cause` names the chain that the undo began with. */
export async function applyUndo(
  sql: Sql,
  layout: Layout,
  { commits, checkpoints, writeSet }: Undo,
  cause: { chainId: string; reason: "reorg" | "rewind" | "stopped" },
): Promise<void> {
  const table = (name: string): string => inSchema(layout, name);
  const chains = [...(await readChains(sql, layout)).values()];
  const cuts = chains.flatMap(({ chainId, ordinal, checkpoint }) => {
    const to = checkpoints.get(chainId);
    return to ? [{ chainId, ordinal, from: checkpoint, to }] : [];
  });

  const details: LogEntry["details"] = [];
  // A fork keeps the commits of entities that it left out.
  const changed = writeSet.changed().filter(([name]) => layout.model.entities.some((entity) => entity.name === name));
  const [{ newest }] = await sql.query<{ newest: string }>(`select newest from ${table("_log")}`);
  const number = Number(newest) + 1;
  await beginFeedEntry(sql, layout, { number, changed });
  for (const [entity, ids] of changed) {
    const writes = await restoreRows(sql, layout, entityNamed(layout.model, entity), cuts, ids);
    if (writes) details.push({ entity, writes });
  }
  await endFeedEntry(sql, layout, { number, changed });
  await undoOutOfOrder(sql, layout, cuts, changed);
  await undoPositions(sql, layout, cuts);
  for (const { chainId, from, to } of cuts) {
    await moveCheckpoint(sql, layout, chainId, to, { progress: "behind", final: false });
    await sql.query(
      `with dropped as (delete from ${table("_sources")} where chain_id = $1 and start_block > $3)
       insert into ${table("_rollbacks")} (chain_id, from_height, to_height, reason)
       select $1, $2::bigint, $3::bigint, $4 where $2::bigint > $3::bigint`,
      [chainId, from.height, to.height, chainId === cause.chainId ? cause.reason : "dependency"],
    );
  }

  // The undone commits' own changes stay on record, for caches that have not seen them yet.
  await sql.query(`update ${table("_commits")} set undo = true, final = true where number = any($1::bigint[])`, [
    commits,
  ]);
  const touched = { read: [], written: changed.map(([entity]) => entity) };
  await appendToLog(sql, layout, { number, undo: true, advances: [], touched, details });
  // With ids missing from the record, every cache has to start over.
  if (details.length < changed.length) await sql.query(`update ${table("_log")} set pruned = $1`, [number]);
}
