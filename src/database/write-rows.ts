// Writes one entity's part of a batch: old versions are retired, and COPY brings the new ones.

import type { Entity } from "../project/model.js";
import {
  type BlockVersion,
  HAS_ROW,
  noteWrite,
  noWrites,
  type RowChanges,
  unpackIds,
  VERSION_SENT,
  WAS_ABSENT,
  WAS_STORED,
  type Writes,
} from "./batch.js";
import { columnList, columnText } from "./columns.js";
import { currentTable, historyTable, sqlType, versionColumns } from "./names.js";
import type { LateEntity } from "./out-of-order.js";
import type { TextRow } from "./reader-types.js";
import { allowLongValues } from "./setup/overflow.js";
import {
  type FloorList,
  floorListSql,
  raiseTimes,
  readLastEnds,
  type TimeFloors,
  toTimeFloors,
} from "./time-floors.js";
import type { Layout, Sql } from "./types.js";
import { isUpdate, updateRows } from "./update-rows.js";

/**
 * Which ids are looked for before they are written. Most new rows have new ids, so the search is skipped for as long
 * as the primary key does not object.
 */
export type ExistenceCheck = "stored" | "unknown" | "all";

export interface WriteOptions {
  blocks: BlockVersion[];
  existenceCheck: ExistenceCheck;
  /** Changed rows are updated where they lie, and not deleted and inserted. */
  inPlace: boolean;
  /** With history by time: given if a row may have a version from after the first of `blocks`. */
  late?: LateEntity;
  /** Replaced rows move to the history table. */
  keepVersions: boolean;
  /** Given when the commit log is to list the ids: the fields whose values it lists too. */
  recordedFields?: string[];
}

interface Retired {
  /** For the log: the recorded fields of each row that was there, after its id as the store spells it. */
  rows: TextRow[];
  floors: FloorList;
}

export async function writeRows(
  sql: Sql,
  layout: Layout,
  entity: Entity,
  changes: RowChanges,
  options: WriteOptions,
): Promise<Writes | undefined> {
  const { flags, longFields } = changes;
  if (longFields?.length) await allowLongValues(sql, layout, entity, longFields);
  const { existenceCheck, inPlace, keepVersions, recordedFields, late } = options;
  let unpacked: string[] | undefined;
  function ids(): string[] {
    unpacked ??= unpackIds(changes.ids);
    return unpacked;
  }
  const staying = inPlace ? placesWhere(flags, isUpdate) : [];
  const leaving = placesWhere(flags, (each) => mayBeStored(each, existenceCheck) && !(inPlace && isUpdate(each)));
  const retire = (chosen: number[], how: "delete" | "select"): Promise<Retired> =>
    retireRows(
      sql,
      layout,
      entity,
      chosen.map((i) => ids()[i]),
      chosen.map((i) => (flags[i] & VERSION_SENT ? undefined : options.blocks[changes.firstBlocks[i]])),
      how,
      options,
    );
  const needsOld = (i: number): boolean =>
    Boolean(recordedFields?.length) || (keepVersions && !(flags[i] & VERSION_SENT));

  const retiring = Promise.all([retire(leaving, "delete"), retire(staying.filter(needsOld), "select")]);

  async function readFloors(): Promise<TimeFloors> {
    const [retired, ends] = await Promise.all([
      retiring,
      late?.hasRemovals ? readLastEnds(sql, layout, entity, ids(), options.blocks[0].time) : null,
    ]);
    return toTimeFloors([...retired.map(({ floors }) => floors), ends]);
  }

  async function writeNewRows(): Promise<TextRow[]> {
    const floors = late && (await readFloors());
    const { current, past } = versionColumns(layout);
    const copy = async (table: string, more: string[], data: Uint8Array): Promise<void> => {
      if (data.length > 0)
        await sql.copy(`${table} (${columnList(entity, more)})`, raiseTimes(data, floors, more.length / 2));
    };
    const [, , , written] = await Promise.all([
      copy(currentTable(layout, entity), current, changes.rows),
      inPlace
        ? updateRows(sql, layout, entity, raiseTimes(changes.updates, floors, 1), staying.length)
        : copy(currentTable(layout, entity), current, changes.updates),
      copy(historyTable(layout, entity), past, changes.versions),
      recordedFields?.length ? readValues(sql, layout, entity, ids(), recordedFields) : [],
    ]);
    return written;
  }

  const [[{ rows: deleted }, { rows: overwritten }], written] = await Promise.all([retiring, writeNewRows()]);
  if (!recordedFields) return undefined;

  const versions = deleted.concat(overwritten, written);
  const values = recordedFields.map((name, i) => [name, [...new Set(versions.map((row) => row[i + 1]))]]);
  const writes = noWrites(Object.fromEntries(values));
  const gone = new Set(deleted.map(([id]) => id));
  ids().forEach((id, i) => {
    noteWrite(writes, id, (inPlace && isUpdate(flags[i])) || gone.has(id), (flags[i] & HAS_ROW) !== 0);
  });
  return writes;
}

function placesWhere(flags: Uint8Array, fits: (flags: number) => boolean): number[] {
  const places: number[] = [];
  for (let place = 0; place < flags.length; place++) if (fits(flags[place])) places.push(place);
  return places;
}

function textRow(entity: Entity, id: string, fieldNames: string[]): string {
  const named = fieldNames.flatMap((name) => entity.fields.filter((field) => field.name === name));
  return `array[${[id, ...named.map(columnText)]}]`;
}

function mayBeStored(flags: number, existenceCheck: ExistenceCheck): boolean {
  if (flags & WAS_STORED || !(flags & HAS_ROW) || existenceCheck === "all") return true;
  return existenceCheck === "unknown" && !(flags & WAS_ABSENT);
}

/** Ends the stored versions of these ids, and keeps each that has a block in `enders`. With "select" they stay, to be overwritten. */
async function retireRows(
  sql: Sql,
  layout: Layout,
  entity: Entity,
  ids: string[],
  enders: (BlockVersion | undefined)[],
  how: "delete" | "select",
  { keepVersions, recordedFields, late, blocks }: WriteOptions,
): Promise<Retired> {
  if (ids.length === 0) return { rows: [], floors: null };
  const byTime = layout.history === "time";
  const { current, past } = versionColumns(layout);
  const table = currentTable(layout, entity);
  // In the order of the ids, each page of the tables' indexes is visited once.
  const written = `(select * from unnest($1::text[], $2::bigint[], $3::bigint[]) _ids (_key, _stamp, _time)
      order by _key collate "C") _written
    where id = _key::${sqlType(layout, entity.fields[0])}`;
  const old =
    how === "delete" ? `delete from ${table} using ${written} returning *` : `select * from ${table}, ${written}`;
  const keeping = `, kept as (insert into ${historyTable(layout, entity)} (${columnList(entity, past)})
    select ${columnList(entity, [...current, "_stamp", ...(byTime ? ["greatest(_time, _since)"] : [])])} from gone
    where _stamp is not null)`;
  const stamps = keepVersions ? enders.map((ender) => ender?.stamp) : [];
  const values = [ids, stamps, byTime ? enders.map((ender) => ender?.time) : []];
  const [{ rows, floors }] = await sql.query<{ rows: TextRow[] | null; floors: FloorList }>(
    `with gone as (${old}) ${keepVersions ? keeping : ""}
     select ${recordedFields ? `(select json_agg(${textRow(entity, "_key", recordedFields)}) from gone)` : "null"} as rows,
       ${late ? `(select ${floorListSql("_since", blocks[0].time)} from gone)` : "null"} as floors`,
    values,
  );
  return { rows: rows ?? [], floors };
}

async function readValues(
  sql: Sql,
  layout: Layout,
  entity: Entity,
  ids: string[],
  fieldNames: string[],
): Promise<TextRow[]> {
  const [{ rows }] = await sql.query<{ rows: TextRow[] | null }>(
    `select json_agg(${textRow(entity, "id::text", fieldNames)}) as rows from ${currentTable(layout, entity)}
     where id = any($1::text[]::${sqlType(layout, entity.fields[0])}[])`,
    [ids],
  );
  return rows ?? [];
}
