import { existsSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { accountAddress, erc20Transfers, TOKEN, TRANSFER, word } from "../support/chain.js";
import { runCli, writeFiles } from "../support/cli.js";
import type { LogFilter, RpcCall, RpcServer } from "../support/rpc-server.js";
import { canonicalFamily, deliveredFamily, factoryContents, factorySetup } from "./factory.js";
import { canonicalLogs, follow, logHandler, runOnThread, type Setup, source, startNode, template } from "./harness.js";

const OTHER = accountAddress(900);

function newCache(maxBytes = 2 ** 30, within = "") {
  const root = writeFiles({});
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  const folder = join(root, within);
  const files = () =>
    readdirSync(root, { recursive: true, encoding: "utf8" })
      .map((name) => join(root, name))
      .filter((path) => statSync(path).isFile());
  const withCache = (setup: Setup): Setup => ({ ...setup, options: { ...setup.options, cache: { folder, maxBytes } } });
  async function index(server: RpcServer, setup: Setup) {
    const run = await (await follow(server, withCache(setup))).toEnd();
    await run.sync.close();
    return run;
  }
  return { root, folder, files, withCache, index };
}

const upTo = (endBlock: number, settings = {}): Setup => ({
  manifest: { dataSources: [source({ endBlock, ...settings })] },
});
/** All but what tells which chain it is and where its head is. */
const dataCalls = (calls: RpcCall[]) =>
  calls.filter(({ method, params }) => method !== "eth_chainId" && !/^(0x0|latest|finalized)$/.test(String(params[0])));

test("a second run asks for no logs, blocks, receipts or calls", async () => {
  const cache = newCache();
  const node = await startNode(
    { head: 500, logTimestamps: false },
    { maxRange: 70, call: (_, height) => word(height) },
  );
  const handlers = [logHandler(), { kind: "block", key: 1, name: "block", modulo: 10 }];
  const setup = cache.withCache(upTo(200, { handlers }));
  const read = () =>
    runOnThread(node.server, setup, async (block) => {
      const { transactionHash } = block.logs[0];
      return [block.timeMs(0) / 1000, block.transaction(transactionHash, 0), await block.receipt(transactionHash, 0)];
    });
  const onBlock: Setup["onBlock"] = async (block, _, reader) =>
    expect(await reader.request("eth_call", [{ to: TOKEN, data: "0x" }], block.access)).toBe(word(block.height));

  const first = await read();
  await cache.index(node.server, { ...setup, onBlock });
  node.forget();
  expect((await read()).results).toEqual(first.results);
  const second = await cache.index(node.server, { ...setup, onBlock });
  expect(dataCalls(node.calls)).toEqual([]);
  expect(second.sync.status()).toMatchObject({ cacheMisses: 0, cacheHits: expect.toSatisfy((hits) => hits > 200) });
});

test("a wider filter asks only for what is new, and a narrower one for nothing", async () => {
  const cache = newCache();
  const approval = { address: TOKEN, topics: [word(5)] };
  const transfers = erc20Transfers({ every: 7, tokens: [TOKEN, OTHER] });
  const node = await startNode({
    head: 2000,
    contents: (h, c) => [...transfers(h, c), { logs: h % 9 ? [] : [approval] }],
  });
  await cache.index(node.server, upTo(1000, { startBlock: 500 }));
  node.forget();
  const handlers = [logHandler(), logHandler(word(5), 1)];
  const dataSources = [TOKEN, OTHER].map((address) => source({ address, handlers, startBlock: 200, endBlock: 1000 }));
  expect((await cache.index(node.server, { manifest: { dataSources } })).logs).toEqual(
    canonicalLogs(node.chain, 200, 1000),
  );
  const filters = node.calls.flatMap(({ method, params }) => (method === "eth_getLogs" ? (params as LogFilter[]) : []));
  const askedAgain = filters.filter(
    ({ address, topics, toBlock }) =>
      Number(toBlock) >= 500 && [address].flat().includes(TOKEN) && topics?.flat().includes(TRANSFER),
  );
  expect(askedAgain).toEqual([]);

  node.forget();
  const narrower = await cache.index(node.server, upTo(1000, { startBlock: 300, address: OTHER }));
  expect(narrower.logs).toEqual(canonicalLogs(node.chain, 300, 1000, (address) => address === OTHER));
  expect(dataCalls(node.calls)).toEqual([]);
});

test.each([true, false])("a factory's children come from the cache (announced: %s)", async (announced) => {
  const cache = newCache();
  const node = await startNode({ head: 900, contents: factoryContents({ announced }) }, { maxRange: 90 });
  await cache.index(node.server, factorySetup(700));
  node.forget();
  expect(deliveredFamily(await cache.index(node.server, factorySetup(700)))).toEqual(canonicalFamily(node.chain, 700));
  expect(dataCalls(node.calls)).toEqual([]);
});

test("children that handlers pass over cost a second run no call, and are fetched once handlers take them", async () => {
  const cache = newCache();
  const node = await startNode({ head: 900, contents: factoryContents() }, { maxRange: 20 });
  const all = factorySetup(700);
  const some: Setup = { ...all, onBlock: (block, ...rest) => block.height % 5 === 1 && all.onBlock(block, ...rest) };
  await cache.index(node.server, some);
  node.forget();
  await cache.index(node.server, some);
  expect(dataCalls(node.calls)).toEqual([]);
  expect(deliveredFamily(await cache.index(node.server, all))).toEqual(canonicalFamily(node.chain, 700));
});

test("blocks that were followed at the head are cached once they are final, and orphans never", async () => {
  const cache = newCache();
  const node = await startNode({ finality: 10 });
  const run = await (await follow(node.server, cache.withCache(upTo(110)))).toHead(node.chain);
  node.chain.reorg(5, 10);
  await run.toHead(node.chain);
  node.chain.mine(10);
  await (await run.toEnd()).sync.close();
  node.forget();
  expect((await cache.index(node.server, upTo(110))).logs).toEqual(canonicalLogs(node.chain, 1, 110));
  expect(dataCalls(node.calls)).toEqual([]);
});

test.each([
  ["before its range is fetched", 1, 90, { maxRange: 30 }, 80],
  ["while its segment is run", 77, 24, {}, 95],
])(
  "a child that is watched %s leaves no claim on the heights before it",
  async (_, watchedAt, finality, limits, from) => {
    const cache = newCache();
    const node = await startNode(
      { finality, contents: erc20Transfers({ perBlock: 8, tokens: [TOKEN, OTHER] }) },
      limits,
    );
    const templates = [template("Child", [logHandler(TRANSFER, 1)], { endBlock: 100 })];
    const manifest = { dataSources: [source({ endBlock: 100 })], templates };
    const onBlock: Setup["onBlock"] = async (block, segment, reader) => {
      if (block.height !== watchedAt) return;
      reader.watch("Child", OTHER, from);
      await segment.complete();
    };
    const run = await (await follow(node.server, cache.withCache({ manifest, onBlock }))).toHead(node.chain);
    node.chain.mine(200);
    await (await run.toEnd()).sync.close();
    const { logs } = await cache.index(node.server, upTo(100, { address: OTHER }));
    const own = logs.filter((key) => key.split(",")[2] === OTHER);
    expect(own).toEqual(canonicalLogs(node.chain, 1, 100, (address) => address === OTHER));
  },
);

test.each([
  ["longer", 50],
  ["shorter", -150],
])("a dev chain that was reset to a %s one with the same genesis is fetched anew", async (_, growth) => {
  const cache = newCache();
  const node = await startNode({ head: 400 });
  await cache.index(node.server, upTo(100));
  node.chain.reorg(400, growth);
  expect((await cache.index(node.server, upTo(100))).logs).toEqual(canonicalLogs(node.chain, 1, 100));
});

test.each([50, -150])(
  "a chain that is reset under a running node, %i blocks longer, is fetched anew",
  async (growth) => {
    const cache = newCache();
    const node = await startNode({ head: 400 });
    const run = await (await follow(node.server, cache.withCache({}))).toHead(node.chain);
    await run.until(() => cache.files().length > 1);
    node.chain.reorg(400, growth);
    // It either finds the reorg too deep or waits for the chain to grow. Then its data is wiped.
    await run.until(() => run.sync.status().head === 400 + growth).catch(() => {});
    Object.assign(run, { height: 0, blocks: [], known: [], final: undefined }).reopen();
    expect((await run.toHead(node.chain)).logs).toEqual(canonicalLogs(node.chain));
  },
);

test("two processes on two forks of one chain share a folder", async () => {
  const cache = newCache();
  const nodes = [await startNode({ head: 600 }, { maxRange: 50 }), await startNode({ head: 600 }, { maxRange: 40 })];
  nodes[1].chain.reorg(400, 0);
  for (let round = 0; round < 2; round++) {
    const runs = await Promise.all(nodes.map((node) => cache.index(node.server, upTo(500))));
    expect(runs.map((run) => run.logs)).toEqual(nodes.map((node) => canonicalLogs(node.chain, 1, 500)));
  }
});

test.each([
  [
    "a flipped bit",
    (path: string) =>
      writeFileSync(
        path,
        readFileSync(path).map((byte, i) => byte ^ Number(i === 60)),
      ),
  ],
  ["a cut-off file", (path: string) => truncateSync(path, 50)],
  ["an empty file", (path: string) => truncateSync(path, 0)],
  ["a missing file", (path: string) => rmSync(path)],
])("%s costs calls and nothing else", async (_, damage) => {
  const cache = newCache();
  const node = await startNode({ head: 600 });
  for (const name of ["range.", "anchor"]) {
    await cache.index(node.server, upTo(300));
    for (const path of cache.files().filter((each) => each.includes(name))) damage(path);
    node.forget();
    expect((await cache.index(node.server, upTo(300))).logs).toEqual(canonicalLogs(node.chain, 1, 300));
    expect(node.count("eth_getLogs")).toBeGreaterThan(0);
  }
  node.forget();
  await cache.index(node.server, upTo(300));
  expect(node.count("eth_getLogs")).toBe(0);
});

test("a write that a kill cut short is ignored", async () => {
  const cache = newCache();
  const node = await startNode({ head: 600 });
  await cache.index(node.server, upTo(300));
  const [range] = cache.files().filter((path) => path.includes("range."));
  writeFileSync(join(range, "../0a1b2c.tmp"), readFileSync(range).subarray(0, 100));
  node.forget();
  expect((await cache.index(node.server, upTo(300))).logs).toEqual(canonicalLogs(node.chain, 1, 300));
  expect(dataCalls(node.calls)).toEqual([]);
});

test("a folder that cannot be written is reported once, and indexing goes on", async () => {
  const cache = newCache(undefined, "file/cache");
  writeFiles({ file: "" }, cache.root);
  const node = await startNode({ head: 600 }, { maxRange: 50 });
  const run = await cache.index(node.server, upTo(500));
  expect(run.logs).toEqual(canonicalLogs(node.chain, 1, 500));
  expect(run.warnings).toEqual([expect.stringMatching(/cannot be cached .*--cache-dir/)]);
});

test("the folder stays within its limit, and other files in it are left alone", async () => {
  const cache = newCache(1_000_000);
  writeFiles({ "notes.txt": "mine" }, cache.root);
  const node = await startNode({ head: 1000, contents: erc20Transfers({ perBlock: 31 }) }, { maxRange: 61 });
  await cache.index(node.server, upTo(700));
  const bytes = cache.files().reduce((sum, path) => sum + statSync(path).size, 0);
  expect(bytes).toBeGreaterThan(250_000);
  expect(bytes).toBeLessThan(1_000_000);
  expect(existsSync(join(cache.root, "notes.txt"))).toBe(true);
});

test("the command shows and clears the project's cache, and nothing else", async () => {
  const cache = newCache(undefined, ".chainloom/cache");
  writeFiles({ "project.yaml": "name: example\n", ".chainloom/cache/notes.txt": "mine" }, cache.root);
  await cache.index((await startNode({ head: 600 })).server, upTo(300, { startBlock: 7 }));
  expect(await runCli(["cache", "show"], { cwd: cache.root })).toEqual({
    status: 0,
    output: expect.stringMatching(/chain 1: blocks 7 to 300, \d+ files, 0\.1 MB/),
  });
  expect((await runCli(["cache", "clear", "--cache-dir", cache.folder])).output).toMatch(/^Removed 0\.1 MB/);
  expect(readdirSync(cache.folder)).toEqual(["notes.txt"]);
  expect((await runCli(["cache", "show", "-f", cache.root])).output).toMatch(/is empty/);
});
