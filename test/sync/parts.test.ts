import { expect, test } from "vitest";
import type { EvmBlock } from "../../src/families/evm/sync/block.js";

import { accountAddress, type BlockContents, erc20Transfers, TestChain, TOKEN, transferLog } from "../support/chain.js";
import { Refusal } from "../support/rpc-server.js";
import { follow, runOnThread, source, startNode } from "./harness.js";

const upTo = (endBlock: number, settings = {}) => ({ manifest: { dataSources: [source({ endBlock, ...settings })] } });
const heights = (count: number) => Array.from({ length: count }, (_, i) => i + 1);
const senders = (block: EvmBlock) => block.logs.map((log) => block.transaction(log.transactionHash, 0)?.from);
const transfer = transferLog(TOKEN, accountAddress(1), accountAddress(2), 1n);
/** `own` transfers of the token among 200 transactions. */
const among200 =
  (own: number): BlockContents =>
  (height) =>
    heights(200).map((i) => ({ from: accountAddress(height + i), logs: i <= own ? [transfer] : [] }));

test("times that logs lack are missed a few times, and then come ahead", async () => {
  const node = await startNode({ head: 3000, logTimestamps: false });
  const run = await runOnThread(node.server, upTo(2000), (block) => block.timeMs(0) / 1000);
  expect(run.results).toEqual(heights(2000).map((height) => node.chain.time(height)));
  expect(node.count("eth_getBlockByHash")).toBeLessThanOrEqual(2000);
  expect(run.misses).toBeLessThan(8);
});

test("what is read rarely is not fetched for every block", async () => {
  const node = await startNode({ head: 3000, logTimestamps: false });
  const run = await runOnThread(node.server, upTo(2000), (block) =>
    block.height % 100 ? undefined : block.timeMs(0) / 1000,
  );
  expect(run.results).toHaveLength(20);
  expect(node.count("eth_getBlockByHash")).toBeLessThan(40);
});

test("a habit that ends is no longer paid for", async () => {
  const node = await startNode({ head: 7000, logTimestamps: false }, { maxRange: 200 });
  await runOnThread(node.server, upTo(6000), (block) => (block.height > 300 ? undefined : block.timeMs(0) / 1000));
  expect(node.count("eth_getBlockByHash")).toBeLessThan(1500);
});

test.each([
  [1, { eth_getTransactionByHash: 40, eth_getBlockByHash: 1 }],
  [30, { eth_getTransactionByHash: 0, eth_getBlockByHash: 41 }],
])("%i wanted transactions in a block of 200 are fetched in the cheaper way", async (own, expected) => {
  const node = await startNode({ head: 200, contents: among200(own) });
  const run = await runOnThread(node.server, upTo(40), senders);
  expect(run.results).toEqual(heights(40).map((height) => heights(own).map((i) => accountAddress(height + i))));
  for (const [method, count] of Object.entries(expected)) expect(node.count(method)).toBe(count);
});

test("a log finds its transaction by hash when its index is wrong", async () => {
  const node = await startNode({ head: 200, contents: among200(30) });
  node.server.options.override = ({ method }, honest) =>
    method === "eth_getLogs"
      ? (honest() as { logIndex: string }[]).map((log) => ({ ...log, transactionIndex: `${log.logIndex}00` }))
      : undefined;
  const run = await runOnThread(node.server, upTo(1), senders);
  expect(run.results).toEqual([heights(30).map((i) => accountAddress(1 + i))]);
});

test("system logs come without a transaction, and fetching receipts ahead does not wait for theirs", async () => {
  const contents: BlockContents = (height) => [
    { from: accountAddress(height), logs: [transfer] },
    { system: height > 20 ? "unlisted" : "zero-hash", logs: [transfer] },
    { system: "zero-hash", logs: [transfer] },
  ];
  const node = await startNode({ head: 200, contents }, { maxRange: 10 });
  const run = await runOnThread(node.server, upTo(100), (block) =>
    Promise.all(
      block.logs.map(async ({ transactionHash }) =>
        block.transaction(transactionHash, 0) ? (await block.receipt(transactionHash, 0)).from : null,
      ),
    ),
  );
  expect(run.results).toEqual(heights(100).map((height) => [accountAddress(height), null, null]));
  expect(node.calls.filter(({ params }) => /^0x0{64}$/.test(String(params[0])))).toEqual([]);
});

test.each([
  ["by block", true, { eth_getBlockReceipts: 30, eth_getTransactionReceipt: 0 }],
  ["singly where that is not offered", false, { eth_getTransactionReceipt: 300 }],
])("a transaction handler's receipts come %s", async (_, offered, expected) => {
  const node = await startNode({ head: 200, contents: erc20Transfers({ perBlock: 10 }) });
  node.server.options.override = ({ method }) => {
    if (!offered && method === "eth_getBlockReceipts") throw new Refusal(-32601, "method not found");
  };
  const handlers = [{ kind: "transaction", key: 0, name: "call" }];
  const run = await runOnThread(node.server, upTo(30, { handlers }), (block) =>
    Promise.all(block.transactions(0).map(({ hash }) => block.receipt(hash, 0))),
  );
  expect(run.results).toEqual(heights(30).map((height) => node.chain.receipts(height)));
  for (const [method, count] of Object.entries(expected)) expect(node.count(method)).toBe(count);
  expect(run.misses).toBeLessThan(5);
});

test.each<[string, BlockContents, (honest: unknown) => unknown]>([
  ["a system log with a zero hash", () => [{ system: "zero-hash", logs: [transfer] }], (honest) => honest],
  ["an unlisted transaction", () => [{ system: "unlisted", logs: [transfer] }], (honest) => honest],
  [
    "an unlisted transaction that is refused",
    () => [{ system: "unlisted", logs: [transfer] }],
    () => Promise.reject(new Refusal(-32000, "transaction not found")),
  ],
  ["a transaction that ran in another block", () => [{ logs: [transfer] }], () => new TestChain().receipts(7)[0]],
])("the receipt of %s is an error that a handler can catch", async (_, contents, receipt) => {
  const node = await startNode({ head: 200, contents });
  node.server.options.override = ({ method }, honest) =>
    method === "eth_getBlockReceipts" ? [] : method === "eth_getTransactionReceipt" ? receipt(honest()) : undefined;
  const run = await runOnThread(node.server, upTo(2), (block) =>
    block.receipt(block.logs[0].transactionHash, 0).catch((error) => error.code),
  );
  expect(run).toMatchObject({ results: ["no-receipt", "no-receipt"], failure: undefined });
});

test.each(["Response is too big", "internal error", "unsupported transaction type"])(
  "a full block that is refused with '%s' is put together from its transactions",
  async (words) => {
    const node = await startNode({ head: 200 });
    node.server.options.override = ({ method, params }) => {
      if (method.startsWith("eth_getBlockBy") && params[1]) throw new Refusal(-32000, words);
    };
    const handlers = [{ kind: "transaction", key: 0, name: "call" }];
    const run = await runOnThread(node.server, upTo(3, { handlers }), (block) => block.transactions(0));
    expect(run.results).toEqual(heights(3).map((height) => node.chain.transactions(height)));
  },
);

test("a handler can read the header and the logs of other contracts", async () => {
  const node = await startNode({ head: 200, contents: erc20Transfers({ tokens: [TOKEN, accountAddress(9)] }) });
  const run = await runOnThread(node.server, upTo(20), (block) => [block.header(0), block.allLogs(0).length]);
  expect(run.results).toEqual(heights(20).map((height) => [node.chain.block(height), 2]));
});

test("a failure that a handler has caught is still reported", async () => {
  const node = await startNode({ head: 200 });
  node.server.options.override = ({ method }) => {
    if (/Receipt/.test(method)) throw new Refusal(-32601, "method not found");
  };
  const run = await runOnThread(node.server, upTo(1), (block) =>
    block.receipt(block.logs[0].transactionHash, 0).catch(() => "caught"),
  );
  expect(run).toMatchObject({ results: ["caught"], failure: expect.stringMatching(/eth_getTransactionReceipt/) });
});

test("a segment can be read again from any height", async () => {
  const node = await startNode({ head: 200 });
  const run = await (await follow(node.server, upTo(50))).toEnd();
  const again = run.reader.read(run.segments[0], 47);
  expect([...again.comingAbove(0)].flatMap(({ items }) => items).slice(0, 3)).toEqual(
    run.blocks
      .slice(47)
      .flatMap((block) => block.logs)
      .slice(0, 3),
  );
  expect([again.peek()?.height, again.take()?.height, again.take()?.items]).toEqual([48, 48, run.blocks[48].logs]);
});
