// SubQuery over RPC alone, with large batches, and without transactions where no handler reads them.
import { isRelated } from "../chains.js";
import type { Command } from "../processes.js";
import { createProject, installed } from "../workspace.js";
import { ALL_WORKLOADS, databaseEnv, nodeFlags, projectFiles, projectName } from "./subquery-project.js";
import { type Contender, plainTables } from "./types.js";

const NO_DICTIONARY = '--dictionary-registry=data:application/json,{"ethereum":{}}';

export const subquery: Contender = {
  installations: ["subquery", "subquery-query"],
  workloads: ALL_WORKLOADS.filter((workload) => !/^(cosmos|substrate|traces)/.test(workload)),
  async deploy(job) {
    // With an end block, it exits before it has written its last blocks.
    const chains = job.chains.map((chain) => ({ ...chain, endBlock: undefined }));
    const cwd = createProject(projectName(job), projectFiles({ ...job, chains }), "subquery");
    const run = (...args: string[]): Command => ({ args, cwd, env: { ...databaseEnv(job), NODE_ENV: "production" } });
    const [cli, node] = ["subql", "subql-node-ethereum"].map((name) => installed("subquery", `.bin/${name}`));
    const logsOnly = !["sender", "transactions", "blocks"].includes(job.workload);
    const tuning = [
      "--batch-size=100",
      "--unfinalized-blocks",
      NO_DICTIONARY,
      ...(logsOnly ? ["--skipTransactions"] : []),
    ];
    return {
      folder: cwd,
      sql: "create extension btree_gist",
      steps: { codegen: run(cli, "codegen"), build: run(cli, "build") },
      indexers: (await nodeFlags(job)).map((flags) => run(node, ...flags, ...tuning)),
      tables: plainTables("app", isRelated(job.workload), job.history ? "where upper_inf(_block_range)" : ""),
      // By default it logs every request.
      queryService: run(
        installed("subquery-query", ".bin/subql-query"),
        "--name=app",
        `--port=${job.apiPort}`,
        "--log-level=warn",
      ),
    };
  },
};
