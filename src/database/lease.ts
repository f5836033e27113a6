// One writer for each chain. A session lock frees the chain the moment its holder dies; the lease covers a holder
// that is paused or cut off, and so keeps its locks.

import { endExpiredSessions, lockSchema } from "./bookkeeping.js";
import type { Epochs } from "./commit-log.js";
import { chainLock, HELD_LOCKS, sessionLock } from "./locks.js";
import { inSchema } from "./names.js";
import type { Connection, Layout, Sql } from "./types.js";

const LEASE = "5 seconds";

/** Marks a connection as one of a node's, by a lock: a URL or a proxy can change its `application_name`. */
export async function markSession(connection: Connection, sessionName: string): Promise<void> {
  if (!connection.embedded)
    await connection.query(`select pg_advisory_lock_shared(${sessionLock("$1")})`, [sessionName]);
}

/** The chains that a node is indexing now. */
export async function readLedChains(sql: Sql, layout: Layout): Promise<string[]> {
  const rows = await sql.query<{ chain_id: string }>(
    `select chain_id from ${inSchema(layout, "_leases")} where expires_at > clock_timestamp()
       and ${chainLock("chain_id", "$1")} in (select key from ${HELD_LOCKS}) order by 1`,
    [layout.schema],
  );
  return rows.map((row) => row.chain_id);
}

/** Makes `connection`, which is marked with `sessionName`, the writer of all the chains, or of none. */
export async function tryToLead(
  connection: Connection,
  layout: Layout,
  chainIds: string[],
  sessionName: string,
): Promise<Epochs | undefined> {
  if (!connection.embedded) {
    const [{ held }] = await connection.query<{ held: boolean }>(
      `select bool_and(pg_try_advisory_lock(${chainLock("id", "$2")})) as held from unnest($1::text[]) id`,
      [chainIds, layout.schema],
    );
    if (!held) {
      await connection.exec("select pg_advisory_unlock_all()");
      await markSession(connection, sessionName);
      await endExpiredSessions(connection, layout.schema);
      return undefined;
    }
  }
  // Stored before the wait for the schema's lock, so that a pause during that wait is covered too.
  await connection.query(
    `insert into ${inSchema(layout, "_leases")} (chain_id, expires_at, session_name)
     select id, clock_timestamp() + interval '${LEASE}', $2 from unnest($1::text[]) id
     on conflict (chain_id) do update set expires_at = excluded.expires_at, session_name = excluded.session_name,
       claimed_tables = null, claimed_until = null, queued_at = null, oldest_needed = null`,
    [chainIds, sessionName],
  );
  return connection.transaction(async (sql) => {
    await lockSchema(sql, layout.schema);
    const rows = await sql.query<{ chain_id: string; writer: number }>(
      `update ${inSchema(layout, "_chains")} set writer = writer + 1 where chain_id = any($1) returning chain_id, writer`,
      [chainIds],
    );
    return Object.fromEntries(rows.map(({ chain_id, writer }) => [chain_id, writer]));
  });
}

export interface Renewal {
  chainId: string;
  sessionName: string;
  status: object;
  /** The log is not pruned past this number while the lease lasts. */
  oldestNeeded?: number;
  /** Lets the lease run out now. */
  last?: boolean;
}

/** False if the lease is no longer this session's. */
export async function renewLease(sql: Sql, layout: Layout, renewal: Renewal): Promise<boolean> {
  const { chainId, sessionName, status, oldestNeeded, last } = renewal;
  const rows = await sql.query(
    `update ${inSchema(layout, "_leases")}
     set expires_at = clock_timestamp() + interval '${last ? "0" : LEASE}', status = $3::text::json, oldest_needed = $4
     where chain_id = $1 and session_name = $2 returning 1`,
    [chainId, sessionName, JSON.stringify(status), oldestNeeded ?? null],
  );
  return rows.length > 0;
}
