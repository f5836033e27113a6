// A schema that began with one chain and history by height keeps that history when other chains join. Its heights are
// those of the first chain, whose stamps they are: as of a height, each row is as that chain last left it.

import type { Advance } from "./batch.js";
import { writeMetadata } from "./bookkeeping.js";
import { currentTable, historyTable, inSchema, STAMPS_PER_CHAIN } from "./names.js";
import type { Layout, Sql } from "./types.js";

/** A key of a chain's metadata: the lowest height that the chain can be taken back to. */
export const OLDEST_REWIND_KEY = "oldestRewindHeight";

export function countsFirstChain({ history, multiChain }: Layout): boolean {
  return history === "height" && multiChain;
}

/** Drops the first chain's versions that another chain ended, once the first has changed the row again by `floor`. */
export async function dropReplacedByFirstChain(sql: Sql, layout: Layout, floor: number): Promise<void> {
  for (const entity of layout.model.entities) {
    const past = historyTable(layout, entity);
    await sql.query(
      `delete from ${past} v using (
         select id, max(stamp) as last from (
           select id, _block as stamp from ${currentTable(layout, entity)}
           union all select id, unnest(array[_block, _end_block]) from ${past}) stamps
         where stamp <= $1 group by id) changed
       where v.id = changed.id and v._block < changed.last and v._end_block >= ${STAMPS_PER_CHAIN}`,
      [floor],
    );
  }
}

/** The other chains' versions serve only rewinds, so they go with the `dropped` commits that ended them. */
export async function dropOtherChainsHistory(sql: Sql, layout: Layout, dropped: Advance[]): Promise<void> {
  const heights = new Map<string, number>();
  for (const { chainId, after } of dropped) heights.set(chainId, Math.max(after.height, heights.get(chainId) ?? 0));
  heights.delete(layout.chains[0]);
  for (const [chainId, height] of heights) {
    await writeMetadata(sql, layout, chainId, { [OLDEST_REWIND_KEY]: height });
    for (const entity of layout.model.entities) {
      await sql.query(
        `delete from ${historyTable(layout, entity)} v using ${inSchema(layout, "_chains")} c
         where c.chain_id = $1 and v._block >= ${STAMPS_PER_CHAIN}
           and v._end_block - c.ordinal * ${STAMPS_PER_CHAIN} between 0 and $2`,
        [chainId, height],
      );
    }
  }
}
