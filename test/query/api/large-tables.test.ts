// On tables that are large enough for their statistics to count: the same answers as the plain SQL, from far fewer pages.

import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { readStatistics } from "../../../src/query/statistics.js";
import { hasPostgres } from "../../support/database.js";
import { clientOf, layoutOf, openDatabase } from "./fixture.js";

const layout = layoutOf(`
  type Trade @entity { id: ID!  block: Int! @index  market: Int! @index  size: Int! @index }
  type Holder @entity { id: ID!  funds: Int! @index }
  type Note @entity { id: ID! }`);

describe.skipIf(!hasPostgres)("with statistics", () => {
  let database: Awaited<ReturnType<typeof openDatabase>>;
  let plain: ReturnType<typeof clientOf>;
  let informed: ReturnType<typeof clientOf>;

  beforeAll(async () => {
    database = await openDatabase("postgres");
    await database.createSchema(layout);
    await database.sql.exec(`
      insert into app.trades select md5(i::text), i / 120, i % 40, i * 7919 % 100003, i / 120 from generate_series(1, 120000) i;
      insert into app._history_trades values ('removed', 3, 41, 1, 3, 995);
      -- A version in every fifth block. Every seventh holder is removed at block 500.
      insert into app._history_holders select md5(i::text), b * 600 + i, b, b + 5
        from generate_series(0, 999, 5) b, generate_series(1, 600) i where i % 7 > 0 or b < 500 order by b;
      insert into app.holders select md5(i::text), 600000 + i, 1000 from generate_series(1, 600) i where i % 7 > 0`);
    await database.sql.exec("vacuum analyze");
    await database.sql.exec("set max_parallel_workers_per_gather = 0");
    plain = clientOf(layout, database.run);
    informed = clientOf(layout, database.run, { statistics: await readStatistics(database.sql, layout) });
  }, 120_000);
  afterAll(() => database?.close());

  async function pagesOf(statement, values?) {
    const [row] = await database.sql.query(`explain (analyze, buffers, format json) ${statement}`, values);
    const [{ Plan }] = row["QUERY PLAN"];
    return Plan["Shared Hit Blocks"] + Plan["Shared Read Blocks"];
  }

  function pagesRead(client, query) {
    const { plan, variables } = client.prepare(query);
    return pagesOf(plan.text, plan.bind(variables));
  }

  test.each([
    'trades(blockHeight: "990") { totalCount }',
    'trades(blockHeight: "10", first: 5, orderBy: BLOCK_DESC) { nodes { id } }',
    'trades(blockHeight: "10", last: 5, orderBy: BLOCK_ASC) { nodes { id } }',
    "trades(first: 5, distinct: MARKET) { nodes { id size } }",
    "trades(distinct: MARKET) { totalCount }",
    "trades(first: 5, distinct: SIZE, orderBy: BLOCK_DESC) { nodes { id } }",
    'trades(blockHeight: "500", last: 5, distinct: MARKET) { nodes { id size } }',
    'holders(blockHeight: "100", first: 20, filter: { id: { greaterThan: "8" } }) { nodes { id funds } }',
    'holders(blockHeight: "600", first: 20, offset: 3, orderBy: ID_DESC) { nodes { id funds } }',
    'holders(blockHeight: "100", first: 20, orderBy: FUNDS_DESC) { nodes { id funds } }',
  ])("%s reads under a quarter of the pages", async (field) => {
    const query = `{ ${field} }`;
    expect(await informed.data(query)).toEqual(await plain.data(query));
    expect(await pagesRead(informed, query)).toBeLessThan((await pagesRead(plain, query)) / 4);
  });

  test("a count at an old point leaves the later rows unread", async () => {
    const query = '{ trades(blockHeight: "10") { totalCount } }';
    expect(await informed.data(query)).toEqual({ trades: { totalCount: 11 * 120 } });
    expect(await pagesRead(informed, query)).toBeLessThan(60);
  });

  test("a count of rows with many versions reads only the part of history around the point", async () => {
    const query = '{ holders(blockHeight: "300") { totalCount } }';
    expect(await informed.data(query)).toEqual({ holders: { totalCount: 600 } });
    expect(await pagesRead(informed, query)).toBeLessThan(100);
  });

  test("a list with a bound on its block reads as few pages at an old point as at present", async () => {
    const list = (point) => `{ trades(${point} first: 5, orderBy: [BLOCK_DESC, ID_DESC],
      filter: { block: { lessThanOrEqualTo: 10 } }) { nodes { size } } }`;
    const [old, present] = [list('blockHeight: "10"'), list("")];
    expect(await pagesRead(informed, old)).toBeLessThan((await pagesRead(informed, present)) + 10);
  });

  test("a hot row among quiet ones is found in one step, also by a plan for any id", async () => {
    await database.sql.exec(`
      insert into app._history_notes select * from (
        select i, b, b + 1 from generate_series(1, 6) b, generate_series(1, 4000) i
        union all select 0, b, b + 1 from generate_series(1, 900) b) versions order by md5(versions::text);
      analyze app._history_notes`);
    const { plan, variables } = plain.prepare('{ note(id: "0", blockHeight: "5") { id } }');
    await database.sql.exec(`prepare hot as ${plan.text}; set plan_cache_mode = force_generic_plan`);
    const values = plan.bind(variables).map((value) => `'${value}'`);
    const pages = await pagesOf(`execute hot(${values})`);
    await database.sql.exec("reset plan_cache_mode");
    expect(pages).toBeLessThan(20);
  });

  test("a column is skipped through only while its index is there", async () => {
    expect(await readStatistics(database.sql, layout)).toMatchObject({
      "Trade.market": { repeats: "mostly" },
      "Holder.id": { repeatsInHistory: "often" },
    });
    const [{ indexname }] = await database.sql.query(
      "select indexname from pg_indexes where tablename = 'trades' and indexdef like '%(market%'",
    );
    await database.sql.exec(`drop index app.${indexname}`);
    expect(Object.keys(await readStatistics(database.sql, layout))).not.toContain("Trade.market");
  });
});
