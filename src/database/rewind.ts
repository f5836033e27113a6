import { ChainloomError } from "../common/errors.js";
import type { Advance, Checkpoint } from "./batch.js";
import { lockSchema } from "./bookkeeping.js";
import { readChains } from "./commit-log.js";
import { OLDEST_REWIND_KEY } from "./first-chain.js";
import { inSchema, metadataTable } from "./names.js";
import { upgradeFormat } from "./setup/format.js";
import type { Connection, Layout, Sql } from "./types.js";
import { applyUndo, type Commit, planUndo, readCommits } from "./undo.js";

function refuse(reason: string): never {
  throw new ChainloomError("cannot-rewind", `${reason} Nothing was changed.`);
}

/**
 * Takes a chain back to `height`, with whatever other chains built on it since. Running nodes notice and replay.
 * Returns the height reached, which is lower where a commit cannot be split: one of several chains, or with a cron tick.
 */
export async function rewindChain(
  connection: Connection,
  layout: Layout,
  chainId: string,
  height: number,
): Promise<number> {
  if (layout.history === "off") refuse(`Schema "${layout.schema}" keeps no history, so it can only be indexed anew.`);
  return connection.transaction(async (sql) => {
    await lockSchema(sql, layout.schema);
    await upgradeFormat(sql, layout.schema);
    const current = (await readChains(sql, layout)).get(chainId)?.checkpoint;
    if (!current) refuse(`Schema "${layout.schema}" has no chain ${chainId}.`);
    if (!Number.isSafeInteger(height) || height < 0 || height > current.height) {
      refuse(`Cannot rewind chain ${chainId} to block ${height}: it is indexed up to block ${current.height}.`);
    }
    if (height === current.height) return height;

    const commits = inSchema(layout, "_commits");
    const advanceOf = ({ advances }: Pick<Commit, "advances">): Advance | undefined =>
      advances.find((each) => each.chainId === chainId);
    const isLost = (commit: Commit): boolean => (advanceOf(commit)?.after.height ?? -1) > height;
    const kept = await readLastKept(sql, layout, chainId, height);
    const undo = await planUndo(readCommits(sql, layout, kept.number + 1, false), isLost);
    const [first] = await sql.query<Pick<Commit, "advances">>(`select advances from ${commits} where number = $1`, [
      undo.commits[0] ?? null,
    ]);
    const { before, after } = (first && advanceOf(first)) ?? { before: current, after: current };
    const sameState = JSON.stringify(before.mappingState) === JSON.stringify(after.mappingState);
    const splits = first?.advances.length === 1 && before.height < height && sameState;
    // The log has no commits for blocks that touched no row, so `height` can also lie in a gap.
    if (splits || before.height > height) {
      const time = splits ? before.time : kept.time;
      const start = (await storedHeight(sql, layout, chainId, "startHeight")) ?? 1;
      undo.checkpoints.set(chainId, { ...before, height: Math.max(height, start - 1), anchor: null, time });
    }
    if (first && splits) {
      const advances = [{ ...first.advances[0], after: undo.checkpoints.get(chainId) }];
      await sql.query(`update ${commits} set advances = $2::text::json where number = $1`, [
        undo.commits.shift(),
        JSON.stringify(advances),
      ]);
    }
    const missing = await missingHistory(sql, layout, undo.checkpoints);
    if (missing) refuse(`${missing} Choose a later block.`);
    await applyUndo(sql, layout, undo, { chainId, reason: "rewind" });
    return undo.checkpoints.get(chainId)?.height ?? height;
  });
}

/** The chain's newest commit that ends at or below `height`, or number 0 if the log has none. */
async function readLastKept(
  sql: Sql,
  layout: Layout,
  chainId: string,
  height: number,
): Promise<{ number: number; time: number | null }> {
  const [row] = await sql.query<{ number: string; time: number | null }>(
    `select number, a -> 'after' -> 'time' as time from ${inSchema(layout, "_commits")}, json_array_elements(advances) a
     where not undo and a ->> 'chainId' = $1 and (a -> 'after' ->> 'height')::bigint <= $2 order by number desc limit 1`,
    [chainId, height],
  );
  return { number: Number(row?.number ?? 0), time: row?.time ?? null };
}

async function storedHeight(sql: Sql, layout: Layout, chainId: string, key: string): Promise<number | undefined> {
  const rows = await sql.query<{ value: number }>(
    `select value from ${metadataTable(layout, chainId)} where key = $1`,
    [key],
  );
  return rows[0]?.value;
}

/** Why these chains cannot go back to these checkpoints, if they cannot. */
export async function missingHistory(
  sql: Sql,
  layout: Layout,
  checkpoints: Map<string, Pick<Checkpoint, "height" | "time">>,
): Promise<string | undefined> {
  const [row] = await sql.query<{ history_from: string }>(`select history_from from ${inSchema(layout, "_log")}`);
  const oldest = Number(row.history_from);
  const byTime = layout.history === "time";
  for (const [chainId, { height, time }] of checkpoints) {
    if (byTime ? (time ?? 0) < oldest : height < oldest && chainId === layout.chains[0]) {
      return `History is kept only from ${byTime ? new Date(oldest).toISOString() : `block ${oldest}`} on.`;
    }
    const floor = (await storedHeight(sql, layout, chainId, OLDEST_REWIND_KEY)) ?? 0;
    if (height < floor) return `Chain ${chainId} can go back only as far as block ${floor}.`;
  }
  return undefined;
}
