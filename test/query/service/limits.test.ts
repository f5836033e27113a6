import { getIntrospectionQuery } from "graphql";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { keepUp } from "../../../src/database/embedded-upkeep.js";
import { until } from "../../support/cli.js";
import { hasPostgres } from "../../support/database.js";
import { openShop, serve } from "./support.js";

const COUNT = "{ accounts { totalCount } }";
const times = (count: number, make: (index: number) => string) =>
  Array.from({ length: count }, (_, i) => make(i)).join(" ");
const nested = (count: number, open: string, inner: string, close: string) =>
  open.repeat(count) + inner + close.repeat(count);

let shop: Awaited<ReturnType<typeof openShop>>;
const services: { close(): Promise<void> }[] = [];
async function serveShop(options = {}) {
  const api = await serve(shop.target, options);
  services.push(api);
  return api;
}
beforeAll(async () => {
  shop = await openShop();
});
afterAll(async () => {
  await Promise.all(services.map((api) => api.close()));
  await shop.close();
});

test.each([
  [
    "--query-depth-limit",
    { maxDepth: 3 },
    (n) => `{ account(id: "a5") ${nested(n - 1, "{ referrer ", "{ id }", " }")} }`,
    3,
  ],
  [
    "--query-alias-limit",
    { maxAliases: 4 },
    (n) => `{ ...F } fragment F on Query { ${times(n, (i) => `a${i}: nodeId`)} }`,
    4,
  ],
  ["--query-complexity", { maxComplexity: 5 }, (n) => `{ ${times(n, (i) => `a${i}: nodeId`)} }`, 5],
  ["--query-token-limit", { maxTokens: 12 }, (n) => `{ ${times(n - 2, () => "nodeId")} }`, 12],
  ["--query-nesting-limit", { maxNesting: 6 }, (n) => nested(n - 1, "{ query ", "{ nodeId }", " }"), 6],
])("%s admits a request at the limit and refuses the next", async (flag, options, make, limit) => {
  const api = await serveShop(options);
  await api.data(make(limit));
  const { status, errors } = await api.ask(make(limit + 1));
  expect(status).toBe(400);
  expect(errors[0].message).toMatch(new RegExp(`^Over the limit of ${limit} .*\\(${flag}\\)`));
});

test("tight limits let tools introspect, but an operation's name exempts nothing", async () => {
  const api = await serveShop({ maxDepth: 1, maxComplexity: 2 });
  const everything = {
    specifiedByUrl: true,
    directiveIsRepeatable: true,
    schemaDescription: true,
    inputValueDeprecation: true,
    oneOf: true,
  };
  const introspection = { query: getIntrospectionQuery(everything) };
  const [once, again] = await (await api.post([introspection, introspection])).json();
  expect(once.data.__schema.queryType.name).toBe("Query");
  expect(again.errors[0].message).toContain("introspects too much");
  expect((await api.ask("query IntrospectionQuery { accounts { nodes { id } } }")).status).toBe(400);
});

test("a body is refused whether or not it announces its size", async () => {
  const api = await serveShop({ maxBodyBytes: 1000 });
  const text = JSON.stringify({ query: COUNT + " ".repeat(100_000) });
  const headers = { "content-type": "application/json" };
  const streamed = fetch(api.url, { method: "POST", headers, body: new Blob([text]).stream(), duplex: "half" });
  for (const response of [await api.post(text), await streamed]) {
    expect(await api.outcome(response)).toMatchObject({
      status: 413,
      errors: [{ message: expect.stringContaining("--query-max-body-bytes") }],
    });
  }
});

test("the members of a batch share the limit on the response's size", async () => {
  const api = await serveShop({ maxResponseBytes: 2500 });
  const answers = await (await api.post(Array(4).fill({ query: "{ orders { nodes { id } } }" }))).json();
  expect(answers.filter(({ errors }) => !errors)).toHaveLength(1);
  expect(JSON.stringify(answers)).toContain("--query-max-response-bytes");
});

test("a response that is too large is not built a second time", async () => {
  const database = await openShop("embedded");
  const api = await serve(database.target, { maxResponseBytes: 500 });
  const { errors } = await (await api.post({ query: "{ orders { nodes { madeAt } } }" })).json();
  const runs = await database.sql.query(
    "select (generic_plans + custom_plans)::int as runs from pg_prepared_statements where statement like '%madeAt%'",
  );
  await api.close();
  await database.close();
  expect(errors[0].message).toContain("--query-max-response-bytes");
  expect(runs).toEqual([{ runs: 1 }]);
});

describe("on the embedded database", () => {
  let database: typeof shop;
  let api: Awaited<ReturnType<typeof serve>>;
  beforeAll(async () => {
    database = await openShop("embedded");
    await database.sql.exec(`insert into app.orders (id, account_id, block, amount, paid, size, made_at)
      select n, 'a1', n, n, true, 'large', now() from generate_series(1, 20000) n`);
    api = await serve(database.target, { timeoutMs: 500 });
  });
  afterAll(async () => {
    await api.close();
    await database.close();
  });

  const ids = Array.from({ length: 80_000 }, (_, i) => `x${i}`);
  const sums = nested(2, "orders { nodes { account { ", "orders { aggregates { sum { amount } } }", " } } }");
  test.each([
    ["many scans", { query: `{ ${sums} }` }],
    [
      "one slow scan",
      {
        query: "query ($ids: [String!]) { orders(filter: { id: { notInInsensitive: $ids } }) { totalCount } }",
        variables: { ids },
      },
    ],
  ])("the time limit ends %s, and the next query is answered", async (_name, body) => {
    expect((await (await api.post(body)).json()).errors[0].message).toContain("--query-timeout");
    expect(await api.data(COUNT)).toEqual({ accounts: { totalCount: 5 } });
  });

  test("a table that has grown gets statistics", async () => {
    await keepUp(database.target.pglite);
    const { _metadata } = await api.data("{ _metadata { rowCountEstimate { table estimate } } }");
    expect(_metadata.rowCountEstimate).toContainEqual({ table: "orders", estimate: 20_300 });
  });
});

test("a dashboard's large requests pass the default limits", async () => {
  const api = await serveShop();
  const row = "fragment Row on Order { __typename id block amount price paid size account { __typename id } }";
  const byId = await api.data(`{ ${times(300, (i) => `t${i}: order(id: "o${100 + i}") { ...Row }`)} } ${row}`);
  expect(byId.t7.block).toBe(107);
  const parts = times(40, (i) => `fragment P${i} on Order { __typename id account { __typename id balance } }`);
  await api.data(`{ orders { nodes { ${times(40, (i) => `...P${i}`)} } } } ${parts}`);
  const ids = Array.from({ length: 10_000 }, (_, i) => `o${100 + i}`);
  const found = await api.data(`{ orders(filter: { id: { in: ${JSON.stringify(ids)} } }) { totalCount } }`);
  expect(found.orders.totalCount).toBe(201);
});

describe.skipIf(!hasPostgres)("under attack", () => {
  const SLOW = { query: "{ orders(filter: { block: { greaterThan: 0 } }) { totalCount } }" };
  const activeStatements = async () => {
    await shop.sql.exec("select pg_stat_clear_snapshot()");
    const waiting = "select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
    return (await shop.sql.query(waiting)).length;
  };
  /** Makes every statement about orders as slow as need be, at no cost to the machine. */
  async function whileOrdersAreSlow(work: () => Promise<void>) {
    await shop.sql.exec("begin; lock table app.orders");
    await work().finally(() => shop.sql.exec("rollback"));
  }

  test("each hostile query is refused, while ordinary ones are answered", async () => {
    const api = await serveShop();
    const fanOut = times(
      40,
      (i) => `fragment F${i} on Account { referrer { ...F${i + 1} } r: referrer { ...F${i + 1} } }`,
    );
    const hostile = [
      ["--query-depth-limit", { query: `{ account(id: "a1") ${nested(40, "{ referrer ", "{ id }", " }")} }` }],
      ["--query-nesting-limit", { query: `{ orders(filter: ${nested(5000, "{ not: ", "{}", " }")}) { totalCount } }` }],
      [
        "--query-nesting-limit",
        `{"query":"query ($f: OrderFilter) { orders(filter: $f) { totalCount } }","variables":{"f":${nested(50_000, '{"not":', "{}", "}")}}}`,
      ],
      ["--query-alias-limit", { query: `{ ${times(3000, (i) => `a${i}: orders { totalCount }`)} }` }],
      ["--query-token-limit", { query: `{ nodeId ${times(100_000, () => "@a")} }` }],
      ["--query-complexity", { query: `{ ${times(20_000, () => "nodeId")} }` }],
      ["--query-depth-limit", { query: `{ account(id: "a1") { ...F0 } } ${fanOut} fragment F40 on Account { id }` }],
      ["--query-max-cost", { query: `{ ${nested(6, "orders { nodes { account { ", "id", " } } }")} }` }],
      ["--query-max-cost", { query: "{ orders(offset: 2000000000) { nodes { id } } }" }],
      ["--query-batch-limit", Array(5000).fill({ query: COUNT })],
      ["--query-max-body-bytes", { query: COUNT + " ".repeat(3_000_000) }],
      ["introspects too much", { query: `{ ${times(200, (i) => `s${i}: __schema { types { fields { name } } }`)} }` }],
      [
        "only one argument",
        { query: `${"\n".repeat(400_000)}{ orders(${times(9000, () => "first: 1")}) { totalCount } }` },
      ],
    ];
    await Promise.all(
      hostile.map(async ([expected, body]) => {
        const [refusal, ordinary] = await Promise.all([api.post(body).then(api.outcome), api.data(COUNT)]);
        expect(refusal.errors[0].message).toContain(expected);
        expect(ordinary).toEqual({ accounts: { totalCount: 5 } });
      }),
    );
  });

  test("a statement that runs too long is ended", async () => {
    const api = await serveShop({ timeoutMs: 300 });
    await whileOrdersAreSlow(async () => {
      const { data, errors } = await api.ask(SLOW.query);
      expect(data).toEqual({ orders: null });
      expect(errors[0].message).toContain("--query-timeout");
    });
  });

  test("slow statements make way for quick ones, and still get their answers", async () => {
    const api = await serveShop({ maxConnections: 3, timeoutMs: 60_000 });
    let slow: Promise<Response>[] = [];
    await whileOrdersAreSlow(async () => {
      slow = Array.from({ length: 5 }, () => api.post(SLOW));
      await until(async () => (await activeStatements()) >= 2);
      for (let i = 0; i < 3; i++) expect(await api.data(COUNT)).toEqual({ accounts: { totalCount: 5 } });
    });
    for (const response of slow)
      expect(await (await response).json()).toEqual({ data: { orders: { totalCount: 300 } } });
  });

  test("the statement of a client that left is cancelled", async () => {
    const api = await serveShop({ timeoutMs: 600_000 });
    await Promise.all(services.splice(0, services.length - 1).map((other) => other.close()));
    await whileOrdersAreSlow(async () => {
      const leaving = new AbortController();
      const request = api.post(SLOW, {}, leaving.signal).catch(() => "left");
      await until(async () => (await activeStatements()) === 1);
      leaving.abort();
      expect(await request).toBe("left");
      await until(async () => (await activeStatements()) === 0);
    });
  });

  test("a full queue gives 503 at once", async () => {
    const api = await serveShop({ maxConnections: 1, maxQueue: 2, timeoutMs: 60_000 });
    await whileOrdersAreSlow(async () => {
      const response = await Promise.race(Array.from({ length: 6 }, () => api.post(SLOW)));
      expect(response.headers.get("retry-after")).toBe("1");
      expect(await api.outcome(response)).toMatchObject({
        status: 503,
        errors: [{ message: expect.stringContaining("--query-queue-limit") }],
      });
    });
  });
});
