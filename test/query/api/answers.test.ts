// What the random queries leave out: odd values, tokens, search, metadata and the limits of history.

import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { writeMetadata } from "../../../src/database/bookkeeping.js";
import { hasPostgres } from "../../support/database.js";
import { clientOf, layoutOf, MARKET, openDatabase } from "./fixture.js";

const HUGE = (2n ** 256n - 1n).toString();
const trade = (id, more) => ({ id, traderId: "ann", block: 1, madeAt: "2024-01-01", ...more });
const ROWS = {
  Trader: [
    { id: "ann", name: 'line\nbreak\t"é" \\ 🦊', tier: "GOLD", funds: HUGE, from: 5 },
    { id: "ann", name: "before", tier: "SILVER", funds: "1", from: 2, to: 5 },
    { id: "gone", name: "last words", tier: "BRONZE", funds: "0", from: 3, to: 4 },
  ],
  Pool: [
    { id: 7, fee: 1.5e300 },
    { id: 8, fee: "NaN" },
  ],
  Trade: [
    trade("a", { madeAt: "2024-01-31 23:59:30.25", hash: "\\xdead", tiers: ["GOLD", "BRONZE"], size: 1, price: 1 }),
    trade("b", { madeAt: "2024-02-01 00:00:00", extra: { note: "x", rank: 2 }, tiers: [], size: 2, price: 2 }),
    trade("c", { madeAt: "2024-02-05 00:00:59", extra: { rank: 3 }, tiers: ["SILVER"], size: 6, price: 6 }),
    trade("d", { madeAt: "0044-03-15 12:00:00 BC" }),
    trade("e", { madeAt: "55000-01-01" }),
  ],
  Badge: [
    { id: "1", traderId: "ann", motto: "Whales move orders quickly" },
    { id: "2", traderId: "bob", motto: "The android's quick whale" },
    { id: "3", traderId: "cat", motto: "Bridges burn", to: 9 },
  ],
};
const ids = ({ nodes }) => nodes.map(({ id }) => id).join("");

describe.each(hasPostgres ? ["postgres", "embedded"] : ["embedded"])("on %s", (kind) => {
  const layout = layoutOf(MARKET, { schema: "it's $1" });
  const timed = layoutOf(MARKET, { schema: "timed", history: "time", chains: ["1", "o'p"] });
  let database: Awaited<ReturnType<typeof openDatabase>>;
  const run = (text, values) => database.run(text, values);
  const { ask, data, error, ordinary } = clientOf(layout, run);
  const timedClient = clientOf(timed, run);
  const matching = async (filter) => ids((await data(`{ trades(filter: { ${filter} }) { nodes { id } } }`)).trades);

  beforeAll(async () => {
    database = await openDatabase(kind);
    for (const each of [layout, timed]) await database.createSchema(each);
    for (const [entity, versions] of Object.entries(ROWS)) await database.insert(layout, entity, versions);
  });
  afterAll(() => database?.close());

  test("values come out whole", async () => {
    expect(
      await data(`{ trader(id: "ann") { name funds } pool(id: 7) { fee }
        a: trade(id: "a") { madeAt hash tiers extra } b: trade(id: "b") { madeAt hash tiers extra } }`),
    ).toEqual({
      trader: { name: ROWS.Trader[0].name, funds: HUGE },
      pool: { fee: 1.5e300 },
      a: { madeAt: "2024-01-31T23:59:30.25", hash: "\\xdead", tiers: ["GOLD", "BRONZE"], extra: null },
      b: { madeAt: "2024-02-01T00:00:00", hash: null, tiers: [], extra: { note: "x", rank: 2 } },
    });
    expect(await error("{ pool(id: 8) { fee } }")).toMatch(/Float cannot represent/);
  });

  test.each([
    ['hash: { equalTo: "0xDEAD" }', "a"],
    [String.raw`hash: { in: ["\\xdead", "0x"] }`, "a"],
    ['madeAt: { equalTo: "2024-02-01T08:00:00+08:00" }', "b"],
    ['madeAt: { equalTo: "2024-01-31T18:29:30.250-0530" }', "a"],
    ['madeAt: { greaterThan: "2024-02-01", lessThan: "2024-02-05 00:01Z" }', "c"],
    ['madeAt: { in: ["2024/02/01", "Mon, 05 Feb 2024 00:00:59 GMT"] }', "bc"],
    ['madeAt: { equalTo: "20240201" }', "b"],
    ["extra: { contains: { rank: 2 } }", "b"],
    ["extra: { containedBy: { rank: 3, more: true } }", "c"],
    ['extra: { containsKey: "note" }', "b"],
    ['extra: { containsAllKeys: ["note", "rank"] }', "b"],
    ['extra: { containsAnyKeys: ["note", "rank"] }', "bc"],
    ['extra: { in: [{ rank: 3 }, "x"] }', "c"],
    ["tiers: { contains: [GOLD] }", "a"],
    ["tiers: { containedBy: [SILVER, null] }", "bc"],
    ["tiers: { overlaps: [SILVER, BRONZE] }", "ac"],
    ["tiers: { equalTo: [] }", "b"],
    ["tiers: { anyLessThan: SILVER }", "a"],
    ["tiers: { anyGreaterThanOrEqualTo: SILVER }", "ac"],
    ["tiers: { anyNotEqualTo: SILVER }", "a"],
    ["id: {}, trader: {}, or: [], not: {}", "abcde"],
    ['or: [{ size: {} }, { id: { equalTo: "b" } }]', "b"],
  ])("the filter %s", async (filter, expected) => expect(await matching(filter)).toBe(expected));

  test("variables stand anywhere, and one that is not given leaves its operator out", async () => {
    const query = `query ($a: String! = "a", $b: String!, $rank: JSON, $size: Int, $filter: TradeFilter) {
      listed: trades(filter: { id: { in: [$a, $b] }, size: { lessThan: $size } }) { nodes { id } }
      inside: trades(filter: { extra: { contains: { rank: $rank } } }) { nodes { id } }
      whole: trades(filter: $filter) { nodes { id } } }`;
    const answer = async (variables) => Object.values(await data(query, variables)).map(ids);
    expect(await answer({ b: "b", rank: 2, filter: null })).toEqual(["ab", "b", "abcde"]);
    expect(await answer({ b: "c", rank: 3, filter: null })).toEqual(["ac", "c", "abcde"]);
    expect(await answer({ b: "c", rank: 3, size: 5, filter: {} })).toEqual(["a", "c", "abcde"]);
  });

  test("the blank values that front ends start with mean nothing", async () => {
    const query = `query ($after: Cursor, $offset: Int) { trades(after: $after, last: 2, offset: $offset) { nodes { id }
      groupedAggregates(groupBy: BLOCK, having: { sum: null, OR: null }) { count } } _metadata(chainId: "") { __typename } }`;
    const { trades } = await data(query, { after: "", offset: 0 });
    expect([ids(trades), trades.groupedAggregates]).toEqual(["de", [{ count: 5 }]]);
    expect(await error(query, { after: "", offset: 1 })).toMatch(/cannot be used with `last`/);
    expect(await error(query, { after: "?", offset: 0 })).toMatch(/not a cursor/);
  });

  test.each(["MADE_AT", "HASH", "TIERS", "EXTRA", "PRICE"])("cursors by %s visit each row once", async (column) => {
    const query = `query ($after: Cursor, $first: Int) { trades(orderBy: ${column}_DESC, first: $first, after: $after) {
      nodes { id } pageInfo { endCursor } } }`;
    let [seen, after] = ["", null];
    for (const _ of ROWS.Trade) {
      const { trades } = await data(query, { after, first: 1 });
      [seen, after] = [seen + ids(trades), trades.pageInfo.endCursor];
    }
    expect(seen).toBe(ids((await data(query)).trades));
  });

  test("averages, spreads, buckets and the top groups", async () => {
    const buckets = ["MINUTE", "WEEK", "MONTH"].map(
      (unit) =>
        `${unit}: groupedAggregates(groupBy: MADE_AT_TRUNCATED_TO_${unit}, orderBy: [COUNT_DESC, KEYS_DESC], first: 1) { keys count }`,
    );
    const { trades } = await data(`{ trades(filter: { size: { isNull: false } }) { ${buckets.join(" ")}
      whole: groupedAggregates(groupBy: []) { keys count }
      aggregates { average { size price } varianceSample { size price } stddevPopulation { amount } max { madeAt } } } }`);
    expect(trades).toEqual({
      MINUTE: [{ keys: ["2024-02-05 00:00:00"], count: 1 }],
      WEEK: [{ keys: ["2024-01-29 00:00:00"], count: 2 }],
      MONTH: [{ keys: ["2024-02-01 00:00:00"], count: 2 }],
      whole: [{ keys: [], count: 3 }],
      aggregates: {
        average: { size: "3.0000000000000000", price: 3 },
        varianceSample: { size: "7", price: 7 },
        stddevPopulation: { amount: null },
        max: { madeAt: "2024-02-05T00:00:59" },
      },
    });
  });

  test("node ids lead back to rows of each type, and to the root", async () => {
    const { trader, pool, nodeId } = await data('{ nodeId trader(id: "ann") { nodeId } pool(id: 7) { nodeId } }');
    const query = `query ($id: ID!) { node(nodeId: $id) { __typename ... on Node { nodeId }
      ... on Trader { tier } ... on Pool { id } ... on Query { pools { totalCount } } } }`;
    expect((await data(query, { id: trader.nodeId })).node).toEqual({ __typename: "Trader", ...trader, tier: "GOLD" });
    expect((await data(query, { id: pool.nodeId })).node).toEqual({ __typename: "Pool", ...pool, id: 7 });
    expect((await data(query, { id: nodeId })).node).toEqual({ __typename: "Query", nodeId, pools: { totalCount: 2 } });
    expect(await data(`{ poolByNodeId(nodeId: "${pool.nodeId}") { id } }`)).toEqual({ poolByNodeId: { id: 7 } });
    expect(await data(`{ tradeByNodeId(nodeId: "${pool.nodeId}") { id } }`)).toEqual({ tradeByNodeId: null });
    expect(await data(query, { id: "nonsense" })).toEqual({ node: null });
  });

  test("fragments merge, directives apply, and any alias or number of fields works", async () => {
    const long = "x".repeat(300);
    const many = Array.from({ length: 250 }, (_, i) => `f${i}`);
    const query = `query ($brief: Boolean!) { __typename query { query { ...Root } } }
      fragment Root on Query { pool(id: 7) { ...Id fee @skip(if: $brief) } pool(id: 7) { ... @include(if: $brief) { open } }
        trade(id: "a") { ${long}1: id ${long}2: size __proto__: block ${many.map((name) => `${name}: id`)} }
        nothing: trades { nodes { id @skip(if: true) } } }
      fragment Id on Pool { id }`;
    const brief = (await data(query, { brief: true })).query.query;
    expect(brief.pool).toEqual({ id: 7, open: null });
    expect(Object.entries(brief.trade)).toEqual([
      ...[
        [`${long}1`, "a"],
        [`${long}2`, 1],
        ["__proto__", 1],
      ],
      ...many.map((name) => [name, "a"]),
    ]);
    expect(brief.nothing.nodes).toEqual([{}, {}, {}, {}, {}]);
    expect((await data(query, { brief: false })).query.query.pool).toEqual({ id: 7, fee: 1.5e300 });
  });

  test("introspection shares a request with rows", async () => {
    expect(await ordinary('{ __type(name: "Tier") { kind } pool(id: 7) { id } }')).toEqual({
      data: { __type: { kind: "ENUM" }, pool: { id: 7 } },
    });
  });

  const SEARCH =
    "query ($text: String, $at: String) { searchBadges(search: $text, blockHeight: $at) { nodes { id } } }";

  test.each([
    ["whales", "12"],
    ["whale orders", "1"],
    ["whale android", "2"],
    ["orders or bridge", "13"],
    ["whale -orders", "2"],
    ["(burn | android) & !bridge", "2"],
    ["andr*", "2"],
    ['"move orders"', "1"],
    ['"orders move"', ""],
    ['whale -"move orders"', "2"],
    ["the", ""],
    ["", ""],
    [null, ""],
  ])("a search for %s", async (text, expected) => {
    expect(ids((await data(SEARCH, { text, at: "8" })).searchBadges)).toBe(expected);
  });

  test("no punctuation makes a search fail", async () => {
    const piece = fc.constantFrom(..."\\'\"()[]<>-!&|,:*+ é", "or", "whale", "<->", ":*");
    for (const text of fc.sample(fc.string({ unit: piece, maxLength: 9 }), { seed: 1, numRuns: 200 })) {
      expect(await error(SEARCH, { text }), text).toBeUndefined();
    }
  });

  test("a height that is not indexed, or no longer kept, fails its own root field", async () => {
    const query = `query ($at: String) { pools { totalCount } trader(id: "ann") { trades(blockHeight: $at) { totalCount } } }`;
    expect(await ask(query, { at: "1001" })).toMatchObject({
      data: { pools: { totalCount: 2 }, trader: null },
      errors: [{ message: "Block 1001 is not indexed yet. The newest is 1000.", path: ["trader"] }],
    });
    expect(await error(query, { at: "1000" })).toBeUndefined();
    expect((await data(query, { at: null })).trader.trades.totalCount).toBe(0);
    expect((await data(query, { at: "9223372036854775807" })).trader.trades.totalCount).toBe(5);
    await database.sql.exec(`update "${layout.schema}"._log set history_from = 3`);
    expect(await error(query, { at: "2" })).toBe("History is no longer kept for block 2. The oldest is 3.");
    expect(await error(query, { at: "3" })).toBeUndefined();
  });

  async function setChain(progress, time, lease?) {
    await database.sql.exec("delete from timed._leases; update timed._chains set progress = 'ended'");
    await database.sql.query("update timed._chains set progress = $1, time = $2 where ordinal = 1", [progress, time]);
    if (!lease) return;
    await database.sql.query(
      `insert into timed._leases (chain_id, expires_at, session_name, status)
       values ('o''p', now() + $1::text::interval, '', $2::text::json)`,
      [lease.left, JSON.stringify(lease.status ?? null)],
    );
  }

  test.each([
    ["behind", 2001, undefined, true],
    ["behind", 2000, { left: "1 hour" }, false],
    ["head", 2000, undefined, true],
    ["head", 1999, { left: "1 hour", status: { healthy: false } }, false],
    ["behind", 1999, { left: "1 hour" }, false],
    ["behind", null, { left: "1 hour" }, false],
    ["head", 1999, { left: "1 hour" }, true],
    ["head", 1999, { left: "-1 second" }, false],
    ["head", 1999, undefined, false],
    ["ended", 1999, undefined, true],
  ])("time 2000, with a chain that is %s at %s and the lease %o", async (progress, time, lease, answers) => {
    await setChain(progress, time, lease);
    const message = await timedClient.error('{ pools(timestamp: "2000") { totalCount } }');
    expect(message).toEqual(answers ? undefined : expect.stringContaining("Chain o'p has not been indexed up to"));
  });

  test.each([
    [
      "head",
      { left: "1 hour", status: { healthy: true } },
      { indexerHealthy: true, waitingFor: null, lastError: null },
    ],
    [
      "head",
      { left: "1 hour", status: { healthy: false, waitingFor: "RPC" } },
      { indexerHealthy: false, waitingFor: "RPC" },
    ],
    ["head", { left: "-1 second", status: { healthy: true, error: "Oh" } }, { indexerHealthy: false, lastError: "Oh" }],
    ["behind", undefined, { indexerHealthy: false }],
    ["ended", { left: "-1 second", status: { healthy: true } }, { indexerHealthy: true }],
  ])("the health of a chain that is %s with the lease %o", async (progress, lease, expected) => {
    await setChain(progress, 0, lease);
    await writeMetadata(database.sql, timed, "o'p", { indexerHealthy: true });
    const { _metadata } = await timedClient.data(
      `{ _metadata(chainId: "o'p") { indexerHealthy waitingFor lastError } }`,
    );
    expect(_metadata).toMatchObject(expected);
  });

  test("metadata, by chain and as a list", async () => {
    const stored = { chain: "1", startHeight: 4, lastProcessedTimestamp: 1700000000123, deployments: '{"4":"here"}' };
    await writeMetadata(database.sql, timed, "1", stored);
    await writeMetadata(database.sql, timed, "o'p", { chain: "o'p" });
    await database.sql.exec(`insert into timed._sources (chain_id, start_block, template, args)
      values ('1', 9, 'Pair', '{"address":"0x1"}'), ('1', 8, 'All', null)`);
    const fields = `${Object.keys(stored)} targetHeight queryNodeVersion dynamicDatasources rowCountEstimate { table estimate }`;
    expect((await timedClient.data(`{ _metadata { ${fields} } }`))._metadata).toEqual({
      ...{ ...stored, lastProcessedTimestamp: "1700000000123", deployments: { 4: "here" } },
      ...{ targetHeight: null, queryNodeVersion: "1.2.3" },
      dynamicDatasources: [
        { templateName: "All", startBlock: 8 },
        { templateName: "Pair", args: { address: "0x1" }, startBlock: 9 },
      ],
      rowCountEstimate: ["badges", "pools", "traders", "trades"].map((table) => ({
        table,
        estimate: expect.any(Number),
      })),
    });
    const query = "query ($id: String) { _metadata(chainId: $id) { chain } _metadatas { totalCount nodes { chain } } }";
    const nodes = [{ chain: "1" }, { chain: "o'p" }];
    for (const node of nodes) {
      expect(await timedClient.data(query, { id: node.chain })).toEqual({
        _metadata: node,
        _metadatas: { totalCount: 2, nodes },
      });
    }
    expect(await timedClient.error(query, { id: "5" })).toMatch(/No chain "5" is indexed here. There are: 1, o'p/);
  });
});
