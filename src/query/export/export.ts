// Writes entities to files, from one snapshot and a batch at a time.

import { join } from "node:path";
import { ChainloomError } from "../../common/errors.js";
import { readChainStates } from "../../database/chain-states.js";
import { currentTable, historyTable } from "../../database/names.js";
import type { TextRow } from "../../database/reader-types.js";
import { requireLayout } from "../../database/setup/maintenance.js";
import type { Connection, Layout, Sql } from "../../database/types.js";
import { type ApiTable, buildCatalog } from "../../project/api/catalog.js";
import { choices, folded } from "../../project/spelling.js";
import { CSV } from "./csv.js";
import { type Destination, writeTogether } from "./staging.js";
import { tableQuery } from "./table-query.js";
import type { TableFile } from "./types.js";

export interface ExportRequest extends Destination {
  schema: string;
  format: "csv" | "parquet";
  /** Names of entities or tables. None means all. */
  entities: string[];
  /** A height, or a time in Unix ms. Absent for the present. */
  point?: { by: "height" | "time"; at: number };
  signal: AbortSignal;
}

export interface Exported {
  files: { name: string; rows: number }[];
  /** Where the chains stood in the snapshot. */
  chains: { chainId: string; height: number }[];
}

const FIRST_BATCH_ROWS = 16;
const MAX_BATCH_GROWTH = 8;
const MAX_BATCH_ROWS = 50_000;
/** In characters. Rows differ too much in size for a number of them to bound the memory. */
const BATCH_SIZE = 8_000_000;
const POINT_FLAGS = { height: "--block-height", time: "--timestamp" };

function chooseTables({ model }: Layout, names: string[]): ApiTable[] {
  const { tables } = buildCatalog(model);
  const chosen = names.map((name) => {
    const table =
      tables.find(({ entity }) => entity.name === name) ??
      tables.find(({ entity }) => [entity.name, entity.table].map(folded).includes(folded(name)));
    if (table) return table;
    const known = model.entities.map((entity) => entity.name);
    throw new ChainloomError("bad-setting", `There is no entity "${name}". ${choices(name, known)}`);
  });
  return names.length > 0 ? [...new Set(chosen)] : tables;
}

function checkPointKind({ schema, history }: Layout, point: ExportRequest["point"]): void {
  if (!point || point.by === history) return;
  const advice = history === "off" ? "no history. Leave it out" : `history by ${history}. Use ${POINT_FLAGS[history]}`;
  throw new ChainloomError("bad-setting", `${POINT_FLAGS[point.by]} does not apply: "${schema}" keeps ${advice}.`);
}

/** A wipe empties tables even for an older snapshot, so they are locked against one before the snapshot is taken. */
async function takeSnapshot(sql: Sql, layout: Layout, tables: ApiTable[]): Promise<void> {
  await sql.exec("set transaction isolation level repeatable read, read only");
  const names = tables.flatMap(({ entity }) => [currentTable(layout, entity), historyTable(layout, entity)]);
  if (names.length > 0) await sql.exec(`lock table ${names} in access share mode`);
  if ((await requireLayout(sql, layout.schema)).revision === layout.revision) return;
  throw new ChainloomError("schema-changed", `"${layout.schema}" has just been changed. Run the export again.`);
}

async function copyRows(sql: Sql, query: string, file: TableFile, signal: AbortSignal): Promise<number> {
  await sql.exec(`declare exported no scroll cursor for ${query}`);
  let count = 0;
  for (let wanted = FIRST_BATCH_ROWS; ; ) {
    const batch = await sql.query<{ values: TextRow }>(`fetch ${wanted} from exported`);
    signal.throwIfAborted();
    if (batch.length === 0) break;
    const rows = batch.map(({ values }) => values);
    await file.write(rows);
    count += rows.length;
    let size = 1;
    for (const row of rows) for (const text of row) size += text?.length ?? 0;
    wanted = Math.min(MAX_BATCH_ROWS, wanted * MAX_BATCH_GROWTH, Math.ceil((rows.length * BATCH_SIZE) / size));
  }
  await sql.exec("close exported");
  await file.finish();
  return count;
}

export async function exportEntities(connection: Connection, request: ExportRequest): Promise<Exported> {
  const layout = await requireLayout(connection, request.schema);
  checkPointKind(layout, request.point);
  const tables = chooseTables(layout, request.entities);
  const format = request.format === "csv" ? CSV : (await import("./parquet.js")).PARQUET;
  const queries = tables.map((table) => tableQuery(layout, table, format, request.point?.at));
  const names = tables.map(({ entity }) => `${entity.table}.${request.format}`);
  const exported: Exported = { files: [], chains: [] };

  await writeTogether(request, names, (staging) =>
    connection.transaction(async (sql) => {
      await takeSnapshot(sql, layout, tables);
      for (const check of queries.flatMap((query) => query.check ?? [])) {
        const [{ refusal }] = await sql.query<{ refusal: string | null }>(check);
        if (refusal) throw new ChainloomError("history-unavailable", `${refusal.slice(1)} Nothing was written.`);
      }
      exported.chains = await readChainStates(sql, layout);
      for (const [i, name] of names.entries()) {
        const file = await format.create(join(staging, name), tables[i].columns);
        exported.files.push({ name, rows: await copyRows(sql, queries[i].rows, file, request.signal) });
      }
    }),
  );
  return exported;
}
