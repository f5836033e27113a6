import { describe, expect, onTestFinished, test } from "vitest";
import { manifestOf } from "../../contract/kit.js";
import { follow } from "../../contract/stream.js";
import { TestChain } from "../../support/chain.js";
import { Refusal } from "../../support/rpc-server.js";
import { type Block, type CometOptions, chainIdOf, hashOf, serveComet } from "./node.js";

const [RARE, COMMON] = ["/cosmos.gov.v1.MsgVote", "/zone.v1.MsgTick"];
const ON_RARE = { kind: "message", message: { type: RARE } };
const txOf = (typeUrl: string) => ({
  messages: [{ typeUrl, value: new Uint8Array(), events: [[typeUrl === RARE ? "vote" : "tick", { a: "b" }]] }],
});
const multiples = (step: number, to: number) => Array.from({ length: Math.floor(to / step) }, (_, i) => (i + 1) * step);

const quiet = (height: number): Block => ({
  txs: height % 50 === 0 ? [txOf(RARE)] : [],
  begin: [["mint", { a: "b" }]],
});
const busy = (height: number): Block => ({ txs: [txOf(height % 50 === 0 ? RARE : COMMON)] });

async function start(
  blockAt,
  handler,
  { end = 1000, nodes = [{}] as CometOptions[], network = undefined, onBlock = undefined } = {},
) {
  // The newest blocks are read one by one.
  const chain = new TestChain({ head: end + 100 });
  const servers = await Promise.all(nodes.map((options) => serveComet(chain, blockAt, { maxBatch: 10, ...options })));
  onTestFinished(() => Promise.all(servers.map((server) => server.close())));
  const root = { handlers: [{ key: 0, name: "handle", ...handler }] };
  const kit = { family: "cosmos", chainIdOf, root, child: { handlers: [] }, network, eventsIn: () => [] };
  const run = await follow(
    kit,
    manifestOf(
      kit,
      chain,
      servers.map(({ url }) => url),
      end,
    ),
    { needsTimes: false },
    onBlock,
  );
  const heights = async () => (await run.toEnd()).blocks.map(({ height }) => height);
  return { run, heights, methods: servers[0].stats.methods, servers };
}

describe("blocks that cannot match cost no calls of their own", () => {
  test.each([
    ["a message, among empty blocks", quiet, ON_RARE, { block: 4, block_results: 4 }],
    ["a transaction, among empty blocks", quiet, { kind: "transaction" }, { block: 4, block_results: 4 }],
    ["a message, among others", busy, ON_RARE, { block: 200, block_results: 4 }],
    ["an event, which any block may have", busy, { kind: "event", type: "vote" }, { block: 4, block_results: 200 }],
    ["every 50th block", busy, { kind: "block", modulo: 50 }, { block: 4, block_results: 0 }],
  ])("%s", async (_, blockAt, handler, expected) => {
    const { heights, servers } = await start(blockAt, handler, { end: 200, nodes: [{ maxBatch: undefined }] });
    expect(await heights()).toEqual([50, 100, 150, 200]);
    const { block = 0, block_results = 0, blockchain = 0 } = servers[0].stats.methods;
    // The engine asks for a few headers of its own.
    expect(block - expected.block).toBeOneOf([0, 1, 2, 3]);
    expect([block_results, blockchain <= 10]).toEqual([expected.block_results, true]);
  });

  test.each([
    ["lacks", new Refusal(-32601, "Method not found")],
    ["forbids", new Refusal(-32000, "Forbidden")],
  ])("an endpoint that %s the list of headers has every block read", async (_, refusal) => {
    const override = ({ method }) => (method === "blockchain" ? Promise.reject(refusal) : undefined);
    const { heights } = await start(quiet, ON_RARE, { end: 100, nodes: [{ override }] });
    expect(await heights()).toEqual([50, 100]);
  });
});

describe("a block is not taken for empty on one reply's word", () => {
  test("a body without the transactions that the list of headers counts is asked for again", async () => {
    let lies = 1;
    function override({ method, params }, honest) {
      if (method !== "block" || params.height !== "50" || lies-- <= 0) return undefined;
      const reply = honest();
      return { ...reply, block: { ...reply.block, data: { txs: [] } } };
    }
    const { heights } = await start(quiet, ON_RARE, { end: 100, nodes: [{ override }] });
    expect(await heights()).toEqual([50, 100]);
  });

  test("a count of 0 that the header's data_hash belies has the block read", async () => {
    function override({ method }, honest) {
      if (method !== "blockchain") return undefined;
      const reply = honest();
      for (const meta of reply.block_metas) {
        if (meta.num_txs === "0") meta.header.data_hash = hashOf(new Uint8Array());
        meta.num_txs = "0";
      }
      return reply;
    }
    const { heights } = await start(quiet, ON_RARE, { end: 100, nodes: [{ override }] });
    expect(await heights()).toEqual([50, 100]);
  });
});

describe("tx_search", () => {
  const end = 2400;

  test("finds rare messages on a busy chain", async () => {
    const { heights, methods } = await start(busy, ON_RARE, { end });
    expect(await heights()).toEqual(multiples(50, end));
    expect(methods.block).toBeLessThan(end / 2);
  });

  test.each([
    ["off", { indexes: false }],
    ["trimmed", { indexes: (height) => height > 1500 }],
    ["behind", { indexes: (height) => height < 2330 }],
    ["holed", { indexes: (height) => height < 1300 || height > 1560 }],
    ["in an old SDK's words", { version: "0.34", actionOf: () => "vote" }],
  ])("loses nothing when the index is %s", async (_, options) => {
    const { heights, methods } = await start(busy, ON_RARE, { end, nodes: [options] });
    expect(await heights()).toEqual(multiples(50, end));
    expect(methods.tx_search).toBeGreaterThan(0);
  });

  test.each([
    ["it is turned off", ON_RARE, { chainTypes: [], txSearch: false }],
    ["failed transactions are wanted", { kind: "message", message: { type: RARE, includeFailedTx: true } }, undefined],
  ])("is not asked when %s", async (_, handler, network) => {
    const { heights, methods } = await start(busy, handler, { end: 1200, network });
    expect([await heights(), methods.tx_search]).toEqual([multiples(50, 1200), undefined]);
  });
});

test("a pruned node is an error with its lowest height, unless another has the blocks", async () => {
  const both = await start(quiet, ON_RARE, { end: 200, nodes: [{ earliest: 130 }, {}] });
  expect(await both.heights()).toEqual([50, 100, 150, 200]);
  const alone = await start(quiet, ON_RARE, { end: 200, nodes: [{ earliest: 130 }] });
  await expect(alone.heights()).rejects.toThrow(/lowest height is 130/);
});

test.each([
  ["results without their transactions", "block_results", (honest) => ({ ...honest, txs_results: null })],
  ["the results of another block", "block_results", (honest) => ({ ...honest, height: "1" })],
  [
    "a block with another hash",
    "block",
    (honest) => ({ ...honest, block_id: { hash: "A".repeat(64) }, block: { ...honest.block, data: {} } }),
  ],
  ["no block", "block", () => null],
])("%s are asked for again", async (_, lying, lie) => {
  let lies = 0;
  const override = ({ method, params }, honest) =>
    method === lying && params.height === "50" && lies++ === 0 ? lie(honest()) : undefined;
  const { heights } = await start(quiet, ON_RARE, { end: 100, nodes: [{ override }] });
  expect([await heights(), lies]).toEqual([[50, 100], 2]);
});

describe("a pinned query", () => {
  const QUERY = { path: "/cosmos.bank.v1beta1.Query/Balance", data: "0a0131" };
  const failed = (code: number, log: string) => () => ({ response: { code, log, height: "50" } });

  async function ask(nodes: CometOptions[]) {
    const answers = [];
    const onBlock = async (block, reader) => answers.push((await reader.request("abci_query", QUERY, block)).response);
    await (await start(quiet, ON_RARE, { end: 60, nodes, onBlock })).heights();
    return answers[0];
  }
  const answering = (reply): CometOptions => ({
    override: ({ method, params }, honest) => (method === "abci_query" ? reply(honest(), params) : undefined),
  });

  test.each([
    ["has pruned the state", answering(failed(18, "failed to load state at height 50; version does not exist"))],
    ["ignores the height", answering(({ response }) => ({ response: { ...response, height: "60" } }))],
    [
      "has an empty state",
      { version: "0.34", ...answering(() => ({ response: { code: 0, value: "EgA=", height: "50" } })) },
    ],
  ])("fails on a node that %s", async (_, node) => {
    await expect(ask([node])).rejects.toThrow(/has pruned the history that abci_query needs/);
  });

  test.each([
    [11, "out of gas in location: wasm contract"],
    [111222, "redacted"],
    [26, "cannot query with height in the future"],
  ])("is asked again after the node's own failure %i", async (code, log) => {
    let tries = 0;
    expect(await ask([answering(() => (tries++ === 0 ? failed(code, log)() : undefined))])).toMatchObject({
      code: 0,
      height: "50",
    });
  });

  test("gives the application's error to the handler", async () => {
    expect(await ask([answering(failed(22, "account not found: key not found"))])).toMatchObject({ code: 22 });
  });
});
