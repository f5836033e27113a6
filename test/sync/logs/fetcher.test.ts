import { describe, expect, test } from "vitest";
import { createLogFetcher } from "../../../src/families/evm/sources/logs/fetcher.js";
import type { LogQuery } from "../../../src/families/evm/sources/logs/types.js";
import type { RpcLog } from "../../../src/families/evm/sync/types.js";
import type { EndpointSettings } from "../../../src/project/manifest.js";
import { clientOf, serve } from "../../rpc/setup.js";
import { accountAddress, erc20Transfers, TestChain, TOKEN, TRANSFER, word } from "../../support/chain.js";
import { type LogFilter, type RawReply, Refusal, type ServerOptions } from "../../support/rpc-server.js";

const { signal } = new AbortController();
const transfers: LogQuery = { addresses: [TOKEN], topics: [[TRANSFER]] };
const chainOf = (head: number, shape: Parameters<typeof erc20Transfers>[0]) =>
  new TestChain({ head, contents: erc20Transfers(shape) });
const placesOf = (logs: RpcLog[]) => logs.map((log) => `${Number(log.blockNumber)}/${Number(log.logIndex)}`);
const truth = (chain: TestChain, from = 1, to = chain.head) =>
  chain.transfers(from, to).map(({ height, logIndex }) => `${height}/${logIndex}`);
const widthOf = ({ fromBlock, toBlock }: LogFilter) => Number(toBlock) - Number(fromBlock) + 1;

function onLogs(change: (filter: LogFilter, honest: () => RpcLog[]) => unknown): ServerOptions {
  return {
    override: ({ method, params }, honest) =>
      method === "eth_getLogs" ? change(params[0] as LogFilter, honest as () => RpcLog[]) : undefined,
  };
}

function refuseWhen(test: (filter: LogFilter) => boolean, message: string): ServerOptions {
  return onLogs((filter) => {
    if (test(filter)) throw new Refusal(-32000, message);
  });
}

function wideRangesGet(reply: RawReply): ServerOptions {
  return {
    intercept: ({ calls: [{ method, params }] }) =>
      method === "eth_getLogs" && widthOf(params[0] as LogFilter) > 700 ? reply : undefined,
  };
}

async function fetcherOf(...endpoints: EndpointSettings[]) {
  const { rpc, logger, lines } = clientOf(...endpoints);
  await rpc.connect();
  const fetcher = createLogFetcher(rpc, logger);

  /** Follows the fetcher's advice, as the stream does. */
  async function readAll(from: number, to: number, query = transfers): Promise<string[]> {
    const found = new Map<number, RpcLog[]>();
    const running = new Set<Promise<unknown>>();
    async function read(start: number, end: number): Promise<void> {
      const fetched = await fetcher.fetchFrom(query, start, end, signal);
      found.set(start, fetched.logs);
      if (fetched.to < end) gaps.unshift([fetched.to + 1, end]);
    }
    const gaps = [[from, to]];
    while (gaps.length > 0 || running.size > 0) {
      const { width, inFlight } = fetcher.advice(query);
      const [start, end] = (running.size < inFlight && gaps.shift()) || [];
      if (start === undefined) await Promise.race(running);
      else {
        if (start + width <= end) gaps.unshift([start + width, end]);
        const reading: Promise<unknown> = read(start, Math.min(end, start + width - 1)).then(() =>
          running.delete(reading),
        );
        reading.catch(() => {});
        running.add(reading);
      }
    }
    return [...found].sort(([a], [b]) => a - b).flatMap(([, logs]) => placesOf(logs));
  }
  return { fetcher, readAll, lines };
}

async function expectAll(chain: TestChain, options: ServerOptions, query = transfers) {
  const server = await serve(chain, options);
  const { readAll, lines } = await fetcherOf(server);
  expect(await readAll(1, chain.head, query)).toEqual(truth(chain));
  return { ...server.stats, lines };
}

describe("limits", () => {
  const sparse = chainOf(30_000, { every: 100 });

  test("a range cap costs one refusal, and little besides the ranges", async () => {
    const stats = await expectAll(chainOf(200_000, { every: 1000 }), { maxRange: 10_000 });
    expect(stats.refused).toBe(1);
    expect(stats.calls).toBeLessThanOrEqual(20 + 7);
  });

  test("a result cap is kept under", async () => {
    const stats = await expectAll(chainOf(1500, { perBlock: 9 }), { maxLogs: 700 });
    expect(stats.refused).toBeLessThanOrEqual(6);
    expect(stats.calls).toBeLessThan(45);
  });

  test.each([
    ["unknown words", refuseWhen((filter) => widthOf(filter) > 700, "computer says no")],
    ["a hint that is refused too", refuseWhen((filter) => widthOf(filter) > 700, "the range limit is 5000")],
    [
      "a hint that is no narrower",
      refuseWhen((filter) => widthOf(filter) > 700, "too many results, try [0x1, 0x2710]"),
    ],
    ["the words for a future block", refuseWhen((filter) => widthOf(filter) > 700, "invalid block range")],
    ["a 429", wideRangesGet({ status: 429, body: "ask our sales team" })],
    ["a 403", wideRangesGet({ status: 403, body: "ask our sales team" })],
    ["time-outs", refuseWhen((filter) => widthOf(filter) > 700, "timed out")],
    ["replies that break off", wideRangesGet({ body: '{"id":1,"result":[' })],
  ])("a range cap behind %s is found", async (_, options) => {
    expect((await expectAll(sparse, options)).calls).toBeLessThan(110);
  });

  test("a range cap behind a 429 costs few refusals, since each one lengthens the wait", async () => {
    const server = await serve(
      chainOf(20_000, { every: 100 }),
      wideRangesGet({ status: 429, body: "ask our sales team" }),
    );
    const { fetcher } = await fetcherOf({ url: server.url });
    expect((await fetcher.fetchFrom(transfers, 1, 20_000, signal)).logs).not.toEqual([]);
    expect(server.stats.refused).toBeLessThan(4);
  });

  test("settings reach the endpoint as they are", async () => {
    const widths: number[] = [];
    const server = await serve(
      chainOf(1000, {}),
      onLogs((filter) => void widths.push(widthOf(filter))),
    );
    const sync = { initialBlockInterval: 10, accelerationAdditive: 5, intervalCeiling: 22 };
    const { fetcher } = await fetcherOf({ url: server.url, sync });
    for (let from = 1; from < 90; ) from = (await fetcher.fetchFrom(transfers, from, 1000, signal)).to + 1;
    expect(widths).toEqual([10, 15, 20, 22, 22]);
  });

  const tokens = Array.from({ length: 2500 }, (_, index) => accountAddress(index));
  const tooBroad = (filter: LogFilter) => [filter.address].flat().length > 400;
  test.each<[string, ServerOptions]>([
    ["no limit", {}],
    ["a limit", { maxAddresses: 400 }],
    ["a limit and faults", { maxAddresses: 400, faultRate: 0.05 }],
    ["a limit in the words for ranges", refuseWhen(tooBroad, "exceeded the allowed range")],
  ])("thousands of addresses are asked for in parts, with %s", async (_, options) => {
    const chain = chainOf(3000, { every: 50, perBlock: 5, tokens: tokens.filter((_, index) => index % 600 === 7) });
    const stats = await expectAll(chain, options, { addresses: tokens, topics: [[TRANSFER]] });
    expect(stats.calls).toBeLessThan(120);
  });
});

describe("one block over the result cap", () => {
  const tokens = [1, 2, 3, 4].map(accountAddress);
  const crowded = (perBlock: number, among: string[]) =>
    new TestChain({
      head: 20,
      contents: (height, context) =>
        erc20Transfers({ perBlock: height === 9 ? perBlock : 1, tokens: among })(height, context),
    });

  test("is split by address", async () => {
    const stats = await expectAll(crowded(200, tokens), { maxLogs: 60 }, { addresses: tokens, topics: [] });
    expect(stats.methods.eth_getBlockReceipts).toBeUndefined();
  });

  test("is split by topic", async () => {
    const senders = Array.from({ length: 20 }, (_, index) => word(accountAddress(index)));
    const stats = await expectAll(crowded(200, [TOKEN]), { maxLogs: 90 }, { topics: [[TRANSFER], senders] });
    expect(stats.methods.eth_getBlockReceipts).toBeUndefined();
  });

  test("is read from receipts, keeping only what matches", async () => {
    const chain = crowded(200, [TOKEN, tokens[0]]);
    const { readAll } = await fetcherOf(await serve(chain, { maxLogs: 60 }));
    expect(await readAll(9, 9)).toEqual(placesOf(chain.logs(9).filter((log) => log.address === TOKEN)));
  });

  test("is read from single receipts where a block's are not offered", async () => {
    const stats = await expectAll(crowded(80, [TOKEN]), {
      maxLogs: 60,
      override({ method }) {
        if (method === "eth_getBlockReceipts") throw new Refusal(-32601, "no");
      },
    });
    expect(stats.methods.eth_getTransactionReceipt).toBe(80);
  });

  test("is found out when it is cut off silently", async () => {
    await expectAll(crowded(150, [TOKEN]), { truncateAt: 100 });
  });
});

describe("lies", () => {
  const busy = chainOf(600, { perBlock: 4 });

  test.each([100, 137, 1000])("results cut off at %i are found out", async (truncateAt) => {
    await expectAll(busy, { truncateAt });
  });

  test("results cut off at the start are found out", async () => {
    await expectAll(
      busy,
      onLogs((_, honest) => honest().slice(-500)),
    );
  });

  test("an honest reply of exactly the cap does not vouch for a later one that is cut", async () => {
    const { readAll } = await fetcherOf(await serve(busy, { truncateAt: 100 }));
    expect(await readAll(1, 25)).toEqual(truth(busy, 1, 25));
    expect(await readAll(26, 80)).toEqual(truth(busy, 26, 80));
  });

  test("an honest round count is checked once", async () => {
    const stats = await expectAll(chainOf(1000, { perBlock: 4 }), { maxRange: 50 });
    expect(stats.methods.eth_getLogs).toBeLessThanOrEqual(20 + 3);
  });

  test.each([200, 500, 20_000])("no logs for a range over %i blocks is found out", async (most) => {
    await expectAll(
      chainOf(most * 4, { every: 400 }),
      onLogs((filter) => (widthOf(filter) > most ? [] : undefined)),
    );
  });

  test("no logs for a wide range is found out on a chain whose first thousands of blocks have none", async () => {
    const contents = (height, tools) => (height < 5000 ? [] : erc20Transfers({ every: 50 })(height, tools));
    await expectAll(
      new TestChain({ head: 12_020, contents }),
      onLogs((filter) => (widthOf(filter) > 1000 ? [] : undefined)),
    );
  });

  test("a replica that lacks the newest blocks is not taken to give up on wide ranges", async () => {
    const contents = (height) => (height < 99_000 ? [] : [{ logs: [{ address: TOKEN, topics: [word(height)] }] }]);
    const chain = new TestChain({ head: 100_000, contents });
    // Wide ranges happen to reach the replica that lags.
    const lagging = onLogs((filter, honest) =>
      widthOf(filter) > 1 ? honest().filter((log) => Number(log.blockNumber) < chain.head - 5) : undefined,
    );
    const server = await serve(chain, lagging);
    const { readAll } = await fetcherOf(server);
    expect(await readAll(1, 90_000)).toEqual([]);
    expect(server.stats.calls).toBeLessThan(50);
  });

  test("a long stretch that really is empty costs few checks", async () => {
    const stats = await expectAll(chainOf(100_000, { lastBlock: 0 }), { maxRange: 2000 });
    expect(stats.calls).toBeLessThanOrEqual(50 + 25);
  });

  test("removed, repeated and disordered logs are cleaned", async () => {
    const orphan = (log: RpcLog) => ({ ...log, blockHash: word(1), removed: true });
    await expectAll(
      busy,
      onLogs((_, honest) =>
        honest()
          .flatMap((log) => [log, orphan(log), log])
          .reverse(),
      ),
    );
  });

  test("an answer for another range is asked again, and a habit of sending neighbours is put up with", async () => {
    let wrong = 1;
    const server = await serve(
      busy,
      onLogs(() => (wrong-- > 0 ? busy.logs(500) : undefined)),
    );
    const { readAll } = await fetcherOf(server);
    expect(await readAll(1, 10)).toEqual(truth(busy, 1, 10));
    Object.assign(
      server.options,
      onLogs((filter, honest) => [...honest(), ...busy.logs(Number(filter.toBlock) + 1)]),
    );
    expect(await readAll(11, 20)).toEqual(truth(busy, 11, 20));
  });

  test("an endpoint is not asked for blocks that it has not reached", async () => {
    const behind = await serve(busy, { lagBlocks: 400 });
    const { readAll } = await fetcherOf({ url: behind.url, primary: true }, await serve(busy));
    expect(await readAll(1, 600)).toEqual(truth(busy));
    expect(behind.stats.methods.eth_getLogs).toBeUndefined();
  });

  test("a method that is switched off without saying so is named, and receipts are used", async () => {
    const { lines } = await expectAll(
      chainOf(6, {}),
      refuseWhen(() => true, "no can do"),
    );
    expect(lines.join()).toContain("even for one block: it may be switched off");
  });
});

describe("one block by its hash", () => {
  const chain = chainOf(50, { every: 2 });
  const blockAt = (height: number) => ({ height, hash: chain.hash(height) });

  test("is undefined while no endpoint knows the hash", async () => {
    const behind = await serve(chain, { lagBlocks: 10 });
    expect(await (await fetcherOf(behind)).fetcher.fetchBlock(transfers, blockAt(50), signal)).toBeUndefined();
    const { fetcher } = await fetcherOf({ url: behind.url, primary: true }, await serve(chain));
    expect(await fetcher.fetchBlock(transfers, blockAt(50), signal)).toEqual(chain.logs(50));
    expect(await fetcher.fetchBlock(transfers, blockAt(49), signal)).toEqual([]);
  });

  test("is not taken to be empty by a node that answers an unknown hash with no logs", async () => {
    const { fetcher } = await fetcherOf(await serve(chain, { lagBlocks: 10, ...onLogs(() => []) }));
    expect(await fetcher.fetchBlock(transfers, blockAt(50), signal)).toBeUndefined();
  });

  test("comes from receipts where the filter is not known", async () => {
    const server = await serve(
      chain,
      refuseWhen((filter) => filter.blockHash !== undefined, "fromBlock is required"),
    );
    expect(await (await fetcherOf(server)).fetcher.fetchBlock(transfers, blockAt(50), signal)).toEqual(chain.logs(50));
  });
});

test("three endpoints, of which one dies, one lags and one throttles, give every log", async () => {
  const chain = chainOf(40_000, { every: 50 });
  const limits = { maxRange: 500, latencyMs: 5 };
  const dying = await serve(chain, { ...limits, intercept: () => (dying.stats.calls > 10 ? "close" : undefined) });
  const lagging = await serve(chain, { ...limits, lagBlocks: 30_000 });
  const throttling = await serve(chain, { ...limits, callsPerSecond: 40 });
  const { readAll } = await fetcherOf(dying, lagging, throttling);
  expect(await readAll(1, chain.head)).toEqual(truth(chain));
});
