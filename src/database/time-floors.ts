// With history by time, no version may begin before its predecessor ended, which a chain further on may have written.

import type { Entity } from "../project/model.js";
import { copyText } from "./columns.js";
import { historyTable, sqlType } from "./names.js";
import type { Layout, Sql } from "./types.js";

/** When each id's last version ended, by the id in COPY's spelling. */
type TimeFloors = Map<string, number>;

/** Only for the ids whose last version ended after `earliest`. */
export async function readTimeFloors(
  sql: Sql,
  layout: Layout,
  entity: Entity,
  ids: () => string[],
  earliest: number,
): Promise<TimeFloors> {
  const history = historyTable(layout, entity);
  if ((await sql.query(`select from ${history} limit 1`)).length === 0) return new Map();
  const [{ floors }] = await sql.query<{ floors: [string, string][] | null }>(
    `select json_agg(array[_key, _until::text]) as floors from unnest($1::text[]) _key, lateral (
       select _until from ${history} where id = _key::${sqlType(layout, entity.fields[0])} and _until > $2
       order by _until desc limit 1) last`,
    [ids(), earliest],
  );
  return new Map(floors?.map(([id, floor]) => [copyText(id), Number(floor)]));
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
