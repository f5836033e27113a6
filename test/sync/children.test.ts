import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { EvmBlock } from "../../src/families/evm/sync/block.js";
import type { PackedSegment } from "../../src/sync/types.js";
import { word } from "../support/chain.js";
import type { LogFilter, RpcCall } from "../support/rpc-server.js";
import {
  busyChildren,
  canonicalFamily,
  childOf,
  deliveredFamily,
  factoryContents,
  factorySetup,
  STRANGER,
  SWAP,
} from "./factory.js";
import { follow, logHandler, source, startNode, template } from "./harness.js";

vi.mock("node:timers/promises", { spy: true });

const asksEveryContract = ({ method, params }: RpcCall) =>
  method === "eth_getLogs" && !(params[0] as LogFilter).address && (params[0] as LogFilter).topics?.[0] === SWAP;

test("children that logs announce take two requests a segment, and no stranger's log is fetched", async () => {
  const node = await startNode({ head: 600, contents: factoryContents() }, { maxRange: 100 });
  const run = await (await follow(node.server, factorySetup(400))).toEnd();
  expect(deliveredFamily(run)).toEqual(canonicalFamily(node.chain, 400));
  expect(run.requests).toBeLessThanOrEqual(2 * run.segments.length);
  expect(node.calls.filter(asksEveryContract)).toEqual([]);
});

test("once a factory's way of announcing is known, ranges come with their children and handlers ask for none", async () => {
  const node = await startNode({ head: 600, contents: factoryContents() }, { maxRange: 5 });
  const run = await (await follow(node.server, factorySetup(400))).toEnd();
  expect(deliveredFamily(run)).toEqual(canonicalFamily(node.chain, 400));
  expect(run.segments.length).toBeGreaterThanOrEqual(80);
  expect(run.requests).toBeLessThan(20);
});

test("children that handlers pass over are soon no longer asked for", async () => {
  const creations = factoryContents({ perBlock: 4 });
  // Every block announces the second child of block 1 again.
  const contents = (height, tools) => [...creations(height, tools), { logs: [creations(1, tools)[0].logs[2]] }];
  const node = await startNode({ head: 1000, contents }, { maxRange: 5 });
  const run = await follow(node.server, {
    manifest: factorySetup(400).manifest,
    onBlock({ height }, segment, reader) {
      if (height === 1 || height === 390) reader.watch("Child", childOf(height * 4), height);
      return segment.complete();
    },
  });
  await run.toEnd();
  const asked = node.calls.flatMap(({ method, params: [filter] }) =>
    method === "eth_getLogs" && filter.topics?.[0] === SWAP && Number(filter.fromBlock) > 200 ? filter.address : [],
  );
  expect(asked).toContain(childOf(390 * 4));
  expect(asked).not.toContain(childOf(300 * 4));
  expect(asked).not.toContain(childOf(5));
});

test("a segment that was opened early gets the logs of later children, and is not reused when blocks run again", async () => {
  const node = await startNode({ head: 600, contents: factoryContents() }, { maxRange: 50 });
  const { manifest, onBlock } = factorySetup(200);
  const run = await (await follow(node.server, { manifest })).toEnd();
  const { reader, segments } = run;
  const served = vi.spyOn(run.sync, "serve");
  run.blocks = [];
  async function runBlocks(packed: PackedSegment, after: number, through = packed.to) {
    const segment = reader.read(packed, after, (each) => segments[segments.indexOf(each) + 1]);
    expect([...segment.comingAbove(after)].at(-1)?.height ?? 200).toBe(200);
    await segment.complete();
    while (segment.peek()?.height <= through) {
      run.blocks.push(new EvmBlock(segment.take()));
      await onBlock(run.blocks.at(-1), segment, reader);
    }
  }
  const [first, second, ...rest] = segments;
  await runBlocks(first, 0);
  await runBlocks(second, first.to, second.from + 5);
  // The blocks run again: first all of that segment's, and then all but two.
  run.blocks.splice(-6);
  await runBlocks(second, first.to, second.from + 5);
  run.blocks.splice(-4);
  await runBlocks(second, second.from + 1);
  for (const packed of rest) await runBlocks(packed, packed.from - 1);
  expect(rest.length).toBeGreaterThan(1);
  expect(deliveredFamily(run)).toEqual(canonicalFamily(node.chain, 200));
  const needless = served.mock.calls.flatMap(([{ guesses = [], to }]) => guesses.filter(({ from }) => from > to));
  expect(needless).toHaveLength(0);
});

test("children that cannot be guessed are fetched by topic after a few requests", async () => {
  const node = await startNode({ head: 600, contents: factoryContents({ announced: false }) }, { maxRange: 100 });
  const run = await (await follow(node.server, factorySetup(400))).toEnd();
  expect(deliveredFamily(run)).toEqual(canonicalFamily(node.chain, 400));
  expect(run.requests).toBeLessThan(20);
});

test.each([
  ["among strangers", { head: 1200 }, { perBlock: 1, strangers: 5 }],
  ["near the head", { head: 20 }, { perBlock: 30 }],
])("children that cannot be guessed take no request each %s either", async (_, chain, shape) => {
  const contents = factoryContents({ announced: false, ...shape });
  const node = await startNode({ ...chain, contents }, { maxLogs: 150 * shape.perBlock });
  const run = await (await follow(node.server, factorySetup())).toHead(node.chain);
  expect(deliveredFamily(run)).toEqual(canonicalFamily(node.chain));
  expect(run.requests).toBeLessThanOrEqual(6 * run.segments.length);
});

test.each([
  ["are announced", { children: 2 }, { maxLogs: 5000 }, 30_000, 32],
  ["each fit in one answer", { children: 4, announced: false }, {}, 51_000, 32],
  ["are in blocks that are not final", { children: 2 }, { maxLogs: 5000 }, 30_000, 900],
])(
  "busy children that %s do not fill memory with a whole segment's logs",
  async (_, shape, limits, mostHeld, finality) => {
    const node = await startNode({ head: 900, finality, contents: busyChildren(shape) }, limits);
    const setup = factorySetup(700);
    let held = 0;
    const run = await follow(node.server, {
      ...setup,
      async onBlock(block, segment, reader) {
        await setup.onBlock(block, segment, reader);
        if (block.height > shape.children) return;
        held = Math.max(held, [...segment.comingAbove(0)].flatMap(({ items }) => items).length);
      },
    });
    await run.until(() => run.height === 700);
    expect(deliveredFamily(run)).toEqual(canonicalFamily(node.chain, 700));
    expect(held).toBeLessThan(mostHeld);
  },
);

test("a quiet factory is asked about many of its children's ranges at once", async () => {
  const node = await startNode({ head: 5000, contents: busyChildren({ perBlock: 20 }) }, { maxLogs: 1000 });
  const run = await (await follow(node.server, factorySetup(4000))).toEnd();
  expect(deliveredFamily(run)).toEqual(canonicalFamily(node.chain, 4000));
  const asked = node.calls.filter(({ method }) => method === "eth_getLogs").map(({ params }) => params[0].topics?.[0]);
  expect(asked.filter((topic) => topic === SWAP).length).toBeGreaterThan(80);
  expect(asked.filter((topic) => topic !== SWAP).length).toBeLessThan(8);
});

test("many guessed children do not keep bringing the logs of strangers", async () => {
  const contents = factoryContents({ perBlock: 2, strangers: 200 });
  const node = await startNode({ head: 1200, contents }, { maxLogs: 5000 });
  const run = await (await follow(node.server, factorySetup(1000))).toEnd();
  expect(deliveredFamily(run)).toEqual(canonicalFamily(node.chain, 1000));
  expect(run.logs.filter((log) => log.includes(STRANGER)).length).toBeLessThan(1000 * 200 * 0.25);
});

test("asking every contract is given up in blocks that are not final too", async () => {
  const creations = factoryContents({ announced: false });
  const crowd = [{ logs: Array(200).fill({ address: STRANGER, topics: [SWAP] }) }];
  const contents = (height, tools) => (height <= 8 ? creations(height, tools) : crowd);
  const node = await startNode({ head: 900, finality: 900, contents }, { maxLogs: 5000 });
  const run = await (await follow(node.server, factorySetup())).toHead(node.chain);
  expect(deliveredFamily(run)).toEqual(canonicalFamily(node.chain));
  expect(run.logs.length).toBeLessThan(70_000);
});

test("children that announce themselves to a source for every contract are guessed", async () => {
  const node = await startNode({ head: 600, contents: factoryContents({ announced: false }) }, { maxRange: 100 });
  const { dataSources, templates } = factorySetup(400).manifest;
  const everyContract = { ...dataSources[0], address: undefined, handlers: [logHandler(SWAP)] };
  const other = word(0x07e4);
  const run = await follow(node.server, {
    manifest: { dataSources: [everyContract], templates: [{ ...templates[0], handlers: [logHandler(other, 1)] }] },
    onBlock({ height, logs }, segment, reader) {
      for (const { address } of logs) reader.watch("Child", address, height);
      return segment.complete();
    },
  });
  await run.toEnd();
  expect(run.requests).toBeLessThanOrEqual(run.segments.length);
  expect(node.calls.filter(({ params }) => params[0]?.topics?.[0] === other && !params[0].address)).toEqual([]);
});

test("20,000 children take few calls on an endpoint that limits addresses", async () => {
  const contents = factoryContents({ perBlock: 50 });
  const node = await startNode({ head: 600, contents }, { maxAddresses: 100, maxLogs: 5000 });
  const run = await (await follow(node.server, factorySetup(400))).toEnd();
  expect(deliveredFamily(run)).toEqual(canonicalFamily(node.chain, 400));
  expect(node.calls.length).toBeLessThan(80);
});

test("children are named again when the topic turns out to be mostly strangers'", async () => {
  const contents = factoryContents({ perBlock: 1, strangers: 200 });
  const node = await startNode({ head: 3000, contents }, { maxRange: 20 });
  const run = await (await follow(node.server, factorySetup(2000))).toEnd();
  expect(deliveredFamily(run)).toEqual(canonicalFamily(node.chain, 2000));
  const strangers = run.logs.filter((log) => log.includes(STRANGER)).length;
  expect(strangers).toBeGreaterThan(0);
  // The topic is tried at most three times, and each try lasts for at most the few narrow ranges that are buffered.
  expect(strangers).toBeLessThan(2000 * 200 * 0.5);
});

test.each([false, true])(
  "no event of a child is missed through a reorg and a restart (one left out: %s)",
  async (loses) => {
    const node = await startNode({ contents: factoryContents({ announced: false }) });
    const run = await (await follow(node.server, factorySetup())).toHead(node.chain);
    node.chain.reorg(5, 3);
    expect(deliveredFamily(await run.toHead(node.chain))).toEqual(canonicalFamily(node.chain));

    // The second log of the new block, which has other logs of the factory and its children.
    const isLost = ({ blockNumber, logIndex }) =>
      loses && Number(blockNumber) === node.chain.head && Number(logIndex) === 1;
    node.server.options.override = ({ method }, honest) =>
      method === "eth_getLogs" ? honest().filter((log) => !isLost(log)) : undefined;
    node.chain.mine(1);
    const missing = canonicalFamily(node.chain).length - deliveredFamily(await run.toHead(node.chain)).length;
    expect(missing).toBe(Number(loses));
    node.server.options.override = undefined;

    run.reopen();
    node.chain.mine(200);
    const restarted = (await follow(node.server, factorySetup())).resumeFrom(run);
    for (const { height, logs } of run.blocks) {
      for (const { topics } of logs) if (topics[1]) restarted.reader.watch("Child", childOf(Number(topics[1])), height);
    }
    expect(deliveredFamily(await restarted.toHead(node.chain))).toEqual(canonicalFamily(node.chain));
    expect(restarted.reorgs).toHaveLength(Number(loses));
  },
);

test("a child with a block handler and no address adds blocks to the segment that created it", async () => {
  const node = await startNode({
    head: 300,
    contents: (h, context) => (h === 30 ? factoryContents()(h, context) : []),
  });
  const handlers = [logHandler(SWAP, 1), { kind: "block" as const, key: 2, name: "block", modulo: 25 }];
  const run = await follow(node.server, {
    manifest: {
      dataSources: [source({ ...factorySetup(30).manifest?.dataSources?.[0] })],
      templates: [template("Child", handlers, { endBlock: 100 })],
    },
    onBlock(block, segment, reader) {
      reader.watch("Child", undefined, block.height);
      return segment.complete();
    },
  });
  const { blocks } = await run.toEnd();
  expect(blocks.map(({ height, logs }) => [height, logs.length])).toEqual([
    [30, 4],
    [50, 0],
    [75, 0],
    [100, 0],
  ]);
  expect(blocks[1].header(2)).toEqual(node.chain.block(50));
});

test.each([300, 30])("a template without instances does not keep a chain from ending (head %i)", async (head) => {
  const node = await startNode({ head, contents: factoryContents() });
  const manifest = { ...factorySetup(30).manifest, templates: factorySetup().manifest?.templates };
  const run = await follow(node.server, { manifest });
  await run.until(() => run.height === 30);
  node.chain.mine(200);
  expect((await run.toEnd()).height).toBe(30);
});

test("a child from the factory's last block lives on, however far the stream is ahead of the handlers", async () => {
  const node = await startNode({ head: 300, contents: factoryContents() });
  const manifest = { ...factorySetup(30).manifest, templates: factorySetup().manifest?.templates };
  const { sync, reader } = await follow(node.server, { manifest });
  const stream = sync.open({ after: 0, known: [] });
  const segments: PackedSegment[] = [];
  while (segments.every(({ from, to }) => from <= to)) {
    const event = await stream.next();
    expect(event.kind).not.toBe("end");
    if (event.kind === "segment") segments.push(event.segment);
  }
  const next = stream.next();
  for (const segment of segments) {
    reader.read(segment, segment.from - 1);
    // The stream polls for the handlers' progress, and must not end when it next looks.
    await nextTurn();
    const polls = vi.mocked(sleep).mock.calls.length;
    if (segment.from <= segment.to)
      await expect.poll(() => vi.mocked(sleep).mock.calls.length, { timeout: 20_000 }).toBeGreaterThan(polls);
    if (segment.to === 30) reader.watch("Child", childOf(30), 30);
  }
  expect(await next).toMatchObject({ kind: "segment", segment: { from: 31 } });
});
