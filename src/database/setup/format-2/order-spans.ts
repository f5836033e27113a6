import { inSchema, STAMPS_PER_CHAIN } from "../../names.js";
import { addOutOfOrderSpan, doubtfulEntitiesSql, newestTimeSql, tracksOrder } from "../../out-of-order.js";
import type { Layout, Sql } from "../../types.js";
import type { FormatStep } from "./step.js";

/** The tables of `out-of-order.ts`. Format 1 did not note where chains broke the order of time, so shared rows are in doubt. */
export const orderSpans: FormatStep = {
  tables: ["_out_of_order", "_last_writes"],
  ddl(layout) {
    const spans = inSchema(layout, "_out_of_order");
    return `
      create table ${spans} (entity text not null, during int8range not null, stamp bigint not null);
      create index on ${spans} using gist (during);
      create index on ${spans} (entity, upper(during));
      create index on ${spans} (stamp);
      create table ${inSchema(layout, "_last_writes")} (
        entity text primary key, time bigint not null, exact boolean not null, has_removals boolean not null)`;
  },
  async convert(sql, layout) {
    const { entities } = layout.model;
    if (!tracksOrder(layout) || entities.length === 0) return;
    const doubtful = await sql.query<{ entity: string }>(doubtfulEntitiesSql(layout));
    if (doubtful.length === 0) return;
    const [{ to }] = await sql.query<{ to: number }>(
      `select greatest(${entities.map((entity) => newestTimeSql(layout, entity))})::float8 as to`,
    );
    for (const { stamp } of await readFirstStamps(sql, layout)) {
      for (const { entity } of doubtful) await addOutOfOrderSpan(sql, layout, { entity, from: 0, to, stamp });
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
