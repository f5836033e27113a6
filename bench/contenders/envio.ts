// Envio HyperIndex over RPC alone, without HyperSync or Hasura.
import { TOKEN } from "../../test/support/chain.js";
import { freePort } from "../../test/support/postgres-server.js";
import { CREATED_EVENT, FACTORY, isRelated, TRANSFER_EVENT } from "../chains.js";
import { EXCHANGES } from "../exchange.js";
import type { Command } from "../processes.js";
import { createProject, installed } from "../workspace.js";
import { type Contender, type Job, tables } from "./types.js";

function schema({ workload }: Job): string {
  const related = isRelated(workload);
  const exchange = EXCHANGES[workload]?.schema({ entity: "", relation: "@index", json: () => "Json" });
  const exchangeIndex = exchange ? "@index" : "";
  const index = related ? "@index" : "";
  return `
    type Transfer {
      id: ID! chainId: Int! blockNumber: Int! ${index} timestamp: BigInt! ${exchangeIndex} txHash: String! ${exchangeIndex} value: BigInt! ${index}
      ${related ? "from: Account! @index to: Account! @index details: Json!" : `from_id: String! ${exchangeIndex} to_id: String!`}
      ${exchange?.transferFields ?? ""}
    }
    type Account { id: ID! balance: BigInt! transferCount: Int! }
    ${exchange?.types ?? ""}`;
}

function config({ workload, chains }: Job): object {
  const factory = workload === "factory";
  return {
    name: "bench",
    address_format: "lowercase",
    field_selection: { transaction_fields: workload === "sender" ? ["hash", "from"] : ["hash"] },
    contracts: [
      { name: "Token", events: [{ event: TRANSFER_EVENT }] },
      ...(factory ? [{ name: "Factory", events: [{ event: CREATED_EVENT }] }] : []),
    ],
    chains: chains.map(({ chainId, urls, endBlock }) => ({
      id: chainId,
      start_block: 1,
      end_block: endBlock,
      rpc: urls.map((url) => ({ url, for: "sync" })),
      contracts: factory
        ? [{ name: "Factory", address: FACTORY }, { name: "Token" }]
        : [{ name: "Token", address: TOKEN }],
    })),
  };
}

export const envio: Contender = {
  installations: ["envio"],
  workloads: ["transfers", "relations", "lookups", "dex", "margin", "factory", "sender", "calls"],
  async deploy(job) {
    const related = isRelated(job.workload);
    const files = {
      "config.yaml": config(job),
      "schema.graphql": schema(job),
      "package.json": { name: "bench", type: "module" },
    };
    const cwd = createProject("envio", files, "envio");
    const env = {
      BENCH_JOB: JSON.stringify(job),
      ENVIO_HASURA: "false",
      ENVIO_TUI: "false",
      ENVIO_INDEXER_PORT: String(await freePort()),
      ENVIO_PG_HOST: "127.0.0.1",
      ENVIO_PG_PORT: String(job.databasePort),
      ENVIO_PG_USER: "postgres",
      ENVIO_PG_PASSWORD: "postgres",
      ENVIO_PG_DATABASE: "postgres",
      ENVIO_PG_SCHEMA: "app",
    };
    const run = (command: string): Command => ({ args: [installed("envio", "envio/bin.mjs"), command], cwd, env });
    return {
      folder: cwd,
      steps: { codegen: run("codegen") },
      indexers: [run("start")],
      tables: {
        tableOf: (entity) => `app."${entity}"`,
        ...tables(
          'id, "chainId", "blockNumber", timestamp, "txHash", from_id, to_id, value from app."Transfer"',
          'id, balance, "transferCount" from app."Account"',
          related,
        ),
      },
      async hasEveryIndex(query) {
        const built = await query(
          `select from pg_index join pg_class on oid = indrelid
           where relnamespace = 'app'::regnamespace and relname ~ '^[A-Z]' and indisvalid and not indisunique`,
        );
        return built.length >= schema(job).split("@index").length - 1;
      },
    };
  },
};
