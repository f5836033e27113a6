import { HypersyncClient } from "@envio-dev/hypersync-client";
import { pino } from "pino";
import { describe, expect, onTestFinished, test } from "vitest";
import { unpackItems } from "../../../../src/families/evm/sync/items.js";
import { sync } from "../../../../src/families/evm/sync/sync.js";
import { partValue } from "../../../../src/sync/payload/payload.js";
import { bundle, deploy, manifest } from "../../../service/support.js";
import { serveBulk } from "../../../support/bulk-server.js";
import { accountAddress, erc20Transfers, TestChain, TOKEN, TRANSFER } from "../../../support/chain.js";
import { hasPostgres } from "../../../support/database.js";
import { canonicalLogs, follow, source, startNode } from "../../../sync/harness.js";
import { toArrow } from "./arrow.js";

const SERVICES = ["hypersync", "portal"];
const SECRET = "7b1d3c52-0a44-4e0f-9c1b-5f6e2d8a9b30";
const END = 1200;
const SHAPE = { head: 1500, contents: erc20Transfers({ every: 7, tokens: [TOKEN, accountAddress(99)] }) };

async function startBulk(chain, options = {}) {
  const bulk = await serveBulk(chain, { token: SECRET, pageLogs: 50, ...options });
  onTestFinished(() => bulk.close());
  return bulk;
}

async function index(service, options, { token = SECRET, handlers = source().handlers, shape = SHAPE, seed } = {}) {
  const node = await startNode(shape);
  const bulk = await startBulk(seed ? new TestChain({ ...shape, seed }) : node.chain, options);
  const network = { bulk: [{ service, url: bulk.urls[service], token }] };
  const run = await follow(node.server, { manifest: { network, dataSources: [source({ endBlock: END, handlers })] } });
  return { ...node, run: await run.toEnd() };
}

function once(reply) {
  const replies = [reply];
  return () => replies.pop();
}

const without = (keys) => ({ spoil: (body) => body.replace(new RegExp(`"(${keys})":`, "g"), '"other":') });

function connectTo(service, bulk) {
  const network = { bulk: [{ service, url: bulk.urls[service], token: SECRET }] };
  return sync.connect({ handles: [] }, { dataSources: [], templates: [], network }, pino()).bulk[0];
}

describe.each(SERVICES)("%s", (service) => {
  const late = (reply) => ({ intercept: (from) => (from > 600 ? reply : undefined) });
  test.for([
    ["works", {}, false],
    ["is busy once", { intercept: once({ status: 429, headers: { "x-ratelimit-reset": "0.01" }, body: "" }) }, false],
    ["finds a range too large", { intercept: once({ status: 413, body: "" }) }, false],
    ["lags", { claimed: 600 }, true],
    ["lies about its end", { held: 600 }, true, /lacks block/],
    ["dies halfway", late("close"), true, /socket hang up/],
    ["breaks off in a line", late({ body: '{"header":{"number":' }), true, /no page of blocks|cut short/],
    ["lacks the logs' indexes", without("log_index|logIndex"), true, /without its place/],
    [
      "lacks the logs' topics",
      without("topic0|topics"),
      true,
      /without the address or topics|lacks some of its fields/,
    ],
    ["echoes the token", late({ status: 500, body: `No luck for ${SECRET}` }), true, /HTTP 500 No luck for \*\*\*/],
  ])("gives the chain's logs when it %s", async ([, options, needsRpc, warning]) => {
    const { chain, run, count, calls } = await index(service, options);
    expect(run.logs).toEqual(canonicalLogs(chain, 1, END, (address) => address === TOKEN));
    expect(count("eth_getLogs") > 0).toBe(needsRpc);
    expect(calls.length).toBeLessThan(needsRpc ? 40 : 12);
    expect(run.warnings.slice(0, 1)).toEqual(warning ? [expect.stringMatching(warning)] : []);
  });

  test.for([
    ["to", ["fees"]],
    ["max_fee_per_gas|maxFeePerGas", ["parties"]],
  ])("leaves a transaction without %s to RPC", async ([keys, kinds]) => {
    const ours = connectTo(service, await startBulk(new TestChain(SHAPE), without(keys)));
    const request = { from: 10, to: 20, signal: new AbortController().signal, partKinds: ["parties", "fees"] };
    const { blocks } = await ours.read({ addresses: [TOKEN], topics: [[TRANSFER]] }, request);
    expect([...new Set(blocks[0].parts.map(({ kind }) => kind))]).toEqual(kinds);
  });

  test("is not believed if the transactions that it finds lack their recipient", async () => {
    const ours = connectTo(service, await startBulk(new TestChain(SHAPE), without("to")));
    const request = { from: 10, to: 20, signal: new AbortController().signal };
    await expect(ours.read({ traces: [{ to: [TOKEN], top: ["true"] }] }, request)).rejects.toThrow(
      /without the addresses/,
    );
  });

  test("is not believed if it has another chain", async () => {
    const { chain, run } = await index(service, {}, { seed: 2 });
    expect(run.logs).toEqual(canonicalLogs(chain, 1, END, (address) => address === TOKEN));
    expect(run.warnings[0]).toMatch(/is not that of the endpoints/);
  });

  test("stops the chain if it refuses the token, without showing it", async () => {
    const error = await index(service, {}, { token: "another-token-1234" }).catch((thrown) => thrown);
    expect(error.message).toMatch(`does not accept the token. Correct network.${service}`);
    expect(error.message).not.toContain("another-token");
  });

  test("finds the blocks of a transaction handler", async () => {
    const handlers = [{ kind: "transaction", key: 0, name: "call", filter: { inputPrefix: "0xa9059cbb" } }];
    const shape = { head: 1500, contents: erc20Transfers({ every: 100 }) };
    const { run, calls } = await index(service, {}, { handlers, shape });
    expect(run.blocks.map(({ height }) => height)).toEqual(Array.from({ length: 12 }, (_, at) => 100 * (at + 1)));
    expect(calls.length).toBeLessThan(24);
  });
});

test("HyperSync's blocks are not taken for empty if their logs are missing", async () => {
  const { chain, run } = await index("hypersync", without("logs"));
  expect(run.logs).toEqual(canonicalLogs(chain, 1, END, (address) => address === TOKEN));
  expect(run.warnings[0]).toMatch(/without its rows/);
});

test.for([
  ["says so", { spoil: (body) => body.replace('"archive_height":5000', '"archive_height":1000') }],
  ["claims more", {}],
])("a replica of HyperSync that stopped on a fork is not believed if it %s", async ([, options]) => {
  const { chain, server } = await startNode({ ...SHAPE, head: 6000 });
  const replica = new TestChain({ ...SHAPE, head: 1000 });
  replica.reorg(20);
  const bulk = await startBulk(replica, { claimed: 5000, held: 1000, ...options });
  const network = { bulk: [{ service: "hypersync", url: bulk.urls.hypersync, token: SECRET }] };
  const run = await follow(server, { manifest: { network, dataSources: [source({ endBlock: END })] } });
  await run.toEnd();
  expect(run.logs).toEqual(canonicalLogs(chain, 1, END, (address) => address === TOKEN));
  expect(run.warnings[0]).toMatch(/is not that of the endpoints/);
});

test("HyperSync's own client sends our query, and reads our rows from the mock", async () => {
  const chain = new TestChain(SHAPE);
  const bulk = await startBulk(chain, { toArrow });
  const ours = connectTo("hypersync", bulk);
  const request = { from: 10, to: 70, signal: new AbortController().signal, partKinds: ["parties", "fees", "summary"] };
  const { blocks } = await ours.read({ addresses: [TOKEN], topics: [[TRANSFER]] }, request);

  const client = new HypersyncClient({
    url: bulk.urls.hypersync,
    apiToken: SECRET,
    serializationFormat: "Json",
    maxNumRetries: 0,
  });
  const { data, nextBlock } = await client.get({
    fromBlock: 10,
    toBlock: 71,
    logs: [{ address: [TOKEN], topics: [[TRANSFER]] }],
    fieldSelection: {
      block: "Number Hash Timestamp ParentHash Miner GasUsed GasLimit BaseFeePerGas".split(" "),
      log: "BlockNumber TransactionIndex LogIndex TransactionHash Address Data Topic0 Topic1 Topic2 Topic3".split(" "),
      transaction: "BlockNumber Hash From To Value Nonce Type Gas GasPrice MaxFeePerGas MaxPriorityFeePerGas".split(
        " ",
      ),
    },
    maxNumLogs: 20_000,
    maxNumTransactions: 20_000,
  });
  const [sent, theirs] = bulk.queries;
  for (const { field_selection: fields } of [sent, theirs]) for (const names of Object.values(fields)) names.sort();
  expect({ transactions: [], ...theirs }).toEqual(sent);
  expect(nextBlock).toBe(71);
  expect(blocks).toHaveLength(9);
  expect(blocks.map(({ height, hash, timeMs }) => ({ number: height, hash, timestamp: timeMs / 1000 }))).toEqual(
    data.blocks.map(({ number, hash, timestamp }) => ({ number, hash, timestamp })),
  );
  expect(blocks.flatMap(unpackItems)).toEqual(
    data.logs.map(({ blockNumber: _, topics, ...log }) => ({ ...log, topics: topics.filter(Boolean) })),
  );
  const parties = blocks.flatMap(({ parts }) => parts.filter(({ kind }) => kind === "parties").map(partValue));
  expect(parties).toEqual(
    data.transactions.map(({ from, to, value }) => ({ from, to, value: `0x${value.toString(16)}` })),
  );
});

test.skipIf(!hasPostgres)(
  "the database equals that of an RPC run, with under 20 RPC calls unless the service fails",
  async () => {
    const read =
      "[t.from, t.to, t.value, t.nonce, t.type, t.gasPrice, t.maxFeePerGas, t.input, b.miner, b.baseFeePerGas]";
    const first = "const { transaction: t, block: b } = log";
    const fields = `facts: ${read}.join() + b.timestamp + (log.blockNumber === 700 ? t.r + b.stateRoot : "")`;
    async function run([service, options]) {
      const { chain, server } = await startNode(SHAPE);
      const bulk = await startBulk(chain, { latencyMs: 40, ...options });
      const network = {
        chainId: "1",
        endpoint: server.url,
        ...(service && { [service]: { url: bulk.urls[service], token: `\${BULK_TOKEN}` } }),
      };
      const app = await deploy({
        "project.yaml": manifest({ sources: [{ endBlock: END }], more: { network } }),
        "schema.graphql":
          "type Transfer @entity { id: ID! height: Int! value: BigInt! facts: String! }\ntype Account @entity { id: ID! received: BigInt! }",
        "dist/index.js": bundle({ first, fields }),
      });
      const node = app.command(["node", "--port=0", "--log-level=debug"], { BULK_TOKEN: SECRET });
      await node.until(async () => (await app.height()) === END);
      expect(node.output()).not.toContain(SECRET);
      return {
        calls: server.stats.calls,
        methods: server.stats.methods,
        rows: await app.rows("select * from app.transfers order by id"),
      };
    }
    const runs = [
      [],
      ["hypersync"],
      ["portal"],
      ["portal", { claimed: 600 }],
      ["hypersync", { held: 600 }],
      ["portal", { intercept: (from) => (from > 600 ? "close" : undefined) }],
    ];
    const [byRpc, ...byBulk] = await Promise.all(runs.map(run));
    expect(byRpc.rows).toHaveLength(171);
    expect(byRpc.calls).toBeGreaterThan(171);
    for (const { rows } of byBulk) expect(rows).toEqual(byRpc.rows);
    for (const { calls, methods } of byBulk.slice(0, 2)) expect(calls, JSON.stringify(methods)).toBeLessThan(20);
    for (const { methods } of byBulk.slice(2)) expect(methods.eth_getLogs).toBeGreaterThan(0);
  },
);
