import type { PGliteInterface, Transaction } from "@electric-sql/pglite";
import pg from "pg";
import { ChainloomError, codeOf, messageOf } from "../common/errors.js";
import { copyIn } from "./copy-in.js";
import { openClient } from "./tls.js";
import { inScope } from "./transaction-scope.js";
import type { Connection, DatabaseTarget, Sql } from "./types.js";

const CONNECTION_LOST = "database-unreachable";
/** The server's codes for a session that it ended, or for a server that is going down, coming up or not yet promoted. */
const SESSION_ENDED = /^(08|57P0[1-5]|25006|25P03|53300)/;
/** SQL_ASCII stores the bytes that it is given. */
const WHOLE_ENCODINGS = ["UTF8", "SQL_ASCII"];
/** Time-outs meant for a role's other clients would fail the same large commit at every try. Leases end a stuck writer. */
const SESSION_SETTINGS = `set timezone = 'UTC'; set datestyle = 'ISO'; set extra_float_digits = 3; set jit = off;
  set statement_timeout = 0; set default_transaction_isolation = 'read committed';
  select set_config(name, '0', false) from pg_settings
  where name in ('lock_timeout', 'transaction_timeout', 'idle_in_transaction_session_timeout', 'idle_session_timeout')`;

/** True for a failure after which a new connection may well work. */
export function isConnectionLoss(error: unknown): boolean {
  return codeOf(error) === CONNECTION_LOST;
}

/** `name` shows in `pg_stat_activity`. */
export async function connect(target: DatabaseTarget, name = "chainloom"): Promise<Connection> {
  return target.kind === "embedded" ? connectEmbedded(target.pglite) : connectPostgres(target.config, name);
}

async function connectPostgres(config: pg.ClientConfig, name: string): Promise<Connection> {
  const { host, port, database, user } = new pg.Client(config);
  const place = `PostgreSQL at ${host}:${port} (database "${database}", user "${user}")`;
  const explain = (error: unknown): never => {
    if (error instanceof ChainloomError) throw error;
    if (error instanceof pg.DatabaseError && !SESSION_ENDED.test(error.code ?? "")) throw error;
    const advice = "Check that it is running, and DATABASE_URL or the DB_* variables.";
    throw new ChainloomError(CONNECTION_LOST, `Cannot reach ${place}: ${messageOf(error)}. ${advice}`);
  };
  let client: pg.Client;
  try {
    client = await openClient({ ...config, application_name: name, pipeline: true }).catch(explain);
  } catch (error) {
    if (error instanceof ChainloomError) throw error;
    const advice = "Check DATABASE_URL or DB_USER, DB_PASS and DB_DATABASE.";
    throw new ChainloomError("database-refused", `${place} refused the connection: ${messageOf(error)}. ${advice}`);
  }

  const sql: Sql = {
    query: async <Row>(text: string, values?: unknown[]) =>
      (await client.query(text, values).catch(explain)).rows as Row[],
    exec: async (text) => void (await client.query(text).catch(explain)),
    copy: (target, data) => copyIn(client, target, data).catch(explain),
  };
  let queue: Promise<unknown> = Promise.resolve();
  let unfinished = 0;
  function inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    unfinished++;
    const result = queue.then(work).finally(() => unfinished--);
    queue = result.catch(() => {});
    return result;
  }
  const [{ encoding }] = await sql.query<{ encoding: string }>(`select current_setting('server_encoding') as encoding`);
  if (!WHOLE_ENCODINGS.includes(encoding)) {
    await client.end();
    const problem = `${place} has the encoding ${encoding}, which cannot hold all text that a chain may emit.`;
    throw new ChainloomError("database-refused", `${problem} Use a database created with ENCODING 'UTF8'.`);
  }
  await sql.exec(SESSION_SETTINGS);
  return {
    embedded: false,
    query: (text, values) => inTurn(() => sql.query(text, values)),
    exec: (text) => inTurn(() => sql.exec(text)),
    copy: (target, data) => inTurn(() => sql.copy(target, data)),
    transaction: (work) =>
      inTurn(async () => {
        await sql.exec("begin isolation level read committed");
        try {
          const result = await inScope(sql, work);
          await sql.exec("commit");
          return result;
        } catch (error) {
          // If this fails too, the session is gone, and with it the transaction.
          await sql.exec("rollback").catch(() => {});
          throw error;
        }
      }),
    close() {
      const closed = client.end();
      // pg would wait for the answers, which may never come.
      if (unfinished > 0) client.connection.stream.destroy();
      return closed;
    },
  };
}

function connectEmbedded(pglite: PGliteInterface): Connection {
  const sqlOf = (runner: PGliteInterface | Transaction): Sql => ({
    query: async <Row>(text: string, values?: unknown[]) => (await runner.query<Row>(text, values)).rows,
    exec: async (text) => void (await runner.exec(text)),
    copy: async (target, data) =>
      void (await runner.query(`copy ${target} from '/dev/blob'`, [], {
        blob: new Blob([data as Uint8Array<ArrayBuffer>]),
      })),
  });
  return {
    ...sqlOf(pglite),
    embedded: true,
    transaction: (work) => pglite.transaction((transaction) => inScope(sqlOf(transaction), work)),
    close: async () => {},
  };
}
