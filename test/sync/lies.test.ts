// Endpoints whose answers leave logs out, each in a way that some real node does.
import { readdirSync, rmSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import type { RpcBlock, RpcLog } from "../../src/families/evm/sync/types.js";
import {
  accountAddress,
  type ChainOptions,
  erc20Transfers,
  quantity,
  TestChain,
  TOKEN,
  word,
} from "../support/chain.js";
import { writeFiles } from "../support/cli.js";
import { type LogFilter, type ServerOptions, serveChain } from "../support/rpc-server.js";
import { canonicalLogs, follow, type Setup, source, startNode } from "./harness.js";

type Override = NonNullable<ServerOptions["override"]>;

const isToken = (address: string) => address === TOKEN;
const within = (from: number, to: number) => (height: number) => height >= from && height <= to;
const upTo = (endBlock: number, more = {}): Setup => ({ manifest: { dataSources: [source({ endBlock })], ...more } });

/** Another contract logs in every block, and the token in every `every`-th. */
function chainOf(head: number, every: number, more: ChainOptions = {}): ChainOptions {
  const [own, other] = [erc20Transfers({ every, perBlock: 1 }), { logs: [{ address: accountAddress(7), topics: [] }] }];
  return { head, realBlooms: true, contents: (height, tools) => [...own(height, tools), other], ...more };
}

function losing(isLost: (height: number) => boolean): Override {
  return ({ method }, honest) =>
    method === "eth_getLogs" ? (honest() as RpcLog[]).filter((log) => !isLost(Number(log.blockNumber))) : undefined;
}

function withoutReceipts(override: Override): Override {
  return (call, honest) => (/Receipt/.test(call.method) ? null : override(call, honest));
}

function changingHeaders(change: (block: RpcBlock) => object): Override {
  return ({ method }, honest) => {
    const block = method.startsWith("eth_getBlockBy") && (honest() as RpcBlock | null);
    return block ? { ...block, ...change(block) } : undefined;
  };
}

function newFolder(): string {
  const folder = writeFiles({});
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

describe("history", () => {
  test.each([
    ["a hole in a busy contract's logs", 1, 1100, 1200],
    ["one block of a busy contract", 1, 1150, 1150],
    ["a hole across ranges in a quiet one's", 20, 900, 1600],
    ["pruned logs", 10, 1, 300],
  ])("receipts make up for %s", async (_, every, from, to) => {
    const node = await startNode(chainOf(3000, every), { maxRange: 500, override: losing(within(from, to)) });
    const run = await (await follow(node.server, upTo(2000))).toEnd();
    expect(run.logs).toEqual(canonicalLogs(node.chain, 1, 2000, isToken));
    expect(run.warnings.join()).toMatch(/left events out of its answer for blocks/);
    expect(node.count("eth_getBlockReceipts")).toBeLessThan(to - from + 200);
  });

  test.each([
    ["a hole cut into narrow ranges", 5, 3, [[202, 260]]],
    ["a hole that begins just before a range ends", 500, 3, [[497, 560]]],
    ["a hole that begins just below where a replica could lag", 500, 3, [[1497, 2000]], 2100],
    ["a hole that lasts to the end block", 5, 3, [[1972, 2100]]],
    ["a hole in a quiet contract's logs, in narrow ranges", 10, 30, [[601, 900]]],
    [
      "a second hole, long after the first",
      5,
      3,
      [
        [102, 160],
        [1702, 1760],
      ],
    ],
  ])("%s is found, and none of it is handed out or cached", async (_, maxRange, every, holes, head = 4000) => {
    const override = losing((height) => holes.some(([from, to]) => within(from, to)(height)));
    const node = await startNode(chainOf(head, every), { maxRange, override });
    const setup = { ...upTo(2000), options: { cache: { folder: newFolder(), maxBytes: 2 ** 26 } } };
    for (let runs = 0; runs < 2; runs++) {
      const run = await (await follow(node.server, setup)).toEnd();
      expect(run.logs).toEqual(canonicalLogs(node.chain, 1, 2000, isToken));
      await run.sync.close();
    }
  });

  test("the end of a hole is found by a node that starts in it", async () => {
    const node = await startNode(chainOf(200, 2), { override: losing(within(41, 100)) });
    const run = await (
      await follow(node.server, { manifest: { dataSources: [source({ startBlock: 100, endBlock: 140 })] } })
    ).toEnd();
    expect(run.logs).toEqual(canonicalLogs(node.chain, 100, 140, isToken));
  });

  test("a small hole is found before a larger one in the same answer", async () => {
    const override = losing((height) => within(110, 112)(height) || within(150, 170)(height));
    const node = await startNode(chainOf(3000, 1), { override });
    const run = await (await follow(node.server, upTo(400))).toEnd();
    expect(run.logs).toEqual(canonicalLogs(node.chain, 1, 400, isToken));
  });

  test("a hole is found on a chain whose other blocks have no logs to sample", async () => {
    const shape = { head: 3000, contents: erc20Transfers({ every: 37, perBlock: 1 }) };
    const node = await startNode(shape, { maxRange: 500, override: losing(within(1001, 1700)) });
    expect((await (await follow(node.server, upTo(2000))).toEnd()).logs).toEqual(canonicalLogs(node.chain, 1, 2000));
  });

  test("a hole that nothing can fill stops the stream before it, with the reason", async () => {
    const node = await startNode(chainOf(3000, 1), { override: withoutReceipts(losing(within(300, 305))) });
    const run = await follow(node.server, upTo(600));
    await expect(run.toEnd()).rejects.toThrow(/leaves out events in blocks 300 to 305.*Add an archive endpoint/);
    expect(run.logs).toEqual(canonicalLogs(node.chain, 1, 299, isToken));
  });

  test.each([
    [1, 1000, 1500],
    [97, 1, 1999],
  ])("another endpoint fills a hole, within its own ceiling (logs in every %i blocks)", async (every, from, to) => {
    const shape = { head: 4000, contents: erc20Transfers({ every, perBlock: 1 }) };
    const holed = await startNode(shape, { override: withoutReceipts(losing(within(from, to))) });
    const whole = await startNode(shape);
    const endpoints = [
      { url: holed.server.url, primary: true },
      { url: whole.server.url, sync: { intervalCeiling: 500 } },
    ];
    const run = await (await follow(holed.server, upTo(3000, { endpoints }))).toEnd();
    expect(run.logs).toEqual(canonicalLogs(whole.chain, 1, 3000));
    const filters = whole.calls.flatMap(({ method, params }) =>
      method === "eth_getLogs" ? params : [],
    ) as LogFilter[];
    expect(Math.max(...filters.map(({ fromBlock, toBlock }) => Number(toBlock) - Number(fromBlock) + 1))).toBe(500);
  });

  test("an endpoint without old blocks stops the stream, unless another vouches for them", async () => {
    const override: Override = ({ method, params }) =>
      method === "eth_getBlockByNumber" && Number(params[0]) < 2500 ? null : undefined;
    const shape = chainOf(4000, 3000);
    const [pruned, whole] = [await startNode(shape, { override }), await startNode(shape)];
    await expect((await follow(pruned.server, upTo(3000))).toEnd()).rejects.toThrow(/Add an archive endpoint/);
    const endpoints = [{ url: pruned.server.url, primary: true }, { url: whole.server.url }];
    const run = await (await follow(pruned.server, upTo(3000, { endpoints }))).toEnd();
    expect(run.logs).toEqual(canonicalLogs(whole.chain, 1, 3000, isToken));
    expect(whole.calls.length).toBeLessThan(40);
  });

  test.each([1, 1001])("one wrong empty answer from block %i loses nothing", async (from) => {
    let lies = 1;
    const override: Override = ({ method, params: [filter] }, honest) =>
      method === "eth_getLogs" && honest() && Number((filter as LogFilter).fromBlock) >= from && lies-- > 0
        ? []
        : undefined;
    const node = await startNode({ head: 4000, contents: erc20Transfers({ every: 25 }) }, { maxRange: 500, override });
    expect((await (await follow(node.server, upTo(3000))).toEnd()).logs).toEqual(canonicalLogs(node.chain, 1, 3000));
    expect(lies).toBeLessThan(1);
  });

  test("checks of an honest endpoint keep to their budget, however uneven the logs", async () => {
    const bursts = (height: number, tools) => (height % 400 < 10 ? erc20Transfers({ perBlock: 1 })(height, tools) : []);
    const node = await startNode({ head: 41_000, contents: bursts }, { maxRange: 200 });
    const run = await (await follow(node.server, upTo(40_000))).toEnd();
    expect(run.logs).toEqual(canonicalLogs(node.chain, 1, 40_000));
    expect(run.warnings).toEqual([]);
    expect(node.calls.length).toBeLessThan(200 * 1.1 + 24 + 25);
  });

  test("a hole far longer than any real gap is found after uneven logs have spent the budget", async () => {
    const bursts = (height: number, tools) => (height % 100 < 10 ? erc20Transfers({ perBlock: 1 })(height, tools) : []);
    const contents = (height: number, tools) =>
      (height > 3000 ? erc20Transfers({ perBlock: 1 }) : bursts)(height, tools);
    const node = await startNode({ head: 5000, contents }, { maxRange: 100, override: losing(within(3100, 3400)) });
    const run = await (await follow(node.server, upTo(4000))).toEnd();
    expect(run.logs).toEqual(canonicalLogs(node.chain, 1, 4000));
  });

  test("what a caught or a removed endpoint put in the cache is not used, and its key is not recorded", async () => {
    const cache = { folder: newFolder(), maxBytes: 2 ** 30 };
    const files = () => readdirSync(cache.folder, { recursive: true, encoding: "utf8" }).join();
    // One log is too few to be missed.
    const node = await startNode(chainOf(3000, 50), { maxRange: 500, override: losing(within(100, 100)) });
    const index = async (endBlock: number, url: string) => {
      const run = await (await follow(node.server, { ...upTo(endBlock), url, options: { cache } })).toEnd();
      await run.sync.close();
      return run.logs;
    };
    const truth = canonicalLogs(node.chain, 1, 500, isToken);
    const url = `${node.server.url}/v2/0123456789secret`;
    expect(await index(500, url)).toHaveLength(truth.length - 1);
    expect(files()).toContain(`@127.0.0.1_${new URL(url).port}`);
    expect(files()).not.toContain("secret");

    node.server.options.override = losing(within(1001, 1500));
    await index(2000, url);
    node.server.options.override = losing(within(100, 100));
    expect(files()).not.toContain("range.1.");
    await index(500, url);
    const other = await serveChain(node.chain);
    onTestFinished(() => other.close());
    expect(await index(500, other.url)).toEqual(truth);
  });

  test.each(["truncated", "timeout"])("a reply whose stream status is %s is not believed", async (_streamStatus) => {
    const node = await startNode({ head: 1000, contents: erc20Transfers({ every: 20, perBlock: 1 }) });
    node.server.options.intercept = ({ calls: [{ id, method, params }] }) => {
      const [from, to] = [Number(params[0]?.fromBlock), Number(params[0]?.toBlock)];
      if (method !== "eth_getLogs" || to - from < 100) return undefined;
      const result = Array.from({ length: to - from - 20 }, (_, i) => node.chain.logs(from + i)).flat();
      return { body: { jsonrpc: "2.0", id, result, _streamStatus } };
    };
    expect((await (await follow(node.server, upTo(200))).toEnd()).logs).toEqual(canonicalLogs(node.chain, 1, 200));
  });

  test("stand-in headers stop the stream", async () => {
    const standIn = { hash: word(0), timestamp: "0x0", logsBloom: `0x${"0".repeat(512)}`, transactions: [] };
    const headers = changingHeaders((block) => (Number(block.number) < 100 ? standIn : {}));
    const override: Override = (call, honest) => headers(call, honest) ?? losing(within(0, 99))(call, honest);
    const node = await startNode(chainOf(200, 1), { override });
    const run = await follow(node.server, upTo(150));
    await expect(run.toEnd()).rejects.toThrow(/leaves out events in blocks 1 to 99/);
    expect(run.logs).toEqual([]);
  });

  test.each([1, 2, 3])("a replica that answers some ranges 300 blocks behind loses no rare log (%i)", async (lies) => {
    const shape = chainOf(2050, 400, { finality: 2 });
    // The range ends in blocks that have no log to prove anything with.
    const contents = (height: number, tools) => (height > 2030 ? [] : shape.contents(height, tools));
    const node = await startNode({ ...shape, contents });
    let left = lies;
    node.server.options.override = (call, honest) => {
      const { fromBlock, toBlock } = Object(call.params[0]) as LogFilter;
      return Number(toBlock) - Number(fromBlock) > 20 && left-- > 0
        ? losing(within(1750, 3000))(call, honest)
        : undefined;
    };
    const run = await (await follow(node.server)).toHead(node.chain);
    expect(run.logs).toEqual(canonicalLogs(node.chain, 1, 2050, isToken));
  });
});

describe("the head", () => {
  async function atHead(shape: ChainOptions, override: Override) {
    const node = await startNode(shape, { override });
    const run = await (await follow(node.server, { url: node.server.wsUrl })).toHead(node.chain);
    const mine = async (count: number) => {
      for (let i = 0; i < count; i++) {
        node.chain.mine();
        await run.toHead(node.chain);
      }
    };
    return { ...node, run, mine };
  }

  test.each<[string, Override]>([
    ["an index that trails its headers", losing((height) => height > 100)],
    [
      "a node that takes a filter by hash for one of another block",
      ({ params }) => (Object(params[0]).blockHash ? new TestChain().logs(3) : undefined),
    ],
    [
      "a node that answers every filter by hash with nothing",
      ({ params }) => (Object(params[0]).blockHash ? [] : undefined),
    ],
    ["headers that name no parent", changingHeaders(() => ({ parentHash: word(0) }))],
  ])("nothing is lost or undone with %s", async (_, override) => {
    const { run, chain, mine } = await atHead(chainOf(100, 2), override);
    await mine(2);
    chain.mine(4);
    expect((await run.toHead(chain)).logs).toEqual(canonicalLogs(chain, 1, 106, isToken));
    expect(run.reorgs).toEqual([]);
  });

  test("a hole among blocks that are final at once is filled, though later logs show that the node had them", async () => {
    const node = await startNode(chainOf(100, 1, { finality: 0 }), { override: losing(within(90, 93)) });
    const run = await (await follow(node.server)).toHead(node.chain);
    expect(run.logs).toEqual(canonicalLogs(node.chain, 1, 100, isToken));
  });

  test("a reorg is found where headers name no parent", async () => {
    const node = await startNode({}, { override: changingHeaders(() => ({ parentHash: word(0) })) });
    const run = await (await follow(node.server)).toHead(node.chain);
    for (const depth of [0, 0, 1, 4]) {
      node.chain.reorg(depth, 2);
      expect((await run.toHead(node.chain)).logs).toEqual(canonicalLogs(node.chain));
    }
  });

  test.each([false, true])("what no bloom shows is found at finality, and undone (restart: %s)", async (restarts) => {
    const first = await atHead({}, losing(within(102, 102)));
    const { chain, server } = first;
    await first.mine(2);
    expect(first.run.logs).toHaveLength(canonicalLogs(chain).length - 2);
    server.options.override = undefined;
    if (restarts) first.run.reopen();
    chain.mine(60);
    const run = restarts ? (await follow(server)).resumeFrom(first.run) : first.run;
    await run.until(() => (run.final?.height ?? 0) > 102);
    expect((await run.toHead(chain)).logs).toEqual(canonicalLogs(chain));
    expect(run.reorgs).toHaveLength(1);
  });

  test("an honest endpoint's blocks are not undone after a restart", async () => {
    const { run, chain, server, mine } = await atHead(chainOf(100, 3), () => undefined);
    await mine(2);
    run.reopen();
    chain.mine(62);
    const restarted = await (await follow(server)).resumeFrom(run).toHead(chain);
    expect([restarted.final?.height, restarted.reorgs]).toEqual([132, []]);
  });
});

test.each([
  ["on Hedera", 295, (log: RpcLog) => Number(log.blockNumber) % 2],
  [
    "wherever a block's logs differ in it",
    1,
    (log: RpcLog) => (Number(log.blockNumber) === 7 ? 1 - Number(log.logIndex) : 0),
  ],
])("a log's own time is not taken for its block's %s", async (_, chainId, offset) => {
  const stamp = (log: RpcLog) => ({ ...log, blockTimestamp: quantity(Number(log.blockTimestamp) + offset(log)) });
  const override: Override = ({ method }, honest) =>
    method === "eth_getLogs" ? (honest() as RpcLog[]).map(stamp) : undefined;
  const node = await startNode({ chainId }, { override });
  const setup = { ...upTo(20, { chainId: String(chainId) }), options: { needsTimes: true } };
  const { blocks } = await (await follow(node.server, setup)).toEnd();
  expect(blocks.map((block) => block.access.knownTimeMs / 1000)).toEqual(
    Array.from({ length: 20 }, (_, i) => node.chain.time(i + 1)),
  );
});
