import { ChainloomError } from "../common/errors.js";
import type { Advance, Checkpoint } from "./batch.js";
import { lockSchema } from "./bookkeeping.js";
import { readChains } from "./log.js";
import { inSchema, metadataTable } from "./names.js";
import type { Connection, Layout, Sql } from "./types.js";
import { applyUndo, type Commit, planUndo, readCommits } from "./undo.js";

function refuse(reason: string): never {
  throw new ChainloomError("cannot-rewind", `${reason} Nothing was changed.`);
}

/**
 * Takes a chain back to `height`, with whatever other chains built on it since. Running nodes notice and replay.
 * It goes a little further where a commit cannot be split: in ordered mode, and around a cron handler's tick.
 */
export async function rewindChain(
  connection: Connection,
  layout: Layout,
  chainId: string,
  height: number,
): Promise<void> {
  if (layout.history === "off") refuse(`Schema "${layout.schema}" keeps no history, so it can only be indexed anew.`);
  await connection.transaction(async (sql) => {
    await lockSchema(sql, layout.schema);
    const current = (await readChains(sql, layout)).get(chainId)?.checkpoint;
    if (!current) refuse(`Schema "${layout.schema}" has no chain ${chainId}.`);
    if (!Number.isSafeInteger(height) || height < 0 || height > current.height) {
      refuse(`Cannot rewind chain ${chainId} to block ${height}: it is indexed up to block ${current.height}.`);
    }
    if (height === current.height) return;

    const advanceOf = ({ advances }: Commit): Advance | undefined => advances.find((each) => each.chainId === chainId);
    const isLost = (commit: Commit): boolean => (advanceOf(commit)?.after.height ?? -1) > height;
    const commits = await readCommits(sql, layout, 0, false);
    const undo = planUndo(commits, isLost);
    const first = commits.find(isLost);
    const { before, after } = (first && advanceOf(first)) ?? { before: current, after: current };
    const sameState = JSON.stringify(before.mappingState) === JSON.stringify(after.mappingState);
    const splits = first?.advances.length === 1 && before.height < height && sameState;
    // The log has no commits for blocks that touched no row, so `height` can also lie in a gap.
    if (splits || before.height > height) {
      const earlier = commits.filter((commit) => !isLost(commit)).flatMap((commit) => advanceOf(commit) ?? []);
      const time = splits ? before.time : (earlier.at(-1)?.after.time ?? null);
      const start = await startHeight(sql, layout, chainId);
      undo.checkpoints.set(chainId, { ...before, height: Math.max(height, start - 1), anchor: null, time });
    }
    if (first && splits) {
      const advances = [{ ...first.advances[0], after: undo.checkpoints.get(chainId) }];
      undo.commits.shift();
      await sql.query(`update ${inSchema(layout, "_commits")} set advances = $2::text::json where number = $1`, [
        first.number,
        JSON.stringify(advances),
      ]);
    }
    await requireHistory(sql, layout, [...undo.checkpoints.values()]);
    await applyUndo(sql, layout, undo, { chainId, reason: "rewind" });
  });
}

async function startHeight(sql: Sql, layout: Layout, chainId: string): Promise<number> {
  const rows = await sql.query<{ value: number }>(
    `select value from ${metadataTable(layout, chainId)} where key = 'startHeight'`,
  );
  return rows[0]?.value ?? 1;
}

async function requireHistory(sql: Sql, layout: Layout, checkpoints: Checkpoint[]): Promise<void> {
  const [row] = await sql.query<{ history_from: string }>(`select history_from from ${inSchema(layout, "_log")}`);
  const oldest = Number(row.history_from);
  const byTime = layout.history === "time";
  if (checkpoints.some(({ height, time }) => (byTime ? (time ?? 0) : height) < oldest)) {
    refuse(
      `History is kept only from ${byTime ? new Date(oldest).toISOString() : `block ${oldest}`} on. Choose a later block.`,
    );
  }
}
