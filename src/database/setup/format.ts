// Upgrades a schema that an earlier Chainloom wrote.

import { FORMAT_VERSION } from "../bookkeeping.js";
import { readFormat } from "../layout.js";
import { inSchema } from "../names.js";
import type { Sql } from "../types.js";

interface Migration {
  /** The format that it leads to. */
  format: number;
  run(sql: Sql, schema: string): Promise<void>;
  /** Why indexed rows cannot be carried over, if they cannot. */
  needsReindex?: string;
}

/** Oldest first. Whoever raises `FORMAT_VERSION` adds one. */
export const MIGRATIONS: Migration[] = [];

/** Returns the reasons why the schema must now be indexed again. */
export async function upgradeFormat(sql: Sql, schema: string): Promise<string[]> {
  const format = await readFormat(sql, schema);
  if (format === undefined || format === FORMAT_VERSION) return [];
  const pending = MIGRATIONS.filter((migration) => migration.format > format);
  for (const migration of pending) await migration.run(sql, schema);
  await sql.query(`update ${inSchema({ schema }, "_schema")} set format = $1, revision = revision + 1`, [
    FORMAT_VERSION,
  ]);
  return pending.flatMap((migration) => migration.needsReindex ?? []);
}
