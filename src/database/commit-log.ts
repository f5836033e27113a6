// The numbered log of commits and undos: where it stands, and adding to it.

import type { BlockRef } from "../chain/blocks.js";
import { ChainloomError } from "../common/errors.js";
import type { Advance, Checkpoint, Reads, RemoteChanges, StoredSource, Writes } from "./batch.js";
import { writeMetadata } from "./bookkeeping.js";
import { inSchema } from "./names.js";
import type { Layout, Sql } from "./types.js";

/** Chain id to epoch, for the chains that one process leads. Each new leader raises the epoch, which is `_chains.writer`. */
export type Epochs = Record<string, number>;

export interface LogState extends RemoteChanges {
  /** Some commit is not final, so those after it must be undoable too. */
  unsettled: boolean;
  /** Each entity that some chain reads, with the fields that rows are looked up by. */
  lookedUp: Record<string, string[]>;
  /** Entities that other chains have locked. */
  locked: string[];
}

export interface ChainRow {
  chainId: string;
  ordinal: number;
  epoch: number;
  checkpoint: Checkpoint;
  finalAnchor: BlockRef | null;
}

export interface LogEntry {
  number: number;
  undo: boolean;
  advances: Advance[];
  /** The entities that it read and wrote. Unlike `details`, this outlives pruning. */
  touched: { read: string[]; written: string[] };
  /** Null stands for any of the entity's rows. */
  details: { entity: string; writes?: Writes | null; reads?: Reads }[];
}

const CHAIN_ROW = `json_build_object('chainId', chain_id, 'ordinal', ordinal, 'epoch', writer, 'finalAnchor', final_anchor,
  'checkpoint', json_build_object('height', height, 'anchor', anchor, 'time', time, 'mappingState', mapping_state))`;

export async function readChains(sql: Sql, layout: Layout): Promise<Map<string, ChainRow>> {
  const rows = await sql.query<{ chain: ChainRow }>(`select ${CHAIN_ROW} as chain from ${inSchema(layout, "_chains")}`);
  return new Map(rows.map(({ chain }) => [chain.chainId, chain]));
}

export function schemaChanged({ schema }: Layout): ChainloomError {
  return new ChainloomError("schema-changed", `Schema "${schema}" was changed by another process.`);
}

interface LogStateRow {
  revision: number;
  newest: string;
  pruned: string;
  looked_up: Record<string, string[]>;
  unsettled: boolean;
  chains: ChainRow[] | null;
  changes: RemoteChanges["changes"] | null;
  locked: string[] | null;
  others: RemoteChanges["others"];
}

/**
 * In one snapshot, what others have written since `after`, with the ids for the `wanted` entities.
 * Throws if the schema has changed or another process has become the leader.
 */
export async function readLogState(
  sql: Sql,
  layout: Layout,
  epochs: Epochs,
  after: number | undefined,
  wanted: string[],
): Promise<LogState> {
  const table = (name: string): string => inSchema(layout, name);
  const [row] = await sql.query<LogStateRow>(
    `select revision, newest, pruned, looked_up,
       exists (select from ${table("_commits")} where not final) as unsettled,
       (select json_agg(${CHAIN_ROW}) from ${table("_chains")} where chain_id = any($1)) as chains,
       (select json_build_object('behind', count(*) filter (where progress = 'behind'),
          'atHead', count(*) filter (where progress = 'head')) from ${table("_chains")} where chain_id <> all($1)) as others,
       (select json_agg(json_build_array(entity, case when entity = any($3) then writes::json end))
        from ${table("_commits")} c join ${table("_changes")} d using (number)
        where c.number > $2 and d.number > $2 and writes is not null
          and (undo or advances -> 0 ->> 'chainId' <> all($1))) as changes,
       (select json_agg(name) from ${table("_leases")}, unnest(claimed_tables) name
        where chain_id <> all($1) and claimed_until > clock_timestamp()) as locked
     from ${table("_schema")}, ${table("_log")}`,
    [Object.keys(epochs), after ?? null, wanted],
  );
  if (row.revision !== layout.revision) throw schemaChanged(layout);
  const chains = row.chains ?? [];
  const lost = Object.keys(epochs).find((id) => chains.find(({ chainId }) => chainId === id)?.epoch !== epochs[id]);
  if (lost) throw new ChainloomError("lease-lost", `Another node has taken over chain ${lost}.`);
  return {
    newest: Number(row.newest),
    missed: after === undefined || after < Number(row.pruned),
    changes: row.changes ?? [],
    checkpoints: Object.fromEntries(chains.map(({ chainId, checkpoint }) => [chainId, checkpoint])),
    others: row.others,
    unsettled: row.unsettled,
    lookedUp: row.looked_up,
    locked: row.locked ?? [],
  };
}

export async function appendToLog(sql: Sql, layout: Layout, entry: LogEntry): Promise<void> {
  const { number, undo, advances, touched, details } = entry;
  const final = advances.every(({ witness }) => !witness);
  const text = (part: object | null | undefined): string | null => JSON.stringify(part) ?? null;
  await Promise.all([
    sql.query(
      `with numbered as (update ${inSchema(layout, "_log")} set newest = $1)
       insert into ${inSchema(layout, "_commits")} (number, undo, final, advances, touched)
       values ($1, $2, $3, $4::text::json, $5::text::json)`,
      [number, undo, final, JSON.stringify(advances), JSON.stringify(touched)],
    ),
    ...details.map(({ entity, writes, reads }) =>
      sql.query(`insert into ${inSchema(layout, "_changes")} (number, entity, writes, reads) values ($1, $2, $3, $4)`, [
        number,
        entity,
        text(writes),
        text(reads),
      ]),
    ),
  ]);
}

export async function moveCheckpoint(
  sql: Sql,
  layout: Layout,
  chainId: string,
  { height, anchor, time, mappingState }: Checkpoint,
  { progress, final, processedBlocks }: { progress: "behind" | "head"; final: boolean; processedBlocks?: number },
): Promise<void> {
  const moved = sql.query(
    `update ${inSchema(layout, "_chains")}
     set height = $2, anchor = $3::text::json, time = $4, mapping_state = $5::text::json, progress = $6,
       final_anchor = case when $7 then coalesce($3::text::json, final_anchor) else final_anchor end
     where chain_id = $1`,
    [chainId, height, anchor && JSON.stringify(anchor), time, JSON.stringify(mappingState), progress, final],
  );
  const published = writeMetadata(sql, layout, chainId, {
    lastProcessedHeight: height,
    lastProcessedTimestamp: Date.now(),
    lastProcessedBlockTimestamp: time ?? undefined,
    processedBlockCount: processedBlocks,
    // The lease's renewals keep it fresh, but at the head they would trail the checkpoint.
    targetHeight: progress === "head" ? height : undefined,
  });
  await Promise.all([moved, published]);
}

export async function addSources(sql: Sql, layout: Layout, chainId: string, sources: StoredSource[]): Promise<void> {
  if (sources.length === 0) return;
  await sql.query(
    `insert into ${inSchema(layout, "_sources")} (chain_id, start_block, template, args)
     select $1, * from unnest($2::bigint[], $3::text[], $4::text[]::json[])`,
    [
      chainId,
      sources.map(({ startBlock }) => startBlock),
      sources.map(({ templateName }) => templateName),
      sources.map(({ args }) => (args ? JSON.stringify(args) : null)),
    ],
  );
}

export function readSources(sql: Sql, layout: Layout, chainId: string): Promise<StoredSource[]> {
  return sql.query(
    `select template as "templateName", args, start_block::float8 as "startBlock" from ${inSchema(layout, "_sources")}
     where chain_id = $1 order by start_block, position`,
    [chainId],
  );
}
