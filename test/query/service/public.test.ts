import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { type IncomingMessage, request } from "node:http";
import { join } from "node:path";
import { brotliDecompressSync, gunzipSync } from "node:zlib";
import { createClient } from "graphql-ws";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import WebSocket from "ws";
import { connect } from "../../../src/database/connection.js";
import { launch, manifest, startChain, writeProject } from "../../service/support.js";
import { until, writeFiles } from "../../support/cli.js";
import { hasPostgres } from "../../support/database.js";
import { freePort } from "../../support/postgres-server.js";
import { firstEvent, openShop, serve } from "./support.js";

const COUNT = { query: "{ accounts { totalCount } }" };
const WATCH = "subscription { orders { id } }";
const namedQueries = {
  "a.graphql": "query latest($n: Int) { orders(first: $n) { nodes { ...Parts } } } fragment Parts on Order { id }",
  "watch.graphql": WATCH,
};
const bearer = (key: string) => ({ authorization: `Bearer ${key}` });

let shop: Awaited<ReturnType<typeof openShop>>;
beforeAll(async () => {
  shop = await openShop(undefined, { namedQueries });
});
afterAll(() => shop.close());

async function start(options) {
  const api = await serve(shop.target, options);
  onTestFinished(api.close);
  const socketUrl = api.url.replace("http", "ws");

  function connect(connectionParams?) {
    const client = createClient({ url: socketUrl, webSocketImpl: WebSocket, retryAttempts: 0, connectionParams });
    onTestFinished(() => client.terminate());
    return (query: string, variables?) =>
      client
        .iterate({ query, variables })
        .next()
        .then(
          ({ value }) => value,
          (failure) => (Array.isArray(failure) ? { errors: failure } : { closed: failure.code }),
        );
  }
  async function handshake(headers) {
    const socket = new WebSocket(socketUrl, "graphql-transport-ws", { headers }).on("error", () => {});
    onTestFinished(() => socket.terminate());
    const refused = once(socket, "unexpected-response").then(([, response]) => response.statusCode);
    return Promise.race([refused, once(socket, "open").then(() => 101)]);
  }
  /** Resolves when the answer begins, and leaves its body unread. */
  async function begin(query: string, headers = {}): Promise<IncomingMessage> {
    const sent = request(`${api.url}/?${new URLSearchParams({ query })}`, { headers, agent: false }).end();
    onTestFinished(() => void sent.destroy());
    return (await once(sent, "response"))[0].on("error", () => {});
  }
  const status = async (path: string, headers = {}) => (await fetch(api.url + path, { headers })).status;
  return { ...api, connect, handshake, begin, status };
}

describe("API keys", () => {
  test("everything with data needs one, and probes do not", async () => {
    const api = await start({ apiKeys: ' first-key , "second-key",' });
    for (const path of [
      "/?query={nodeId}",
      "/api/rest/latest",
      "/api/rest/order/o001",
      "/status.json/",
      "/meta",
      "/metrics",
    ]) {
      const headers = [{}, bearer("wrong-key"), { authorization: "first-key" }, { authorization: "bearer second-key" }];
      expect(await Promise.all(headers.map((each) => api.status(path, each))), path).toEqual([401, 401, 401, 200]);
    }
    for (const path of ["/ready", "/health", "/.well-known/apollo/server-health", "/status"])
      expect(await api.status(path), path).toBe(200);
    expect(await api.get("/health")).not.toHaveProperty("chains");
    expect(await (await fetch(`${api.url}/health`, { headers: bearer("first-key") })).json()).toHaveProperty("chains");
    expect((await fetch(api.url, { method: "OPTIONS" })).status).toBe(204);
    expect((await api.post(COUNT)).headers.get("www-authenticate")).toBe("Bearer");
    expect((await api.post(COUNT, bearer("first-key"))).headers.get("cache-control")).toBe("max-age=5, private");

    expect([await api.handshake(bearer("wrong-key")), await api.handshake(bearer("first-key"))]).toEqual([401, 101]);
    for (const params of [undefined, bearer("wrong-key"), { authorization: 5 }])
      expect(await api.connect(params)(COUNT.query)).toEqual({ closed: 4403 });
    for (const params of [bearer("first-key"), { headers: { Authorization: "Bearer second-key" } }])
      expect(await api.connect(params)(COUNT.query)).toEqual({ data: { accounts: { totalCount: 5 } } });
    const metrics = await (await fetch(`${api.url}/metrics`, { headers: bearer("first-key") })).text();
    expect(metrics + api.logged.join()).not.toMatch(/(first|second|wrong)-key/);
  });

  test("a file is read again, and a revoked key loses its streams", async () => {
    const file = join(writeFiles({ keys: "\uFEFF# Customers\r\nold-key # Ann\r\nkept-key\r\n" }), "keys");
    const api = await start({ apiKeys: file, metricsPort: 0 });
    const [revoked, kept] = ["old-key", "kept-key"].map((key) => api.connect(bearer(key))(WATCH));
    const stream = (await api.begin(WATCH, bearer("old-key"))).resume();
    await until(async () => (await (await fetch(`${api.metricsUrl}/metrics`)).text()).includes("subscriptions 3"));
    expect(await api.status("/metrics", bearer("kept-key"))).toBe(404);

    writeFileSync(file, "kept-key,new-key");
    expect(await revoked).toEqual({ closed: 4403 });
    await until(() => stream.destroyed);
    expect([await api.status("/meta", bearer("old-key")), await api.status("/meta", bearer("new-key"))]).toEqual([
      401, 200,
    ]);
    await shop.commit({ Order: ["o001"] });
    expect(await kept).toEqual({ data: { orders: { id: "o001" } } });
    rmSync(file);
    await until(async () => (await api.status("/meta", bearer("new-key"))) === 401);
    expect(api.logged.join()).toContain("no key is accepted");
    expect(api.logged.join()).not.toMatch(/(old|kept|new)-key/);
  });

  test.each([
    [{ apiKeys: "keys.txt" }, "cannot be read"],
    [{ apiKeys: "," }, "has no key"],
    [{ apiKeys: "two words" }, "a key has a space"],
    [{ rateLimitCost: 5 }, "only with --rate-limit"],
    [{ trustedProxies: ["nginx"] }, "--trusted-proxy is not valid"],
  ])("%j is refused", (options, message) => expect(start(options)).rejects.toThrow(message));
});

describe("--rate-limit", () => {
  /** A batch is admitted whole, and then owes for all of its operations. */
  const overdraw = (api, headers) => api.post(Array(50).fill(COUNT), headers);

  test("each key has its own allowance, on every transport", async () => {
    const api = await start({ apiKeys: "a-key,b-key", rateLimit: 1, rateLimitCost: 1e9 });
    expect((await api.connect(bearer("a-key"))(COUNT.query)).data).toBeDefined();
    await until(async () => (await overdraw(api, bearer("a-key"))).ok);
    const refused = await api.post(COUNT, bearer("a-key"));
    expect([refused.status, (await refused.json()).errors[0].extensions.code]).toEqual([429, "RATE_LIMITED"]);
    expect(Number(refused.headers.get("retry-after"))).toBeGreaterThan(1);
    expect([
      await api.status("/api/rest/latest", bearer("a-key")),
      await api.status("/ready", bearer("a-key")),
    ]).toEqual([429, 200]);
    expect(await api.connect(bearer("a-key"))(COUNT.query)).toEqual({ closed: 1013 });
    expect((await api.post(COUNT, bearer("b-key"))).status).toBe(200);
  });

  test("operations on a socket count", async () => {
    const ask = (await start({ rateLimit: 3 })).connect();
    const answers = await Promise.all(Array.from({ length: 40 }, () => ask("{ nodeId }")));
    expect(answers[0].data).toBeDefined();
    expect(answers.find(({ errors }) => errors).errors[0].extensions.code).toBe("RATE_LIMITED");
  });

  test.each([
    [[], "192.0.2.1", "192.0.2.2", 429],
    [["loopback"], "192.0.2.1", "192.0.2.2", 200],
    [["127.0.0.0/8"], "192.0.2.1", "192.0.2.2, 192.0.2.1:4711", 429],
    [["loopback"], "2001:db8::1", "2001:db8:0:0:7::2", 429],
    [["loopback"], "2001:db8::1", "2001:db8:0:1::1", 200],
  ])("trusting %j, after a flood from %s, %s gets %i", async (trustedProxies, first, second, status) => {
    const api = await start({ rateLimit: 1, rateLimitCost: 1e9, trustedProxies });
    await overdraw(api, { "x-forwarded-for": first });
    expect((await api.post(COUNT, { "x-forwarded-for": second })).status).toBe(status);
  });

  test("a costly query uses up the budget", async () => {
    const api = await start({ rateLimit: 1000, rateLimitCost: 100 });
    expect((await api.post({ query: "{ accounts { nodes { orders { nodes { id } } } } }" })).status).toBe(200);
    const refused = await api.post(COUNT);
    expect([refused.status, (await refused.json()).errors[0].message]).toEqual([
      429,
      expect.stringContaining("--rate-limit-cost"),
    ]);
  });

  test("one client cannot take every subscription, and gets its share back", async () => {
    const api = await start({ apiKeys: "a-key,b-key", rateLimit: 1e6, maxSubscriptions: 6 });
    const open = (key: string, query = WATCH) => api.begin(query, bearer(key));
    await (await open("a-key", 'subscription { orders(after: "0.000000000000") { id } }')).toArray();
    const flood = await Promise.all(Array.from({ length: 6 }, () => open("a-key")));
    expect(flood.map(({ statusCode }) => statusCode).sort()).toEqual([200, 200, 200, 429, 429, 429]);
    expect((await open("b-key")).statusCode).toBe(200);
    for (const stream of flood) stream.destroy();
    await until(async () => (await open("a-key")).statusCode === 200);
  });

  test.skipIf(!hasPostgres).each([
    ["filters", (n: number) => `orders(filter: { and: [${"{ accountExists: true }".repeat(n + 1)}] }) { id }`],
    ["selections", (n: number) => `orders { _entity { a${n}: account { id } } }`],
  ])("one client's many slow %s do not hold up another's events", async (_, field) => {
    const api = await start({
      apiKeys: "a-key,b-key",
      rateLimit: 1e6,
      maxConnections: 4,
      timeoutMs: 600_000,
      metricsPort: 0,
    });
    const ask = api.connect(bearer("a-key"));
    const flood = Array.from({ length: 10 }, (_, n) => ask(`subscription { ${field(n)} }`));
    await until(async () => (await (await fetch(`${api.metricsUrl}/metrics`)).text()).includes("subscriptions 10"));
    const locker = await connect(shop.target);
    onTestFinished(() => locker.close());
    await locker.transaction(async (sql) => {
      await sql.exec("lock table app.accounts");
      await shop.commit({ Order: ["o001"] });
      await until(
        async () =>
          (await sql.query("select from pg_locks where relation = 'app.accounts'::regclass and not granted")).length >
          0,
      );
      const stream = await api.post(
        { query: "subscription { orders { _entity { id } } }" },
        { ...bearer("b-key"), accept: "text/event-stream" },
      );
      await shop.commit({ Order: ["o002"] });
      expect(await firstEvent(stream)).toEqual({ data: { orders: { _entity: { id: "o002" } } } });
    });
    for (const { errors } of await Promise.all(flood)) expect(errors).toBeUndefined();
  });

  test.skipIf(!hasPostgres)("one client's slow statements leave connections for another", async () => {
    const api = await start({
      apiKeys: "a-key,b-key",
      rateLimit: 1e6,
      maxConnections: 4,
      maxQueue: 20,
      metricsPort: 0,
    });
    const { flood } = await shop.sql.transaction(async (sql) => {
      await sql.exec("lock table app.orders");
      const waiting = "select from pg_locks where relation = 'app.orders'::regclass and not granted";
      const flood = Array.from({ length: 40 }, () =>
        api.post({ query: "{ orders { nodes { id } } }" }, bearer("a-key")),
      );
      expect((await Promise.race(flood)).status).toBe(429);
      await until(async () => (await sql.query(waiting)).length === 2);
      expect((await api.post(COUNT, bearer("b-key"))).status).toBe(200);
      return { flood };
    });
    expect(new Set((await Promise.all(flood)).map(({ status }) => status))).toEqual(new Set([200, 429]));
  });
});

test("--cors-origin admits the named sites and the service's own pages", async () => {
  const api = await start({ corsOrigins: ["https://app.example.org"] });
  for (const [origin, isAllowed] of [
    ["https://app.example.org", true],
    [api.url, true],
    ["https://app.example.org.example.net", false],
  ]) {
    for (const response of [
      await api.post(COUNT, { origin }),
      await fetch(api.url, { method: "OPTIONS", headers: { origin } }),
    ]) {
      expect(response.headers.get("access-control-allow-origin")).toBe(isAllowed ? origin : null);
      expect(response.headers.get("vary")).toContain("origin");
    }
    expect(await api.handshake({ origin })).toBe(isAllowed ? 101 : 403);
  }
});

test("--compression uses an encoding that the client accepts", async () => {
  const api = await start({ compression: true });
  const decoders = { br: brotliDecompressSync, gzip: gunzipSync };
  for (const copies of [1, 30]) {
    const query = `{ orders { nodes { ${Array.from({ length: copies }, (_, i) => `a${i}: madeAt b${i}: nodeId`)} } } }`;
    const data = await api.data(query);
    for (const [accepted, encoding] of [
      ["gzip, br", "br"],
      ["gzip, br;q=0", "gzip"],
      ["identity", undefined],
    ]) {
      const response = await api.begin(query, { "accept-encoding": accepted });
      const body = Buffer.concat(await response.toArray());
      expect(response.headers["content-encoding"]).toBe(encoding);
      expect(response.headers.vary).toContain("accept-encoding");
      expect(JSON.parse(decoders[encoding]?.(body) ?? body).data).toEqual(data);
    }
  }
});

test("--named-queries-only serves the project's operations as clients rewrite them, and nothing else", async () => {
  const api = await start({ namedQueriesOnly: true });
  const rewritten = `fragment Parts on Order { id __typename }
    query Latest($n: Int) { orders(first: $n) { nodes { ...Parts __typename } __typename } }`;
  expect((await api.data(rewritten, { n: 1 })).orders.nodes).toEqual([{ id: "o001", __typename: "Order" }]);
  expect([await api.status("/api/rest/latest?n=1"), await api.status("/api/rest/order/o001")]).toEqual([200, 404]);
  expect((await api.begin(WATCH)).headers["content-type"]).toBe("text/event-stream");
  const others = [
    COUNT.query,
    "{ __schema { types { name } } }",
    rewritten.replace("{ id", "{ id amount"),
    "subscription { accounts { id } }",
  ];
  for (const query of others) {
    expect(await api.ask(query)).toMatchObject({
      status: 403,
      errors: [{ extensions: { code: "OPERATION_NOT_ALLOWED" } }],
    });
    expect((await api.connect()(query)).errors[0].extensions.code).toBe("OPERATION_NOT_ALLOWED");
    expect((await (await api.post([{ query }])).json())[0].data).toBeUndefined();
  }
});

describe("--query-max-memory-bytes", () => {
  test("subscriptions past it are refused, and give their memory back", async () => {
    const api = await start({ maxMemoryBytes: 2_000_000 });
    const ids = Array.from({ length: 5000 }, (_, i) => `o${String(i).padStart(3, "0")}`);
    const query = "subscription ($ids: [ID!]) { orders(id: $ids) { id } }";
    const ask = api.connect();
    void ask(query, { ids });
    await until(async () => (await api.metric("subscriptions")) === 1);
    const answers = Array.from({ length: 5 }, () => ask(query, { ids }));
    expect((await answers[4]).errors[0].message).toContain("--query-max-memory-bytes");
    expect((await api.post({ query, variables: { ids: ids.concat(ids, ids, ids) } })).status).toBe(503);
    expect(await api.metric("input_bytes")).toBeLessThanOrEqual(1_000_000);
    await until(async () => (await api.post({ query: COUNT.query.padEnd(10_000) })).ok);
    await shop.sql.exec("update app._log set newest = newest + 1");
    await until(async () => (await api.metric("input_bytes")) === 0);
  });

  test("one client's large subscriptions leave room for another's", async () => {
    const api = await start({ maxMemoryBytes: 2_000_000, apiKeys: "a-key,b-key", rateLimit: 1e6, metricsPort: 0 });
    const ids = Array.from({ length: 2000 }, (_, i) => `o${String(i).padStart(3, "0")}`);
    const query = "subscription ($ids: [ID!]) { orders(id: $ids) { id } }";
    const ask = api.connect(bearer("a-key"));
    const flood = Array.from({ length: 12 }, () => ask(query, { ids }));
    expect((await flood[11]).errors[0].message).toContain("--query-max-memory-bytes");
    const stream = await api.post({ query, variables: { ids } }, { ...bearer("b-key"), accept: "text/event-stream" });
    await shop.commit({ Order: ["o001"] });
    expect(await firstEvent(stream)).toEqual({ data: { orders: { id: "o001" } } });
  });

  test("a client that does not read gives way to one that does", async () => {
    await shop.sql.exec(
      "update app.orders set extra = jsonb_build_object('note', repeat('x', 12000000)) where block = 300",
    );
    const api = await start({ maxMemoryBytes: 30_000_000 });
    const query = '{ order(id: "o300") { extra } }';
    const stalled = await api.begin(query);
    expect(await api.metric("output_bytes")).toBeGreaterThan(12e6);
    expect((await api.post(COUNT)).status).toBe(200);
    const answer = await until(async () => (await (await api.post({ query })).json()).data);
    expect(answer.order.extra.note).toHaveLength(12e6);
    await expect(stalled.toArray()).rejects.toThrow("aborted");
    await until(async () => (await api.metric("output_bytes")) === 0);
  });
});

test.skipIf(!hasPostgres)("start takes the API's settings from flags, variables and .env", async () => {
  const { endpoint } = await startChain();
  const folder = writeProject({ "project.yaml": manifest({ endpoint }), ".env": "CHAINLOOM_API_KEYS=key-in-file\n" });
  const metricsPort = await freePort();
  const flags = [
    "--no-build",
    "--port=0",
    "--db-schema=other",
    "--cors-origin=HTTPS://App.example.org/",
    `--metrics-port=${metricsPort}`,
  ];
  const running = launch(["start", ...flags], folder, { ...shop.env, SUBQL_QUERY_QUERY_DEPTH_LIMIT: "1" });
  const url = `${await running.apiUrl()}/?query={transfers{nodes{id}}}`;
  expect((await fetch(url)).status).toBe(401);
  const origin = "https://app.example.org";
  const response = await running.until(async () => {
    const each = await fetch(url, { headers: { origin, ...bearer("key-in-file") } });
    return each.status !== 503 && each;
  });
  expect(response.headers.get("access-control-allow-origin")).toBe(origin);
  expect(await response.text()).toContain("--query-depth-limit");
  expect(await (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).text()).toContain('status="401"');
  expect(running.output()).not.toContain("key-in-file");
});
