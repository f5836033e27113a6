// `npm start`, on a copy of the example project.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { startChain } from "../../example/demo/chain.js";
import { repositoryRoot, until, writeFiles } from "../support/cli.js";
import { createDatabase, hasPostgres } from "../support/database.js";

const PROJECT_FILES = [
  ...["schema.graphql", "multichain.yaml", "project-ethereum.yaml", "project-polygon.yaml", "tsconfig.json"],
  ...["example/abis", "example/src/index.ts", "sql", "graphql"],
];

function copyExample() {
  const folder = writeFiles({});
  for (const name of PROJECT_FILES) cpSync(join(repositoryRoot, name), join(folder, name), { recursive: true });
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** In a process group of its own, as a terminal would run it. */
function start(cwd: string, env: Record<string, string> = {}) {
  const script = join(repositoryRoot, "example/demo/start.js");
  const child = spawn(process.execPath, [script], {
    cwd,
    detached: true,
    env: { PATH: process.env.PATH, PORT: "0", ...env },
  });
  const group = child.pid as number;
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", (text) => (output += text));
  const exited = once(child, "exit").then(([status]) => status);
  const running = () =>
    execFileSync("ps", ["-A", "-o", "pgid=,stat=,comm="], { encoding: "utf8" })
      .split("\n")
      .filter((line) => Number.parseInt(line, 10) === group && !/ Z/.test(line));
  onTestFinished(() => void (running().length > 0 && process.kill(-group, "SIGKILL")));

  async function get(path: string) {
    const origin = /http:\/\/(127\.0\.0\.1|localhost):\d+/.exec(output)?.[0];
    if (!origin) throw new Error(output);
    const body = await (await fetch(origin + path)).json();
    if (body.errors) throw new Error(`${JSON.stringify(body.errors)}\n${output}`);
    return body.data ?? body;
  }
  const query = (text: string) => get(`/?query=${encodeURIComponent(text)}`);
  return {
    exited,
    get,
    query,
    output: () => output,
    /** Waits for a transfer of the last minute on each network, and gives the first transaction's hash. */
    async caughtUp(networks = ["ethereum", "polygon"]) {
      const recently = new Date(Date.now() - 60_000).toISOString();
      for (const network of networks) {
        const filter = `{ network: { equalTo: "${network}" }, timestamp: { greaterThan: "${recently}" } }`;
        await until(async () => (await query(`{ transfers(filter: ${filter}) { totalCount } }`)).transfers.totalCount);
      }
      return (await query('{ transfer(id: "1-3-0-0") { transactionHash } }')).transfer.transactionHash;
    },
    async stop(target: "group" | "script") {
      if (target === "group") process.kill(-group, "SIGINT");
      else child.kill("SIGTERM");
      expect(await exited, output).toBe(0);
      expect(running()).toEqual([]);
    },
  };
}

test("it indexes two local chains, stops whole, and starts afresh with a chain added since", async () => {
  const folder = copyExample();
  const first = start(folder);
  const firstHash = await first.caughtUp();
  const { tokens, transfers, holders, dailyVolumes } = await first
    .query(`{
    tokens(orderBy: ID_ASC) { nodes { network symbol decimals } }
    transfers { totalCount }
    holders { nodes { transferCount totalSent totalReceived } }
  }`)
    .then(async (data) => ({ ...data, ...(await first.query("{ dailyVolumes { nodes { network volume } } }")) }));
  expect(tokens.nodes).toEqual(["ethereum", "polygon"].map((network) => ({ network, symbol: "USDC", decimals: 18 })));
  const total = (field: string) => holders.nodes.reduce((sum, holder) => sum + BigInt(holder[field]), 0n);
  expect(total("transferCount")).toBe(BigInt(2 * transfers.totalCount));
  expect(total("totalSent")).toBe(total("totalReceived"));
  expect(
    dailyVolumes.nodes.filter((day) => day.network === "polygon" && Number(day.volume) > 0).length,
  ).toBeGreaterThan(6);
  expect((await first.get("/api/rest/latestTransfers?network=polygon&first=3")).transfers.nodes).toHaveLength(3);
  await first.stop("group");

  const base = "extends: project-polygon.yaml\nnetwork: { chainId: '8453', endpoint: 'http://unused.invalid' }";
  const projects = "projects: [project-ethereum.yaml, project-polygon.yaml, project-base.yaml]";
  writeFiles({ "project-base.yaml": base, "multichain.yaml": `specVersion: 1.0.0\n${projects}` }, folder);
  const second = start(folder);
  expect(await second.caughtUp(["ethereum", "polygon", "base"])).not.toBe(firstHash);
  await second.stop("script");
});

test("one URL without the other is refused", async () => {
  const demo = start(copyExample(), { ETHEREUM_RPC_URL: "http://unused.invalid" });
  expect(await demo.exited).toBe(1);
  await until(() => demo.output().includes("POLYGON_RPC_URL is not set"));
});

describe.skipIf(!hasPostgres)("on PostgreSQL", () => {
  test("the demo leaves the rows of the real chains alone, however often it starts", async () => {
    const [folder, database, chains] = [copyExample(), await createDatabase(), new AbortController()];
    onTestFinished(() => database.drop());
    onTestFinished(() => chains.abort());
    const env: Record<string, string> = { ...database.env };
    for (const [name, chainId, token] of [
      ["ETHEREUM", "1", "0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48"],
      ["POLYGON", "137", "0x3c499c542cef5e3811e1192ce70d8cc03d5c3359"],
    ] as const) {
      const { url, running } = await startChain({ chainId, tokens: [token], blockMillis: 1000 }, chains.signal);
      running.catch(() => {});
      Object.assign(env, { [`${name}_RPC_URL`]: url, [`${name}_START_BLOCK`]: "1" });
    }
    const real = start(folder, env);
    const hashes = [await real.caughtUp()];
    await real.stop("group");
    const realRows = () => database.rows('select * from "multi-transfers".transfers order by id');
    const before = await realRows();

    for (let run = 0; run < 2; run++) {
      const demo = start(folder, database.env);
      hashes.push(await demo.caughtUp());
      await demo.stop("group");
    }
    expect(new Set(hashes).size).toBe(3);
    expect(await realRows()).toEqual(before);
  });
});
