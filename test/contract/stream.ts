// The contract's checks of sync alone, which need no database.
import { setTimeout as sleep } from "node:timers/promises";
import { pino } from "pino";
import { describe, expect, onTestFinished, test } from "vitest";
import { loadFamily } from "../../dist/families/index.js";
import { createChainSync } from "../../dist/sync/chain-sync.js";
import { createChainReader } from "../../dist/sync/reader.js";
import { accountAddress, seededRandom, TestChain, word } from "../support/chain.js";
import { writeFiles } from "../support/cli.js";
import { BlockFollower } from "./follower.js";
import { EVENT, type FamilyKit, manifestOf, ROOT_ADDRESS, type TestEvent } from "./kit.js";

const childOf = (index: number) => accountAddress(1e6 + index);
const createdBy = ({ data }: TestEvent) => childOf(Number(data.slice(0, 66)));

/** The root creates a child, which emits at once and long after. Unless `announced`, no event holds its address. */
export function factoryEvents(density: number, announced = true) {
  return (height, { fork, random }) => {
    if (random() >= density) return [];
    const index = height + fork;
    const events = [
      [ROOT_ADDRESS, word(index) + word(announced ? childOf(index) : 0).slice(2)],
      [childOf(index), word(1)],
      [childOf(Math.floor(random() * height)), word(2)],
      [accountAddress(1e8), word(3)],
    ];
    return [{ logs: events.map(([address, data]) => ({ address, topics: [EVENT], data })) }];
  };
}

/** The events of the root, and of the children that it had created by then. */
function handled(blocks: { hash: string; events: TestEvent[] }[]): string[] {
  const sources = new Set([ROOT_ADDRESS]);
  return blocks.flatMap(({ hash, events }) => {
    for (const event of events) if (event.address === ROOT_ADDRESS) sources.add(createdBy(event));
    return events
      .filter(({ address }) => sources.has(address))
      .map(({ address, data }) => `${hash} ${address} ${data}`);
  });
}

const hashOf = (kit: FamilyKit, chain: TestChain, height: number) => kit.hashOf?.(chain, height) ?? chain.hash(height);

export function expectCanonical(kit: FamilyKit, run, chain: TestChain, to = chain.head): void {
  const heights = Array.from({ length: to }, (_, i) => i + 1);
  const canonical = heights.map((height) => ({ hash: hashOf(kit, chain, height), events: chain.logs(height) }));
  expect(handled(run.blocks.filter(({ height }) => height <= to))).toEqual(handled(canonical));
}

export async function serve(kit: FamilyKit, chain: TestChain, options = {}) {
  const server = await kit.serve(chain, options);
  onTestFinished(() => server.close());
  return server;
}

export async function follow(kit: FamilyKit, manifest, options = {}, onBlock?) {
  const warnings: string[] = [];
  const logger = pino({ level: "warn" }, { write: (line) => void warnings.push(JSON.parse(line).msg) });
  const sync = createChainSync(manifest, { unfinalizedBlocks: true, needsTimes: true, ...options }, logger);
  onTestFinished(() => sync.close());
  await sync.connect();
  const model = await loadFamily(kit.family, "model");
  const run = new BlockFollower({
    sync,
    manifest,
    createReader: (link) => createChainReader(model, manifest, link),
    open: async (access) => ({ height: access.height, hash: access.hash, access, events: await kit.eventsIn(access) }),
    async onBlock(block, segment, reader) {
      for (const event of block.events.filter(({ address }) => address === ROOT_ADDRESS)) {
        reader.watch("Child", kit.keyed ? createdBy(event) : undefined, block.height);
        await segment.complete();
      }
      block.events = await kit.eventsIn(block.access);
      await onBlock?.(block.access, reader);
    },
  });
  return Object.assign(run, { warnings });
}

export function streamContract(kit: FamilyKit, seeds: number[]): void {
  const cacheIn = () => ({ cache: { folder: writeFiles({}), maxBytes: 2 ** 28 } });

  describe("the stream", () => {
    test.for(seeds)("seed %i: reorgs, lagging replicas, faults and reopening lose and repeat nothing", async (seed) => {
      const random = seededRandom(seed);
      const pick = (...items) => items[Math.floor(random() * items.length)];
      const finality = kit.forks ? pick(0, 2, 12, 40, 150) : 0;
      const contents = factoryEvents(pick(0.1, 0.5, 1), pick(true, false));
      const pushed = pick(true, false);
      // On a WebSocket, one fault takes every call under way with it.
      const faultRate = pick(0, pushed ? 0.002 : 0.05);
      const chain = new TestChain({
        seed,
        head: pick(5, 60, 200),
        finality,
        contents,
        logTimestamps: pick(true, false),
      });
      const server = await serve(kit, chain, {
        ...{ lagBlocks: pick(1, 2, 6), lagRate: pick(0, 0.1, 0.3), maxRange: pick(7, 1000), latencyMs: pick(0, 2) },
        maxAddresses: pick(20, 1000),
        intercept: () => (random() < faultRate ? pick("close", { status: 502, body: "" }) : undefined),
      });
      const manifest = manifestOf(kit, chain, [pushed ? server.wsUrl : server.url]);
      const modulo = pick(undefined, 1, 7);
      const handlers = [{ kind: "block", key: 2, name: "handleBlock", modulo }];
      if (modulo) manifest.dataSources.push({ ...manifest.dataSources[0], handlers });
      const cache = cacheIn();
      const run = await follow(kit, manifest, cache);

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
      const hashAt = (height) => hashOf(kit, chain, height);
      await run.toHead(chain, hashAt);
      run.reopen();
      await run.sync.close();
      const fromCache = await (await follow(kit, manifest, cache)).toHead(chain, hashAt);

      for (const { blocks, events } of [run, fromCache]) {
        expectCanonical(kit, { blocks }, chain);
        for (const { height, hash, access } of blocks) {
          expect([hash, access.knownTimeMs]).toEqual([hashAt(height), chain.time(height) * 1000]);
        }
        const ticks = blocks.filter(({ height }) => height % modulo === 0);
        if (modulo) expect(ticks).toHaveLength(Math.floor(chain.head / modulo));
        const finals = events.flatMap(({ block, segment }) => block ?? ((segment?.final && segment.last) || []));
        for (const { height, hash } of finals) expect(hash).toBe(hashAt(height));
      }
    });

    test("parts and pinned calls are fetched ahead in batches, and a second run takes all from the cache", async () => {
      const chain = new TestChain({ head: 500, finality: kit.forks ? 10 : 0, contents: factoryEvents(0.8) });
      const server = await serve(kit, chain);
      const manifest = manifestOf(kit, chain, [server.url], 300);
      const cache = cacheIn();
      async function index() {
        server.resetStats();
        const run = await follow(kit, manifest, cache, async (block, reader) => {
          expect((await block.part({ kind: kit.probe.part, id: "" }, 0)).height).toBe(block.height);
          expect(await reader.request(...kit.probe.call, block)).toEqual(kit.probe.resultAt(chain, block.height));
        });
        expectCanonical(kit, await run.toEnd(), chain, 300);
        await run.sync.close();
        return { ...server.stats };
      }
      expect((await index()).requests).toBeLessThan(200);
      expect((await index()).calls).toBeLessThan(30);
    });

    test("an endpoint of another chain is refused", async () => {
      const server = await serve(kit, new TestChain({ chainId: 2 }));
      const manifest = manifestOf(kit, new TestChain(), [server.url]);
      await expect(follow(kit, manifest)).rejects.toMatchObject({ code: "wrong-chain" });
    });
  });
}
