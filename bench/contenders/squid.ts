// Subsquid's batch processor over RPC alone, without a gateway.
import { join } from "node:path";
import { build } from "esbuild";
import { TOKEN } from "../../test/support/chain.js";
import { FACTORY } from "../chains.js";
import { createProject } from "../workspace.js";
import { type Contender, databaseUrl, plainTables } from "./types.js";

const MIGRATION = `
  create table transfers (
    id text primary key, chain_id int, block_number int, timestamp numeric, tx_hash text, from_id text, to_id text, value numeric
  );
  create table accounts (id text primary key, balance numeric, transfer_count int)`;

export const squid: Contender = {
  installations: ["squid"],
  workloads: ["transfers", "factory", "sender", "calls", "transactions", "blocks"],
  async deploy(job) {
    const cwd = createProject("squid", { "package.json": { name: "bench" } }, "squid");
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
};
