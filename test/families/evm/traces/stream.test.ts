import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { expect, test } from "vitest";
import { EvmChain } from "../../../../src/families/evm/tooling/testing/real-chain.js";
import { compareItems } from "../../../../src/sync/verify/comparison.js";
import { accountAddress, TOKEN, transferLog } from "../../../support/chain.js";
import { Refusal } from "../../../support/rpc-server.js";
import { traceMethods } from "../../../support/trace-node.js";
import { canonicalLogs, connect, follow, logHandler, source, startNode } from "../../../sync/harness.js";

const END = 900;
const silent = pino({ level: "silent" });
const [FILTER, BLOCK, DEBUG] = ["trace_filter", "trace_block", "debug_traceBlockByNumber"];
const onTrace = { kind: "trace", key: 1, name: "trace", filter: { sourceIs: "to", success: true } };
const onTransaction = { kind: "transaction", key: 0, name: "call", filter: {} };

/** Every block has a stranger's transaction, and some have one to the token that succeeds and one that fails. */
const contents =
  (every) =>
  (height, { fork }) => {
    const [from, value] = [accountAddress(1), BigInt(height + 1000 * fork)];
    const own = [
      { from, value, logs: [transferLog(TOKEN, from, from, value)] },
      { from, to: TOKEN, failed: true },
    ];
    return [{ from, to: accountAddress(2) }, ...(height % every === 0 ? own : [])];
  };

async function startTracing(
  traceOptions,
  { every = 30, head = 2000, chainId = 1, held = contents(every), override, ...options } = {},
) {
  const node = await startNode({ head, chainId, contents: held }, options);
  const { answer } = traceMethods(node.chain, traceOptions);
  node.server.options.override = (call) => (override ? override(call, () => answer(call)) : answer(call));
  return node;
}

const setup = (handlers, endBlock = END) => ({ manifest: { dataSources: [source({ handlers, endBlock })] } });
const framesIn = (run) =>
  run.blocks.flatMap((block) => block.traces.map((trace) => `${trace.transactionHash} ${trace.value}`));

function canonicalFrames(chain, to = END) {
  const transactions = Array.from({ length: to }, (_, at) => chain.transactions(at + 1)).flat();
  return transactions.filter(({ value }) => value !== "0x0").map(({ hash, value }) => `${hash} ${value}`);
}

// Tracing every block takes 1,800 calls.
test.for([
  ["is whole", {}, {}, 150],
  ["limits its range", { maxRange: 70 }, {}, 200],
  ["finds only top frames", { direct: true }, {}, 60],
  ["cuts its answers off", { truncateAt: 101, direct: true }, { every: 1 }, 150],
  ["cuts its answers off early", { truncateAt: 10, direct: true }, { every: 17 }, 150],
  ["has no old blocks", { isIndexed: (height) => height > 300 }, {}, 900],
  ["has a hole", { isIndexed: (height) => height < 400 || height > 700 }, { every: 5 }, 1400],
  ["trails the blocks", { isIndexed: (height) => height < 850 }, { head: 1000 }, 400],
])("frames are complete where trace_filter %s", async ([, traceOptions, options, maxCalls]) => {
  const { chain, server, calls } = await startTracing({ methods: [FILTER, BLOCK], ...traceOptions }, options);
  const run = await (await follow(server, setup([onTrace]))).toEnd();
  expect(framesIn(run)).toEqual(canonicalFrames(chain));
  expect(calls.length).toBeLessThan(maxCalls);
});

test.for([
  ["trails", 60, (height) => height < 800],
  ["has no old blocks", 23, (height) => height > 300],
])("frames are complete where most blocks are empty and trace_filter %s", async ([, every, isIndexed]) => {
  const quiet = (height, place) => (height % every === 20 ? contents(1)(height, place) : []);
  const { chain, server } = await startTracing({ methods: [FILTER, BLOCK], isIndexed }, { head: 1000, held: quiet });
  expect(framesIn(await (await follow(server, setup([onTrace]))).toEnd())).toEqual(canonicalFrames(chain));
});

test.for([
  [BLOCK, "lacks a transaction", (traces) => traces.slice(0, 2)],
  [BLOCK, "lacks a frame", (traces) => traces.toSpliced(3, 1)],
  [
    BLOCK,
    "is of another block",
    (traces) => traces.map((each) => ({ ...each, blockHash: each.transactionHash, error: "Reverted" })),
  ],
  [
    DEBUG,
    "has timed out on a transaction",
    (entries) => entries.with(1, { txHash: entries[1].txHash, error: "execution timeout" }),
  ],
  [DEBUG, "is null", () => null],
])("an answer to %s that %s is asked for again", async ([method, , spoil]) => {
  let spoiled = 0;
  const override = (call, honest) =>
    call.method === method && call.params[0] === "0x1e" && spoiled++ < 2 ? spoil(honest()) : honest();
  const { chain, server } = await startTracing({ methods: [method] }, { override });
  expect(framesIn(await (await follow(server, setup([onTrace], 60))).toEnd())).toEqual(canonicalFrames(chain, 60));
  expect(spoiled).toBe(3);
});

test("logs and frames follow reorgs together, and a second run asks for no final frame", async () => {
  const { chain, server, count, forget } = await startTracing(
    { methods: [DEBUG, "debug_traceBlockByHash"] },
    { head: 60, every: 2 },
  );
  const cache = { folder: mkdtempSync(join(tmpdir(), "chainloom-test-")), maxBytes: 1e8 };
  const handlers = [logHandler(), onTrace];
  const run = await follow(server, { manifest: { dataSources: [source({ handlers })] }, options: { cache } });
  await run.toHead(chain);
  for (const depth of [3, 20]) {
    chain.reorg(depth);
    await run.toHead(chain);
  }
  expect(run.reorgs.length).toBeGreaterThan(1);
  expect(framesIn(run)).toEqual(canonicalFrames(chain, chain.head));
  expect(run.logs).toEqual(canonicalLogs(chain));

  await run.sync.close();
  forget();
  const again = await (await follow(server, { ...setup(handlers, 25), options: { cache } })).toEnd();
  expect(framesIn(again)).toEqual(canonicalFrames(chain, 25));
  expect(count(DEBUG)).toBe(1);
});

test("verify finds the frames that the index lacks", async () => {
  const { server } = await startTracing({ methods: [FILTER, BLOCK], isIndexed: (height) => height !== 60 });
  const { manifest } = await connect(server, setup([onTrace], 95));
  const { items, missing } = await compareItems(manifest, { against: [] }, silent);
  expect([items, [...missing]]).toEqual([3, [[60, 1]]]);
});

test("a test on a real block has its frames", async () => {
  const { server } = await startTracing({ methods: [DEBUG] });
  const real = new EvmChain((await connect(server, setup([onTrace]))).manifest, silent);
  const { items } = await real.fetchBlock(30).finally(() => real.close());
  expect(items.map(({ success }) => success)).toEqual([undefined, true, true, true, true, false, false]);
});

test("the start fails if no endpoint traces, and one that does is enough", async () => {
  const plain = await startNode({ head: 2000, contents: contents(30) });
  await expect(connect(plain.server, setup([onTrace]))).rejects.toThrow(/no endpoint offers any of trace_block/);
  const { chain, server } = await startTracing({ methods: [DEBUG] });
  const manifest = {
    ...setup([onTrace], 60).manifest,
    endpoints: [{ url: plain.server.url, primary: true }, { url: server.url }],
  };
  expect(framesIn(await (await follow(server, { manifest })).toEnd())).toEqual(canonicalFrames(chain, 60));
});

const forbidden = ({ calls }) =>
  calls[0].method === FILTER ? { status: 403, body: "Forbidden on this plan" } : undefined;
const pruned = ({ method }) => {
  if (method === FILTER) throw new Refusal(-32000, "historical state is not available");
};
test.for([
  ["is offered", {}, {}, 10],
  ["is not offered", { methods: [] }, {}, 300],
  ["is forbidden", {}, { intercept: forbidden }, 300],
  ["needs state that was pruned", {}, { override: pruned }, 300],
  ["finds nothing at all", { isIndexed: () => false }, {}, 300],
  ["is on a rollup", {}, { chainId: 10 }, 300],
])("a transaction handler gets its blocks where trace_filter %s", async ([, traceOptions, options, blocks]) => {
  const { server, chain } = await startTracing({ methods: [FILTER, BLOCK], direct: true, ...traceOptions }, options);
  const manifest = { ...setup([onTransaction], 300).manifest, chainId: String(chain.chainId) };
  const run = await (await follow(server, { manifest })).toEnd();
  expect(run.blocks).toHaveLength(blocks);
  expect(run.blocks.flatMap((block) => block.transactions(0)).filter(({ to }) => to === TOKEN)).toHaveLength(20);
  expect(run.sync.status().endpoints[0].healthy).toBe(true);
  expect(run.warnings.filter((warning) => !warning.includes("left events out"))).toEqual([]);
});
