// PGlite has no autovacuum and no checkpointer. Without this its tables and its log would only ever grow.

import type { EmbeddedRunner } from "./types.js";

const MAX_LOG_BYTES = 256 * 2 ** 20;

/** Vacuums and analyses each table in which as many rows have changed as it had, which keeps the total work linear. */
export async function keepUp(pglite: EmbeddedRunner): Promise<void> {
  await pglite.exec("select pg_stat_force_next_flush()");
  const changed = await pglite.query<{ name: string }>(
    `select relid::regclass::text as name from pg_stat_user_tables join pg_class on oid = relid
     where n_mod_since_analyze > reltuples + 1000`,
  );
  for (const { name } of changed.rows) await pglite.exec(`vacuum analyze ${name}`);
  const long = await pglite.query("select from pg_control_checkpoint() where pg_current_wal_lsn() - redo_lsn > $1", [
    MAX_LOG_BYTES,
  ]);
  if (long.rows.length > 0) await pglite.exec("checkpoint");
}
