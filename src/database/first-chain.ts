// A schema that began with one chain and history by height keeps that history when other chains join. Its heights are
// the first chain's. As of a height, each other chain counts up to where it stood when that block was committed.

import type { Batch } from "./batch.js";
import { writeMetadata } from "./bookkeeping.js";
import { inSchema, STAMPS_PER_CHAIN } from "./names.js";
import { type Cut, lostStampSql } from "./restore-rows.js";
import type { Layout, Sql } from "./types.js";

/** A key of a chain's metadata: the lowest height that the chain can be taken back to. */
export const OLDEST_REWIND_KEY = "oldestRewindHeight";

export function countsFirstChain({ history, multiChain }: Layout): boolean {
  return history === "height" && multiChain;
}

/** SQL for an array with each chain's last stamp as of `height`, by ordinal. It is null for one that had not begun. */
function limitsSql(layout: Layout, height: string): string {
  return `(select array_agg(case ordinal when 0 then ${height} else (
      select stamp from ${inSchema(layout, "_chain_positions")} p where p.ordinal = c.ordinal and p.height <= ${height}
      order by p.height desc limit 1) end order by ordinal) from ${inSchema(layout, "_chains")} c)`;
}

/** The SQL condition that the block with this `stamp` had been committed as of `height`. */
export function isCommittedSql(layout: Layout, stamp: string, height: string): string {
  return `coalesce(${stamp} <= (${limitsSql(layout, height)})[(${stamp} / ${STAMPS_PER_CHAIN})::int + 1], false)`;
}

/** Before the batch moves any checkpoint. Records where the other chains stand at the first chain's blocks. */
export async function recordPositions(sql: Sql, layout: Layout, { advances, blocks }: Batch): Promise<void> {
  const own = countsFirstChain(layout) && advances.find(({ chainId }) => chainId === layout.chains[0]);
  if (!own || own.after.height === own.before.height) return;
  // Another chain's block of the same batch counts from the first chain's next one on.
  let height = own.before.height + 1;
  const merged = blocks.flatMap(({ stamp }) => {
    if (stamp >= STAMPS_PER_CHAIN) return { height, stamp };
    height = stamp + 1;
    return [];
  });
  const positions = inSchema(layout, "_chain_positions");
  await sql.query(
    `insert into ${positions} (ordinal, height, stamp)
     select stamp / ${STAMPS_PER_CHAIN}, height, max(stamp) from (
       select $1::bigint as height, ordinal * ${STAMPS_PER_CHAIN} + height as stamp from ${inSchema(layout, "_chains")} where ordinal > 0
       union all select * from unnest($2::bigint[], $3::bigint[])) given
     where height <= $4 and stamp is distinct from (
       select stamp from ${positions} where ordinal = (given.stamp / ${STAMPS_PER_CHAIN})::int order by height desc limit 1)
     group by 1, 2`,
    [own.before.height + 1, merged.map((each) => each.height), merged.map((each) => each.stamp), own.after.height],
  );
}

/** Blocks that another chain indexes again will come after those that the first chain keeps. */
export async function undoPositions(sql: Sql, layout: Layout, cuts: Cut[]): Promise<void> {
  if (!countsFirstChain(layout)) return;
  const positions = inSchema(layout, "_chain_positions");
  for (const cut of cuts) {
    const kept = cut.ordinal * STAMPS_PER_CHAIN + cut.to.height;
    await sql.exec(
      cut.ordinal === 0
        ? `delete from ${positions} where height > ${kept}`
        : `update ${positions} set stamp = ${kept} where ${lostStampSql([cut], "stamp")}`,
    );
  }
}

/** For a history that is to begin at `floor`: no chain may be taken back to before it stood then. */
export async function prunePositions(sql: Sql, layout: Layout, floor: number): Promise<void> {
  const positions = inSchema(layout, "_chain_positions");
  const chains = await sql.query<{ chainId: string; height: number }>(
    `with oldest as (select ordinal, max(height) as height, max(stamp) as stamp from ${positions} where height <= $1 group by 1),
       dropped as (delete from ${positions} p using oldest where p.ordinal = oldest.ordinal and p.height < oldest.height)
     select chain_id as "chainId", (stamp % ${STAMPS_PER_CHAIN})::float8 as height
     from oldest join ${inSchema(layout, "_chains")} using (ordinal)`,
    [floor],
  );
  for (const { chainId, height } of chains) await writeMetadata(sql, layout, chainId, { [OLDEST_REWIND_KEY]: height });
}
