// Subsquid's batch processor over RPC alone, without a gateway.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { TOKEN } from "../../test/support/chain.js";
import { FACTORY, type Workload } from "../chains.js";
import { createProject } from "../workspace.js";
import { type Contender, databaseUrl, plainTables } from "./types.js";

const MIGRATION = `
  create table transfers (
    id text primary key, chain_id int, block_number int, timestamp numeric, tx_hash text, from_id text, to_id text, value numeric
  );
  create table accounts (id text primary key, balance numeric, transfer_count int)`;

const squidOf = (name: "squid" | "squid-substrate", workloads: Workload[]): Contender => ({
  installations: [name],
  workloads,
  async deploy(job) {
    const cwd = createProject(
      name,
      { "package.json": { name: "bench" }, "src/model.ts": readFileSync("bench/projects/squid/src/model.ts", "utf8") },
      name,
    );
    const tsconfigRaw = { compilerOptions: { experimentalDecorators: true } };
    await build({
      entryPoints: [join(cwd, "src/*.ts")],
      outdir: join(cwd, "lib"),
      format: "cjs",
      platform: "node",
      tsconfigRaw,
    });
    const indexers = job.chains.map((chain) => {
      const settings = { ...chain, workload: job.workload, token: TOKEN, factory: FACTORY };
      return {
        args: ["lib/main.js"],
        cwd,
        env: { DB_URL: databaseUrl(job.databasePort), BENCH_JOB: JSON.stringify(settings) },
      };
    });
    return { folder: cwd, sql: MIGRATION, steps: {}, indexers, tables: plainTables("public") };
  },
});

export const squid = squidOf("squid", ["transfers", "factory", "sender", "calls", "transactions", "blocks"]);
export const squidSubstrate = squidOf("squid-substrate", ["substrate", "substrate-state"]);
