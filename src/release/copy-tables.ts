// The tables of a deployment that hold no entity: Chainloom's own, and those that the project's hooks made.

import { currentTable, historyTable, inSchema, metadataTable } from "../database/names.js";
import { ownTables } from "../database/setup/format.js";
import type { Layout, Sql } from "../database/types.js";
import { listTables } from "./copy.js";

/** These describe one schema, its nodes, its subscribers or its own rows. */
const NOT_COPIED = ["_schema", "_leases", "_feed", "_feed_rows", "_row_counts"];

function bookkeepingOf(layout: Layout, names: string[]): string[] {
  return [
    ...names.map((name) => inSchema(layout, name)),
    ...layout.chains.map((chainId) => metadataTable(layout, chainId)),
  ];
}

/** Both layouts have the same chains. */
export async function copyBookkeeping(sql: Sql, source: Layout, copy: Layout): Promise<void> {
  const names = ownTables().filter((name) => !NOT_COPIED.includes(name));
  const targets = bookkeepingOf(copy, names);
  for (const [at, table] of bookkeepingOf(source, names).entries()) await copyTable(sql, table, targets[at]);
}

export async function copyUserTables(sql: Sql, source: Layout, copy: Layout): Promise<void> {
  const ours = [
    ...bookkeepingOf(source, ownTables()),
    ...source.model.entities.flatMap((entity) => [currentTable(source, entity), historyTable(source, entity)]),
  ];
  for (const name of await listTables(sql, source.schema)) {
    const [from, to] = [inSchema(source, name), inSchema(copy, name)];
    if (ours.includes(from)) continue;
    await sql.exec(`create table ${to} (like ${from} including all)`);
    await copyTable(sql, from, to);
  }
}

/** Replaces the rows of `to`. A table or column that an older format lacks is left as a new schema has it. */
async function copyTable(sql: Sql, from: string, to: string): Promise<void> {
  const columns = await sql.query<{ name: string; sequence: string | null }>(
    `select quote_ident(attname) as name, case when t.attidentity <> '' then pg_get_serial_sequence($2, attname) end as sequence
     from pg_attribute t join pg_attribute f using (attname)
     where t.attrelid = to_regclass($2) and f.attrelid = to_regclass($1) and t.attnum > 0 and not t.attisdropped
       and t.attgenerated = ''`,
    [from, to],
  );
  if (columns.length === 0) return;
  const list = columns.map(({ name }) => name).join(", ");
  await sql.exec(`delete from ${to}; insert into ${to} (${list}) overriding system value select ${list} from ${from}`);
  for (const { name, sequence } of columns) {
    if (sequence) await sql.query(`select setval($1::text::regclass, max(${name})) from ${to}`, [sequence]);
  }
}
