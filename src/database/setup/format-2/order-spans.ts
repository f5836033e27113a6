import type { Entity } from "../../../project/model.js";
import { currentTable, historyTable, inSchema, STAMPS_PER_CHAIN } from "../../names.js";
import { addOutOfOrderSpan, committedApartSql, EVERY_ENTITY, newestTimeSql, tracksOrder } from "../../out-of-order.js";
import type { Layout, Sql } from "../../types.js";
import type { FormatStep } from "./step.js";

/** The tables of `out-of-order.ts`. Format 1 did not note where chains broke the order of time, so all of it is in doubt. */
export const orderSpans: FormatStep = {
  tables: ["_out_of_order", "_last_writes"],
  ddl(layout) {
    const spans = inSchema(layout, "_out_of_order");
    return `
      create table ${spans} (entity text not null, during int8range not null, stamp bigint not null);
      create index on ${spans} using gist (during);
      create index on ${spans} (entity, upper(during));
      create index on ${spans} (stamp);
      create table ${inSchema(layout, "_last_writes")} (entity text primary key, time bigint not null, exact boolean not null)`;
  },
  async convert(sql, layout) {
    const { entities } = layout.model;
    if (!tracksOrder(layout) || entities.length === 0) return;
    const [{ apart, reads }] = await sql.query<{ apart: boolean; reads: boolean }>(
      `select ${committedApartSql(layout)} as apart, looked_up::text <> '{}' as reads from ${inSchema(layout, "_log")}`,
    );
    if (!apart) return;
    const [{ to }] = await sql.query<{ to: number }>(
      `select greatest(${entities.map((entity) => newestTimeSql(layout, entity))})::float8 as to`,
    );
    const shared = reads ? [EVERY_ENTITY] : [];
    for (const entity of reads ? [] : entities) if (await hasSharedRows(sql, layout, entity)) shared.push(entity.name);
    for (const { stamp } of await readFirstStamps(sql, layout)) {
      for (const entity of shared) await addOutOfOrderSpan(sql, layout, { entity, from: 0, to, stamp });
    }
  },
};

/** The stamp of each chain's first block. The doubt lasts until every chain has been taken back to its start. */
function readFirstStamps(sql: Sql, layout: Layout): Promise<{ stamp: number }[]> {
  return sql.query(
    `select (ordinal::bigint * ${STAMPS_PER_CHAIN} + (
       select min((source ->> 'startBlock')::bigint) from json_array_elements(config -> 'sources') source))::float8 as stamp
     from ${inSchema(layout, "_chains")} where time is not null`,
  );
}

async function hasSharedRows(sql: Sql, layout: Layout, entity: Entity): Promise<boolean> {
  const rows = await sql.query(
    `select from (select id, _block from ${currentTable(layout, entity)}
       union all select id, unnest(array[_block, _end_block]) from ${historyTable(layout, entity)}) writes
     group by id having min(_block / ${STAMPS_PER_CHAIN}) < max(_block / ${STAMPS_PER_CHAIN}) limit 1`,
  );
  return rows.length > 0;
}
