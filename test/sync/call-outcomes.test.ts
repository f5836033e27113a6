import { expect, onTestFinished, test, vi } from "vitest";
import { TestChain, TOKEN, word } from "../support/chain.js";
import { Refusal, type ServerOptions } from "../support/rpc-server.js";
import { connect, startNode } from "./harness.js";

const chain = new TestChain({ head: 200 });
type Override = NonNullable<ServerOptions["override"]>;

/** Connects to one endpoint for each override, of which the first is preferred. The token returns the height. */
async function callerOf(...overrides: (Override | undefined)[]) {
  const nodes = await Promise.all(
    overrides.map((override) => startNode({ head: 200 }, { call: (_, height) => word(height), override })),
  );
  const endpoints = nodes.map(({ server }, index) => ({ url: server.url, primary: index === 0 }));
  const { sync } = await connect(nodes[0].server, { manifest: { endpoints } });
  return (height: number) => {
    const block = { height, hash: chain.hash(height), final: height <= chain.finalized };
    return sync.serve({ kind: "call", call: { method: "eth_call", params: [{ to: TOKEN, data: "0x01" }], block } });
  };
}

function refusing(words: string, { times = Number.POSITIVE_INFINITY, onlyToken = true } = {}): Override {
  let left = times;
  return ({ method, params }) => {
    if (method === "eth_call" && (!onlyToken || params[0].to === TOKEN) && left-- > 0) throw new Refusal(-32000, words);
  };
}

const atLatest =
  (when: (block: unknown) => boolean): Override =>
  ({ method, params }) => {
    if (method === "eth_call" && when(params[1])) params[1] = "latest";
  };
function empty(times: number, code: string): Override {
  let left = times;
  return ({ method, params }) => {
    if (method === "eth_getCode") return code;
    return method === "eth_call" && params[0].to === TOKEN && left-- > 0 ? "0x" : undefined;
  };
}

const isHash = (block: unknown) => typeof block === "object";

test.each<[string, () => (Override | undefined)[], number]>([
  ["unknown words for every call for a while", () => [refusing("hiccup", { times: 7, onlyToken: false })], 50],
  ["unknown words for one contract for a while", () => [refusing("hiccup", { times: 7 })], 50],
  ["unknown words that another endpoint does not repeat", () => [refusing("hiccup"), undefined], 50],
  ["a low gas cap beside a higher one", () => [refusing("out of gas"), undefined], 50],
  ["a demand for gas money", () => [refusing("insufficient funds for gas * price + value", { times: 6 })], 50],
  ["a spell without old state", () => [refusing("missing trie node", { times: 6 })], 50],
  ["an endpoint that ignores the block beside one that does not", () => [atLatest(() => true), undefined], 50],
  ["an endpoint that takes a hash for its latest block", () => [atLatest(isHash)], 190],
  ["words in place of a result", () => [({ params }) => (params[0]?.to ? "rate limited" : undefined), undefined], 50],
  ["no bytes for a while", () => [empty(2, "0x60")], 50],
  ["no bytes and no code beside an endpoint that has both", () => [empty(99, "0x"), undefined], 50],
  ["no bytes for a hash", () => [({ params }) => (params[0]?.to && isHash(params[1]) ? "0x" : undefined)], 190],
])("the handler gets the true result despite %s", async (_, overrides, height) => {
  expect(await (await callerOf(...overrides()))(height)).toEqual({ result: word(height) });
});

test.each(["a halt that no known client has", "out of gas"])("'%s' from every endpoint is the EVM's", async (words) => {
  // Each refusal takes a second and a half.
  const [now, clock] = [performance.now.bind(performance), { skipped: 0 }];
  const spy = vi.spyOn(performance, "now").mockImplementation(() => now() + clock.skipped);
  onTestFinished(() => spy.mockRestore());
  const slowly: Override = (request, honest) => {
    if (request.params[0]?.to === TOKEN) clock.skipped += 1500;
    return refusing(words)(request, honest);
  };
  const call = await callerOf(slowly, slowly);
  expect(await call(50)).toMatchObject({ failure: { message: expect.stringContaining(words) } });
});

test.each([
  ["an account without code", () => [empty(1, "0x")]],
  ["two endpoints", () => [empty(1, "0x60"), empty(1, "0x60")]],
])("no bytes from %s are believed", async (_, overrides) => {
  expect(await (await callerOf(...overrides()))(50)).toEqual({ result: "0x" });
});

test("words that have once been the endpoint's never pass for the EVM's", async () => {
  let override = refusing("hiccup 1", { times: 1 });
  const call = await callerOf((...request) => override(...request));
  await call(50);
  override = refusing("hiccup 2", { times: 6 });
  expect(await call(51)).toEqual({ result: word(51) });
});

test("a chain whose NUMBER is another chain's is believed", async () => {
  const call = await callerOf(({ method, params }, honest) =>
    method === "eth_call" && !params[0].to ? word(20_000_000) + honest().slice(66) : undefined,
  );
  expect(await call(50)).toEqual({ result: word(50) });
});

test("the only endpoint ignores the block, and the call fails with that cause", { timeout: 60_000 }, async () => {
  const call = await callerOf(atLatest(() => true));
  await expect(call(50)).rejects.toThrow(/ignores the block that a call names.*Add an archive endpoint/);
});
