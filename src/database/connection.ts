import pLimit from "p-limit";
import pg from "pg";
import { ChainloomError, codeOf, messageOf } from "../common/errors.js";
import { copyIn } from "./copy-in.js";
import { describeTarget } from "./target.js";
import { openClient } from "./tls.js";
import { inScope } from "./transaction-scope.js";
import type { Connection, DatabaseTarget, EmbeddedDatabase, EmbeddedRunner, Sql } from "./types.js";

const CONNECTION_LOST = "database-unreachable";
/**
 * The server's codes for a session that it ended, or for a server that is going down, coming up or not yet promoted.
 * Neon reports all of that as an internal error, XX000.
 */
const SESSION_ENDED = /^(08|57P0[1-5]|25006|25P03|53300|XX000)/;
/** Neon and Supabase's pooler give a wrong login that code too. */
const WRONG_LOGIN = /authentication failed|user not found|endpoint ID is not specified/i;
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

/** True if the server itself said that it cannot serve just now, so the address is right. */
export function isServerBusy(error: unknown): boolean {
  return isConnectionLoss(error) && (error as Error).cause instanceof pg.DatabaseError;
}

function isPassingFailure({ code = "", message }: pg.DatabaseError): boolean {
  return SESSION_ENDED.test(code) && !WRONG_LOGIN.test(message);
}

/** `name` shows in `pg_stat_activity`. */
export async function connect(target: DatabaseTarget, name = "chainloom"): Promise<Connection> {
  const place = describeTarget(target);
  return target.kind === "embedded"
    ? connectEmbedded(target.pglite, place)
    : connectPostgres(target.config, place, name);
}

async function connectPostgres(config: pg.ClientConfig, place: string, name: string): Promise<Connection> {
  const explain = (error: unknown): never => {
    if (error instanceof ChainloomError) throw error;
    if (error instanceof pg.DatabaseError && !isPassingFailure(error)) throw error;
    const advice = "Check that it is running, and DATABASE_URL or the DB_* variables.";
    throw new ChainloomError(CONNECTION_LOST, `Cannot reach ${place}: ${messageOf(error)}. ${advice}`, {
      cause: error,
    });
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
    async execute(text, values) {
      const { rows = [], command, rowCount } = await client.query(text, values).catch(explain);
      return { rows, command, rowCount };
    },
    exec: async (text) => void (await client.query(text).catch(explain)),
    copy: (target, data) => copyIn(client, target, data).catch(explain),
  };
  const inTurn = pLimit(1);
  const [{ encoding }] = await sql.query<{ encoding: string }>(`select current_setting('server_encoding') as encoding`);
  if (!WHOLE_ENCODINGS.includes(encoding)) {
    await client.end();
    const problem = `${place} has the encoding ${encoding}, which cannot hold all text that a chain may emit.`;
    throw new ChainloomError("database-refused", `${problem} Use a database created with ENCODING 'UTF8'.`);
  }
  await sql.exec(SESSION_SETTINGS);
  return {
    embedded: false,
    place,
    query: (text, values) => inTurn(() => sql.query(text, values)),
    execute: (text, values) => inTurn(() => sql.execute(text, values)),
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
      if (inTurn.activeCount > 0) client.connection.stream.destroy();
      return closed;
    },
  };
}

function connectEmbedded(pglite: EmbeddedDatabase, place: string): Connection {
  const sqlOf = (runner: EmbeddedRunner): Sql => ({
    query: async <Row>(text: string, values?: unknown[]) => (await runner.query<Row>(text, values)).rows,
    execute: (text, values) => runner.query(text, values),
    exec: async (text) => void (await runner.exec(text)),
    copy: async (target, data) =>
      void (await runner.query(`copy ${target} from '/dev/blob'`, [], {
        blob: new Blob([data as Uint8Array<ArrayBuffer>]),
      })),
  });
  return {
    ...sqlOf(pglite),
    embedded: true,
    place,
    transaction: (work) => pglite.transaction((transaction) => inScope(sqlOf(transaction), work)),
    close: async () => {},
  };
}
