import { describe, expect, test, vi } from "vitest";
import type { RpcBlock } from "../../src/families/evm/sync/types.js";
import { PollTiming } from "../../src/sync/head/poll-timing.js";
import { erc20Transfers, quantity, seededRandom, type TestChain } from "../support/chain.js";
import { until } from "../support/cli.js";
import { type LogFilter, Refusal, type RpcCall } from "../support/rpc-server.js";
import { canonicalLogs, follow, keepMining, logHandler, source, startNode } from "./harness.js";

const isTag = ({ params }: RpcCall) => params[0] === "finalized";

async function atHead(...settings: Parameters<typeof startNode>) {
  const node = await startNode(...settings);
  const run = await (await follow(node.server, { url: node.server.wsUrl })).toHead(node.chain);
  const mine = async (count: number) => {
    for (let i = 0; i < count; i++) {
      node.chain.mine();
      await run.toHead(node.chain);
    }
  };
  return { ...node, run, mine };
}

describe("following", () => {
  test("a pushed head costs one call", async () => {
    const { run, chain, mine, calls, forget } = await atHead();
    await mine(3);
    forget();
    await mine(10);
    expect(run.logs).toEqual(canonicalLogs(chain));
    expect(run.segments.at(-1)).toMatchObject({ final: false, atHead: true, last: { timeMs: chain.time(113) * 1000 } });
    expect(calls.filter((call) => !isTag(call)).map(({ method }) => method)).toEqual(Array(10).fill("eth_getLogs"));
  });

  test("a long unfinalized zone is crossed in ranges", async () => {
    const node = await startNode({ head: 5000, finality: 4000, contents: erc20Transfers({ every: 7 }) });
    const run = await (await follow(node.server)).toHead(node.chain);
    expect(run.logs).toEqual(canonicalLogs(node.chain));
    expect(run.segments.filter((segment) => segment.final).at(-1)?.to).toBe(1000);
    expect(node.calls.length).toBeLessThan(50);
  });

  test("a fast chain with few events costs far less than a call a block", async () => {
    const node = await startNode({ contents: erc20Transfers({ every: 777 }) });
    const run = await follow(node.server);
    // The chain keeps its speed where a busy machine skips ticks.
    const [began, first] = [performance.now(), node.chain.head];
    const stop = keepMining(10, () =>
      node.chain.mine(first + Math.floor(0.3 * (performance.now() - began)) - node.chain.head),
    );
    await run.until(() => run.height > 400);
    const before = { calls: node.calls.length, height: run.height };
    await run.until(() => run.height > before.height + 500);
    expect((node.calls.length - before.calls) / (run.height - before.height)).toBeLessThan(0.25);
    stop();
    expect((await run.toHead(node.chain)).logs).toEqual(canonicalLogs(node.chain));
  });

  test("a fast chain with many events takes no header for each block, and its reorgs are found", async () => {
    const node = await startNode({ finality: 5000, contents: erc20Transfers({ every: 3 }) });
    const run = await follow(node.server);
    const stop = keepMining(10, () => node.chain.mine());
    await run.until(() => run.height > 250);
    const before = { calls: node.calls.length, height: run.height };
    await run.until(() => run.height > before.height + 100);
    expect((node.calls.length - before.calls) / (run.height - before.height)).toBeLessThan(0.5);
    node.chain.reorg(node.chain.head - run.height + 2);
    await run.until(() => run.reorgs.length > 0);
    stop();
    expect((await run.toHead(node.chain)).logs).toEqual(canonicalLogs(node.chain));
  });

  test("a fork that comes between a fast chain's head and its logs is found, though the old headers are known", async () => {
    const { run, chain, server } = await atHead({ finality: 5000, contents: erc20Transfers({ every: 3 }) });
    // Each head is pushed, so the chain is fast and every header is remembered.
    while (chain.head < 800) {
      chain.mine();
      await vi.waitUntil(() => run.sync.status().head === chain.head, { interval: 1, timeout: 30_000 });
    }
    server.options.intercept = ({ calls: [{ method, params }] }) => {
      if (method !== "eth_getLogs" || Number(params[0].toBlock) !== 800) return;
      server.options.intercept = undefined;
      chain.reorg(800 - Number(params[0].fromBlock) + 10);
    };
    await run.until(() => !server.options.intercept);
    expect((await run.toHead(chain)).logs).toEqual(canonicalLogs(chain));
  });

  test("a bloom is no reason to skip a block", async () => {
    const override = ({ method }: RpcCall, honest: () => unknown) =>
      method === "eth_getBlockByNumber" ? { ...(honest() as object), logsBloom: `0x${"0".repeat(512)}` } : undefined;
    const node = await startNode({}, { override });
    const run = await (await follow(node.server)).toHead(node.chain);
    node.chain.mine();
    expect((await run.toHead(node.chain)).logs).toEqual(canonicalLogs(node.chain));
  });

  test("a lower head is no reorg", async () => {
    const node = await startNode();
    const run = await (await follow(node.server)).toHead(node.chain);
    node.server.options.lagBlocks = 60;
    await run.until(() => /newest block is 40/.test(run.sync.status().waitingFor ?? ""));
    node.server.options.lagBlocks = 0;
    node.chain.mine();
    expect((await run.toHead(node.chain)).logs).toEqual(canonicalLogs(node.chain));
    expect(run.reorgs).toEqual([]);
    expect(run.sync.status().finalized).toBeGreaterThanOrEqual(68);
  });
});

describe("reorgs", () => {
  test("the fork is found in one request, and reopening asks for no block twice", async () => {
    // Blocks share timestamps here, which must not matter.
    const { chain, calls, forget, server } = await startNode({ blockTime: 0.1 });
    const run = await (await follow(server)).toHead(chain);
    chain.mine(2);
    await run.toHead(chain);
    chain.mine(8);
    await run.toHead(chain);
    forget();
    server.resetStats();
    chain.reorg(8);
    await run.toHead(chain);
    const ancestor = { height: 102, hash: chain.hash(102), timeMs: chain.time(102) * 1000 };
    expect(run.reorgs).toEqual([{ kind: "reorg", ancestor }]);
    expect(run.logs).toEqual(canonicalLogs(chain));
    const polls = calls.filter((call) => isTag(call) || call.params[0] === "latest");
    expect(server.stats.requests - polls.length).toBe(2);

    forget();
    run.height = 102;
    run.known = run.known.filter((ref) => ref.height <= 102);
    run.blocks = run.blocks.filter((block) => block.height <= 102);
    run.reopen();
    expect((await run.toHead(chain)).logs).toEqual(canonicalLogs(chain));
    expect(calls.filter((call) => !isTag(call) && call.params[0] !== "latest")).toEqual([]);
  });

  test.each([
    ["of the same length", 0],
    ["that is shorter", -2],
  ])("a fork %s is found", async (_, growth) => {
    const { run, chain } = await atHead();
    chain.reorg(4, growth);
    expect((await run.toHead(chain)).logs).toEqual(canonicalLogs(chain));
    expect(run.reorgs).toHaveLength(1);
  });

  test.each([
    ["of one block", 100, (filter: LogFilter) => filter.blockHash !== undefined],
    ["of a range near the head", 100, (filter: LogFilter) => Number(filter.toBlock) === 100],
    ["of a range far from it", 60, (filter: LogFilter) => Number(filter.toBlock) === 84],
  ])("a reorg between the header and the logs %s mixes no forks", async (_, from, isTheOne) => {
    // The first fork's newest blocks have no logs, so an answer about them has no hash to check.
    const contents: ReturnType<typeof erc20Transfers> = (height, context) =>
      context.fork === 0 && height >= from - 5 ? [] : erc20Transfers()(height, context);
    const node = await startNode({ finality: 90, contents });
    node.server.options.override = ({ method, params }) => {
      const due = method === "eth_getLogs" && isTheOne(params[0] as LogFilter) && node.chain.fork(100) === 0;
      if (due) node.chain.reorg(100 - from + 3, 0);
    };
    const run = await (await follow(node.server)).until(() => node.chain.fork(100) === 1);
    expect((await run.toHead(node.chain)).logs).toEqual(canonicalLogs(node.chain));
  });

  test("one that happened while the node was down is found at once, however far the chain has gone", async () => {
    const { run, chain, mine, server } = await atHead();
    await mine(6);
    run.reopen();
    chain.reorg(4, 5000);
    const restarted = (await follow(server)).resumeFrom(run);
    expect(await restarted.step()).toMatchObject({ kind: "reorg", ancestor: { height: 102 } });
    expect(await restarted.step()).toMatchObject({ kind: "final", block: { height: 102 } });
  });

  test("one below the final block has no ancestor", async () => {
    const { run, chain, server } = await atHead();
    run.reopen();
    chain.reorg(50);
    await expect((await follow(server)).resumeFrom(run).step()).rejects.toThrow(/deeper than the final block/);
  });

  test("a final block that the endpoint has pruned does not stop a restart", async () => {
    const { run, chain, server } = await atHead({ finality: 5 });
    const restarted = (await follow(server)).resumeFrom(run);
    restarted.final = { height: 3, hash: chain.hash(3) };
    restarted.known = [];
    server.options.override = ({ method, params }) => {
      if (method === "eth_getBlockByNumber" && Number(params[0]) < 50) throw new Refusal(4444, "history is pruned");
    };
    chain.mine(3);
    await restarted.toHead(chain);
    expect(restarted.warnings.join()).toMatch(/No endpoint has block 3 any more/);
  });
});

describe("finality", () => {
  test.each([
    ["the tag", {}, {}, {}, 968],
    ["the chain's known depth without the tag", { finalityTags: false }, {}, {}, 904],
    ["that depth when the tag is null", { override: (c: RpcCall) => (isTag(c) ? null : undefined) }, {}, {}, 904],
    ["block confirmations without the tag", { finalityTags: false }, {}, { blockConfirmations: 10 }, 990],
    ["the tag before block confirmations", {}, {}, { blockConfirmations: 10 }, 968],
    ["the manifest's depth before the tag", {}, { finalityDepth: 3 }, {}, 997],
  ])("comes from %s", async (_, server, manifest, options, height) => {
    const node = await startNode({ head: 1000 }, server);
    const run = await follow(node.server, { manifest, options: { ...options, unfinalizedBlocks: false } });
    await run.until(() => run.height >= height);
    expect(await run.step(100)).toBeUndefined();
    expect(run.logs).toEqual(canonicalLogs(node.chain, 1, height));
    expect(run.segments.at(-1)).toMatchObject({ final: true, atHead: true, last: { height } });
    expect(run.sync.status().waitingFor).toBe(`block ${height + 1} to become final`);
  });

  test("never moves back, and a tag that has worked is not given up for a depth", async () => {
    const node = await startNode({ head: 1000, finality: 200 });
    const run = await follow(node.server, { options: { unfinalizedBlocks: false } });
    await run.until(() => run.height === 800);
    for (const answer of [node.chain.block(700), null]) {
      node.server.options.override = (call) => (isTag(call) ? answer : undefined);
      node.forget();
      node.chain.mine();
      await run.until(() => node.calls.some(isTag));
      await run.step(100);
      expect(run.sync.status().finalized).toBe(800);
    }
  });

  test("a spell of rate limiting is not taken for a missing tag", async () => {
    let refusals = 5;
    const intercept = ({ calls }: { calls: RpcCall[] }) =>
      calls.some(isTag) && refusals-- > 0 ? { status: 429, body: "Slow down" } : undefined;
    const node = await startNode({ head: 1000, finality: 200 }, { intercept });
    const run = await follow(node.server, { options: { unfinalizedBlocks: false } });
    await run.until(() => run.height >= 800);
    expect(run.sync.status().finalized).toBe(800);
  });

  test("an outage is not taken for a missing tag", async () => {
    let refusals: number | undefined;
    const intercept = ({ calls }: { calls: RpcCall[] }) => {
      if (calls.some(isTag)) refusals ??= 7;
      return refusals && refusals-- ? { status: 503, body: "Service Unavailable" } : undefined;
    };
    const node = await startNode({ head: 1000, finality: 200 }, { intercept });
    const run = await follow(node.server, { options: { unfinalizedBlocks: false } });
    await run.until(() => run.height >= 800);
    expect(run.sync.status().finalized).toBe(800);
  });

  test("moves on for a reader that never catches up", async () => {
    const { run, chain } = await atHead();
    while (run.final?.height === 68) {
      chain.mine();
      await until(() => run.sync.status().head === chain.head);
      await run.step();
    }
    expect(run.final?.height).toBeGreaterThan(68);
  });

  test("the end comes only when the last block is final", async () => {
    const node = await startNode();
    const run = await follow(node.server, { manifest: { dataSources: [source({ endBlock: 95 })] } });
    await run.until(() => run.height === 95);
    node.chain.reorg(10, 40);
    await run.toEnd();
    expect(run.reorgs).toHaveLength(1);
    expect(run.logs).toEqual(canonicalLogs(node.chain, 1, 95));
  });
});

describe("heights with no block", () => {
  const isGap = (height: number) => height % 10 === 3 || height % 10 === 4;
  const before = (height: number): number => (isGap(height) ? before(height - 1) : height);
  const refuse = () => {
    throw new Refusal(12, "requested epoch was a null round (13)");
  };

  test.each([
    ["null", () => null],
    ["an error", refuse],
    ["the block before", (chain: TestChain, height: number) => chain.block(before(height))],
  ])("are stepped over when they are answered with %s", async (_, answer) => {
    const node = await startNode({ contents: (h, context) => (isGap(h) ? [] : erc20Transfers()(h, context)) });
    node.server.options.override = ({ method }, honest) => {
      if (!method.startsWith("eth_getBlockBy")) return undefined;
      const block = honest() as RpcBlock | null;
      const height = Number(block?.number);
      if (!block || height === 0) return undefined;
      return isGap(height) ? answer(node.chain, height) : { ...block, parentHash: node.chain.hash(before(height - 1)) };
    };
    const dataSources = [source({ handlers: [logHandler(), { kind: "block", key: 1, name: "block" }] })];
    const run = await (await follow(node.server, { manifest: { dataSources } })).toHead(node.chain);
    node.chain.mine(2);
    await run.toHead(node.chain);
    node.chain.mine(3);
    await run.toHead(node.chain);
    const heights = Array.from({ length: 105 }, (_, i) => i + 1).filter((height) => !isGap(height));
    expect(run.blocks.map((block) => block.header(1).number)).toEqual(heights.map(quantity));
    expect(run.logs).toEqual(canonicalLogs(node.chain));
    expect(run.reorgs).toEqual([]);
  });
});

describe("the pace of polls", () => {
  /** Polls a chain whose blocks come at these times, on a clock of its own. The first tenth is for learning. */
  function simulate(arrivals: number[]) {
    const pace = new PollTiming();
    const delays: number[] = [];
    let polls = 0;
    for (let now = 0; delays.length < arrivals.length; now = pace.nextPollAt(false)) {
      const height = arrivals.findLastIndex((at) => at <= now);
      while (delays.length <= height) delays.push(now - arrivals[delays.length]);
      if (height >= arrivals.length / 10) polls++;
      pace.observe(height, now);
    }
    const median = delays.sort((a, b) => a - b)[delays.length >> 1];
    return { pollsPerBlock: polls / (arrivals.length * 0.9), median };
  }
  const steady = (interval: number, jitter: number, missed = 0) => {
    const random = seededRandom(interval);
    const all = Array.from({ length: 300 }, (_, i) => 777 + i * interval + random() * jitter);
    return all.filter(() => random() >= missed);
  };

  test.each([
    [12_000, 500, 0.02],
    [2000, 100, 0],
    [1000, 50, 0],
  ])("a block every %i ms takes little more than one poll, soon after it", (interval, jitter, missed) => {
    const { pollsPerBlock, median } = simulate(steady(interval, jitter, missed));
    expect(pollsPerBlock).toBeLessThan(1.4);
    expect(median).toBeLessThan(interval * 0.15);
  });

  test("several blocks a second share a poll", () => {
    const { pollsPerBlock, median } = simulate(steady(100, 10));
    expect(pollsPerBlock).toBeLessThan(0.4);
    expect(median).toBeLessThan(200);
  });

  test("blocks that come at any time are not waited for long", () => {
    const random = seededRandom(5);
    let at = 0;
    const arrivals = Array.from({ length: 200 }, () => {
      at += random() ** 4 * 30_000;
      return at;
    });
    expect(simulate(arrivals).median).toBeLessThan(400);
  });
});
