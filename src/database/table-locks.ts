// A chain whose batches keep conflicting locks its tables for a limited time. Only their writers wait.

import { lockSchema } from "./bookkeeping.js";
import { inSchema } from "./names.js";
import type { Layout, Sql } from "./types.js";

/** A chain that stops asking, because it died, loses its place in the queue after this long. */
const PLACE_HELD = "1 second";

/** Joins the queue, and tells whether it is this chain's turn. It takes no lock, so it is cheap to poll. */
export async function queueForTableLock(
  sql: Sql,
  layout: Layout,
  chainId: string,
  entities: string[],
): Promise<boolean> {
  const leases = inSchema(layout, "_leases");
  const [{ free }] = await sql.query<{ free: boolean }>(
    `update ${leases} own
     set claimed_tables = $2, claimed_until = null, queued_at = coalesce(queued_at, clock_timestamp()),
       asked_at = clock_timestamp()
     where chain_id = $1
     returning not exists (
       select from ${leases} other
       where other.chain_id <> $1 and other.claimed_tables && $2 and (
         other.claimed_until > clock_timestamp()
         or other.queued_at < own.queued_at and other.asked_at > clock_timestamp() - interval '${PLACE_HELD}')) as free`,
    [chainId, entities],
  );
  return free;
}

/** To be called inside a transaction. Under the lock, no commit that did not see the table lock is still under way. */
export async function takeTableLock(
  sql: Sql,
  layout: Layout,
  chainId: string,
  entities: string[],
  milliseconds: number,
): Promise<boolean> {
  await sql.exec("set local synchronous_commit = off");
  await lockSchema(sql, layout.schema);
  if (!(await queueForTableLock(sql, layout, chainId, entities))) return false;
  await sql.query(
    `update ${inSchema(layout, "_leases")}
     set claimed_until = clock_timestamp() + $2 * interval '1 millisecond', queued_at = null where chain_id = $1`,
    [chainId, milliseconds],
  );
  return true;
}

export async function unlockTables(sql: Sql, layout: Layout, chainIds: string[]): Promise<void> {
  await sql.query(
    `update ${inSchema(layout, "_leases")} set claimed_tables = null, claimed_until = null, queued_at = null
     where chain_id = any($1)`,
    [chainIds],
  );
}
