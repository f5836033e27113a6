// The copy behind `fork` and `adopt`. It is one transaction, so a failure or a kill leaves nothing, and it holds no lock
// that a commit in the source needs.

import { basename } from "node:path";
import { ChainloomError, codeOf, messageOf } from "../common/errors.js";
import { lockSchema } from "../database/bookkeeping.js";
import { readChains } from "../database/commit-log.js";
import { inSchema } from "../database/names.js";
import { execUnless } from "../database/savepoint.js";
import { checkSchemaName } from "../database/setup/fit.js";
import { describeSchema } from "../database/setup/ownership.js";
import { prepareSchema } from "../database/setup/prepare.js";
import { joinTransaction } from "../database/transaction-scope.js";
import type { Connection, Layout, Sql } from "../database/types.js";
import { checkDisk } from "./disk.js";
import { loadRows } from "./load-rows.js";
import type { CopyOptions, CopyPlan } from "./types.js";

const INVALID_SETTING = "22023";
const DISK_FULL = "53100";
/** Index builds sort in this much memory, unless the server allows more. */
const MIN_SORT_KB = 256 * 1024;

/** Returns each chain's checkpoint in the copy. */
export async function copyDeployment(
  connection: Connection,
  options: CopyOptions,
  makePlan: (sql: Sql) => Promise<CopyPlan>,
): Promise<Map<string, number>> {
  const { from, into } = options;
  checkSchemaName(into);
  await requireUnused(connection, into);
  const tables = await listTables(connection, from);
  const copying = connection.transaction(async (sql) => {
    await sql.exec("set transaction isolation level repeatable read");
    // Taken before the snapshot, in which a table that has been truncated since would look empty.
    if (tables.length > 0)
      await sql.exec(`lock table ${tables.map((name) => inSchema({ schema: from }, name))} in access share mode`);
    await lockSchema(sql, into);
    await tuneSession(sql, connection.embedded);
    const plan = await makePlan(sql);
    await checkDisk(sql, options);
    const layout = await fill(joinTransaction(connection, sql), plan, options);
    return new Map(
      [...(await readChains(sql, layout))].map(([chainId, { checkpoint }]) => [chainId, checkpoint.height]),
    );
  });
  return copying.catch(async (error: unknown) => {
    // Another process may have made the schema during the wait for its lock, which the snapshot did not show.
    await requireUnused(connection, into);
    if (error instanceof ChainloomError || !/^[0-9A-Z]{5}$/.test(codeOf(error) ?? "")) throw error;
    const advice = codeOf(error) === DISK_FULL ? " Make room on the database's disk, and run it again." : "";
    throw new ChainloomError(
      "copy-failed",
      `"${from}" could not be copied: ${messageOf(error)}. Nothing was changed.${advice}`,
    );
  });
}

export async function listTables(sql: Sql, schema: string): Promise<string[]> {
  const rows = await sql.query<{ name: string }>(
    `select relname::text as name from pg_class c join pg_namespace n on n.oid = relnamespace
     where nspname = $1 and relkind in ('r', 'p') and not exists (select from pg_inherits where inhrelid = c.oid) order by c.oid`,
    [schema],
  );
  return rows.map(({ name }) => name);
}

async function requireUnused(sql: Sql, schema: string): Promise<void> {
  if (!(await describeSchema(sql, schema))?.tables.length) return;
  throw new ChainloomError(
    "schema-exists",
    `The schema "${schema}" exists already, and a copy replaces nothing. Name another, or remove it with "chainloom force-clean".`,
  );
}

async function tuneSession(sql: Sql, embedded: boolean): Promise<void> {
  if (embedded) return;
  // Otherwise the server would notice a killed command only when its statement ends. Windows refuses the setting.
  await execUnless(sql, "set local client_connection_check_interval = '1s'", INVALID_SETTING);
  await sql.exec(
    `select set_config(name, greatest(setting::int, ${MIN_SORT_KB})::text, true) from pg_settings where name = 'maintenance_work_mem'`,
  );
}

/** The schema is made, and then checked against the project, by what a node's start runs. */
async function fill(connection: Connection, plan: CopyPlan, options: CopyOptions): Promise<Layout> {
  // As for a reload, no reindex setting may wipe the copy.
  const request = { ...plan.request, logger: undefined, reloaded: true };
  const empty = await prepareSchema(connection, {
    ...request,
    chains: [],
    files: undefined,
    multiChain: plan.multiChain,
  });
  const schemaFile = request.chains.at(0)?.manifest.schemaFile;
  if (schemaFile)
    await connection.query(`update ${inSchema(empty, "_schema")} set schema_file = $1`, [basename(schemaFile)]);
  await plan.writeChains(connection, empty);
  const layout = await prepareSchema(connection, { ...request, files: undefined });
  // Only a schema that others wait for needs the limit that `prepareSchema` has set.
  await connection.exec("set local idle_in_transaction_session_timeout = 0");
  await loadRows(connection, layout, plan, options);
  // Last, so that a materialized view sees the rows.
  const finished = await prepareSchema(connection, request);
  // The unique indexes were found free of clashes while they were empty. The first node looks again, and names any.
  await connection.exec(`update ${inSchema(finished, "_schema")} set checked_indexes = default`);
  await plan.finish(connection, finished);
  return finished;
}
