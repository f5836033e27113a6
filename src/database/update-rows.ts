// Many changed rows are updated where they lie, through a temporary table. That leaves the indexes alone, and costs a
// third of deleting and inserting them.

import { ChainloomError, codeOf } from "../common/errors.js";
import type { Entity } from "../project/model.js";
import { currentTable, quote, versionColumns } from "./names.js";
import type { Layout, Sql } from "./types.js";

/** The code of the failure when a row that was believed to be stored is not. */
export const ROW_MISSING = "row-missing";
/** Fewer rows are not worth the making of a table. */
const FEWEST_UPDATES = 500;
/** With this much of each page filled, a row's next version fits beside it, and then needs no entry in any index. */
const FILL_PERCENT = 55;
const LOCK_NOT_AVAILABLE = "55P03";

export async function paysToUpdate(sql: Sql, entity: Entity, count: number): Promise<boolean> {
  // A unique index is checked row by row, so two rows could not swap their values.
  if (count < FEWEST_UPDATES || entity.indexes.some(({ unique }) => unique)) return false;
  const [{ allowed }] = await sql.query<{ allowed: boolean }>(
    "select has_database_privilege(current_database(), 'temporary') as allowed",
  );
  return allowed;
}

/** For a table whose rows keep changing. It leaves alone one that has settings of its own, or is being vacuumed. */
export async function leaveRoomForUpdates(sql: Sql, layout: Layout, entity: Entity): Promise<void> {
  const table = currentTable(layout, entity);
  const unset = await sql.query(
    "select from pg_class where oid = $1::text::regclass and reloptions is null and pg_has_role(relowner, 'usage')",
    [table],
  );
  if (unset.length === 0) return;
  try {
    await sql.exec(`savepoint altering; lock table ${table} in share update exclusive mode nowait;
      alter table ${table} set (fillfactor = ${FILL_PERCENT}); release savepoint altering`);
  } catch (error) {
    if (codeOf(error) !== LOCK_NOT_AVAILABLE) throw error;
    await sql.exec("rollback to savepoint altering");
  }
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
  await sql.exec(`create temporary table _updates as select id, ${changing} from ${table} with no data`);
  await sql.copy("pg_temp._updates", rows);
  const [{ updated }] = await sql.query<{ updated: number }>(
    `with updated as (
       update ${table} _stored set ${changing.map((column) => `${column} = _new.${column}`)}
       from pg_temp._updates _new where _stored.id = _new.id returning 1)
     select count(*)::int as updated from updated`,
  );
  if (updated < count) throw new ChainloomError(ROW_MISSING, `Another chain has removed a row of ${entity.name}.`);
  await sql.exec("drop table pg_temp._updates");
}
