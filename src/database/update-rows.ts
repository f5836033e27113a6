// Many changed rows are updated where they lie, through a temporary table. That leaves the indexes alone, and costs a
// third of deleting and inserting them.

import { ChainloomError } from "../common/errors.js";
import type { Entity } from "../project/model.js";
import { HAS_ROW, VERSION_SENT, WAS_STORED } from "./batch.js";
import { LOCK_NOT_AVAILABLE } from "./bookkeeping.js";
import { roughlyById } from "./line-order.js";
import { currentTable, inSchema, quote, versionColumns } from "./names.js";
import { execUnless } from "./savepoint.js";
import { startsIndex } from "./setup/ddl.js";
import type { Layout, Sql } from "./types.js";

/** The code of the failure when a row that was believed to be stored is not. Like PostgreSQL's own, it names its `table`. */
export const ROW_MISSING = "row-missing";
/** Fewer rows are not worth the making of a table. */
const MIN_UPDATES = 500;
/** The share of a batch's rows from which a table counts as one whose rows keep changing. */
const OFTEN_UPDATED = 0.25;
/** With this much of each page filled, a row's next version fits beside it, and then needs no entry in any index. */
const FILL_PERCENT = 55;

export function isUpdate(flags: number): boolean {
  return (flags & ~VERSION_SENT) === (WAS_STORED | HAS_ROW);
}

/** Whether a batch's changed rows are best updated in place. If so, it readies the table. Nothing else may be under way. */
export async function prepareUpdates(sql: Sql, layout: Layout, entity: Entity, flags: Uint8Array): Promise<boolean> {
  const count = flags.filter(isUpdate).length;
  // A unique index is checked row by row, so two rows could not swap their values.
  const hasUniqueIndex = layout.history === "off" && entity.indexes.some(({ unique }) => unique);
  if (count < MIN_UPDATES || hasUniqueIndex) return false;
  const table = currentTable(layout, entity);
  const index = inSchema(layout, startsIndex(layout, entity).name);
  const [{ allowed, owned, unset, indexed }] = await sql.query<Record<string, boolean>>(
    `select has_database_privilege(current_database(), 'temporary') as allowed, pg_has_role(relowner, 'usage') as owned,
       reloptions is null as unset, to_regclass($2) is not null as indexed
     from pg_class where oid = $1::text::regclass`,
    [table, index],
  );
  if (allowed && owned && count > flags.length * OFTEN_UPDATED) {
    if (unset) await leaveRoom(sql, table);
    if (indexed) await dropUnlessBusy(sql, table, index);
  }
  return allowed;
}

/** Every update changes the index's column, and would need an entry in all indexes. Readers put it off to a later commit. */
async function dropUnlessBusy(sql: Sql, table: string, index: string): Promise<void> {
  await execUnless(sql, `lock table ${table} nowait; drop index if exists ${index}`, LOCK_NOT_AVAILABLE);
}

/** A table that is being vacuumed is left for a later commit. */
async function leaveRoom(sql: Sql, table: string): Promise<void> {
  const lock = `lock table ${table} in share update exclusive mode nowait`;
  await execUnless(sql, `${lock}; alter table ${table} set (fillfactor = ${FILL_PERCENT})`, LOCK_NOT_AVAILABLE);
}

/** `rows` is COPY text for the current table, with `count` lines. */
export async function updateRows(
  sql: Sql,
  layout: Layout,
  entity: Entity,
  rows: Uint8Array,
  count: number,
): Promise<void> {
  const table = currentTable(layout, entity);
  const changing = [...entity.fields.slice(1).map(({ column }) => quote(column)), ...versionColumns(layout).current];
  const ordered = roughlyById(rows);
  const [, , [{ updated }]] = await Promise.all([
    sql.exec(`create temporary table _updates as select id, ${changing} from ${table} with no data`),
    sql.copy("pg_temp._updates", ordered),
    sql.query<{ updated: number }>(
      `with updated as (
         update ${table} _stored set ${changing.map((column) => `${column} = _new.${column}`)}
         from pg_temp._updates _new where _stored.id = _new.id returning 1)
       select count(*)::int as updated from updated`,
    ),
    sql.exec("drop table pg_temp._updates"),
  ]);
  if (updated === count) return;
  const error = new ChainloomError(ROW_MISSING, `Another chain has removed a row of ${entity.name}.`);
  throw Object.assign(error, { table: entity.table });
}
