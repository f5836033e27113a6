// The only code that destroys indexed data. Callers hold the schema's lock and raise its revision.

import { ChainloomError } from "../../common/errors.js";
import type { Entity, Model } from "../../project/model.js";
import { recordCutValues } from "../cut-values.js";
import { currentTable, historyTable, inSchema, metadataTable, quote, versionColumns } from "../names.js";
import { countingFunction } from "../row-counts.js";
import type { Layout, Sql } from "../types.js";
import { dropUserSql } from "../user-sql.js";
import { readStoredChains, restartChain } from "./chains.js";
import { bothTables } from "./ddl.js";
import { ownTables } from "./format.js";
import { partOfModel } from "./migrate.js";
import { unsafeModelChanges } from "./model-differences.js";
import { dropEntityDdl } from "./overflow.js";
import { describeSchema, dropUnlessNeeded } from "./ownership.js";

export function immuneEntities({ entities }: Model, names: string[]): Entity[] {
  const immune = new Set(names.map((name) => name.toLowerCase()));
  return entities.filter(({ name, table }) => immune.has(table) || immune.has(name.toLowerCase()));
}

/** Empties every table but the immune ones, and sends every chain back to its start. */
export async function wipeRows(sql: Sql, layout: Layout, immune: Entity[]): Promise<void> {
  const emptied = layout.model.entities.flatMap((entity) =>
    immune.includes(entity) ? historyTable(layout, entity) : bothTables(layout, entity),
  );
  // Rows that stay count as older than every block, so that no undo takes them back.
  const unstamped = versionColumns(layout).current.map((column) => `${column} = 0`);
  const statements = [
    ...(emptied.length > 0 ? [`truncate ${emptied.join(", ")}`] : []),
    ...immune.map((entity) => `update ${currentTable(layout, entity)} set ${unstamped.join(", ")} where _block <> 0`),
    ...[
      "_commits",
      "_changes",
      "_feed",
      "_feed_rows",
      "_sources",
      "_rollbacks",
      "_out_of_order",
      "_last_writes",
      "_chain_positions",
    ].map((table) => `delete from ${inSchema(layout, table)}`),
    // The numbers go on rising, so whoever follows the log sees that it has missed something.
    `update ${inSchema(layout, "_log")}
     set newest = newest + 1, pruned = newest + 1, cleared = newest + 1,
       history_from = default, looked_up = default`,
  ];
  await sql.exec(statements.join(";\n"));
  if (layout.cutValues) await recordCutValues(sql, layout);
  for (const { chainId, config } of await readStoredChains(sql, layout))
    await restartChain(sql, layout, chainId, config);
  await scheduleReindexHook(sql, layout);
}

export async function scheduleReindexHook(sql: Sql, layout: Layout): Promise<void> {
  await sql.exec(
    `insert into ${inSchema(layout, "_tasks")} (name, due_at) values ('on_reindex', now())
     on conflict (name) do update set due_at = excluded.due_at`,
  );
}

/**
 * Drops wiped tables, and returns the model of those that stay: the immune ones, and those on which a user's own view
 * rests, provided that they can be altered to fit `wanted`.
 */
export async function dropWipedTables(sql: Sql, layout: Layout, immune: Entity[], wanted: Model): Promise<Model> {
  const kept: Entity[] = [];
  for (const entity of layout.model.entities) {
    const drop = dropEntityDdl(layout, entity);
    const changes = unsafeModelChanges(partOfModel(layout.model, [entity]), wanted);
    if (immune.includes(entity)) {
      if (changes.length > 0) throw immuneTableChanged(entity, changes);
      kept.push(entity);
    } else if (changes.length > 0) await sql.exec(drop);
    else if (!(await dropUnlessNeeded(sql, drop))) kept.push(entity);
  }
  const model = partOfModel(layout.model, kept);
  for (const type of layout.model.enums) {
    if (!model.enums.includes(type)) await sql.exec(`drop type ${inSchema(layout, type.sqlName)}`);
  }
  return model;
}

function immuneTableChanged({ table }: Entity, changes: string[]): ChainloomError {
  return new ChainloomError(
    "immune-table-changed",
    `The table "${table}" is immune, but its rows no longer fit: ${changes.join("; ")}. Nothing was changed. ` +
      "Undo that change, or take the table out of immuneTables.",
  );
}

/** Drops all that Chainloom created. False if the schema itself stays, being someone else's or holding their things. */
export async function dropEverything(sql: Sql, layout: Layout): Promise<boolean> {
  await dropUserSql(sql, layout.schema);
  const tables = [
    ...layout.chains.map((chainId) => metadataTable(layout, chainId)),
    ...ownTables().map((table) => inSchema(layout, table)),
  ];
  await sql.exec(`drop view if exists ${inSchema(layout, "_metadata")}`);
  for (const entity of layout.model.entities) await sql.exec(dropEntityDdl(layout, entity));
  await sql.exec(`drop table if exists ${tables.join(", ")}; drop function if exists ${countingFunction(layout)}`);
  for (const { sqlName } of layout.model.enums) await sql.exec(`drop type if exists ${inSchema(layout, sqlName)}`);
  const found = await describeSchema(sql, layout.schema);
  return found?.ours === true && dropUnlessNeeded(sql, `drop schema ${quote(layout.schema)}`);
}
