import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import type { RpcLog } from "../../src/families/evm/sync/types.js";
import { RangeReader } from "../../src/sync/ranges/range-reader.js";
import { accountAddress, erc20Transfers, quantity, TOKEN } from "../support/chain.js";
import { until } from "../support/cli.js";
import { type LogFilter, Refusal, type RpcCall } from "../support/rpc-server.js";
import { canonicalLogs, connect, follow, logHandler, source, startNode } from "./harness.js";

const OTHER = accountAddress(900);
const upTo = (endBlock: number, settings = {}) => ({ dataSources: [source({ endBlock, ...settings })] });
const rangesOf = (calls: RpcCall[]) =>
  calls
    .filter(({ method, params }) => method === "eth_getLogs" && (params[0] as LogFilter).address)
    .map(({ params }) => [Number((params[0] as LogFilter).fromBlock), Number((params[0] as LogFilter).toBlock)]);
const changeLogs = (change: (log: RpcLog) => object) => (call: RpcCall, honest: () => unknown) =>
  call.method === "eth_getLogs" ? (honest() as RpcLog[]).map((log) => ({ ...log, ...change(log) })) : undefined;

test("log handlers need ranges of logs and a handful of other calls", async () => {
  const node = await startNode({ head: 51_000, contents: erc20Transfers({ every: 500 }) }, { maxRange: 10_000 });
  const run = await (await follow(node.server, { manifest: upTo(50_000) })).toEnd();
  expect(run.logs).toEqual(canonicalLogs(node.chain, 1, 50_000));
  expect(run.blocks.map((block) => block.access.knownTimeMs / 1000)).toEqual(
    run.blocks.map(({ height }) => node.chain.time(height)),
  );
  expect(run.segments.at(-1)).toMatchObject({ to: 50_000, final: true, atHead: true, last: { height: 50_000 } });
  expect(node.calls.length - node.count("eth_getLogs")).toBeLessThanOrEqual(9);
  expect(run.sync.status()).toMatchObject({ head: 51_000, finalized: 50_968, target: 50_000 });
});

test("a large answer is cut into segments, and fetching stops while nobody reads", async () => {
  const node = await startNode({ head: 1_000_000, contents: erc20Transfers({ perBlock: 100 }) }, { maxRange: 150 });
  const reads = vi.spyOn(RangeReader.prototype, "readSome");
  onTestFinished(() => reads.mockRestore());
  const run = await follow(node.server);
  await run.step();
  expect(run.logs).toHaveLength(10_000);
  // Only the end of one read starts another, so fetching has stopped once none is under way.
  await until(async () => {
    await nextTurn();
    return reads.mock.settledResults.every(({ type }) => type !== "incomplete");
  });
  expect(Math.max(...rangesOf(node.calls).flatMap(([from, to]) => (to - from < 150 ? to : [])))).toBeLessThan(3000);
});

test("sources share requests, and gaps and bypassed blocks are never asked for", async () => {
  const node = await startNode({ head: 5000, contents: erc20Transfers({ every: 10, tokens: [TOKEN, OTHER] }) });
  const dataSources = [
    source({ startBlock: 100, endBlock: 1000 }),
    source({ startBlock: 100, endBlock: 1000, address: OTHER }),
    source({ startBlock: 3000, endBlock: 4000 }),
  ];
  const run = await (await follow(node.server, { manifest: { dataSources, bypassBlocks: [[500, 700]] } })).toEnd();
  // A single block is asked for again to see whether answers are cut short.
  expect(
    rangesOf(node.calls)
      .filter(([from, to]) => to > from)
      .sort((a, b) => a[0] - b[0]),
  ).toEqual([
    [100, 499],
    [701, 1000],
    [3000, 4000],
  ]);
  expect(run.logs).toEqual([
    ...canonicalLogs(node.chain, 100, 499),
    ...canonicalLogs(node.chain, 701, 1000),
    ...canonicalLogs(node.chain, 3000, 4000, (address) => address === TOKEN),
  ]);
});

test("a modulo handler gets its own headers and no others", async () => {
  const node = await startNode({ head: 2000 });
  const handlers = [{ kind: "block" as const, key: 0, name: "block", modulo: 250 }];
  const run = await (await follow(node.server, { manifest: upTo(1000, { handlers }) })).toEnd();
  expect(run.blocks.map((block) => block.header(0))).toEqual([250, 500, 750, 1000].map((h) => node.chain.block(h)));
  expect(node.count("eth_getLogs")).toBe(0);
  expect(node.count("eth_getBlockByNumber")).toBeLessThanOrEqual(4 + 3);
});

test("a transaction handler gets every full block, and a cron handler every time", async () => {
  const node = await startNode({ head: 500 });
  const dataSources = [
    source({ endBlock: 100, handlers: [logHandler(), { kind: "transaction", key: 1, name: "call" }] }),
    source({ endBlock: 150, handlers: [{ kind: "block", key: 2, name: "tick", cron: "* * * * *" }] }),
  ];
  const { blocks } = await (await follow(node.server, { manifest: { dataSources } })).toEnd();
  expect(blocks.map((block) => block.timeMs(2) / 1000)).toEqual(
    Array.from({ length: 150 }, (_, i) => node.chain.time(i + 1)),
  );
  for (const block of blocks.slice(0, 100)) {
    expect(block.transactions(1)).toEqual(node.chain.transactions(block.height));
    expect(block.transaction(block.logs[1].transactionHash, 0)).toEqual(node.chain.transactions(block.height)[1]);
  }
  expect(node.calls.filter(({ params }) => params[1] === true)).toHaveLength(100);
});

test.each([
  ["a number", (log: RpcLog) => ({ blockTimestamp: Number(log.blockTimestamp) }), 1],
  ["zero", () => ({ blockTimestamp: "0x0" }), 50],
  ["wrong", (log: RpcLog) => ({ blockTimestamp: quantity(Number(log.blockTimestamp) * 1000) }), 51],
])("times are right when a log's timestamp is %s", async (_, change, headers) => {
  const node = await startNode({ head: 500 }, { override: changeLogs(change) });
  const run = await (await follow(node.server, { manifest: upTo(50), options: { needsTimes: true } })).toEnd();
  expect(run.blocks.map((block) => block.access.knownTimeMs / 1000)).toEqual(
    run.blocks.map(({ height }) => node.chain.time(height)),
  );
  expect(node.count("eth_getBlockByHash")).toBe(headers);
});

test.each([0, 1])("a replica that lags loses no log when finality is %i blocks deep", async (finality) => {
  // Its head is past the final block's whenever it is asked for that, and behind when it is asked for logs.
  const node = await startNode({ head: 300, finality });
  let lagging = 0;
  node.server.options.override = ({ method, params }, honest) => {
    if (method !== "eth_getLogs" || (params[0] as LogFilter).blockHash) return undefined;
    lagging++;
    return (honest() as RpcLog[]).filter((log) => Number(log.blockNumber) <= 297);
  };
  const run = await (await follow(node.server, { manifest: upTo(300 - finality) })).toEnd();
  expect(lagging).toBeGreaterThan(1);
  expect(run.logs).toEqual(canonicalLogs(node.chain, 1, 300 - finality));
  expect(run.segments.every((segment) => segment.final)).toBe(true);
});

test("an endpoint with nothing before the start block, not even block 0, is enough", async () => {
  const node = await startNode({ head: 1002, finality: 0 });
  node.server.options.override = ({ method, params }) =>
    method === "eth_getBlockByNumber" && Number(params[0]) < 1000 ? null : undefined;
  expect((await connect(node.server)).genesisHash).toBe("");
  const run = await (await follow(node.server, { manifest: upTo(1002, { startBlock: 1000 }) })).toEnd();
  expect(run.logs).toEqual(canonicalLogs(node.chain, 1000, 1002));
});

test("a block that the endpoint lacks is waited for, and named", async () => {
  const node = await startNode({ head: 500 });
  const isLost = (id: unknown) => id === quantity(20) || id === node.chain.hash(20);
  node.server.options.override = ({ params }) => (isLost(params[0]) ? null : undefined);
  const run = await follow(node.server, { manifest: upTo(40, { handlers: [{ kind: "block", key: 0, name: "b" }] }) });
  await run.until(() => run.sync.status().waitingFor !== undefined);
  expect(run.sync.status().waitingFor).toMatch(/Block 20 /);
  node.server.options.override = undefined;
  expect((await run.toEnd()).blocks).toHaveLength(40);
});

test("an endpoint that can never answer ends the stream with its reason", async () => {
  const node = await startNode({ head: 500 });
  node.server.options.override = ({ method }) => {
    if (method === "eth_getLogs") throw new Refusal(4444, "pruned history unavailable");
  };
  await expect((await follow(node.server)).toEnd()).rejects.toThrow(/pruned/);
});

test("closing a stream rejects the call that waits", async () => {
  const node = await startNode({ head: 10 });
  const { sync } = await connect(node.server);
  const stream = sync.open({ after: 10, known: [] });
  const waiting = stream.next();
  await until(() => sync.status().head === 10);
  stream.close();
  await expect(waiting).rejects.toThrow(/closed/);
});
