// The project that SubQuery and Chainloom both run, unchanged.
import { readFileSync } from "node:fs";
import { parseAbi } from "viem";
import { TOKEN, word } from "../../test/support/chain.js";
import { freePort } from "../../test/support/postgres-server.js";
import { CREATED_EVENT, FACTORY, isRelated, isSubstrate, TRANSFER_EVENT, type Workload } from "../chains.js";
import { EXCHANGES } from "../exchange.js";
import type { Job } from "./types.js";

const onTransfer = (handler: string): object => ({
  kind: "ethereum/LogHandler",
  handler,
  filter: { topics: [TRANSFER_EVENT] },
});

const onBalancesTransfer = (handler: string): object => ({
  kind: "substrate/EventHandler",
  handler,
  filter: { module: "balances", method: "Transfer" },
});

const HANDLERS: Record<Workload, object> = {
  transfers: onTransfer("handleTransfer"),
  relations: onTransfer("handleRelated"),
  lookups: onTransfer("handleLookup"),
  dex: onTransfer("handleTrade"),
  margin: onTransfer("handleFill"),
  sender: onTransfer("handleSender"),
  calls: onTransfer("handleCall"),
  factory: { kind: "ethereum/LogHandler", handler: "handleCreated", filter: { topics: [CREATED_EVENT] } },
  transactions: {
    kind: "ethereum/TransactionHandler",
    handler: "handleTransaction",
    filter: { function: "transfer(address to, uint256 value)" },
  },
  substrate: onBalancesTransfer("handleTransfer"),
  "substrate-state": onBalancesTransfer("handleState"),
  cosmos: {
    kind: "cosmos/EventHandler",
    handler: "handleTransfer",
    filter: { type: "transfer", messageFilter: { type: "/cosmos.bank.v1beta1.MsgSend" } },
  },
  traces: {
    kind: "ethereum/TraceHandler",
    handler: "handleTrace",
    filter: { function: "transfer(address to, uint256 value)" },
  },
  blocks: { kind: "ethereum/BlockHandler", handler: "handleBlock" },
};

export const ALL_WORKLOADS = Object.keys(HANDLERS) as Workload[];

const ABI = parseAbi([
  `event ${TRANSFER_EVENT}`,
  `event ${CREATED_EVENT}`,
  "function transfer(address to, uint256 value) returns (bool)",
  "function balanceOf(address owner) view returns (uint256)",
] as string[]).map((item) => (item.type === "event" ? { ...item, anonymous: false } : item));

function schema({ workload, entities = 2 }: Job): string {
  const related = isRelated(workload);
  const index = related ? "@index" : "";
  const exchange = EXCHANGES[workload]?.schema({ entity: "@entity", relation: "", json: (type) => type });
  const exchangeIndex = exchange ? "@index" : "";
  const others = Array.from(
    { length: entities - 2 },
    (_, number) =>
      `type Position${number}Record @entity { id: ID! owner: Account! amount: BigInt! @index note: String open: Boolean! }`,
  );
  return `
    type Details @jsonField(indexed: false) { logIndex: Int! earlier: Int! }
    type Transfer @entity {
      id: ID! chainId: Int! blockNumber: Int! ${index} timestamp: BigInt! ${exchangeIndex} txHash: String! ${exchangeIndex} value: BigInt! ${index}
      ${related ? "from: Account! to: Account! details: Details" : `fromId: String! ${exchangeIndex} toId: String!`}
      ${exchange?.transferFields ?? ""}
    }
    type Account @entity {
      id: ID! balance: BigInt! transferCount: Int!
      ${related ? 'sent: [Transfer!]! @derivedFrom(field: "from") received: [Transfer!]! @derivedFrom(field: "to")' : ""}
    }
    ${exchange?.types ?? ""}
    ${others.join("\n")}`;
}

function source(handler: object, address?: string): object {
  const mapping = { file: "./dist/index.js", handlers: [handler] };
  if (handler === HANDLERS.cosmos) return { kind: "cosmos/Runtime", mapping };
  if ([HANDLERS.substrate, HANDLERS["substrate-state"]].includes(handler))
    return { kind: "substrate/Runtime", mapping };
  return {
    kind: "ethereum/Runtime",
    options: { abi: "erc20", address },
    assets: { erc20: { file: "./erc20.json" } },
    mapping,
  };
}

const manifestName = ({ chains }: Job, chainId: number): string =>
  chains.length > 1 ? `project-${chainId}.yaml` : "project.yaml";

export const projectName = ({ workload }: Job): string =>
  isSubstrate(workload)
    ? "subquery-substrate"
    : ["dex", "margin", "traces", "cosmos"].includes(workload)
      ? `subquery-${workload}`
      : "subquery";

export function projectFiles(job: Job): Record<string, unknown> {
  const query = { name: "@subql/query", version: "*" };
  const factory = job.workload === "factory";
  const family = /^(cosmos|substrate)/.exec(job.workload)?.[0] ?? "ethereum";
  const suffix = family === "substrate" ? "" : `-${family}`;
  const idOf = (id: number): string => ({ cosmos: `zone-${id}`, substrate: word(id) })[family] ?? String(id);
  const manifests = job.chains.map(({ chainId, urls, endBlock, bulk }) => [
    manifestName(job, chainId),
    {
      specVersion: "1.0.0",
      name: "bench",
      version: "1.0.0",
      runner: { node: { name: `@subql/node${suffix}`, version: "*" }, query },
      schema: { file: "./schema.graphql" },
      network: { chainId: idOf(chainId), endpoint: urls, ...bulk },
      dataSources: [{ ...source(HANDLERS[job.workload], factory ? FACTORY : TOKEN), startBlock: 1, endBlock }],
      templates: factory ? [{ name: "Token", ...source(HANDLERS.transfers) }] : undefined,
    },
  ]);
  const multichain = { specVersion: "1.0.0", query, projects: manifests.map(([name]) => name) };
  return {
    ...Object.fromEntries(manifests),
    ...(job.chains.length > 1 && { "subquery-multichain.yaml": multichain }),
    ...(["dex", "margin", "traces"].includes(job.workload) && {
      "src/transfers.ts": readFileSync("bench/projects/subquery/src/index.ts", "utf8"),
    }),
    "schema.graphql": schema(job),
    "erc20.json": ABI,
    "package.json": { name: "bench", version: "1.0.0", main: "dist/index.js" },
    "tsconfig.json": {
      compilerOptions: {
        module: "commonjs",
        target: "es2020",
        strict: true,
        esModuleInterop: true,
        skipLibCheck: true,
        outDir: "dist",
        rootDir: "src",
      },
      include: ["src/**/*", ...["-core", suffix].map((name) => `node_modules/@subql/types${name}/dist/global.d.ts`)],
    },
  };
}

export const databaseEnv = ({ databasePort }: Job): Record<string, string> => ({
  DB_HOST: "127.0.0.1",
  DB_PORT: String(databasePort),
  DB_USER: "postgres",
  DB_PASS: "postgres",
  DB_DATABASE: "postgres",
});

export const historyFlags = ({ history }: Job): string[] => (history ? [] : ["--disable-historical"]);

/** The flags of each chain's node. */
export function nodeFlags(job: Job): Promise<string[][]> {
  const shared = ["--db-schema=app", ...historyFlags(job), ...(job.chains.length > 1 ? ["--multi-chain"] : [])];
  return Promise.all(
    job.chains.map(async ({ chainId }) => [
      `-f=${manifestName(job, chainId)}`,
      `--port=${await freePort()}`,
      ...shared,
    ]),
  );
}
