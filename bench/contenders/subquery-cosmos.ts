// SubQuery's Cosmos node over RPC alone: no dictionary, and no KYVE archive.
import type { Command } from "../processes.js";
import { createProject, installed } from "../workspace.js";
import { databaseEnv, nodeFlags, projectFiles, projectName } from "./subquery-project.js";
import { type Contender, plainTables } from "./types.js";

const TUNING = [
  "--batch-size=100",
  "--kyve-endpoint=false",
  '--dictionary-registry=data:application/json,{"cosmos":{}}',
];

export const subqueryCosmos: Contender = {
  installations: ["subquery-cosmos"],
  workloads: ["cosmos"],
  async deploy(job) {
    // With an end block, it exits before it has written its last blocks.
    const chains = job.chains.map((chain) => ({ ...chain, endBlock: undefined }));
    const cwd = createProject(projectName(job), projectFiles({ ...job, chains }), "subquery-cosmos");
    const run = (name: string, ...args: string[]): Command => ({
      args: [installed("subquery-cosmos", `.bin/${name}`), ...args],
      cwd,
      env: { ...databaseEnv(job), NODE_ENV: "production", TZ: "UTC" },
    });
    return {
      folder: cwd,
      sql: "create extension btree_gist",
      steps: { codegen: run("subql", "codegen"), build: run("subql", "build") },
      indexers: (await nodeFlags(job)).map((flags) => run("subql-node-cosmos", ...flags, ...TUNING)),
      tables: plainTables("app"),
    };
  },
};
