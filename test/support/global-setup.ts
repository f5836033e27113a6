import { execSync } from "node:child_process";
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { postgresPrograms, startPostgresServer } from "./postgres-server.js";

/** Tests run the built command and its threads, so `dist/` must be that of the source. */
const compile = () => void execSync("npm run --silent compile", { stdio: "inherit" });

export default async function setup(project) {
  compile();
  project.onTestsRerun(compile);
  const removeServer = project.config.mode === "quick" ? undefined : await startSharedServer();
  // Every temporary folder of the run is made in this one.
  const folder = mkdtempSync(join(tmpdir(), "chainloom-tests-"));
  // Some tests run a program as another user.
  chmodSync(folder, 0o755);
  process.env.TMPDIR = folder;
  return () => {
    removeServer?.();
    rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  };
}

/** One server for the whole run, unless `TEST_POSTGRES_PORT` names one on loopback that is already up. */
async function startSharedServer() {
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
