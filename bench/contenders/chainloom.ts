import { join, resolve } from "node:path";
import { readUnbuiltIndexes } from "../../src/database/deferred-indexes.js";
import { readLayout } from "../../src/database/layout.js";
import { isRelated } from "../chains.js";
import type { Command } from "../processes.js";
import { createProject } from "../workspace.js";
import { ALL_WORKLOADS, databaseEnv, historyFlags, nodeFlags, projectFiles, projectName } from "./subquery-project.js";
import { type Contender, plainTables } from "./types.js";

const CLI = resolve("dist/cli/main.js");

export const chainloom: Contender = {
  installations: [],
  workloads: ALL_WORKLOADS,
  async deploy(job) {
    // Where the build is timed, the project has SubQuery's packages, so that both check types with the same compiler.
    const cwd = createProject(projectName(job), projectFiles(job), job.entities ? "subquery" : undefined);
    const run = (...args: string[]): Command => ({
      args: [CLI, ...args],
      cwd,
      env: job.pglite ? {} : databaseEnv(job),
    });
    const allInOne = [`--port=${job.apiPort}`, ...historyFlags(job)];
    const flags = await nodeFlags(job);
    const nodes = job.oneProcess
      ? [run("node", "-f=subquery-multichain.yaml", ...flags[0].slice(1))]
      : flags.map((each) => run("node", ...each));
    return {
      folder: cwd,
      steps: { codegen: run("codegen"), build: run("build") },
      indexers: job.pglite ? [run("start", ...allInOne)] : nodes,
      tables: plainTables("app", isRelated(job.workload)),
      async hasEveryIndex(query) {
        const layout = await readLayout({ query }, "app");
        return layout !== undefined && (await readUnbuiltIndexes({ query }, layout)).length === 0;
      },
      queryService: run("query", "--name=app", `--port=${job.apiPort}`),
      dev: { command: run("dev", ...allInOne), tables: plainTables("app-dev") },
      pglite: { folder: join(cwd, ".chainloom/database/data"), resolveFrom: CLI },
    };
  },
};
