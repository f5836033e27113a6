// A node holds locks and settings for as long as its session lasts, and a pooler in transaction mode keeps no session.

import { ChainloomError } from "../common/errors.js";
import { connect } from "./connection.js";
import type { Connection, DatabaseTarget } from "./types.js";

const SAMPLES = 3;

async function backendsOf(connection: Connection): Promise<number[]> {
  const sample = (): Promise<{ id: number }[]> => connection.query("select pg_backend_pid() as id");
  const answers = await Promise.all(Array.from({ length: SAMPLES }, sample));
  return [...new Set(answers.map(([{ id }]) => id))];
}

/** Such a pooler either moves one client between server processes, or lends the same process to two clients. */
export async function refuseTransactionPooler(connection: Connection, target: DatabaseTarget): Promise<void> {
  if (connection.embedded) return;
  const own = await backendsOf(connection);
  const other = await connect(target);
  const others = await backendsOf(other).finally(() => other.close());
  if (own.length === 1 && others.length === 1 && own[0] !== others[0]) return;
  throw new ChainloomError(
    "transaction-pooler",
    `${connection.place} is behind a pooler in transaction mode, such as PgBouncer, where a node cannot hold its ` +
      "chain's lock. Connect nodes directly or in session mode: port 5432 on Supabase, the host without -pooler on " +
      "Neon. The query service can stay behind the pooler.",
  );
}
