// Bad values, and requests that ask for too much.

import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { hasPostgres } from "../../support/database.js";
import { clientOf, layoutOf, MARKET, openDatabase } from "./fixture.js";

const layout = layoutOf(MARKET);
let database: Awaited<ReturnType<typeof openDatabase>>;
const run = (text, values) => database.run(text, values);
const { ask, data, error } = clientOf(layout, run);
const range = (length, make) => Array.from({ length }, (_, i) => make(i));

beforeAll(async () => {
  database = await openDatabase(hasPostgres ? "postgres" : "embedded");
  await database.createSchema(layout);
  await database.insert(layout, "Trader", [{ id: "ann", tier: "GOLD", funds: "1" }]);
  const trades = range(120, (i) => ({ id: `t${i}`, traderId: "ann", block: i, madeAt: "2024-01-01" }));
  await database.insert(layout, "Trade", trades);
});
afterAll(() => database?.close());

describe("a bad value fails its own field, and says why", () => {
  const list = (args) => `trades(${args}) { totalCount }`;
  const filter = (text) => list(`filter: { ${text} }`);

  test.each([
    [String.raw`trade(id: "a\u0000") { id }`, 'id: "a\\u0000" has a NUL character'],
    [filter(String.raw`id: { in: ["\u0000"] }`), "filter.id.in:"],
    [filter(String.raw`extra: { contains: { note: "\u0000" } }`), "stored JSON cannot hold"],
    [filter(String.raw`id: { like: "a\\" }`), "ends in a backslash"],
    [filter('amount: { equalTo: "0x10" }'), 'filter.amount.equalTo: "0x10" is not a decimal number'],
    [filter('amount: { equalTo: "1e999999" }'), "is not a decimal number"],
    [filter('hash: { equalTo: "0xabc" }'), "is not whole bytes in hex"],
    [filter('madeAt: { lessThan: "2023-02-29" }'), "is not a date"],
    [filter('madeAt: { lessThan: "yesterday" }'), "is not a date"],
    [filter("size: { equalTo: null }"), "filter.size.equalTo is null"],
    [filter("pool: null"), "filter.pool is null"],
    [list("first: 1, last: 1"), "not both"],
    [list("last: 1, offset: 1"), "offset: It cannot be used with `last`"],
    [list("last: -1"), "last: It cannot be negative"],
    [list("offset: -1"), "offset: It cannot be negative"],
    [list('before: "nonsense"'), "before: It is not a cursor"],
    [list('blockHeight: "1.5"'), "is not an integer"],
    [list('blockHeight: "99999999999999999999"'), "is not an integer"],
    [`poolByNodeId(nodeId: "${btoa('["pools","seven"]')}") { id }`, "nodeId: It is not a node id"],
    [`searchBadges(search: "${"a ".repeat(600)}") { totalCount }`, "longer than 1000 characters"],
    [
      'trades { groupedAggregates(groupBy: ID, having: { sum: { madeAt: { lessThan: "2024-01-01" } } }) { keys } }',
      "no sum of madeAt",
    ],
    ['trader(id: "ann") { trades(offset: 1, after: "?") { totalCount } }', "after: It is not a cursor"],
  ])("%s", async (field, message) => {
    expect(
      await ask(`{ before: trade(id: "t1") { id } bad: ${field} query { trade(id: "t2") { id } } }`),
    ).toMatchObject({
      data: { before: { id: "t1" }, bad: null, query: { trade: { id: "t2" } } },
      errors: [{ message: expect.stringContaining(message), path: ["bad"], extensions: { code: "BAD_USER_INPUT" } }],
    });
  });

  test("a cursor of another ordering, or one that was edited, is refused by a plan that a good one made", async () => {
    const query =
      "query ($order: [TradesOrderBy!], $after: Cursor) { trades(orderBy: $order, after: $after, first: 1) { edges { cursor } } }";
    const [{ cursor }] = (await data(query, { order: "BLOCK_ASC" })).trades.edges;
    const [purpose, , id] = JSON.parse(atob(cursor));
    expect(await error(query, { order: "BLOCK_ASC", after: cursor })).toBeUndefined();
    expect(await error(query, { order: "SIZE_ASC", after: cursor })).toMatch(/not a cursor/);
    for (const block of ["1", 2 ** 31, null, {}]) {
      const after = btoa(JSON.stringify([purpose, block, id]));
      expect(await error(query, { order: "BLOCK_ASC", after })).toMatch(/not a cursor/);
    }
  });

  test("a refused value does not spoil the plan for the next request", async () => {
    const query = "query ($id: String!) { trade(id: $id) { block } }";
    expect(await error(query, { id: "\0" })).toMatch(/NUL/);
    expect(await data(query, { id: "t3" })).toEqual({ trade: { block: 3 } });
  });
});

describe("a page that the limit cuts says so", () => {
  const page = "{ nodes { id } pageInfo { hasNextPage truncated } }";

  test.each(["", "(first: 1000)"])("trades%s", async (args) => {
    const answer = await ask(`{ traders ${page} trader(id: "ann") { all: trades${args} ${page} } }`);
    expect(answer.data.trader.all.nodes).toHaveLength(100);
    expect(answer.data.trader.all.pageInfo).toEqual({ hasNextPage: true, truncated: true });
    expect(answer.data.traders.pageInfo).toEqual({ hasNextPage: false, truncated: false });
    expect(answer.extensions).toEqual({
      truncated: [{ path: ["trader", "all"], limit: 100, message: expect.stringContaining("--query-limit") }],
    });
  });

  test.each(["first: 100", "first: 1000, offset: 20"])("but not trades(%s)", async (args) => {
    const answer = await ask(`{ trades(${args}) ${page} }`);
    expect(answer.data.trades.pageInfo.truncated).toBe(false);
    expect(answer.extensions).toBeUndefined();
  });

  test("--unsafe removes the default size, but not the largest", async () => {
    const { all, asked } = await clientOf(layout, run, { unsafe: true }).data(
      `{ all: trades ${page} asked: trades(first: 110) ${page} }`,
    );
    expect([all.nodes.length, asked.nodes.length]).toEqual([120, 100]);
  });
});

describe("a request that asks for too much is refused before the database hears of it", () => {
  const offline = clientOf(layout, () => expect.unreachable());
  const nested = (levels, inner = "id") =>
    levels === 0 ? inner : `trades { nodes { trader { ${nested(levels - 1, inner)} } } }`;
  const doubling = range(
    11,
    (i) => `fragment F${i} on Trader { a: mentor { ...F${i + 1} } b: mentor { ...F${i + 1} } }`,
  );
  const counts = range(900, (i) => `c${i}: totalCount`);
  const deepFilter = range(150, (i) => i).reduce((not) => ({ not }), {});

  test.each([
    [
      "lists within lists",
      `{ trader(id: "ann") { ${nested(4)} } }`,
      {},
      /cost .* the limit is 2000000.*--query-max-cost/,
    ],
    [
      "a huge offset",
      "query ($n: Int) { trades(offset: $n) { nodes { id } } }",
      { n: 2e9 },
      /`offset`.*--query-max-cost/,
    ],
    [
      "fragments that double",
      `{ trader(id: "ann") { ...F0 } } ${doubling.join(" ")} fragment F11 on Trader { id }`,
      {},
      /reads of tables/,
    ],
    [
      "a long filter, counted many times",
      `query ($f: TradeFilter) { trades(filter: $f) { ${counts} } }`,
      { f: { or: range(1000, (i) => ({ block: { equalTo: i } })) } },
      /characters of SQL/,
    ],
    [
      "a large variable, used many times",
      `query ($id: String!) { ${range(30, (i) => `t${i}: trade(id: $id) { id }`)} }`,
      { id: "x".repeat(900_000) },
      /characters of values/,
    ],
    [
      "a very deep filter",
      "query ($f: TradeFilter) { trades(filter: $f) { totalCount } }",
      { f: deepFilter },
      /nested more than/,
    ],
  ])("%s", async (_, query, variables, message) => expect(await offline.error(query, variables)).toMatch(message));

  test("a response that is too large is withheld, and is not built to the end", async () => {
    const exact = JSON.stringify((await data("{ trades { nodes { id } } }")).trades).length;
    const limitedTo = (maxResponseBytes) => clientOf(layout, run, { maxResponseBytes, maxCost: 1e12 });
    expect(await limitedTo(exact).error("{ trades(first: 100) { nodes { id } } }")).toBeUndefined();
    expect(await limitedTo(exact - 1).error("{ trades(first: 100) { nodes { id } } }")).toMatch(
      /--query-max-response-bytes/,
    );
    expect(await limitedTo(200).error("{ trades { groupedAggregates(groupBy: ID) { __typename } } }")).toMatch(
      /larger than 200/,
    );
    // In full, this would be ten billion rows.
    expect(await limitedTo(100_000).error(`{ trader(id: "ann") { ${nested(5)} } }`)).toMatch(
      /larger than 100000 bytes/,
    );
  });

  test("a large response within the limit comes whole, each time", async () => {
    const query = `{ trader(id: "ann") { ${nested(2)} } }`;
    const { trader } = await data(query);
    expect(trader.trades.nodes.flatMap((node) => node.trader.trades.nodes)).toHaveLength(10_000);
    const tight = clientOf(layout, run, { maxResponseBytes: JSON.stringify(trader).length + 1000 });
    expect(await tight.data(query)).toEqual({ trader });
  });
});
