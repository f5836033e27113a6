import { expect, test } from "vitest";
import { Feed } from "../../src/indexer/feed.js";
import type { RemoteHost } from "../../src/indexer/host.js";
import type { BlockStream } from "../../src/sync/types.js";
import { until } from "../support/cli.js";
import { childOf, factoryContents, factorySetup } from "./factory.js";
import { follow, startNode } from "./harness.js";

test("a first child that is created only when the last batch runs again keeps the chain from ending", async () => {
  const node = await startNode({ head: 300, contents: factoryContents() });
  const manifest = { ...factorySetup(30).manifest, templates: factorySetup().manifest?.templates };
  const { sync, reader } = await follow(node.server, { manifest });
  const streams: BlockStream[] = [];
  const call = async (name: string, [, value]: [string, number]) =>
    name === "openStream" ? streams.push(sync.open({ after: value, known: [] })) : streams[value - 1].next();
  const feed = new Feed("1", { call } as RemoteHost, reader, () => {});
  const runOn = () =>
    until(async () => {
      for (await feed.advance(); feed.peek(); await feed.advance()) feed.segment?.take();
      return feed.ended || feed.position.height > 30;
    });

  const start = { height: 0, anchor: null, time: null };
  await feed.reopen(start);
  await runOn();
  expect(feed.ended).toBe(true);

  feed.replay(start);
  reader.watch("Child", childOf(30), 30);
  await runOn();
  expect(feed.position.height).toBeGreaterThan(30);
});
