import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import type { StreamEvent } from "../../src/sync/types.js";
import { type BlockContents, seededRandom } from "../support/chain.js";
import { canonicalFamily, deliveredFamily, factoryContents, factorySetup } from "./factory.js";
import { follow, source, startNode } from "./harness.js";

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
  for (const { height, hash, knownTime } of run.blocks) {
    expect([hash, knownTime]).toEqual([chain.hash(height), chain.time(height)]);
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
