// Each entity's number of current rows. Triggers keep it, so it is true whoever writes: a commit, an undo, a hook or psql.

import pg from "pg";
import type { Entity } from "../project/model.js";
import { currentTable, inSchema } from "./names.js";
import type { Layout } from "./types.js";

const TRIGGERS = {
  insert: "referencing new table as changed",
  delete: "referencing old table as changed",
  truncate: "",
};

// A count is the sum of its parts. A writer takes a part that no other holds, so a hook and a commit never wait for each
// other. A transaction with one snapshot would fail on a part that was changed since, and adds a new one.
const COUNT_ROWS = `
  declare
    counts text := format('%I._row_counts', tg_table_schema);
    added bigint;
    updated bigint := 0;
  begin
    if tg_op = 'TRUNCATE' then
      execute format('delete from %s where table_name = $1', counts) using tg_argv[0];
      execute format('select count(*) from %I.%I', tg_table_schema, tg_argv[0]) into added;
    else
      select count(*) * case tg_op when 'INSERT' then 1 else -1 end from changed into added;
    end if;
    if added = 0 then return null; end if;
    if current_setting('transaction_isolation') = 'read committed' then
      execute format('update %1$s set row_count = row_count + $2 where part =
        (select part from %1$s where table_name = $1 limit 1 for update skip locked)', counts) using tg_argv[0], added;
      get diagnostics updated = row_count;
    end if;
    if updated = 0 then
      execute format('insert into %s (table_name, row_count) values ($1, $2)', counts) using tg_argv[0], added;
    end if;
    return null;
  end`;

export function countingFunction(layout: Pick<Layout, "schema">): string {
  return inSchema(layout, "_count_rows");
}

/** With `security definer`, a role that may write an entity's table needs no grant on the counts. */
export function rowCountsDdl(layout: Pick<Layout, "schema">): string {
  return `create table ${inSchema(layout, "_row_counts")} (
      part uuid primary key default gen_random_uuid(), table_name text not null, row_count bigint not null);
    create or replace function ${countingFunction(layout)}() returns trigger language plpgsql
      security definer set search_path = pg_catalog, pg_temp as ${pg.escapeLiteral(COUNT_ROWS)};
    revoke all on function ${countingFunction(layout)} from public`;
}

/** `table` is the entity's current table, or the overflow table that inherits from it. */
export function countingTriggersDdl(layout: Layout, entity: Entity, table: string): string[] {
  const call = `${countingFunction(layout)}(${pg.escapeLiteral(entity.table)})`;
  return Object.entries(TRIGGERS).map(
    ([event, rows]) =>
      `create or replace trigger _count_${event} after ${event} on ${table} ${rows} for each statement execute function ${call}`,
  );
}

/** Counts the rows that the table has, and from then on keeps the count. */
export function startCountingDdl(layout: Layout, entity: Entity): string[] {
  const [counts, table] = [inSchema(layout, "_row_counts"), currentTable(layout, entity)];
  const name = pg.escapeLiteral(entity.table);
  return [
    ...countingTriggersDdl(layout, entity, table),
    `delete from ${counts} where table_name = ${name}`,
    `insert into ${counts} (table_name, row_count) select ${name}, count(*) from ${table}`,
  ];
}

export function rowCountSql(layout: Layout, entity: Entity): string {
  if (layout.format < 2) return `(select count(*) from ${currentTable(layout, entity)})`;
  return `(select coalesce(sum(row_count), 0) from ${inSchema(layout, "_row_counts")} where table_name = ${pg.escapeLiteral(entity.table)})`;
}
