import { expect, test } from "vitest";
import { EvmBlock } from "../../src/families/evm/sync/block.js";
import type { ChainLog } from "../../src/families/evm/sync/types.js";
import type { ChainReader } from "../../src/sync/types.js";
import { accountAddress, erc20Transfers, TOKEN, word } from "../support/chain.js";
import { Refusal } from "../support/rpc-server.js";
import { follow, type Setup, source, startNode } from "./harness.js";

const ORACLE = accountAddress(77);
const echo = ({ to, data }: { to: string; data: string }, height: number) =>
  `${word(height)}${to.slice(2)}${data.slice(2)}`;
const call = (reader: ChainReader, block: EvmBlock, to: string, data: string) =>
  reader.request("eth_call", [{ to, data }], block.access);
const contractCalls = ({ calls }) => calls.filter(({ method, params }) => method === "eth_call" && params[0].to);
const upTo = (endBlock: number) => ({ dataSources: [source({ endBlock, address: undefined })] });

/** Makes the call that `callOf` gives for each log, and checks each answer. */
async function callForLogs(callOf: (log: ChainLog, height: number) => [string, string] | undefined, options = {}) {
  const contents = erc20Transfers({ perBlock: 3, accounts: 1e6, tokens: [TOKEN, accountAddress(8)] });
  const node = await startNode({ head: 600, contents }, { call: echo });
  const made = new Set<string>();
  const onBlock: Setup["onBlock"] = async (block, _, reader) => {
    for (const log of block.logs) {
      const [to, data] = callOf(log, block.height) ?? [];
      if (!to || !data) continue;
      const expected = echo({ to, data }, block.height);
      expect(await call(reader, block, to, data)).toBe(expected);
      made.add(expected);
    }
  };
  const run = await (await follow(node.server, { manifest: upTo(500), onBlock, options })).toEnd();
  return {
    status: run.sync.status(),
    made: made.size,
    sent: contractCalls(node).length,
    requests: node.server.stats.requests,
  };
}

test.each<[string, Parameters<typeof callForLogs>[0]]>([
  ["the same call", () => [ORACLE, "0x18160ddd"]],
  ["a call to the log's contract", (log) => [log.address, "0x18160ddd"]],
  ["a call about a topic", (log) => [log.address, `0x70a08231${log.topics[2].slice(2)}`]],
  ["a call to a topic, with the data", (log) => [`0x${log.topics[1].slice(26)}`, `0x12345678${log.data.slice(2)}`]],
])("%s in each handler is made ahead, in batches", async (_, callOf) => {
  const { made, sent, requests } = await callForLogs(callOf);
  expect(sent).toBeLessThanOrEqual(made + 10);
  expect(requests).toBeLessThan(made / 5);
});

test("calls are made ahead into the next segment, once each, and anew when blocks run again", async () => {
  const node = await startNode({ head: 600, contents: erc20Transfers({ perBlock: 1 }) }, { call: echo, maxRange: 50 });
  const { reader, segments } = await (await follow(node.server, { manifest: upTo(200) })).toEnd();
  async function run(packed) {
    const segment = reader.read(packed, packed.from - 1, (each) => segments[segments.indexOf(each) + 1]);
    for (let block = segment.take(); block; block = segment.take()) {
      expect(await call(reader, new EvmBlock(block), ORACLE, "0x01")).toBe(
        echo({ to: ORACLE, data: "0x01" }, block.height),
      );
    }
  }
  await run(segments[0]);
  await expect.poll(() => contractCalls(node).length).toBe(200);
  expect(segments[0].to).toBeLessThan(100);
  await run(segments[1]);
  expect(contractCalls(node).length).toBe(200);

  const { requests } = node.server.stats;
  for (const segment of segments) await run(segment);
  expect(contractCalls(node).length).toBe(400);
  expect(node.server.stats.requests - requests).toBeLessThan(10);
});

test("guessing stops when the calls do", async () => {
  const { made, sent, status } = await callForLogs((log, height) =>
    height < 5 || height % 50 === 0 ? [log.address, `0x70a08231${log.topics[2].slice(2)}`] : undefined,
  );
  expect(sent).toBeLessThan(made + 100);
  expect(status.wastedCalls).toBeGreaterThan(0);
  expect(status.guessedCalls).toBeGreaterThan(status.wastedCalls);
});

test("with guessing off, only the calls that handlers make are sent", async () => {
  const callOf = (log, height) => (height < 20 ? [log.address, `0x70a08231${log.topics[2].slice(2)}`] : undefined);
  const { made, sent, status } = await callForLogs(callOf, { guess: false });
  expect([sent, status.guessedCalls, status.wastedCalls]).toEqual([made, 0, 0]);
});

test("calls that follow no pattern are not guessed", async () => {
  const { made, sent } = await callForLogs((_, height) => (height < 60 ? [ORACLE, word(height * 7919)] : undefined));
  expect(sent).toBe(made);
});

test("a revert reaches the handler with its data, and is no failure", async () => {
  const revert = () => {
    throw new Refusal(3, "execution reverted", "0xdead");
  };
  const node = await startNode({ head: 200 }, { call: revert });
  const errors: unknown[] = [];
  const onBlock: Setup["onBlock"] = (block, _, reader) =>
    call(reader, block, TOKEN, "0x01").catch((e) => errors.push(e));
  const run = await (await follow(node.server, { manifest: upTo(20), onBlock })).toEnd();
  expect(errors).toEqual(Array(20).fill(expect.objectContaining({ rpcCode: 3, rpcData: "0xdead" })));
  expect(run.reader.takeFailure()).toBeUndefined();
});

test.each([true, false])("a call at an orphaned block fails (hashes accepted: %s)", async (takesHashes) => {
  const node = await startNode({}, { call: echo });
  node.server.options.override = ({ method, params }) => {
    if (!takesHashes && method === "eth_call" && typeof params[1] === "object") {
      throw new Refusal(-32602, "invalid argument 1: json: cannot unmarshal object into Go value of type string");
    }
  };
  const { blocks, reader } = await (await follow(node.server)).toHead(node.chain);
  const last = blocks[99];
  expect(await call(reader, last, TOKEN, "0x01")).toBe(echo({ to: TOKEN, data: "0x01" }, 100));
  expect(contractCalls(node)[0].params[1]).toEqual({ blockHash: last.hash });
  node.chain.reorg(1);
  await expect(call(reader, last, TOKEN, "0x02")).rejects.toThrow(/Block 100 .* is not on/);
  expect(reader.takeFailure()?.message).toMatch(/Block 100/);
  expect(reader.takeFailure()).toBeUndefined();
});
