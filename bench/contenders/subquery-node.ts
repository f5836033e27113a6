import type { Workload } from "../chains.js";
import type { Command } from "../processes.js";
import { createProject, type Installation, installed } from "../workspace.js";
import { databaseEnv, nodeFlags, projectFiles, projectName } from "./subquery-project.js";
import { type Contender, plainTables } from "./types.js";

/** One of SubQuery's nodes for chains other than the EVM's. `node` is its program. */
export function subqueryNode(name: Installation, workloads: Workload[], node: string, tuning: string[]): Contender {
  return {
    installations: [name],
    workloads,
    async deploy(job) {
      // With an end block, it exits before it has written its last blocks.
      const chains = job.chains.map((chain) => ({ ...chain, endBlock: undefined }));
      const cwd = createProject(projectName(job), projectFiles({ ...job, chains }), name);
      const run = (program: string, ...args: string[]): Command => ({
        args: [installed(name, `.bin/${program}`), ...args],
        cwd,
        env: { ...databaseEnv(job), NODE_ENV: "production", TZ: "UTC" },
      });
      return {
        folder: cwd,
        sql: "create extension btree_gist",
        steps: { codegen: run("subql", "codegen"), build: run("subql", "build") },
        indexers: (await nodeFlags(job)).map((flags) => run(node, ...flags, ...tuning)),
        tables: plainTables("app"),
      };
    },
  };
}
