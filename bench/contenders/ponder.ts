import { join } from "node:path";
import { TOKEN } from "../../test/support/chain.js";
import { FACTORY } from "../chains.js";
import { createProject, installed } from "../workspace.js";
import { type Contender, databaseUrl, plainTables } from "./types.js";

export const ponder: Contender = {
  installations: ["ponder"],
  workloads: ["transfers", "factory", "sender", "calls", "traces"],
  async deploy(job) {
    const cwd = createProject("ponder", { "package.json": { name: "bench", type: "module" } }, "ponder");
    const env = {
      BENCH_JOB: JSON.stringify({ ...job, token: TOKEN, factory: FACTORY }),
      PONDER_TELEMETRY_DISABLED: "true",
      ...(!job.pglite && { DATABASE_URL: databaseUrl(job.databasePort) }),
    };
    const args = [
      installed("ponder", ".bin/ponder"),
      "start",
      "--schema=app",
      "--hostname=127.0.0.1",
      `--port=${job.apiPort}`,
    ];
    return {
      folder: cwd,
      steps: {},
      indexers: [{ args, cwd, env }],
      tables: plainTables("app"),
      pglite: { folder: join(cwd, ".ponder/pglite"), resolveFrom: installed("ponder", "ponder/package.json") },
    };
  },
};
