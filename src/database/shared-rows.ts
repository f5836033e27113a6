// What the tables show of chains that share rows, and how chains that turn out to share some are put back in order.

import { readChains } from "./commit-log.js";
import { historyTable, inSchema, STAMPS_PER_CHAIN } from "./names.js";
import { rewindChain } from "./rewind.js";
import type { Connection, Layout, Sql } from "./types.js";

/** A sample is enough, since sharing that it misses shows as a broken order later. */
const MAX_SAMPLED_VERSIONS = 100_000;

/** Each chain's checkpoint height, by chain id. */
export type Heights = Record<string, number>;

export async function readHeights(sql: Sql, layout: Layout): Promise<Heights> {
  const chains = [...(await readChains(sql, layout)).values()];
  return Object.fromEntries(chains.map(({ chainId, checkpoint }) => [chainId, checkpoint.height]));
}

/** The chains that have replaced another's rows, have had theirs replaced, or have broken the order of time. */
export async function readSharingChains(sql: Sql, layout: Layout): Promise<string[]> {
  const stamps = layout.model.entities.map(
    (entity) => `select unnest(array[_block, _end_block])
      from (select _block, _end_block from ${historyTable(layout, entity)} limit ${MAX_SAMPLED_VERSIONS}) sample
      where _block / ${STAMPS_PER_CHAIN} <> _end_block / ${STAMPS_PER_CHAIN}`,
  );
  const rows = await sql.query<{ chain_id: string }>(
    `select chain_id from ${inSchema(layout, "_chains")} where ordinal in (select stamp / ${STAMPS_PER_CHAIN} from (
       ${[`select stamp from ${inSchema(layout, "_out_of_order")}`, ...stamps].join(" union all ")}) stamps)`,
  );
  return rows.map((row) => row.chain_id);
}

/** The earliest time, in Unix ms, at which a block above these heights has broken the order. */
export async function readFirstBreak(sql: Sql, layout: Layout, since: Heights): Promise<number | undefined> {
  const [{ time }] = await sql.query<{ time: number | null }>(
    `select min(lower(during))::float8 as time from ${inSchema(layout, "_chains")}
     join ${inSchema(layout, "_out_of_order")} on stamp < (ordinal::bigint + 1) * ${STAMPS_PER_CHAIN}
       and stamp > ordinal::bigint * ${STAMPS_PER_CHAIN} + ($1::text::json ->> chain_id)::bigint`,
    [JSON.stringify(since)],
  );
  return time ?? undefined;
}

/** Undoes each commit that reaches `time`, but none that was made up to the heights of `since`. */
export async function rewindToTime(
  connection: Connection,
  layout: Layout,
  time: number,
  since: Heights,
): Promise<void> {
  for (const [chainId, floor] of Object.entries(since)) {
    const [{ height }] = await connection.query<{ height: number | null }>(
      `select min((a -> 'before' ->> 'height')::float8) as height
       from ${inSchema(layout, "_commits")}, json_array_elements(advances) a
       where not undo and a ->> 'chainId' = $1 and (a -> 'after' ->> 'time')::bigint >= $2
         and (a -> 'before' ->> 'height')::bigint >= $3`,
      [chainId, time, floor],
    );
    if (height !== null) await rewindChain(connection, layout, chainId, height);
  }
}
