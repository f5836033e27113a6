import { setTimeout as sleep } from "node:timers/promises";
import type { Connection, DatabaseTarget } from "../../database/types.js";
import { withConnection } from "../database.js";

const RETRY_MS = 100;

/** The embedded database has one session, which would grant itself any lock. */
const heldHere = new Set<string>();

export interface HookLock {
  target: DatabaseTarget;
  /** Names what only one may do at a time, among all nodes. */
  key: string;
  /** Whether to wait for its holder to finish, or to do nothing. */
  wait: boolean;
  /** After this long without a statement, as when its process is paused, the server releases the lock. */
  idleSeconds: number;
  signal: AbortSignal;
}

/** Runs `work` on a connection of its own, which holds the lock until it closes. */
export function exclusively(lock: HookLock, work: (connection: Connection) => Promise<void>): Promise<void> {
  const { target, key, wait, idleSeconds, signal } = lock;
  async function take(connection: Connection): Promise<boolean> {
    if (connection.embedded) return !heldHere.has(key) && Boolean(heldHere.add(key));
    const [{ held }] = await connection.query<{ held: boolean }>(
      `select pg_try_advisory_lock(hashtextextended('chainloom hook ' || $1, 0)) as held,
         set_config('idle_session_timeout', $2, false)`,
      [key, String(Math.min(idleSeconds * 1000, 2 ** 31 - 1))],
    );
    return held;
  }
  async function underLock(connection: Connection): Promise<void> {
    while (!(await take(connection))) {
      if (!wait) return;
      await sleep(RETRY_MS, undefined, { signal });
    }
    await work(connection).finally(() => heldHere.delete(key));
  }
  return withConnection(target, underLock, signal);
}
