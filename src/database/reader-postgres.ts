// A read-only session on a PostgreSQL server, direct or through a pooler. Either way a statement is one round trip.

import { connect, type Socket } from "node:net";
import pg from "pg";
import { ChainloomError, messageOf } from "../common/errors.js";
import { PreparedStatement, parameterText, statementCache } from "./reader-statements.js";
import type { ReadSession, RunStatement, TextRow } from "./reader-types.js";
import { openClient } from "./tls.js";

/** What a session is told at its start, by which its statement can be cancelled. */
type KeyedClient = pg.Client & { processID: number; secretKey: number };

const CANCEL_REQUEST = 80_877_102;
const CANCEL_TIMEOUT_MS = 5_000;
/** SQLSTATEs of a connection that failed or that the server ended. Neon gives each of them as XX000. */
const ENDS_SESSION = /^(08|57P|XX000)/;

function settingsSql(timeoutMs: number, scope: "session" | "transaction"): string {
  const settings = {
    [scope === "session" ? "default_transaction_read_only" : "transaction_read_only"]: "on",
    statement_timeout: timeoutMs,
    timezone: "UTC",
    datestyle: "ISO",
    bytea_output: "hex",
    extra_float_digits: 3,
    jit: "off",
  };
  const calls = Object.entries(settings).map(
    ([name, value]) => `set_config('${name}', '${value}', ${scope !== "session"})`,
  );
  // The default is for spinning disks, and favours scans that indexes would spare. Any other value was chosen, and stays.
  const pageCost = `set_config('random_page_cost', '1.1', ${scope !== "session"})`;
  return `select ${calls.join(", ")}, case current_setting('random_page_cost') when '4' then ${pageCost} end`;
}

/** Messages that are sent together, and the rows of their last statement. pg's own class would describe and parse them. */
class Exchange implements pg.Submittable {
  #rows: TextRow[] = [];
  #lastRows: TextRow[] = [];
  readonly #write: (connection: pg.Connection) => void;
  readonly #resolve: (rows: TextRow[]) => void;

  constructor(
    write: (connection: pg.Connection) => void,
    resolve: (rows: TextRow[]) => void,
    readonly handleError: (error: unknown) => void,
  ) {
    this.#write = write;
    this.#resolve = resolve;
  }

  submit(connection: pg.Connection): void {
    connection.stream.cork();
    this.#write(connection);
    connection.sync();
    connection.stream.uncork();
  }

  handleDataRow({ fields }: { fields: TextRow }): void {
    this.#rows.push(fields);
  }

  handleCommandComplete(): void {
    this.#lastRows = this.#rows;
    this.#rows = [];
  }

  handleReadyForQuery(): void {
    this.#resolve(this.#lastRows);
  }
}

function writeStatement(connection: pg.Connection, name: string, text: string | undefined, values: TextRow): void {
  if (text !== undefined) connection.parse({ name, text, types: [] }, true);
  connection.bind({ statement: name, values }, true);
  connection.execute(null, true);
}

function sendCancelRequest(client: KeyedClient): void {
  const message = Buffer.alloc(16);
  for (const [index, word] of [message.length, CANCEL_REQUEST, client.processID, client.secretKey].entries()) {
    message.writeInt32BE(word, index * 4);
  }
  // The very server of this session: its name may stand for several.
  const { remoteAddress } = client.connection.stream as Socket;
  const socket = client.host.startsWith("/")
    ? connect(`${client.host}/.s.PGSQL.${client.port}`)
    : connect(client.port, remoteAddress ?? client.host);
  // If it does not arrive, the statement's time limit still holds.
  socket.on("error", () => {}).setTimeout(CANCEL_TIMEOUT_MS, () => socket.destroy());
  socket.unref().resume().write(message);
}

export async function openPostgresSession(config: pg.ClientConfig, timeoutMs: number): Promise<ReadSession> {
  let usable = true;
  const client = (await openClient({ ...config, application_name: "chainloom query" }).catch((error) =>
    Promise.reject(unreachable(error)),
  )) as KeyedClient;
  client.on("error", () => (usable = false));

  function unreachable(error: unknown): ChainloomError {
    usable = false;
    if (error instanceof ChainloomError) return new ChainloomError("database-unreachable", error.message);
    const { host, port, database } = new pg.Client(config);
    return new ChainloomError(
      "database-unreachable",
      `Cannot read from PostgreSQL at ${host}:${port} (database "${database}"): ` +
        `${messageOf(error)}. Check that it is running, and DATABASE_URL or the DB_* variables.`,
    );
  }
  function explain(error: unknown): unknown {
    return error instanceof pg.DatabaseError && !ENDS_SESSION.test(error.code ?? "") ? error : unreachable(error);
  }
  async function query<Row>(text: string, values?: unknown[]): Promise<Row[]> {
    return (await client.query(text, values).catch((error) => Promise.reject(explain(error)))).rows as Row[];
  }
  async function close(): Promise<void> {
    usable = false;
    const ended = client.end();
    // A server that no longer answers would never finish the goodbye.
    client.connection.stream.destroy();
    await ended;
  }

  let isDirect: boolean;
  try {
    // A pooler hands out a process id of its own making. Behind one, nothing may outlive a transaction.
    isDirect = (await client.query("select pg_backend_pid() as id")).rows[0].id === client.processID;
    if (isDirect) await client.query(settingsSql(timeoutMs, "session"));
  } catch (error) {
    void close();
    throw unreachable(error);
  }

  const transactionSettings = settingsSql(timeoutMs, "transaction");
  const dropped: string[] = [];
  const statements = statementCache(dropped);

  function writePrepared(connection: pg.Connection, text: string, values: TextRow): void {
    while (dropped.length > 0) connection.close({ type: "S", name: dropped.pop() }, true);
    const known = statements.get(text);
    if (known?.needsTailoredPlan) writeStatement(connection, "", text, values);
    else if (known) writeStatement(connection, known.name, undefined, values);
    else {
      const statement = new PreparedStatement(text);
      statements.set(text, statement);
      writeStatement(connection, statement.name, text, values);
    }
  }
  /** Both statements come before one Sync, and so share a transaction. */
  function writePooled(connection: pg.Connection, text: string, values: TextRow): void {
    writeStatement(connection, "", transactionSettings, []);
    writeStatement(connection, "", text, values);
  }
  const write = isDirect ? writePrepared : writePooled;

  const run: RunStatement = (text, values) =>
    new Promise((resolve, reject) => {
      const texts = values.map(parameterText);
      const startedAt = performance.now();
      function succeed(rows: TextRow[]): void {
        statements.peek(text)?.noteRun(performance.now() - startedAt);
        resolve(rows);
      }
      function fail(error: unknown): void {
        // The statement may have failed before it was prepared.
        statements.delete(text);
        reject(explain(error));
      }
      client.query(new Exchange((connection) => write(connection, text, texts), succeed, fail));
    });

  return {
    get usable() {
      return usable;
    },
    query,
    run,
    async transaction(work) {
      await query("begin isolation level repeatable read, read only");
      try {
        return await work(run, query);
      } finally {
        await query("rollback");
      }
    },
    cancel: () => sendCancelRequest(client),
    close,
  };
}
