import { expect, test } from "vitest";
import { until } from "../support/cli.js";
import type { ServerOptions } from "../support/rpc-server.js";
import { canonicalLogs, connect, follow, source, startNode } from "./harness.js";

const both = (...nodes) => ({ manifest: { endpoints: nodes.map(({ server }) => ({ url: server.url })) } });
const callsLatestFinal: ServerOptions["override"] = ({ params }) => {
  if (params[0] === "finalized") params[0] = "latest";
};

async function forkedAt(height: number, options: ServerOptions = {}) {
  const node = await startNode({ head: 1000 }, options);
  node.chain.reorg(1001 - height, 0);
  return node;
}

test.each([
  ["another genesis", 0, {}],
  ["a fork below the final block", 500, {}],
  ["a fork and no finalized tag", 500, { finalityTags: false }],
])("an endpoint with %s stops the start", async (_, height, options) => {
  const [first, second] = [await startNode({ head: 1000 }), await forkedAt(height, options)];
  const connected = connect(first.server, both(first, second));
  await expect(connected).rejects.toThrow(/is on another network or fork: its block \d+ is 0x\w+, but that of http/);
});

test("endpoints that differ only above the final block, or lag, are both used", async () => {
  const nodes = [await startNode({ head: 1000 }), await forkedAt(995), await startNode({ head: 300 })];
  const { sync } = await connect(nodes[0].server, both(...nodes));
  await until(() => sync.status().endpoints.every(({ healthy }) => healthy));
});

test("an endpoint that joins on another fork is kept out, also when it is the only one left", async () => {
  const [honest, forked] = [await startNode({ head: 1000 }), await forkedAt(500)];
  await forked.server.close();
  const run = await (await follow(honest.server, both(honest, forked))).toHead(honest.chain);
  await honest.server.close();
  await forked.server.reopen();
  await until(() => run.sync.status().endpoints[1].problem?.includes("the chain that is being indexed has"));
  expect(forked.count("eth_getLogs")).toBe(0);
});

test("the only endpoint comes back on another fork in a backfill, which stops", async () => {
  const node = await startNode({ head: 100_000 }, { maxRange: 100 });
  const run = await follow(node.server);
  await run.until(() => run.height > 0);
  await node.server.close();
  node.chain.reorg(100_000, 0);
  const failure = run.toHead(node.chain).catch((error) => error);
  await until(() => !run.sync.status().endpoints[0].healthy);
  await node.server.reopen();
  expect(await failure).toMatchObject({ code: "wrong-chain" });
});

test.each([
  ["answers", false, 968],
  ["is down", true, 904],
])("one that calls its latest block finalized does not decide while the other %s", async (_, down, finalized) => {
  const [honest, liar] = [
    await startNode({ head: 1000 }),
    await startNode({ head: 1000 }, { override: callsLatestFinal }),
  ];
  if (down) await honest.server.close();
  const run = await (await follow(liar.server, both(liar, honest))).toHead(liar.chain);
  expect(run.sync.status().finalized).toBe(finalized);
  for (const { chain } of [honest, liar]) chain.reorg(3);
  expect((await run.toHead(liar.chain)).logs).toEqual(canonicalLogs(liar.chain));
});

test("one that is far behind does not hold finality back", async () => {
  const nodes = [await startNode({ head: 1000 }), await startNode({ head: 300 })];
  const manifest = { ...both(...nodes).manifest, dataSources: [source({ endBlock: 950 })] };
  const run = await (await follow(nodes[0].server, { manifest })).toEnd();
  expect(run.sync.status().finalized).toBe(968);
});
