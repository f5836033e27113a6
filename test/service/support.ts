// A small token project, with chains and a database of its own for each test.
import { rmSync } from "node:fs";
import { onTestFinished } from "vitest";
import { type ChainOptions, TestChain, TOKEN } from "../support/chain.js";
import { startCli, until, writeFiles } from "../support/cli.js";
import { createDatabase } from "../support/database.js";
import { type ServerOptions, serveChain } from "../support/rpc-server.js";

export const SCHEMA = `
type Transfer @entity { id: ID!  height: Int!  value: BigInt! }
type Account @entity { id: ID!  received: BigInt! }
`;

const parameter = (name: string, type: string, indexed: boolean) => ({ name, type, indexed });
const ABI = [
  {
    type: "event",
    name: "Transfer",
    inputs: [
      parameter("from", "address", true),
      parameter("to", "address", true),
      parameter("value", "uint256", false),
    ],
  },
];

/** The source of `handleTransfer`. `first` runs before the rest, and `fields` go into each transfer. */
export const handler = ({ first = "", fields = "" } = {}) => `async function handleTransfer(log) {
  ${first};
  const id = chainId + "-" + log.blockNumber + "-" + log.logIndex;
  const value = log.args.value.toBigInt();
  await store.set("Transfer", id, { id, height: log.blockNumber, value, ${fields} });
  const account = (await store.get("Account", log.args.to)) ?? { id: log.args.to, received: 0n };
  await store.set("Account", account.id, { ...account, received: account.received + value });
}`;

export const bundle = (options = {}, more = "") => `exports.handleTransfer = ${handler(options)};\n${more}`;

export interface ManifestOptions {
  chainId?: number;
  endpoint?: unknown;
  sources?: { startBlock?: number; endBlock?: number; address?: string }[];
  more?: object;
}

export function manifest({ chainId = 1, endpoint = "http://127.0.0.1:1", sources = [{}], more }: ManifestOptions) {
  return JSON.stringify({
    specVersion: "1.0.0",
    name: "token",
    schema: { file: "./schema.graphql" },
    network: { chainId: String(chainId), endpoint },
    dataSources: sources.map(({ startBlock = 1, endBlock, address = TOKEN }) => ({
      kind: "ethereum/Runtime",
      startBlock,
      endBlock,
      options: { abi: "erc20", address },
      assets: { erc20: { file: "./erc20.json" } },
      mapping: {
        file: "./dist/index.js",
        handlers: [
          {
            kind: "ethereum/LogHandler",
            handler: "handleTransfer",
            filter: { topics: ["Transfer(address,address,uint256)"] },
          },
        ],
      },
    })),
    ...more,
  });
}

export function writeProject(files: Record<string, string> = {}) {
  const base = { "schema.graphql": SCHEMA, "erc20.json": JSON.stringify(ABI), "dist/index.js": bundle() };
  const folder = writeFiles({ ...base, ...files });
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export async function startChain(options: ChainOptions = {}, serverOptions: ServerOptions = {}) {
  const chain = new TestChain({ head: 40, finality: 5, ...options });
  const server = await serveChain(chain, serverOptions);
  onTestFinished(async () => void (await server.close()));
  return { chain, server, chainId: chain.chainId, endpoint: server.url };
}

export function launch(args: string[], cwd: string, env: Record<string, string> = {}) {
  const running = startCli(args, { cwd, env });
  onTestFinished(async () => void (await running.stop()));
  /** Fails at once, with the output, if the process ends first. */
  async function untilRunning<Result>(check: () => Result | Promise<Result>) {
    let ended = false;
    void running.exited.then(() => (ended = true));
    // The process may end with the very output that is waited for.
    const { result } = await until(async () => {
      const isLastTry = ended;
      const result = await (isLastTry
        ? Promise.resolve()
            .then(check)
            .catch(() => undefined)
        : check());
      return (isLastTry || result) && { result };
    }).catch((cause) => {
      throw new Error(running.output(), { cause });
    });
    if (!result) throw new Error(`The process ended:\n${running.output()}`);
    return result as NonNullable<Result>;
  }
  const address = (pattern: RegExp) => untilRunning(() => pattern.exec(running.output())?.[1]);
  return {
    ...running,
    until: untilRunning,
    monitorUrl: () => address(/metrics are at (http:[\w/.:]+)/),
    apiUrl: () => address(/API is at (http:[\w/.:]+)/),
    ended: async () => ({ status: await running.exited, output: running.output() }),
  };
}

export async function deploy(files: Record<string, string>) {
  const database = await createDatabase();
  onTestFinished(() => database.drop());
  const folder = writeProject(files);
  const command = (args: string[], env = {}, cwd = folder) =>
    launch([...args, "--db-schema=app"], cwd, { ...database.env, ...env });
  return {
    ...database,
    folder,
    command,
    node: (...flags: string[]) => command(["node", "--port=0", ...flags]),
    write: (changed: Record<string, string>) => writeFiles(changed, folder),
    count: async (table: string) => (await database.rows(`select count(*)::int from app.${table}`))[0].count as number,
    height: async (chainId = 1) =>
      (await database.rows("select height::int from app._chains where chain_id = $1", [chainId]))[0].height as number,
    total: async () =>
      BigInt((await database.rows("select coalesce(sum(received), 0) as sum from app.accounts"))[0].sum),
    hasSchema: async () => (await database.rows("select from pg_namespace where nspname = 'app'")).length > 0,
  };
}

export const sumOf = (transfers: { value: bigint }[]) => transfers.reduce((sum, { value }) => sum + value, 0n);

export async function ask(url: string, query: string) {
  const headers = { "content-type": "application/json" };
  const response = await fetch(url, { method: "POST", headers, body: JSON.stringify({ query }) });
  return (await response.json()).data;
}
