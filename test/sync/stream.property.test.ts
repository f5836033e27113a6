import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import type { RpcLog } from "../../src/families/evm/sync/types.js";
import type { StreamEvent } from "../../src/sync/types.js";
import { accountAddress, type BlockContents, erc20Transfers, seededRandom, TOKEN } from "../support/chain.js";
import { canonicalFamily, deliveredFamily, factoryContents, factorySetup } from "./factory.js";
import { canonicalLogs, follow, source, startNode } from "./harness.js";

/** `SYNC_SEEDS=500` runs more of them. */
const seeds = Array.from({ length: Number(process.env.SYNC_SEEDS ?? 8) }, (_, i) => i + 1);

test.for(seeds)("seed %i: reorgs, lagging replicas, faults and reopening lose and repeat nothing", async (seed) => {
  const random = seededRandom(seed);
  const pick = <Item>(...items: Item[]) => items[Math.floor(random() * items.length)];
  const finality = pick(0, 2, 12, 40, 150);
  const [density, factory] = [pick(0.1, 0.5, 1), factoryContents({ announced: pick(true, false) })];
  const contents: BlockContents = (height, context) => (context.random() < density ? factory(height, context) : []);
  const pushed = pick(true, false);
  // On a WebSocket, one fault takes every call under way with it.
  const faultRate = pick(0, pushed ? 0.002 : 0.05);
  const { chain, server } = await startNode(
    { seed, head: pick(5, 60, 200), finality, contents, logTimestamps: pick(true, false) },
    {
      ...{ lagBlocks: pick(1, 2, 6), lagRate: pick(0, 0.1, 0.3), maxRange: pick(7, 1000), latencyMs: pick(0, 2) },
      maxAddresses: pick(20, 1000),
      intercept: () => (random() < faultRate ? pick("close" as const, { status: 502, body: "" }) : undefined),
    },
  );
  const setup = factorySetup();
  const modulo = pick(undefined, 1, 7);
  if (modulo) setup.manifest?.dataSources?.push(source({ handlers: [{ kind: "block", key: 2, name: "b", modulo }] }));
  const run = await follow(server, {
    ...setup,
    url: pushed ? server.wsUrl : server.url,
    options: { needsTimes: true },
  });

  let mining = true;
  const miner = (async () => {
    for (let round = 0; round < 40; round++) {
      await sleep(pick(0, 5, 30));
      const depth = Math.ceil(random() ** 2 * Math.min(finality, chain.head - 1));
      if (depth > 0 && random() < 0.3) chain.reorg(depth, pick(0, 1, 1, 3));
      else chain.mine(pick(1, 1, 1, 2, 5, 40));
    }
    mining = false;
  })();
  while (mining) {
    await run.step(20);
    if (random() < 0.05) run.reopen();
  }
  await miner;
  await run.toHead(chain);

  expect(deliveredFamily(run)).toEqual(canonicalFamily(chain));
  for (const { height, hash, access } of run.blocks) {
    expect([hash, access.knownTimeMs / 1000]).toEqual([chain.hash(height), chain.time(height)]);
  }
  if (modulo) {
    expect(run.blocks.filter(({ height }) => height % modulo === 0)).toHaveLength(Math.floor(chain.head / modulo));
  }
  const finalOf = (event: StreamEvent) =>
    event.kind === "final"
      ? event.block
      : (event.kind === "segment" && event.segment.final && event.segment.last) || [];
  for (const { height, hash } of run.events.flatMap(finalOf)) expect(hash).toBe(chain.hash(height));
});

test.for(seeds)("seed %i: an endpoint that leaves logs out loses none of them", async (seed) => {
  const random = seededRandom(seed, 0x11e5);
  const pick = <Item>(...items: Item[]) => items[Math.floor(random() * items.length)];
  const [finality, realBlooms, own] = [pick(0, 2, 12, 40), pick(true, false), erc20Transfers({ perBlock: 1 })];
  const density = pick(0.3, 0.6, 1);
  const contents: BlockContents = (height, context) => [
    ...(context.random() < density ? own(height, context) : []),
    { logs: [{ address: accountAddress(7), topics: [] }] },
  ];
  const { chain, server } = await startNode(
    { seed, head: 900, finality, realBlooms, contents },
    { maxRange: pick(150, 1000) },
  );

  const holeFrom = 1 + Math.floor(random() * 600);
  const [holeTo, lag, emptyAnswer] = [holeFrom + pick(80, 200), pick(40, 300), pick(1, 2, 3)];
  const firstAsked = new Map<string, number>();
  let ranges = 0;
  const keeping = (logs: RpcLog[], isKept: (height: number) => boolean) =>
    logs.filter((log) => isKept(Number(log.blockNumber)));
  const lies: Record<string, (logs: RpcLog[], isByHash: boolean) => RpcLog[]> = {
    hole: (logs) => keeping(logs, (height) => height < holeFrom || height > holeTo),
    "wrong empty answer": (logs, isByHash) => (!isByHash && logs.length > 20 && ++ranges === emptyAnswer ? [] : logs),
    "lagging replica": (logs, isByHash) =>
      !isByHash && random() < 0.4 ? keeping(logs, (height) => height <= chain.head - lag) : logs,
    "nothing by hash": (logs, isByHash) => (isByHash ? [] : logs),
    "trailing index": (logs) =>
      logs.filter(({ blockHash, blockNumber }) => {
        if (!firstAsked.has(blockHash)) firstAsked.set(blockHash, performance.now());
        const isNew =
          Number(blockNumber) > chain.head - 3 && performance.now() - Number(firstAsked.get(blockHash)) < 100;
        return !isNew;
      }),
  };
  const lie = Object.values(lies)[seed % Object.keys(lies).length];
  server.options.override = ({ method, params: [filter] }, honest) =>
    method === "eth_getLogs" ? lie(honest() as RpcLog[], Object(filter).blockHash !== undefined) : undefined;

  const run = await follow(server, { url: server.wsUrl });
  for (let round = 0; round < 25; round++) {
    for (let steps = pick(1, 2, 4); steps > 0; steps--) await run.step(10);
    if (random() < 0.05) run.reopen();
    const depth = Math.min(finality, pick(1, 3));
    if (depth > 0 && random() < 0.2) chain.reorg(depth);
    else chain.mine(pick(1, 1, 1, 2, 20));
  }
  // Only what is final is sure to have had its second reading.
  const last = chain.head;
  await run.until(() => {
    chain.mine(5);
    return (run.final?.height ?? 0) >= last;
  });
  const truth = canonicalLogs(chain, 1, last, (address) => address === TOKEN);
  expect(run.logs.slice(0, truth.length)).toEqual(truth);
});
