// The SQL of typical queries, kept so that a change for the worse shows in review, and how PostgreSQL plans it.

import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { hasPostgres } from "../../support/database.js";
import { clientOf, layoutOf, MARKET, openDatabase } from "./fixture.js";

const layout = layoutOf(MARKET);
let database: Awaited<ReturnType<typeof openDatabase>>;
const client = clientOf(layout, (text, values) => database.run(text, values));
const cursor = (...list) => btoa(JSON.stringify(list));

const TYPICAL = {
  "by-id": '{ trade(id: "x") { id block amount madeAt hash } }',
  latest:
    "{ trades(first: 20, orderBy: BLOCK_DESC, filter: { block: { lessThan: 9 } }) { nodes { id trader { id funds } } } }",
  nested: '{ trader(id: "x") { funds trades(first: 10, orderBy: BLOCK_DESC) { totalCount nodes { id } } } }',
  "as-of": '{ trader(id: "x", blockHeight: "5") { funds trades(first: 10) { nodes { id trader { tier } } } } }',
  paging: `{ trades(first: 50, orderBy: BLOCK_DESC, after: "${cursor("59b22d", 5, "x")}") {
    nodes { id } pageInfo { hasNextPage hasPreviousPage endCursor } } }`,
  groups: `{ trades(filter: { block: { greaterThan: 1, lessThan: 9 } }) {
    groupedAggregates(groupBy: TRADER_ID, orderBy: SUM_AMOUNT_DESC, first: 10) { keys sum { amount } } } }`,
  "page-as-of": '{ traders(first: 5, blockHeight: "5", filter: { id: { greaterThan: "x" } }) { nodes { id } } }',
  counts: "{ trades { totalCount aggregates { count } } }",
  metadata: "{ _metadata { chain lastProcessedHeight } }",
};

test.each(Object.entries(TYPICAL))("the SQL of %s", async (name, query) => {
  const text = client.prepare(query).plan.text.replace(/\s+/g, " ").replaceAll("(select ", "\n(select ");
  await expect(`-- ${query.replace(/\s+/g, " ")}\n${text.replaceAll(" \n", "\n")}\n`).toMatchFileSnapshot(
    `snapshots/${name}.sql`,
  );
});

test("requests share a plan unless the SQL must differ", () => {
  const query = `query ($first: Int, $block: Int, $tiers: [Tier!], $none: Boolean, $at: String) { trades(first: $first,
    blockHeight: $at, filter: { block: { equalTo: $block, isNull: $none }, trader: { tier: { in: $tiers } } }) { nodes { id } } }`;
  const base = { first: 1, block: 1, tiers: ["GOLD"], none: true, at: "1" };
  const planWith = (change) => client.prepare(query, JSON.parse(JSON.stringify({ ...base, ...change }))).plan;
  expect(planWith({ block: 2, tiers: ["SILVER", "BRONZE"], at: "2" })).toBe(planWith({}));
  for (const change of [{ first: 2 }, { block: undefined }, { none: false }, { at: "9223372036854775807" }]) {
    expect(planWith(change).text).not.toBe(planWith({}).text);
  }
});

describe.skipIf(!hasPostgres)("on large tables, the generic plan", () => {
  beforeAll(async () => {
    database = await openDatabase("postgres");
    await database.createSchema(layout);
    await database.sql.exec(`
      insert into app.traders (id, tier, funds, _block) select i, 'GOLD', i, 9 from generate_series(1, 3000) i;
      insert into app._history_traders (id, tier, funds, _block, _end_block)
        select i, 'GOLD', i, b, b + 1 from generate_series(1, 3000) i, generate_series(1, 3) b;
      insert into app.trades (id, trader_id, block, made_at, _block)
        select md5(i::text), i % 3000, i / 10, now(), i / 10 from generate_series(1, 20000) i;
      analyze; set plan_cache_mode = force_generic_plan`);
  });
  afterAll(() => database?.close());

  test.each(Object.entries(TYPICAL))("of %s finds its rows through index conditions", async (name, query) => {
    const { plan, variables } = client.prepare(query);
    const values = plan.bind(variables).map((value) => `'${value}'`);
    await database.sql.exec(`prepare "${name}" as ${plan.text}`);
    const call = `execute "${name}"${values.length > 0 ? `(${values})` : ""}`;
    const [row] = await database.sql.query(`explain (format json) ${call}`);
    const wholeScans = [];
    JSON.stringify(row, (_, node) => {
      const isLarge = ["traders", "trades", "_history_traders"].includes(node?.["Relation Name"]);
      if (isLarge && !node["Index Cond"] && !node["Recheck Cond"]) wholeScans.push(node);
      return node;
    });
    expect(wholeScans).toEqual([]);
  });
});
