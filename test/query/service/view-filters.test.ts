import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { KINDS, openShop, serve } from "./support.js";

const views = {
  "facts.sql": `create view facts as select id, block, block::bigint as big, amount, price, paid, size, array[size] as sizes,
    extra, made_at, made_at at time zone 'UTC' as zoned, made_at::date as day, array[made_at] as times,
    int4send(block) as raw, block as "not" from orders;
    create view repeats as select block / 2 as half from orders;
    create function facts_since(since timestamp) returns setof facts stable language sql
      as $$ select * from facts where made_at >= since $$`,
};

describe.each(KINDS)("a view on %s", (kind) => {
  let shop: Awaited<ReturnType<typeof openShop>>;
  let api: Awaited<ReturnType<typeof serve>>;
  beforeAll(async () => {
    shop = await openShop(kind, { views });
    api = await serve(shop.target);
    await api.refresh();
  });
  afterAll(async () => {
    await api.close();
    await shop.close();
  });

  test.each([
    'madeAt: { greaterThanOrEqualTo: "2024-01-02T03:00:00+02:00", lessThan: "2024-01-03" }',
    'or: [{ amount: { lessThan: "30" } }, { not: { price: { lessThanOrEqualTo: 74 } } }]',
    'id: { startsWithInsensitive: "O01", notIn: ["o011"], includes: "1" }, paid: { equalTo: true }',
    "size: { in: [large] }, block: { lessThan: 9 }, extra: { contains: { rank: 1 } }",
    'id: { includes: "%" }',
    "block: { in: [] }",
    "block: { lessThan: 3 }, price: {}",
  ])("is filtered as its entity is: %s", async (filter) => {
    const list = `(filter: { ${filter} }, orderBy: ID_ASC) { totalCount nodes { id } }`;
    const { facts, orders } = await api.data(`{ facts${list} orders${list} }`);
    expect(facts).toEqual(orders);
    expect(orders.totalCount).toBeLessThan(30);
  });

  test("a range of dates is paged with cursors, and operands may be missing", async () => {
    const query = `query ($from: CalendarDate, $to: Datetime, $id: StringFilter, $block: Int, $after: Cursor) {
      facts(first: 2, after: $after, orderBy: BLOCK_DESC, filter: {
        day: { greaterThan: $from }, zoned: { lessThan: $to }, id: $id, block: { equalTo: $block }
      }) { totalCount nodes { block } pageInfo { endCursor } }
    }`;
    const range = { from: "2024-01-01", to: "2024-01-02T05:00:00+02:00" };
    const { facts } = await api.data(query, range);
    const next = (await api.data(query, { ...range, after: facts.pageInfo.endCursor })).facts;
    expect([facts.totalCount, ...facts.nodes, ...next.nodes]).toEqual([3, { block: 26 }, { block: 25 }, { block: 24 }]);
  });

  test.each(["PAID_DESC", "[DAY_DESC, PAID_ASC]", "NATURAL"])(
    "paging by %s misses no row among ties",
    async (order) => {
      const query = `query ($first: Int, $after: Cursor, $last: Int, $before: Cursor) {
      facts(orderBy: ${order}, first: $first, after: $after, last: $last, before: $before, filter: { block: { lessThan: 31 } }) {
        nodes { id } pageInfo { startCursor endCursor }
      }
    }`;
      const page = async (variables) => (await api.data(query, variables)).facts;
      const [all, one] = [await page({}), await page({ first: 10 })];
      const two = await page({ first: 20, after: one.pageInfo.endCursor });
      expect([all.nodes.length, ...one.nodes, ...two.nodes]).toEqual([30, ...all.nodes]);
      expect((await page({ last: 10, before: two.pageInfo.startCursor })).nodes).toEqual(one.nodes);
    },
  );

  test("a cursor that could skip a repeated row is refused", async () => {
    const query =
      "query ($after: Cursor) { repeats(orderBy: HALF_ASC, first: 1, after: $after) { edges { cursor node { half } } } }";
    const [single] = (await api.data(query)).repeats.edges;
    const [repeated] = (await api.data(query, { after: single.cursor })).repeats.edges;
    expect([single.node, repeated.node]).toEqual([{ half: 0 }, { half: 1 }]);
    expect((await api.ask(query, { after: repeated.cursor })).errors[0].message).toMatch(/row is repeated/);
  });

  test.each([
    ["block: { equalTo: null }", /filter.block.equalTo is null/],
    ["and: [{ block: null }]", /filter.and.0.block is null/],
    ['madeAt: { lessThan: "soon" }', /"soon" is not a date/],
    ['amount: { in: ["lots"] }', /"lots" is not a decimal/],
  ])("refuses %s", async (filter, message) => {
    const { data, errors } = await api.ask(`{ facts(filter: { ${filter} }) { totalCount } }`);
    expect([data, errors[0].extensions.code]).toEqual([{ facts: null }, "BAD_USER_INPUT"]);
    expect(errors[0].message).toMatch(message);
  });

  test("standard scalars reach views and REST while the service runs, and the rows stay", async () => {
    const query = `query ($raw: Bytes) { factsSince(since: "2024-01-01T03:00+02:00", filter: { raw: { equalTo: $raw } }) {
      nodes { madeAt zoned times day raw }
    } }`;
    await shop.prepare({ views, scalars: "standard" });
    await api.refresh();
    const at = "2024-01-01T01:00:00.000Z";
    expect((await api.data(query, { raw: "0x00000001" })).factsSince.nodes).toEqual([
      { madeAt: at, zoned: at, times: [at], day: "2024-01-01", raw: "0x00000001" },
    ]);
    expect((await api.get("/api/rest/order/o001")).order.madeAt).toBe(at);
    await shop.prepare({ views });
    await api.refresh();
    expect((await api.get("/api/rest/order/o001")).order.madeAt).toBe("2024-01-01T01:00:00");
  });
});
