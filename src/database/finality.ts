// Commits that are not final yet: what they rest on, and how they become final or are undone.

import type { BlockRef } from "../chain/blocks.js";
import { ChainloomError } from "../common/errors.js";
import type { Advance } from "./batch.js";
import { writeMetadata } from "./bookkeeping.js";
import { readChains } from "./commit-log.js";
import { inSchema } from "./names.js";
import type { Layout, Sql } from "./types.js";
import { applyUndo, type Commit, planUndo, readCommits, type Undo } from "./undo.js";

interface UnfinalizedCommit {
  number: string;
  advances: Advance[];
}

function witnessOf({ advances }: Pick<Commit, "advances">, chainId: string): BlockRef | undefined {
  return advances.find((advance) => advance.chainId === chainId)?.witness;
}

function readUnfinalized(sql: Sql, layout: Layout): Promise<UnfinalizedCommit[]> {
  return sql.query(`select number, advances from ${inSchema(layout, "_commits")} where not final order by number`);
}

/** The blocks that a chain's stored data rests on, oldest first. */
export async function readKnownBlocks(sql: Sql, layout: Layout, chainId: string): Promise<BlockRef[]> {
  const final = (await readChains(sql, layout)).get(chainId)?.finalAnchor;
  const witnesses = (await readUnfinalized(sql, layout)).flatMap((commit) => witnessOf(commit, chainId) ?? []);
  const byHeight = new Map([...(final ? [final] : []), ...witnesses].map((block) => [block.height, block]));
  return [...byHeight.values()].sort((a, b) => a.height - b.height);
}

/** Under the schema's lock. The caller has checked, by hash, that `block` is on the chain that it committed. */
export async function markFinal(sql: Sql, layout: Layout, chainId: string, block: BlockRef): Promise<void> {
  const commits = inSchema(layout, "_commits");
  const settled = await sql.query<UnfinalizedCommit>(
    `select number, advances from ${commits} where not final and exists (
       select from json_array_elements(advances) a where a ->> 'chainId' = $1 and (a -> 'witness' ->> 'height')::bigint <= $2)`,
    [chainId, block.height],
  );
  const advances = settled.map((commit) =>
    commit.advances.map((advance) => (advance.chainId === chainId ? { ...advance, witness: undefined } : advance)),
  );
  await sql.query(
    `with anchored as (update ${inSchema(layout, "_chains")} set final_anchor = $2::text::json where chain_id = $1)
     update ${commits} c set advances = s.advances::json, final = s.final
     from unnest($3::bigint[], $4::text[], $5::boolean[]) s (number, advances, final) where c.number = s.number`,
    [
      chainId,
      JSON.stringify({ height: block.height, hash: block.hash }),
      settled.map(({ number }) => number),
      advances.map((list) => JSON.stringify(list)),
      advances.map((list) => list.every(({ witness }) => !witness)),
    ],
  );
  await writeMetadata(sql, layout, chainId, { lastFinalizedVerifiedHeight: block.height });
}

/** Under the schema's lock. Undoes the chain's commits that rest on a block above `height`. False if there are none. */
export async function undoUnfinalized(
  sql: Sql,
  layout: Layout,
  cause: { chainId: string; reason: "reorg" | "stopped" },
  height: number,
): Promise<boolean> {
  const isOrphaned = (commit: Pick<Commit, "advances">): boolean =>
    (witnessOf(commit, cause.chainId)?.height ?? -1) > height;
  const first = (await readUnfinalized(sql, layout)).find(isOrphaned);
  if (!first) return false;
  const commits = readCommits(sql, layout, Number(first.number), true);
  await applyUndo(sql, layout, await planUndo(commits, isOrphaned), cause);
  return true;
}

/** Under the schema's lock. `ancestor` is the newest known block that is still canonical. */
export async function undoReorg(sql: Sql, layout: Layout, chainId: string, ancestor?: BlockRef): Promise<boolean> {
  const final = (await readChains(sql, layout)).get(chainId)?.finalAnchor;
  if (final && (!ancestor || ancestor.height < final.height)) {
    throw new ChainloomError(
      "reorg-too-deep",
      `Chain ${chainId} no longer has block ${final.height} (${final.hash}), which was taken as final, so the fork is ` +
        "deeper than what can be undone. Nothing was changed. Check that the endpoints serve the right chain; if they " +
        "do, raise network.finalityDepth and reindex.",
    );
  }
  return undoUnfinalized(sql, layout, { chainId, reason: "reorg" }, ancestor?.height ?? -1);
}

/** Whether a reorg on some chain could still take back a commit of one of these. */
export async function mayStillBeUndone(sql: Sql, layout: Layout, chainIds: string[]): Promise<boolean> {
  const [first] = await readUnfinalized(sql, layout);
  if (!first) return false;
  const commits = readCommits(sql, layout, Number(first.number), true);
  const reachesOne = ({ checkpoints }: Undo): boolean => chainIds.some((chainId) => checkpoints.has(chainId));
  return reachesOne(await planUndo(commits, ({ advances }) => advances.some(({ witness }) => witness), reachesOne));
}

export async function markEnded(sql: Sql, layout: Layout, chainIds: string[]): Promise<void> {
  await sql.query(`update ${inSchema(layout, "_chains")} set progress = 'ended' where chain_id = any($1)`, [chainIds]);
}
