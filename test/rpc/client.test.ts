import { describe, expect, test } from "vitest";
import type { RpcClient } from "../../src/rpc/types.js";
import { quantity, TestChain } from "../support/chain.js";
import { until } from "../support/cli.js";
import { Refusal, type RpcCall, type ServerOptions } from "../support/rpc-server.js";
import { clientOf, errorBody, serve } from "./setup.js";

const chain = new TestChain({ head: 5000 });
const getBlock = (rpc: RpcClient, height: number, options = {}) =>
  rpc.request<{ hash: string } | null>("eth_getBlockByNumber", [quantity(height), false], { height, ...options });

async function expectBlocks(rpc: RpcClient, count: number) {
  const heights = Array.from({ length: count }, (_, index) => index + 1);
  const blocks = await Promise.all(heights.map((height) => getBlock(rpc, height)));
  expect(blocks.map((block) => block?.hash)).toEqual(heights.map((height) => chain.hash(height)));
}

const refusing = (code: number, message: string): ServerOptions => ({
  override({ method }) {
    if (method !== "eth_chainId") throw new Refusal(code, message);
  },
});

describe("connecting", () => {
  test("a wrong chain id is one clear error, and that endpoint gets no other call", async () => {
    const [right, wrong] = [await serve(chain), await serve(new TestChain({ chainId: 137 }))];
    await expect(clientOf(right, wrong).rpc.connect()).rejects.toThrow(
      `${wrong.url} serves chain 137, but the manifest's chain id is 1. Correct network.endpoint or network.chainId.`,
    );
    await expect(getBlock(clientOf(wrong).rpc, 1)).rejects.toMatchObject({ code: "wrong-chain" });
    expect(Object.keys(wrong.stats.methods)).toEqual(["eth_chainId"]);
  });

  test("an endpoint that is not up yet is waited for, and named meanwhile", async () => {
    const server = await serve(chain);
    await server.close();
    const { rpc } = clientOf(server);
    const connected = rpc.connect();
    await until(() => rpc.waitingFor()?.startsWith(`an endpoint. ${server.url} cannot be reached`));
    await server.reopen();
    await connected;
    expect(rpc.waitingFor()).toBeUndefined();
  });

  test("an endpoint that comes back as another chain is not used", async () => {
    const server = await serve(chain);
    const { rpc } = clientOf(server);
    await rpc.connect();
    await server.close();
    const failure = getBlock(rpc, 1).catch((error) => error);
    await until(() => !rpc.endpoints()[0].healthy);
    server.options.override = ({ method }) => (method === "eth_chainId" ? "0x5" : undefined);
    await server.reopen();
    expect(await failure).toMatchObject({ code: "wrong-chain" });
  });

  test("settings that cannot work are refused at once", () => {
    expect(() => clientOf()).toThrow("Chain 1 has no endpoint");
    expect(() => clientOf({ url: "localhost:8545" })).toThrow("Endpoint 1 of chain 1 is not a URL");
    expect(() => clientOf({ url: "http://127.0.0.1:1", headers: { "x-key": "a\nb" } })).toThrow('The header "x-key"');
  });
});

describe("HTTP", () => {
  test("sends headers and the URL's login, and reads a compressed reply", async () => {
    const seen: unknown[] = [];
    const server = await serve(chain, { gzip: true, intercept: ({ headers }) => void seen.push(headers) });
    const url = server.url.replace("//", "//ann:open%40sesame@");
    await expectBlocks(clientOf({ url, headers: { "X-Team": "team-of-ann" } }).rpc, 3);
    const authorization = `Basic ${btoa("ann:open@sesame")}`;
    expect(seen[0]).toMatchObject({ authorization, "x-team": "team-of-ann", "accept-encoding": "gzip, br" });
  });

  test.each([false, true])("drops a reply over the size limit (compressed: %s)", async (gzip) => {
    const { rpc } = clientOf(await serve(chain, { gzip, call: () => `0x${"0".repeat(3 * 2 ** 20)}` }));
    const call = rpc.route({ method: "eth_call", attempts: 1 }, (_, send) =>
      send("eth_call", [{}], { maxBytes: 2 ** 20 }),
    );
    await expect(call).rejects.toThrow("has too large a reply to eth_call (over the limit of 1 MB)");
  });

  test("keys reach no error, status or log line, even when the endpoint echoes them", async () => {
    const keys = ["path-key-0123456789", "query-key-1", "bearer-token-1", "pass/word-1", "v9/shorty"];
    const echo = { code: -32000, message: `invalid api key ${keys.join(" /")}`, data: { keys: `/${keys.join(" /")}` } };
    const server = await serve(chain, { intercept: () => ({ status: 401, body: { id: null, error: echo } }) });
    const { rpc, lines } = clientOf(
      { url: `${server.url}/v2/${keys[0]}?key=${keys[1]}`, headers: { authorization: `Bearer ${keys[2]}` } },
      { url: `${server.url.replace("//", `//bob:${encodeURIComponent(keys[3])}@`)}/${keys[4]}` },
    );
    const error = await rpc.connect().catch((thrown) => thrown);
    expect(error.message).toContain(`${server.url} #2 does not accept the API key`);
    expect(error.message).toContain("Check the key in the endpoint's URL or headers.");
    const shown = JSON.stringify([error.stack, error, rpc.endpoints(), lines]);
    for (const key of keys) expect(shown).not.toContain(key);
  });
});

describe("batches", () => {
  test("calls made together travel together, but logs travel alone", async () => {
    const batches: RpcCall[][] = [];
    const { rpc } = clientOf(await serve(chain, { intercept: ({ calls }) => void batches.push(calls) }));
    const logs = [1, 2].map(() => rpc.request("eth_getLogs", [{ fromBlock: "0x1", toBlock: "0x2" }]));
    await Promise.all([expectBlocks(rpc, 2000), logs]);
    expect(batches.length).toBeLessThan(50);
    expect(batches.filter((calls) => calls.some(({ method }) => method === "eth_getLogs")).flat()).toHaveLength(2);
  });

  test.each([0, 5])("a batchSize of %i is obeyed", async (batchSize) => {
    const server = await serve(chain, { maxBatch: batchSize });
    await expectBlocks(clientOf({ url: server.url, batchSize }).rpc, 40);
    expect(server.stats).toMatchObject({ refused: 0, requests: 1 + 40 / (batchSize || 1) });
  });

  const overSeven = (reply: ReturnType<NonNullable<ServerOptions["intercept"]>>): ServerOptions => ({
    intercept: ({ calls }) => (calls.length > 7 ? reply : undefined),
  });
  test.each<[string, ServerOptions]>([
    ["a plain refusal", { maxBatch: 7 }],
    ["a refusal of every batch", { maxBatch: 0 }],
    ["unknown words", overSeven({ body: errorBody(77, "nope") })],
    ["a 403 page", overSeven({ status: 403, body: "<h1>Forbidden</h1>" })],
    ["a closed connection", overSeven("close")],
  ])("the size is learned from %s", async (_, options) => {
    const server = await serve(chain, options);
    const { rpc } = clientOf(server);
    await expectBlocks(rpc, 600);
    server.resetStats();
    await expectBlocks(rpc, 100);
    expect(server.stats.refused).toBeLessThan(50);
  });

  test("replies are matched by id, and only what is missing is asked again", async () => {
    const answered: unknown[] = [];
    const server = await serve(chain, {
      intercept({ calls, batch }) {
        const kept = calls.filter(({ method }) => method !== "eth_chainId").slice(0, 4);
        answered.push(...kept.map(({ params }) => params[0]));
        const body = kept.map(({ id, params }) => ({ id: String(id), result: chain.block(Number(params[0])) }));
        return batch ? { body: body.reverse() } : undefined;
      },
    });
    await expectBlocks(clientOf(server).rpc, 30);
    expect(answered).toHaveLength(30);
  });
});

describe("faults and limits", () => {
  test("every call is answered although a fifth of the requests fail", async () => {
    const server = await serve(chain, { faultRate: 0.2, maxBatch: 10 });
    await expectBlocks(clientOf(server).rpc, 150);
    expect(server.stats.refused).toBeGreaterThan(0);
  });

  test("a call that waits out Retry-After holds up no other", async () => {
    const server = await serve(chain, {
      intercept: ({ calls }) =>
        calls[0].params[0] === "0x0" ? { status: 429, headers: { "retry-after": "600" }, body: "" } : undefined,
    });
    const { rpc } = clientOf(server);
    const stop = new AbortController();
    const waiting = getBlock(rpc, 0, { signal: stop.signal });
    await until(() => rpc.waitingFor()?.includes("is limiting the rate of calls"));
    await expectBlocks(rpc, 20);
    expect(server.stats.refused).toBe(1);
    stop.abort(new Error("enough"));
    await expect(waiting).rejects.toThrow("enough");
  });

  test("backoffMillis is the wait after a fault, and queryTimeoutMillis the wait for a reply", async () => {
    const server = await serve(chain, {
      intercept: ({ calls }) => (calls[0].params[0] === "0x0" ? "hang" : undefined),
    });
    const { rpc } = clientOf({ url: server.url, sync: { backoffMillis: 600_000, queryTimeoutMillis: 1000 } });
    getBlock(rpc, 0).catch(() => {});
    await until(() => rpc.waitingFor()?.includes("no reply in 1000 ms"));
    await expectBlocks(rpc, 1);
    expect(server.stats.methods.eth_getBlockByNumber).toBe(2);
  });

  test("a rate limit is learned", async () => {
    const server = await serve(chain, { callsPerSecond: 150 });
    const { rpc } = clientOf(server);
    await Promise.all(
      [0, 1, 2, 3].map(async () => {
        for (let height = 0; height < 90; height++) await getBlock(rpc, height);
      }),
    );
    expect(server.stats.refused).toBeLessThan(40);
  });

  test("an urgent call skips the queue", async () => {
    const server = await serve(chain);
    const { rpc } = clientOf({ url: server.url, rateLimit: 10 });
    await rpc.connect();
    for (let height = 0; height < 500; height++) getBlock(rpc, height).catch(() => {});
    await getBlock(rpc, 999, { urgent: true });
    expect(server.stats.calls).toBeLessThan(20);
  });

  test("a revert is not tried again, and keeps its data", async () => {
    const server = await serve(chain, {
      call() {
        throw new Refusal(3, "execution reverted: too many requests", "0xdead");
      },
    });
    const call = clientOf(server).rpc.request("eth_call", [{}, "latest"]);
    await expect(call).rejects.toMatchObject({ meaning: "execution-failed", rpcCode: 3, rpcData: "0xdead" });
    expect(server.stats.methods.eth_call).toBe(1);
  });

  test("attempts and throwOn end a call early", async () => {
    const server = await serve(chain, refusing(-32000, "internal error"));
    const { rpc } = clientOf(server);
    await expect(getBlock(rpc, 1, { attempts: 3 })).rejects.toMatchObject({ meaning: "server-error" });
    await expect(getBlock(rpc, 1, { throwOn: ["server-error"] })).rejects.toMatchObject({ meaning: "server-error" });
    expect(server.stats.methods.eth_getBlockByNumber).toBe(4);
  });

  test("closing rejects what is under way", async () => {
    const server = await serve(chain, { intercept: ({ calls }) => (calls[0].params.length > 0 ? "hang" : undefined) });
    const { rpc } = clientOf(server);
    const call = getBlock(rpc, 1).catch((error) => error);
    await until(() => server.stats.calls === 2);
    await rpc.close();
    expect(await call).toMatchObject({ code: "closed" });
  });
});

describe("an endpoint that cannot serve a call", () => {
  const cases: [string, ServerOptions, string][] = [
    ["a dead key", { intercept: () => ({ status: 401, body: "" }) }, "does not accept the API key"],
    ["pruned history", refusing(-32000, "old blocks are pruned"), "Add an archive endpoint"],
    ["a disabled method", refusing(-32601, "no"), "does not offer eth_getBlockByNumber"],
  ];

  test.each(cases)("says so when it is the only one: %s", async (_, options, message) => {
    await expect(getBlock(clientOf(await serve(chain, options)).rpc, 1)).rejects.toThrow(message);
  });

  test.each([...cases, ["a spent quota", refusing(-32000, "monthly quota exceeded"), ""] as (typeof cases)[0]])(
    "is passed over when there is another: %s",
    async (_, options) => {
      const bad = await serve(chain, options);
      const { rpc } = clientOf({ url: bad.url, primary: true }, await serve(chain));
      await rpc.connect();
      for (let height = 1; height < 30; height++) expect((await getBlock(rpc, height))?.hash).toBe(chain.hash(height));
      expect(bad.stats.methods.eth_getBlockByNumber ?? 0).toBeLessThan(5);
    },
  );

  test("a spent quota is named and waited out", async () => {
    const server = await serve(chain, refusing(-32000, "monthly quota exceeded"));
    const { rpc, lines } = clientOf(server);
    const block = getBlock(rpc, 1);
    await until(() => rpc.waitingFor()?.includes("says that its quota is spent"));
    expect(lines.join()).toContain("monthly quota exceeded");
    server.options.override = undefined;
    expect((await block)?.hash).toBe(chain.hash(1));
  });

  test("a block that stays unknown far below the head counts as pruned", async () => {
    const server = await serve(chain);
    const { rpc } = clientOf(server);
    await rpc.request("eth_blockNumber", []);
    Object.assign(server.options, refusing(-32000, "header not found"));
    await expect(getBlock(rpc, 7)).rejects.toMatchObject({ meaning: "history-pruned" });
  });
});

describe("several endpoints", () => {
  test("the primary is used while it works, left when it dies, and used again when it is back", async () => {
    const [spare, primary] = [await serve(chain), await serve(chain)];
    const { rpc } = clientOf(spare, { url: primary.url, primary: true });
    await rpc.connect();
    await expectBlocks(rpc, 50);
    expect(spare.stats.methods.eth_getBlockByNumber).toBeUndefined();
    await primary.close();
    await expectBlocks(rpc, 200);
    await primary.reopen();
    primary.resetStats();
    await until(() => getBlock(rpc, 1).then(() => primary.stats.methods.eth_getBlockByNumber));
  });

  test("the faster one gets most calls", async () => {
    const [slow, fast] = [await serve(chain, { latencyMs: 200 }), await serve(chain)];
    const { rpc } = clientOf(slow, fast);
    await rpc.connect();
    for (let height = 0; height < 30; height++) await getBlock(rpc, height);
    expect(fast.stats.calls).toBeGreaterThan(slow.stats.calls * 3);
  });

  test("a call is taken away from one that hangs", async () => {
    const hanging = await serve(chain);
    const { rpc } = clientOf({ url: hanging.url, primary: true }, await serve(chain));
    await expectBlocks(rpc, 1);
    hanging.options.intercept = () => "hang";
    await expectBlocks(rpc, 5);
    expect(rpc.endpoints()[0].errors.timeout).toBeGreaterThan(0);
  });

  test("a null block, an unknown tag and the head are asked of one that has them", async () => {
    const behind = await serve(chain, { lagBlocks: 100, finalityTags: false });
    const other = await serve(chain, { latencyMs: 20 });
    const { rpc } = clientOf({ url: behind.url, primary: true }, other);
    await rpc.connect();
    expect(await rpc.request("eth_blockNumber", [])).toBe(quantity(chain.head));
    expect((await getBlock(rpc, chain.head))?.hash).toBe(chain.hash(chain.head));
    const final = rpc.request("eth_getBlockByNumber", ["finalized", false], { throwOn: ["tag-unsupported"] });
    expect(await final).toMatchObject({ hash: chain.hash(chain.finalized) });
    behind.options.override = () => null;
    expect((await getBlock(rpc, 1))?.hash).toBe(chain.hash(1));
    expect(await getBlock(rpc, chain.head + 1)).toBeNull();
  });

  test("one whose head stops is found out", async () => {
    const live = new TestChain();
    const stuck = await serve(new TestChain());
    const { rpc } = clientOf({ url: stuck.url, primary: true }, await serve(live));
    await rpc.connect();
    live.mine(5);
    await until(async () => (await rpc.request("eth_blockNumber", [])) === quantity(live.head));
  });
});

describe("WebSocket", () => {
  test("answers calls and pushes heads, also after the connection is lost", async () => {
    const live = new TestChain({ head: 5000 });
    const server = await serve(live);
    const { rpc } = clientOf({ url: server.wsUrl });
    const heads: number[] = [];
    rpc.onNewHead((header) => heads.push(Number((header as { number: string }).number)));
    await expectBlocks(rpc, 300);
    await until(() => rpc.pushesHeads);
    live.mine();
    await until(() => heads.length === 1);

    await server.close();
    await until(() => !rpc.pushesHeads);
    const during = expectBlocks(rpc, 10);
    await server.reopen();
    await during;
    await until(() => rpc.pushesHeads);
    live.mine();
    await until(() => heads.length === 2);
    expect(heads).toEqual([5001, 5002]);
  });

  test("gets through faults", async () => {
    const server = await serve(chain, { faultRate: 0.05 });
    await expectBlocks(clientOf({ url: server.wsUrl }).rpc, 40);
    expect(server.stats.refused).toBeGreaterThan(0);
  });

  test("gets on over a connection that breaks every 20 calls", async () => {
    let calls = 0;
    const server = await serve(chain, { latencyMs: 2, intercept: () => (++calls % 20 === 0 ? "close" : undefined) });
    await expectBlocks(clientOf({ url: server.wsUrl }).rpc, 300);
    expect(server.stats.calls).toBeLessThan(1500);
  });

  test("does not claim to push heads when the subscription is refused", async () => {
    const server = await serve(chain, refusing(-32601, "no subscriptions"));
    const { rpc } = clientOf({ url: server.wsUrl });
    rpc.onNewHead(() => {});
    await rpc.connect();
    await until(() => rpc.endpoints()[0].errors["method-unsupported"]);
    expect(rpc.pushesHeads).toBe(false);
  });
});
