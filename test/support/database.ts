import { randomUUID } from "node:crypto";
import pg from "pg";

const sharedPort = Number(process.env.TEST_POSTGRES_PORT);

/** For `describe.skipIf(!hasPostgres)`. */
export const hasPostgres = sharedPort > 0;

/** Options for a database that orders text as en_US.UTF-8 does, which a machine may not have. */
export const ENGLISH = "template template0 encoding UTF8 locale_provider icu icu_locale 'en-US'";

/** A new, empty database on the run's server, or on the one at `port`. */
export async function createDatabase(port = sharedPort, options = "") {
  const login = { host: "127.0.0.1", port, user: "postgres", password: "postgres" };
  const config = { ...login, database: `test_${randomUUID().replaceAll("-", "")}` };
  async function once(database: string, text: string, values?: unknown[]) {
    const client = new pg.Client({ ...login, database });
    client.on("error", () => {});
    await client.connect();
    return client.query(text, values).finally(() => client.end());
  }
  await once("postgres", `create database ${config.database} ${options}`);
  const pool = new pg.Pool({ ...config, max: 2 });
  pool.on("error", () => {});
  return {
    target: { kind: "postgres" as const, config },
    env: {
      DB_HOST: login.host,
      DB_PORT: String(port),
      DB_USER: login.user,
      DB_PASS: login.password,
      DB_DATABASE: config.database,
    },
    rows: async (text: string, values?: unknown[]) => (await pool.query(text, values)).rows,
    async drop() {
      await pool.end();
      await once("postgres", `drop database ${config.database} with (force)`);
    },
  };
}
