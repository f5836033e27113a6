import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { dropUserSql, installUserSql } from "../../../src/database/user-sql.js";
import { KINDS, openShop, serve } from "./support.js";

const views = {
  "sql/views/10_big_days.sql": "create view big_days as select day from daily_totals where total > 60000",
  "sql/views/2_totals.sql": `\uFEFF-- Saved on Windows.\r
    create view daily_totals as\r
    select made_at::date as day, size, count(*)::int as order_count, sum(amount) as total, max(made_at) as last_at\r
    from orders group by 1, 2;\r
    create view order_blocks as select id, block from orders order by block;`,
  "sql/views/functions.sql": `
    create type span as (low int, high int);
    create function block_span(buyer text) returns span stable language sql
      as $$ select min(block), max(block) from orders where account_id = buyer $$;
    create function orders_above(least_amount numeric) returns setof orders stable language sql
      as $$ select * from orders where amount > least_amount order by id $$;
    create function erase() returns int volatile language sql as $$ delete from orders; select 1 $$;
    create function sneaky() returns int stable language sql as $$ select erase() $$;
    create function picky() returns int stable language plpgsql as $$ begin raise exception 'Ask nicely.'; end $$;
    create view spelled as select 'É' || id as name from accounts;
    create view accounts_edges as select 1 as one;`,
};
const namedQueries = {
  "graphql/orders.graphql": `
    query OrdersOf($account: String!, $first: Int = 2, $paid: Boolean, $blocks: [Int!], $least: BigFloat) {
      orders(first: $first, filter: {
        accountId: { equalTo: $account }, paid: { equalTo: $paid }, block: { in: $blocks }, amount: { greaterThan: $least }
      }) { nodes { ...Brief } }
    }
    query Filtered($filter: OrderFilter) { orders(filter: $filter) { totalCount } }`,
  "graphql/fragments.graphql": "fragment Brief on Order { id }",
  "graphql/day-count.graphql": "\uFEFF{ dailyTotals { totalCount } }",
  "graphql/twice.graphql": "query Twice { orders { totalCount } } query Twice { accounts { totalCount } }",
  "graphql/broken.graphql": "\nquery {",
};

describe.each(KINDS)("the project's own SQL and queries on %s", (kind) => {
  let shop: Awaited<ReturnType<typeof openShop>>;
  let api: Awaited<ReturnType<typeof serve>>;
  beforeAll(async () => {
    shop = await openShop(kind, { views, namedQueries });
    api = await serve(shop.target);
    await api.refresh();
  });
  afterAll(async () => {
    await api.close();
    await shop.close();
  });

  test("a view's insensitive filters know letters beyond ASCII", async () => {
    const filter = '{ name: { includesInsensitive: "éA", greaterThan: "Éa4" } }';
    expect((await api.data(`{ spelled(filter: ${filter}) { nodes { name } } }`)).spelled.nodes).toEqual([
      { name: "Éa5" },
    ]);
  });

  test("a view is queried beside entities, with variables, aliases and fragments", async () => {
    const query = `query ($size: Size, $day: CalendarDate, $id: String!) {
      account(id: $id) { id }
      days: dailyTotals(first: 1, orderBy: TOTAL_DESC, condition: { size: $size, day: $day }) {
        totalCount more: pageInfo { next: hasNextPage } nodes { __typename ...Day }
      }
    }
    fragment Day on DailyTotal { day size n: orderCount total lastAt }`;
    expect(await api.data(query, { size: "large", day: "2024-01-02", id: "a1" })).toEqual({
      account: { id: "a1" },
      days: {
        totalCount: 1,
        more: { next: false },
        nodes: [
          {
            __typename: "DailyTotal",
            day: "2024-01-02",
            size: "large",
            n: 12,
            total: "4320",
            lastAt: expect.stringMatching(/^2024-01-02T23:00:00/),
          },
        ],
      },
    });
  });

  test("a view's page is held to the limit, and goes on from its cursor", async () => {
    const query =
      "query ($first: Int, $after: Cursor) { orderBlocks(first: $first, after: $after) { nodes { block } pageInfo { endCursor } } }";
    const { data, extensions } = await api.ask(query, { first: 250 });
    expect(data.orderBlocks.nodes).toHaveLength(100);
    expect(extensions.truncated).toMatchObject([{ path: ["orderBlocks"], limit: 100 }]);
    const next = await api.data(query, { first: 1, after: data.orderBlocks.pageInfo.endCursor });
    expect(next.orderBlocks.nodes).toEqual([{ block: 101 }]);
    expect((await api.data(query)).orderBlocks.nodes).toHaveLength(100);
    expect((await api.ask(query, { first: -1 })).errors).toHaveLength(1);
    expect((await api.ask(query, { after: "nonsense" })).errors[0].message).toMatch(/cursor/i);
  });

  test("every page that was cut is noted under its whole path, whether of a view or an entity", async () => {
    const query = "{ query { orderBlocks { nodes { id } } } orders { nodes { id } } }";
    // Once PostGraphile has its plan, the view may be answered before the entity.
    for (const _time of [1, 2]) {
      const { extensions } = await (await api.post({ query })).json();
      expect(extensions.truncated.map(({ path }) => path.join(".")).sort()).toEqual(["orders", "query.orderBlocks"]);
    }
  });

  test("stable functions are fields, and find the schema's tables", async () => {
    expect(
      await api.data('{ blockSpan(buyer: "a2") { low high } ordersAbove(leastAmount: "2990") { nodes { id size } } }'),
    ).toEqual({
      blockSpan: { low: 1, high: 296 },
      ordersAbove: { nodes: [{ id: "o300", size: "SMALL" }] },
    });
  });

  test("nothing can be written, and nothing else of the schema is shown", async () => {
    const { __schema } = await api.data("{ __schema { mutationType { name } types { name fields { name } } } }");
    expect(__schema.mutationType).toBeNull();
    expect(JSON.stringify(__schema)).not.toMatch(/erase|lease|rollback|"_block"/i);
    const { data, errors } = await api.ask("{ sneaky accounts { totalCount } bigDays { totalCount } }");
    expect(errors.map(({ path, message }) => [path, message])).toEqual([
      [["sneaky"], "Unexpected error. The service's log has the cause."],
    ]);
    expect(data).toEqual({ sneaky: null, accounts: { totalCount: 5 }, bigDays: { totalCount: 0 } });
    expect(await api.data("{ orders { totalCount } }")).toEqual({ orders: { totalCount: 300 } });
  });

  test("a function's own exception reaches the client", async () => {
    expect((await api.ask("{ picky }")).errors).toMatchObject([{ message: "Ask nicely.", path: ["picky"] }]);
  });

  test("a view whose name is taken is left out, and the log says so", () => {
    expect(api.logged.join()).toMatch(/accounts_edges.*left out.*AccountsEdge/);
  });

  test("REST gives an entity by id", async () => {
    const account = { id: "a2", balance: "200000000000000000000", referrerId: "a1" };
    for (const path of ["account/a2", "Account/a2", "accounts/a%32", "account?id=a2"]) {
      expect(await api.get(`/api/rest/${path}`)).toMatchObject({ status: 200, account });
    }
    expect((await api.get("/api/rest/account/nobody")).status).toBe(404);
    expect((await api.get("/api/rest/nothing/1")).status).toBe(404);
    expect((await api.get("/api/rest/account/%zz")).status).toBe(400);
  });

  test("REST gives a named query, with variables read by their types", async () => {
    const ids = async (search) => (await api.get(`/api/rest/orders_of?${search}`)).orders.nodes.map(({ id }) => id);
    expect(await ids("account=a2")).toEqual(["o001", "o006"]);
    expect(await ids("account=a2&first=1&paid=True&least=60")).toEqual(["o016"]);
    expect(await ids("account=a2&blocks=11&blocks=21")).toEqual(["o011", "o021"]);
    expect(await ids("account=a2&blocks=[26]")).toEqual(["o026"]);
    expect(await ids("account=12")).toEqual([]);
    expect((await api.get('/api/rest/filtered?filter={"block":{"lessThan":4}}')).orders).toEqual({ totalCount: 3 });
    expect((await api.get("/api/rest/day-count")).dailyTotals).toEqual({ totalCount: 26 });
    const posted = await fetch(`${api.url}/api/rest/OrdersOf?first=1`, { method: "POST", body: '{"account":"a3"}' });
    expect(await posted.json()).toEqual({ orders: { nodes: [{ id: "o002" }] } });
  });

  test.each([
    ["account=a2&first=", "Int cannot represent"],
    ["account=a2&frist=1", 'no variable "frist". It takes: account, first'],
    ["account=a2&account=a3", "more than once"],
    ["", '"$account" of required type'],
  ])("REST refuses ?%s", async (search, message) => {
    const { status, errors } = await api.get(`/api/rest/OrdersOf?${search}`);
    expect([status, errors[0].message]).toEqual([400, expect.stringContaining(message)]);
  });

  test("REST lists its endpoints, and logs a file that cannot be read", async () => {
    const paths = (await api.get("/api/rest/")).endpoints.map(({ path }) => path.slice("/api/rest/".length));
    expect(paths.sort()).toEqual(["Filtered", "OrdersOf", "Twice", "account/{id}", "day_count", "order/{id}"]);
    expect(api.logged.join()).toContain("graphql/broken.graphql, line 2");
  });

  test("of two named queries with one name the later is served, and the log says so", async () => {
    expect((await api.get("/api/rest/twice")).accounts).toEqual({ totalCount: 5 });
    expect(api.logged.join()).toContain("Two named queries are called Twice");
  });

  const install = (files) => shop.sql.transaction((sql) => installUserSql(sql, { schema: "app" }, files));
  const viewNames = async () =>
    (await shop.sql.query("select viewname from pg_views where schemaname = 'app' order by 1")).map(
      (row) => row.viewname,
    );

  test.each([
    [
      "-- \u{1f600}\u{1f600}\u{1f600}\u{1f600}\u{1f600}\ncreate view a as\nselect\nnothing from orders",
      'line 4: column "nothing" does not exist',
    ],
    [
      "create view a as select ';' as b;\n\n-- again\ncreate view a as select 2;\nselect 1;",
      'line 4: relation "a" already exists',
    ],
    [
      "\ncreate function f() returns int stable language sql as $$\n  select 1;\n  select nope\n$$;",
      'line 4: column "nope"',
    ],
    [
      "create view a as select 1;\ncommit;",
      "line 2: EXECUTE of transaction commands is not implemented. Remove begin and commit",
    ],
  ])("an error in a file names its line, and changes nothing (%#)", async (text, message) => {
    await expect(install({ "bad.sql": text })).rejects.toThrow(`bad.sql, ${message}`);
    expect(await viewNames()).toContain("daily_totals");
  });

  test("installing replaces what the files made before, and never what was made by hand", async () => {
    await shop.sql.exec("create view app.by_hand as select * from app.daily_totals");
    await expect(install({})).rejects.toThrow("something made by hand depends on it");
    await shop.sql.exec("drop view app.by_hand; create view app.by_hand as select 1");
    await install(views);
    await install({ "new.sql": "create view fresh as select 1 as one" });
    expect(await viewNames()).toEqual(["by_hand", "fresh"]);
    await shop.sql.transaction((sql) => dropUserSql(sql, "app"));
    expect(await viewNames()).toEqual(["by_hand"]);
  });
});
