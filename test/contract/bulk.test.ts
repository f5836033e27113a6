// Range sources that are asked before RPC, on the toy family.
import { expect, test } from "vitest";
import { makePart } from "../../dist/sync/payload/payload.js";
import { TestChain } from "../support/chain.js";
import { manifestOf } from "./kit.js";
import { expectCanonical, factoryEvents, follow, serve } from "./stream.js";
import { blockOf, toy } from "./toy/kit.js";

const END = 400;
const SEAL = { kind: "Block seal", id: "" };
const shape = { head: 2000, contents: factoryEvents(0.5) };

/** It says that it has `claimed` blocks, has `held`, and fails from `diesAt` on. */
function bulkOf(chain, { claimed = chain.head, held = claimed, diesAt = chain.head } = {}) {
  function packed(height, partKinds) {
    const { events, seal, ...block } = blockOf(chain, height);
    const parts = partKinds.includes(SEAL.kind) ? [makePart(height, SEAL, seal)] : undefined;
    return { ...block, count: events.length, bytes: Buffer.from(JSON.stringify(events)), parts };
  }
  return {
    name: "bulk.example",
    height: async () => claimed,
    advise: () => ({ width: 50, inFlight: 2 }),
    async read(_, { from, to, partKinds }) {
      if (from >= diesAt) throw new Error("connection reset");
      const last = Math.min(to, held);
      const blocks = Array.from({ length: last - from + 1 }, (_, i) => packed(from + i, partKinds));
      return { blocks: blocks.filter(({ count }) => count > 0), last: { height: last, hash: chain.hash(last) } };
    },
  };
}

async function index(sourcesOf, onBlock?) {
  const chain = new TestChain(shape);
  const kit = { ...toy(true), network: { forks: true, bulk: sourcesOf(chain) } };
  const server = await serve(kit, chain);
  const run = await (await follow(kit, manifestOf(kit, chain, [server.url], END), {}, onBlock)).toEnd();
  expectCanonical(kit, run, chain, END);
  return { warnings: run.warnings, blocksByRpc: server.stats.methods.block ?? 0, calls: server.stats.calls };
}

test("a bulk source serves the final blocks, and RPC only checks where it joins the chain", async () => {
  const { calls, warnings } = await index((chain) => [bulkOf(chain)]);
  expect(calls).toBeLessThan(12);
  expect(warnings).toEqual([]);
});

test.for([
  ["lags", (chain) => [bulkOf(chain, { claimed: 220 })], 0],
  ["lies about its end", (chain) => [bulkOf(chain, { held: 220 })], 1],
  ["dies halfway", (chain) => [bulkOf(chain, { diesAt: 200 })], 1],
])("RPC takes over from one that %s", async ([, sourcesOf, warned]) => {
  const { blocksByRpc, warnings } = await index(sourcesOf);
  expect(blocksByRpc).toBeGreaterThan(50);
  expect(blocksByRpc).toBeLessThan(150);
  expect(warnings).toHaveLength(warned);
});

test("one of another chain gives way to the next", async () => {
  const { blocksByRpc, warnings } = await index((chain) => [
    bulkOf(new TestChain({ ...shape, seed: 2 })),
    bulkOf(chain),
  ]);
  expect(blocksByRpc).toBeLessThan(2);
  expect(warnings).toEqual([expect.stringMatching(/bulk.example failed \(its block 50 is not that of the endpoints/)]);
});

test("parts that it brings along are not fetched", async () => {
  const bringing = (source) => ({
    ...source,
    read: (filter, range) => source.read(filter, { ...range, partKinds: [SEAL.kind] }),
  });
  const { blocksByRpc } = await index(
    (chain) => [bringing(bulkOf(chain))],
    async (block) => expect((await block.part(SEAL, 0)).json()).toBe(Number(block.hash.slice(0, 8))),
  );
  expect(blocksByRpc).toBeLessThan(2);
});
