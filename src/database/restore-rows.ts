import type { Entity } from "../project/model.js";
import { type Checkpoint, noteWrite, noWrites, type Writes } from "./batch.js";
import { columnList } from "./columns.js";
import { currentTable, historyTable, STAMPS_PER_CHAIN, sqlType, versionColumns } from "./names.js";
import type { Layout, Sql } from "./types.js";

/** A chain loses every block above `to`. */
export interface Cut {
  ordinal: number;
  to: Checkpoint;
}

/** The SQL condition that the stamp in `column` is that of a lost block. */
export function lostStampSql(cuts: Cut[], column: string): string {
  return cuts
    .map(({ ordinal, to }) => [ordinal * STAMPS_PER_CHAIN + to.height, (ordinal + 1) * STAMPS_PER_CHAIN])
    .map(([kept, nextChain]) => `${column} > ${kept} and ${column} < ${nextChain}`)
    .join(" or ");
}

/**
 * Deletes the versions that the lost blocks wrote, and brings back those that they replaced.
 * With `ids`, it looks at those rows alone and says what became of them.
 */
export async function restoreRows(
  sql: Sql,
  layout: Layout,
  entity: Entity,
  cuts: Cut[],
  ids: string[] | undefined,
): Promise<Writes | undefined> {
  const isLost = (column: string): string => lostStampSql(cuts, column);
  const chosen = ids ? `id = any($1::text[]::${sqlType(layout, entity.fields[0])}[])` : "true";
  // Lets the index skip the older versions of a row that has very many.
  const recent = layout.history === "time" ? `_until >= ${Math.min(...cuts.map(({ to }) => to.time ?? 0))}` : "true";
  const returning = ids ? "returning id::text" : "";
  const values = ids ? [ids] : [];
  const columns = columnList(entity, versionColumns(layout).current);

  const deleted = await sql.query<{ id: string }>(
    `delete from ${currentTable(layout, entity)} where ${chosen} and (${isLost("_block")}) ${returning}`,
    values,
  );
  // An insert returns nothing for a row that goes to the overflow table.
  const restored = await sql.query<{ id: string }>(
    `with ended as (
       delete from ${historyTable(layout, entity)} where ${chosen} and ${recent} and (${isLost("_end_block")}) returning *),
       back as (select * from ended where not (${isLost("_block")})),
       inserted as (insert into ${currentTable(layout, entity)} (${columns}) select ${columns} from back)
     select id::text from back ${ids ? "" : "limit 0"}`,
    values,
  );
  if (!ids) return undefined;

  const [before, after] = [deleted, restored].map((rows) => new Set(rows.map(({ id }) => id)));
  const writes = noWrites();
  for (const id of ids) noteWrite(writes, id, before.has(id), after.has(id));
  return writes;
}
