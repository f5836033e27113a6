// Takes all chains back to one time. A rewind drops whole commits, and every commit that may have built on them. Where
// the chains kept the order of time, no earlier block did, so each can be cut at its exact block.

import { ChainloomError } from "../common/errors.js";
import type { Advance, Checkpoint } from "../database/batch.js";
import { readChains } from "../database/commit-log.js";
import { inSchema } from "../database/names.js";
import { tracksOrder } from "../database/out-of-order.js";
import { missingHistory } from "../database/rewind.js";
import type { Layout, Sql } from "../database/types.js";
import { applyUndo } from "../database/undo.js";
import { WriteSet } from "../database/write-set.js";

/** True if it is known that no block up to this time built on a later one. */
export async function isInOrderAt(sql: Sql, layout: Layout, timeMs: number): Promise<boolean> {
  if (!tracksOrder(layout) || layout.format < 2) return false;
  const spans = await sql.query(`select from ${inSchema(layout, "_out_of_order")} where during @> $1::bigint limit 1`, [
    timeMs,
  ]);
  return spans.length === 0;
}

/** `heights` are each chain's last blocks up to `timeMs`. False, with nothing changed, if a cron handler's tick is in the way. */
export async function cutAtTime(
  sql: Sql,
  layout: Layout,
  heights: Map<string, number>,
  timeMs: number,
): Promise<boolean> {
  const commits = inSchema(layout, "_commits");
  const advancesWhere = (side: string, comparison: string): string =>
    `select from json_array_elements(advances) a
     where (a -> '${side}' ->> 'height')::bigint ${comparison} ($1::text::json ->> (a ->> 'chainId'))::bigint`;
  const limits = JSON.stringify(Object.fromEntries(heights));

  const checkpoints = new Map<string, Checkpoint>();
  for (const { chainId, checkpoint } of (await readChains(sql, layout)).values()) {
    const height = heights.get(chainId) ?? checkpoint.height;
    if (height >= checkpoint.height) continue;
    const [next] = await sql.query<{ a: Advance }>(
      `select a from ${commits}, json_array_elements(advances) a
       where not undo and a ->> 'chainId' = $1 and (a -> 'after' ->> 'height')::bigint > $2 order by number limit 1`,
      [chainId, height],
    );
    const { before, after } = next?.a ?? { before: checkpoint, after: checkpoint };
    if (before.height < height && JSON.stringify(before.mappingState) !== JSON.stringify(after.mappingState))
      return false;
    checkpoints.set(chainId, { height, anchor: null, time: timeMs, mappingState: before.mappingState });
  }
  if (checkpoints.size === 0) return true;
  const missing = await missingHistory(sql, layout, checkpoints);
  if (missing) throw new ChainloomError("cannot-fork", `${missing} Nothing was changed. Choose a later point.`);

  const clamp = (chainId: string, checkpoint: Checkpoint): Checkpoint => {
    const cut = checkpoints.get(chainId);
    return cut && checkpoint.height > cut.height ? cut : checkpoint;
  };
  const goesBeyond = `not undo and exists (${advancesWhere("after", ">")})`;
  await sql.query(
    `update ${commits} set undo = true, final = true where ${goesBeyond} and not exists (${advancesWhere("before", "<")})`,
    [limits],
  );
  const split = await sql.query<{ number: string; advances: Advance[] }>(
    `select number, advances from ${commits} where ${goesBeyond}`,
    [limits],
  );
  const clamped = split.map(({ advances }) =>
    JSON.stringify(
      advances.map((a) => ({ ...a, before: clamp(a.chainId, a.before), after: clamp(a.chainId, a.after) })),
    ),
  );
  await sql.query(
    `update ${commits} c set advances = s.advances::json from unnest($1::bigint[], $2::text[]) s (number, advances) where c.number = s.number`,
    [split.map(({ number }) => number), clamped],
  );
  const writeSet = new WriteSet();
  for (const { name } of layout.model.entities) writeSet.add(name, null);
  await applyUndo(
    sql,
    layout,
    { commits: [], checkpoints, writeSet },
    { chainId: [...checkpoints.keys()][0], reason: "rewind" },
  );
  return true;
}
