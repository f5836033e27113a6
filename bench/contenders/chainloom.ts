import { join, resolve } from "node:path";
import { isRelated } from "../chains.js";
import type { Command } from "../processes.js";
import { createProject } from "../workspace.js";
import { ALL_WORKLOADS, databaseEnv, historyFlags, nodeFlags, projectFiles } from "./subquery-project.js";
import { type Contender, plainTables } from "./types.js";

const CLI = resolve("dist/cli/main.js");

export const chainloom: Contender = {
  installations: [],
  workloads: ALL_WORKLOADS,
  async deploy(job) {
    // Where the build is timed, the project has SubQuery's packages, so that both check types with the same compiler.
    const cwd = createProject("subquery", projectFiles(job), job.entities ? "subquery" : undefined);
    const run = (...args: string[]): Command => ({
      args: [CLI, ...args],
      cwd,
      env: job.pglite ? {} : databaseEnv(job),
    });
    const allInOne = [`--port=${job.apiPort}`, ...historyFlags(job)];
    const nodes = (await nodeFlags(job)).map((flags) => run("node", ...flags));
    return {
      folder: cwd,
      steps: { codegen: run("codegen"), build: run("build") },
      indexers: job.pglite ? [run("start", ...allInOne)] : nodes,
      tables: plainTables("app", isRelated(job.workload)),
      queryService: run("query", "--name=app", `--port=${job.apiPort}`),
      dev: { command: run("dev", ...allInOne), tables: plainTables("app-dev") },
      pglite: { folder: join(cwd, ".chainloom/database/data"), resolveFrom: CLI },
    };
  },
};
