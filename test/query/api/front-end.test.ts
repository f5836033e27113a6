// Standard scalars, the ends of groups, and ordering through two relations.

import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { hasPostgres } from "../../support/database.js";
import { clientOf, layoutOf, MARKET, openDatabase } from "./fixture.js";

const DATES = [
  ["2024-01-31 10:00:00", "2024-01-31T10:00:00.000Z"],
  ["2024-01-31 10:59:00.25", "2024-01-31T10:59:00.250Z"],
  ["2024-01-31 10:30:00.000001", "2024-01-31T10:30:00.000001Z"],
  ["2024-01-31 11:00:00", "2024-01-31T11:00:00.000Z"],
  ["0044-03-15 12:00:00 BC", "-000043-03-15T12:00:00.000Z"],
  ["55000-01-01", "+055000-01-01T00:00:00.000Z"],
];
const ROWS = {
  Trader: [
    { id: "ann", tier: "GOLD", funds: "1", mentorId: "bob" },
    { id: "bob", tier: "GOLD", funds: "9", mentorId: "ann", from: 5 },
    { id: "bob", tier: "GOLD", funds: "0", mentorId: "ann", to: 5 },
  ],
  Trade: [
    ...DATES.map(([madeAt], i) => ({
      ...{ id: "abcdef"[i], traderId: i % 2 ? "bob" : "ann", block: 1, madeAt, price: i + 1 },
      ...(i === 0 && { hash: "\\xdead", size: 1 }),
      ...(i === 1 && { from: 5, size: 2 }),
    })),
    { id: "z", traderId: "ann", block: 1, madeAt: "2024-01-31 10:00:00", price: 70, to: 5 },
  ],
};

describe.each(hasPostgres ? ["postgres", "embedded"] : ["embedded"])("on %s", (kind) => {
  const layout = layoutOf(MARKET);
  let database: Awaited<ReturnType<typeof openDatabase>>;
  const run = (text, values) => database.run(text, values);
  const { data, error } = clientOf({ ...layout, standardScalars: true }, run);

  beforeAll(async () => {
    database = await openDatabase(kind);
    await database.createSchema(layout);
    for (const [entity, versions] of Object.entries(ROWS)) await database.insert(layout, entity, versions);
  });
  afterAll(() => database.close());

  test("a standard date is what JavaScript reads and writes, and finds its row again", async () => {
    const { trades } = await data("{ trades { nodes { id madeAt } } }");
    expect(trades.nodes.map(({ madeAt }) => madeAt)).toEqual(DATES.map(([, standard]) => standard));
    for (const { id, madeAt } of trades.nodes) {
      expect(new Date(madeAt).toISOString()).toBe(madeAt.replace("000001Z", "000Z"));
      const query = "query ($at: Datetime) { trades(filter: { madeAt: { equalTo: $at } }) { nodes { id } } }";
      expect((await data(query, { at: madeAt })).trades.nodes).toEqual([{ id }]);
    }
  });

  test("aggregates and keys have standard scalars, and cursors do not depend on them", async () => {
    const query = `query ($hash: Bytes) { trades(filter: { hash: { equalTo: $hash } }) {
      nodes { hash } aggregates { max { madeAt } } groupedAggregates(groupBy: [HASH, MADE_AT_TRUNCATED_TO_DAY]) { keys }
    } none: trade(id: "b") { hash } }`;
    expect(await data(query, { hash: "0xDEAD" })).toEqual({
      trades: {
        nodes: [{ hash: "0xdead" }],
        aggregates: { max: { madeAt: "2024-01-31T10:00:00.000Z" } },
        groupedAggregates: [{ keys: ["0xdead", "2024-01-31T00:00:00.000Z"] }],
      },
      none: { hash: null },
    });
    expect(await error(query, { hash: "dead" })).toMatch(/filter.hash.equalTo: "dead" is not whole bytes/);
    const cursors = "{ trades(orderBy: [HASH_ASC, MADE_AT_ASC]) { edges { cursor } } }";
    expect(await data(cursors)).toEqual(await clientOf(layout, run).data(cursors));
  });

  test.each([
    [
      undefined,
      [
        [1, 3, 1, 2, "bob"],
        [4, 4, 4, 4, "bob"],
      ],
    ],
    [
      "4",
      [
        [1, 70, 1, 3, "ann"],
        [4, 4, 4, 4, "bob"],
      ],
    ],
  ])("a candle is one query, as of block %s", async (height, candles) => {
    const query = `query ($height: String, $order: [TradesOrderBy!]!) {
      trades(blockHeight: $height, filter: { price: { notIn: [5, 6] } }) {
        groupedAggregates(groupBy: MADE_AT_TRUNCATED_TO_HOUR, orderBy: KEYS_ASC, having: { count: { greaterThan: 0 } }) {
          first(orderBy: $order) { price } max { price } min { price } last(orderBy: $order) { price trader { id } }
        }
      }
    }`;
    const groups = (await data(query, { ...(height && { height }), order: ["MADE_AT_ASC"] })).trades.groupedAggregates;
    expect(
      groups.map(({ first, max, min, last }) => [first.price, max.price, min.price, last.price, last.trader.id]),
    ).toEqual(candles);
  });

  test("the ends of a relation's rows are those of its list, and null without rows", async () => {
    for (const order of [
      "orderBy: SIZE_DESC",
      "orderBy: SIZE_DESC, orderByNull: NULLS_LAST",
      "orderBy: [BLOCK_ASC]",
      "orderBy: [TRADER_BY_TRADER_ID__TRADER_BY_MENTOR_ID__FUNDS_DESC, PRICE_DESC]",
    ]) {
      const list = `trades(${order}) { nodes { id } aggregates { first(${order}) { id } last(${order}) { id } } }`;
      const { traders, trades } = await data(`{ traders { nodes { ${list} } } ${list} }`);
      for (const { nodes, aggregates } of [trades, ...traders.nodes.map((trader) => trader.trades)]) {
        expect(aggregates, order).toEqual({ first: nodes[0], last: nodes.at(-1) });
      }
    }
    const { pools } = await data("{ pools { aggregates { first(orderBy: FEE_ASC) { __typename } } } }");
    expect(pools.aggregates).toEqual({ first: null });
  });

  test("the rows at the ends count towards the cost", async () => {
    const query = `{ trades { groupedAggregates(groupBy: ID) {
      last(orderBy: ID_ASC) { trader { trades { nodes { id } } } }
    } } }`;
    expect(await clientOf(layout, run, { maxCost: 5000 }).error(query)).toMatch(/estimated cost/);
  });
});

test("orderings through two relations are bounded, however entangled the entities", () => {
  const list = (length, make) => Array.from({ length }, (_, i) => make(i)).join(" ");
  const entity = (i) =>
    `type T${i} @entity { id: ID! ${list(8, (j) => `r${j}: T${1 - i} s${j}: String b${j}: Boolean`)} }`;
  const { schema } = clientOf(layoutOf(list(2, entity)), undefined).api;
  const names = schema.getType("T0sOrderBy") ?? schema.getType("T0SOrderBy");
  const distant = names.getValues().filter(({ name }) => name.split("__").length === 3);
  expect(distant.length).toBe(2 * 16 * Math.floor(500 / 16));
});
