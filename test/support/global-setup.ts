import { postgresPrograms, startPostgresServer } from "./postgres-server.js";

/** One server for the whole run, unless `TEST_POSTGRES_PORT` names one on loopback that is already up. */
export default async function setup() {
  if (process.env.TEST_POSTGRES_PORT) return;
  if (!postgresPrograms()) {
    if (process.env.CI) throw new Error("PostgreSQL's server programs are not installed, and CI skips nothing.");
    console.warn("PostgreSQL's server programs are not installed: the tests that need a server are skipped.");
    return;
  }
  const server = await startPostgresServer({ settings: ["max_connections=300"] });
  process.env.TEST_POSTGRES_PORT = String(server.port);
  return server.remove;
}
