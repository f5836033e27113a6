// With history by time, the state as of T is true only if no block up to T built on a block after T. A commit that
// reads or replaces a version newer than its first block records the span of time in between, and queries refuse it.

import pg from "pg";
import type { Entity } from "../project/model.js";
import { type Batch, HAS_ROW, type Reads, unpackIds, unpackReads } from "./batch.js";
import { entityNamed } from "./columns.js";
import { lookupIndexes, requireIndexes } from "./deferred-indexes.js";
import { currentTable, historyTable, inSchema, quote, STAMPS_PER_CHAIN, sqlType } from "./names.js";
import { type TableIndex, versionsIndex } from "./setup/ddl.js";
import type { Layout, Sql } from "./types.js";

/** In place of an entity's name. */
export const EVERY_ENTITY = "*";

export interface OutOfOrderSpan {
  entity: string;
  /** Unix ms. The span holds `from` but not `to`. */
  from: number;
  to: number;
  /** The span is dropped when the block with this stamp is undone. */
  stamp: number;
}

/** No version of the entity began or ended after `time`. A reorg can leave that higher than it need be. */
interface LastWrite {
  entity: string;
  time: number;
  exact: boolean;
  /** False if no row was ever removed. Every id's newest time is then in the current table, and history is not searched. */
  hasRemovals: boolean;
}

/** An entity that may have a version from after a batch's first block. */
export type LateEntity = Pick<LastWrite, "entity" | "hasRemovals">;

export function tracksOrder({ history, multiChain }: Layout): boolean {
  return multiChain && history === "time";
}

/** Only the part that the same chain has not recorded yet is stored, since an undo takes a chain's later blocks first. */
export async function addOutOfOrderSpan(sql: Sql, layout: Layout, span: OutOfOrderSpan): Promise<void> {
  if (span.to <= span.from) return;
  const spans = inSchema(layout, "_out_of_order");
  await sql.query(
    `insert into ${spans} (entity, during, stamp)
     select $1, unnest(int8multirange(int8range($2, $3)) - coalesce(range_agg(during), '{}')), $4 from ${spans}
     where entity = $1 and during && int8range($2, $3) and stamp / ${STAMPS_PER_CHAIN} = $4::bigint / ${STAMPS_PER_CHAIN}`,
    [span.entity, span.from, span.to, span.stamp],
  );
}

/**
 * Before the batch's rows are written. Its blocks are in the order of time.
 * Returns those of the entities that it uses for which it is late.
 */
export async function recordOutOfOrder(sql: Sql, layout: Layout, batch: Batch): Promise<LateEntity[]> {
  const { advances, blocks, changes, reads } = batch;
  const searchedBy = ({ entity: name, hasRemovals }: LateEntity): TableIndex[] => {
    const entity = entityNamed(layout.model, name);
    const fields = Object.hasOwn(reads, name) ? Object.keys(reads[name].values) : [];
    const byValue = (["current", "past"] as const).flatMap((of) => lookupIndexes(layout, entity, fields, of));
    return hasRemovals ? [versionsIndex(layout, entity), ...byValue] : byValue;
  };
  if (layout.history !== "time") return [];
  const [first] = advances.flatMap(({ firstBlock }) => firstBlock ?? []).sort((a, b) => a.time - b.time);
  const removing = Object.keys(changes).filter((name) => changes[name].flags.some((flags) => !(flags & HAS_ROW)));
  const lastWrites = tracksOrder(layout)
    ? await advanceLastWrites(sql, layout, Object.keys(changes), blocks.at(-1)?.time ?? 0, removing)
    : undefined;
  if (!first || !lastWrites) {
    const unknown = Object.keys(changes).map((entity) => ({ entity, hasRemovals: true }));
    await requireIndexes(sql, layout, unknown.flatMap(searchedBy));
    return unknown;
  }
  const newer = lastWrites.filter(
    ({ entity, time }) => time > first.time && (Object.hasOwn(reads, entity) || Object.hasOwn(changes, entity)),
  );
  await requireIndexes(sql, layout, newer.flatMap(searchedBy));

  // A few hot rows mostly give the newest time of all, which spares the search among the many others.
  const read = newer.filter(({ entity }) => Object.hasOwn(reads, entity));
  let newestRead = 0;
  for (const last of read.sort((a, b) => reads[a.entity].ids.length - reads[b.entity].ids.length)) {
    if (last.time > newestRead)
      newestRead = Math.max(newestRead, await readNewestTime(sql, layout, last, unpackReads(reads[last.entity])));
  }
  // A handler that read a later row may have written anything because of it, or left anything unwritten.
  await addOutOfOrderSpan(sql, layout, { entity: EVERY_ENTITY, from: first.time, to: newestRead, stamp: first.stamp });

  const written = newer.filter(({ entity, time }) => time > newestRead && Object.hasOwn(changes, entity));
  const recorded = written.map(async (last) => {
    const { ids, firstBlocks } = changes[last.entity];
    const { time, stamp } = blocks[firstBlocks.reduce((a, b) => Math.min(a, b))];
    const to = await readNewestTime(sql, layout, last, { ids: unpackIds(ids), values: {} });
    await addOutOfOrderSpan(sql, layout, { entity: last.entity, from: time, to, stamp });
  });
  await Promise.all(recorded);
  return newer;
}

/** Drops the spans of the blocks above each chain's new height. `changed` has the ids that lose versions, if known. */
export async function undoOutOfOrder(
  sql: Sql,
  layout: Layout,
  cuts: { ordinal: number; to: { height: number } }[],
  changed: [entity: string, ids: string[] | undefined][],
): Promise<void> {
  if (!tracksOrder(layout)) return;
  const lastWrites = inSchema(layout, "_last_writes");
  // A rewind reads its tables whole, so their last writes can be found anew. A reorg cannot afford that.
  await sql.query(
    `with dropped as (delete from ${inSchema(layout, "_out_of_order")} using unnest($1::bigint[], $2::bigint[]) cut (first, height)
         where stamp > first + height and stamp < first + ${STAMPS_PER_CHAIN}),
       forgotten as (delete from ${lastWrites} where entity = any($3))
     update ${lastWrites} set exact = false where entity = any($4)`,
    [
      cuts.map(({ ordinal }) => ordinal * STAMPS_PER_CHAIN),
      cuts.map(({ to }) => to.height),
      changed.flatMap(([entity, ids]) => (ids ? [] : entity)),
      changed.flatMap(([entity, ids]) => (ids ? entity : [])),
    ],
  );
}

/** Under the schema's lock. No row was written after this time. */
export async function readLastWriteTime(sql: Sql, layout: Layout): Promise<number> {
  if (!tracksOrder(layout)) return 0;
  return Math.max(0, ...(await advanceLastWrites(sql, layout, [], 0, [])).map(({ time }) => time));
}

/** The newest time at which a version of the chosen rows began or ended, or 0. */
export function newestTimeSql(layout: Layout, entity: Entity, chosen = "true"): string {
  return `greatest(0, (select max(_since) from ${currentTable(layout, entity)} where ${chosen}),
    (select max(_until) from ${historyTable(layout, entity)} where ${chosen}))`;
}

/** Returns every entity's last write as it was before. */
async function advanceLastWrites(
  sql: Sql,
  layout: Layout,
  written: string[],
  time: number,
  removing: string[],
): Promise<LastWrite[]> {
  const table = inSchema(layout, "_last_writes");
  const columns = 'entity, time::float8, exact, has_removals as "hasRemovals"';
  const before = await sql.query<LastWrite>(
    `with advanced as (
       update ${table} set time = greatest(time, $2), exact = exact or time <= $2, has_removals = has_removals or entity = any($3)
       where entity = any($1))
     select ${columns} from ${table}`,
    [written, time, removing],
  );
  // An entity is new or rewound, or was written before the schema had several chains or this table.
  for (const entity of layout.model.entities) {
    if (before.some((last) => last.entity === entity.name)) continue;
    const [found] = await sql.query<LastWrite>(
      `with found as (select $1::text as entity, ${newestTimeSql(layout, entity)} as time, true as exact,
           exists (select from ${historyTable(layout, entity)}) as has_removals),
         noted as (insert into ${table} select entity, greatest(time, $2), exact, has_removals or $3 from found)
       select ${columns} from found`,
      [entity.name, written.includes(entity.name) ? time : 0, removing.includes(entity.name)],
    );
    before.push(found);
  }
  return before;
}

/** The newest time at which the answer to these reads changed. */
async function readNewestTime(sql: Sql, layout: Layout, last: LastWrite, { ids, values, all }: Reads): Promise<number> {
  if (all && last.exact) return last.time;
  const entity = entityNamed(layout.model, last.entity);
  const newest = async (expression: string, parameters: unknown[]): Promise<number> =>
    (await sql.query<{ time: number | null }>(`select (${expression})::float8 as time`, parameters))[0].time ?? 0;
  if (all) return newest(newestTimeSql(layout, entity), []);

  const key = `id = _key::${sqlType(layout, entity.fields[0])}`;
  const removedAt = last.hasRemovals
    ? `(select max(_until) from ${historyTable(layout, entity)} where ${key})`
    : "null";
  const byId = `select max(coalesce((select _since from ${currentTable(layout, entity)} where ${key}), ${removedAt}))
    from unnest($1::text[]) _key`;
  const byValue = entity.fields
    .filter(({ name }) => Object.hasOwn(values, name))
    .map((field) => {
      const [column, wanted] = [quote(field.column), values[field.name]];
      const listed = `${column} = any($1::text[]::${sqlType(layout, field)}[])`;
      const chosen = wanted.includes(null) ? `(${listed} or ${column} is null)` : listed;
      return newest(newestTimeSql(layout, entity, chosen), [wanted]);
    });
  return Math.max(...(await Promise.all([newest(byId, [ids]), ...byValue])));
}

/**
 * A query for the entities whose history format 1 may have written out of order. It noted only which entities each
 * commit used. So a chain counts as having read another's rows if the entity has a row with two writers, or if it never
 * wrote that entity itself. There are none if the chains always committed together, as under `--ordered`.
 */
export function doubtfulEntitiesSql(layout: Layout): string {
  const [chains, commits] = [inSchema(layout, "_chains"), inSchema(layout, "_commits")];
  const shared = layout.model.entities.map(
    (entity) => `select ${pg.escapeLiteral(entity.name)} where exists (
      select from (select id, _block from ${currentTable(layout, entity)}
        union all select id, unnest(array[_block, _end_block]) from ${historyTable(layout, entity)}) writes
      group by id having min(_block / ${STAMPS_PER_CHAIN}) < max(_block / ${STAMPS_PER_CHAIN}))`,
  );
  const usesOf = (use: string): string => `select distinct a ->> 'chainId' as chain, entity
    from ${commits}, json_array_elements(advances) a, json_array_elements_text(touched -> '${use}') entity where not undo`;
  return `with shared (entity) as (${["select null::text where false", ...shared].join(" union all ")}),
      reads as (${usesOf("read")}), writes as (${usesOf("written")})
    select entity from (select entity from shared union select '${EVERY_ENTITY}' from reads
      where entity in (select entity from shared)
        or entity in (select entity from writes) and (chain, entity) not in (select chain, entity from writes)) doubtful
    where (select count(*) from ${chains} where time is not null) > 1 and exists (
      select from ${commits} where not undo and json_array_length(touched -> 'written') > 0
        and json_array_length(advances) < (select count(*) from ${chains}))`;
}
