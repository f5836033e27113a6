import { expect, test } from "vitest";
import { EvmBlock } from "../../src/families/evm/sync/block.js";
import { Feed } from "../../src/indexer/feed.js";
import type { RemoteHost } from "../../src/indexer/host.js";
import type { BlockStream } from "../../src/sync/types.js";
import { until } from "../support/cli.js";
import { busyChildren, canonicalFamily, childOf, deliveredFamily, factoryContents, factorySetup } from "./factory.js";
import { follow, startNode } from "./harness.js";

const start = { height: 0, anchor: null, time: null };

function feedOf({ sync, reader }) {
  const streams: BlockStream[] = [];
  const call = async (name: string, [, value]: [string, number]) =>
    name === "openStream" ? streams.push(sync.open({ after: value, known: [] })) : streams[value - 1].next();
  return { feed: new Feed("1", { call } as RemoteHost, reader, () => {}), streams };
}

test("a segment that ends early is followed by a new stream, and no block is lost when blocks run again", async () => {
  const node = await startNode({ head: 900, contents: busyChildren() }, { maxLogs: 5000 });
  const { manifest, onBlock } = factorySetup(700);
  const run = await follow(node.server, { manifest });
  const { feed, streams } = feedOf(run);
  const runUntil = (done) =>
    until(async () => {
      for (await feed.advance(); feed.peek() && !done(); await feed.advance()) {
        const block = feed.segment.take();
        await onBlock(new EvmBlock(block), feed.segment, run.reader);
        run.blocks.push(new EvmBlock(block));
        feed.passed(block);
      }
      return done();
    });

  await feed.reopen(start);
  await runUntil(() => feed.position.height >= 400);
  expect(streams).toHaveLength(2);

  run.blocks.length = 100;
  feed.committed(100);
  feed.replay({ ...start, height: 100 });
  await runUntil(() => feed.ended);
  expect(streams).toHaveLength(2);
  expect(deliveredFamily(run)).toEqual(canonicalFamily(node.chain, 700));
});

test("a first child that is created only when the last batch runs again keeps the chain from ending", async () => {
  const node = await startNode({ head: 300, contents: factoryContents() });
  const manifest = { ...factorySetup(30).manifest, templates: factorySetup().manifest?.templates };
  const run = await follow(node.server, { manifest });
  const { feed } = feedOf(run);
  const runOn = () =>
    until(async () => {
      for (await feed.advance(); feed.peek(); await feed.advance()) feed.segment?.take();
      return feed.ended || feed.position.height > 30;
    });

  await feed.reopen(start);
  await runOn();
  expect(feed.ended).toBe(true);

  feed.replay(start);
  run.reader.watch("Child", childOf(30), 30);
  await runOn();
  expect(feed.position.height).toBeGreaterThan(30);
});
