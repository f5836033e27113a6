// With history by time, no version may begin before its predecessor ended, which a chain further on may have written.

import type { Entity } from "../project/model.js";
import { copyText } from "./columns.js";
import { historyTable, sqlType } from "./names.js";
import type { Layout, Sql } from "./types.js";

/** The time before which no version of a row may begin, by the id in COPY's spelling. */
export type TimeFloors = Map<string, number>;

/** Pairs of an id and a time. */
export type FloorList = [string, string][] | null;

/** Aggregates the `_key` and `time` of those rows in which that is after `earliest`. */
export function floorListSql(time: string, earliest: number): string {
  return `json_agg(array[_key, ${time}::text]) filter (where ${time} > ${earliest})`;
}

export function toTimeFloors(lists: FloorList[]): TimeFloors {
  return new Map(lists.flatMap((list) => list ?? []).map(([id, floor]) => [copyText(id), Number(floor)]));
}

/** When the last version of each of these ids ended, where that is after `earliest`. */
export async function readLastEnds(
  sql: Sql,
  layout: Layout,
  entity: Entity,
  ids: string[],
  earliest: number,
): Promise<FloorList> {
  const [{ floors }] = await sql.query<{ floors: FloorList }>(
    `select ${floorListSql("_until", earliest)} as floors from unnest($1::text[]) _key, lateral (
       select max(_until) as _until from ${historyTable(layout, entity)}
       where id = _key::${sqlType(layout, entity.fields[0])}) last`,
    [ids],
  );
  return floors;
}

/** Each line of `data` ends in `pairs` pairs of a stamp and a time. */
export function raiseTimes(data: Uint8Array, floors: TimeFloors | undefined, pairs: number): Uint8Array {
  if (!floors?.size || data.length === 0) return data;
  const lines = new TextDecoder("utf-8", { ignoreBOM: true }).decode(data).split("\n").slice(0, -1);
  const raised = lines.map((line) => {
    const floor = floors.get(line.slice(0, line.indexOf("\t")));
    if (floor === undefined) return line;
    const cells = line.split("\t");
    for (let at = cells.length - 1; at > cells.length - 2 * pairs; at -= 2) {
      if (Number(cells[at]) < floor) cells[at] = String(floor);
    }
    return cells.join("\t");
  });
  return Buffer.from(`${raised.join("\n")}\n`);
}
