import { createHash } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { buildClientSchema, getIntrospectionQuery } from "graphql";
import { auditServer } from "graphql-http";
import { GraphQLClient } from "graphql-request";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { KINDS, openShop, serve } from "./support.js";

const COUNT = "{ accounts { totalCount } }";
const FAST = 'operations_total{way="fast"}';

describe.each(KINDS)("GraphQL over HTTP on %s", (kind) => {
  let shop: Awaited<ReturnType<typeof openShop>>;
  let api: Awaited<ReturnType<typeof serve>>;
  beforeAll(async () => {
    shop = await openShop(kind);
    api = await serve(shop.target);
  });
  afterAll(async () => {
    await api.close();
    await shop.close();
  });

  test("JSON goes the fast way and a form the ordinary way, with the same answer and headers", async () => {
    const query =
      "query ($id: String!) { account(id: $id) { balance referrer { id } orders(first: 2) { nodes { id } } } }";
    const before = await api.metric(FAST);
    expect(await api.ask(query, { id: "a2" })).toEqual({
      status: 200,
      data: {
        account: {
          balance: "200000000000000000000",
          referrer: { id: "a1" },
          orders: { nodes: [{ id: "o001" }, { id: "o006" }] },
        },
      },
      headers: {
        "content-type": "application/json; charset=utf-8",
        "cache-control": "max-age=5, public",
        "access-control-allow-origin": "*",
        "query-complexity": "7",
      },
    });
    expect(await api.metric(FAST)).toBe(before + 1);
  });

  test("values that are pasted into the text go the fast way, and a wrong one gets its own error", async () => {
    const paste = (id, first, least) =>
      `{ account(id: ${id}) { orders(first: ${first}, filter: { amount: { greaterThan: ${least} } }) { nodes { block } } } }`;
    const blocks = async (...values) =>
      (await api.data(paste(...values))).account.orders.nodes.map(({ block }) => block);
    const before = await api.metric(FAST);
    expect(await blocks('"a1"', 1, '"0"')).toEqual([5]);
    expect(await blocks('"a2"', 1, '"0"')).toEqual([1]);
    expect(await blocks('"a3"', 2, '"100"')).toEqual([12, 17]);
    expect(await blocks('"a4"', 3, '"2900"')).toEqual([293, 298]);
    expect(await api.metric(FAST)).toBe(before + 4);
    expect((await api.ask(paste('"a4"', 2 ** 31, '"0"'))).status).toBe(400);
    expect((await api.ask(paste('"a4"', 1, '"many"'))).errors[0].path).toEqual(["account"]);
  });

  test("a request that offers to upgrade to HTTP/2 is answered as it is", async () => {
    const headers = {
      "content-type": "application/json",
      connection: "Upgrade, HTTP2-Settings",
      upgrade: "h2c",
      "http2-settings": "",
    };
    const [response] = await once(
      request(api.url, { method: "POST", headers }).end(JSON.stringify({ query: COUNT })),
      "response",
    );
    expect(await json(response)).toEqual({ data: { accounts: { totalCount: 5 } } });
  });

  test("no answer is kept", async () => {
    const query = '{ account(id: "a5") { balance } }';
    await api.data(query);
    await shop.sql.exec("update app.accounts set balance = 7 where id = 'a5'");
    expect(await api.data(query)).toEqual({ account: { balance: "7" } });
  });

  test.each(["'; drop table app.orders; --", "\\' or true", 'é\u{1f600}\n\t"', "$1", "NULL"])(
    "the value %j stays a value",
    async (id) => {
      await shop.sql.query("insert into app.accounts (id, balance, _block) values ($1, 0, 1)", [id]);
      const query =
        "query ($id: String!) { account(id: $id) { id } accounts(filter: { id: { in: [$id] } }) { totalCount } }";
      expect(await api.data(query, { id })).toEqual({ account: { id }, accounts: { totalCount: 1 } });
      await shop.sql.query("delete from app.accounts where id = $1", [id]);
    },
  );

  test("GET works on any path, with variables and an operation's name", async () => {
    const query = "query One($id: String!) { order(id: $id) { block } } query Two { __typename }";
    const search = new URLSearchParams({ query, variables: '{"id":"o007"}', operationName: "One" });
    expect((await api.get(`/any/path?${search}`)).data).toEqual({ order: { block: 7 } });
    expect(await api.get(`/?${new URLSearchParams({ query })}`)).toMatchObject({ status: 400 });
    expect((await api.get("/?query={__typename}&variables={")).errors[0].message).toBe(
      '"variables" is not valid JSON.',
    );
  });

  test("the members of a batch fail separately", async () => {
    const response = await api.post([{ query: COUNT }, { query: "{ nothing }" }, 5, { query: "{ __typename }" }]);
    expect(response.headers.get("cache-control")).toBe("no-store");
    expect(await response.json()).toMatchObject([
      { data: { accounts: { totalCount: 5 } } },
      { errors: [{ extensions: { code: "GRAPHQL_VALIDATION_FAILED" } }] },
      { errors: [{ extensions: { code: "BAD_REQUEST" } }] },
      { data: { __typename: "Query" } },
    ]);
  });

  test.each([
    ["{ accounts {", "GRAPHQL_PARSE_FAILED"],
    ['{ accounts(first: "2") { totalCount } }', "GRAPHQL_VALIDATION_FAILED"],
    ["query ($id: String!) { account(id: $id) { id } }", "BAD_USER_INPUT"],
    ["mutation { remove }", "GRAPHQL_VALIDATION_FAILED"],
    ["{ ...A } fragment A on Query { ...A }", "GRAPHQL_VALIDATION_FAILED"],
  ])("%s gets status 400", async (query, code) => {
    const answer = await api.ask(query);
    expect(answer).toMatchObject({ status: 400, headers: { "cache-control": "no-store" } });
    expect(answer.errors[0].extensions).toEqual({ code });
  });

  test("a field that fails is null beside the others", async () => {
    expect(
      await api.ask('{ orders { totalCount } broken: accounts(after: "nonsense") { nodes { id } } }'),
    ).toMatchObject({
      status: 200,
      data: { orders: { totalCount: 300 }, broken: null },
      errors: [{ path: ["broken"], locations: [{ line: 1, column: 25 }] }],
    });
  });

  test("a page that is cut down says so", async () => {
    const { data, extensions } = await api.ask("{ orders(first: 200) { nodes { id } } }");
    expect(data.orders.nodes).toHaveLength(100);
    expect(extensions.truncated[0].message).toContain("--query-limit");
  });

  test("an error from the database is logged, and not shown", async () => {
    await shop.sql.exec("alter table app.orders rename paid to secret_name; alter table app.orders add paid json");
    const { errors } = await api.ask("{ orders(orderBy: PAID_ASC) { nodes { id } } }");
    await shop.sql.exec("alter table app.orders drop paid; alter table app.orders rename secret_name to paid");
    expect(errors).toEqual([
      {
        message: "Unexpected error. The service's log has the cause.",
        locations: [{ line: 1, column: 3 }],
        path: ["orders"],
        extensions: { code: "INTERNAL_SERVER_ERROR" },
      },
    ]);
    expect(api.logged.join()).toContain("ordering operator");
  });

  test("a persisted query is asked for, registered, and then found by its hash", async () => {
    const extensions = { persistedQuery: { version: 1, sha256Hash: createHash("sha256").update(COUNT).digest("hex") } };
    const send = async (body) => (await api.post(body)).json();
    expect((await send({ extensions })).errors[0].message).toBe("PersistedQueryNotFound");
    expect((await send({ query: "{ __typename }", extensions })).errors[0].message).toContain("is not the hash");
    await send({ query: COUNT, extensions });
    const search = new URLSearchParams({ extensions: JSON.stringify(extensions) });
    expect((await api.get(`/?${search}`)).data).toEqual({ accounts: { totalCount: 5 } });
  });

  test("any origin may call, with any headers", async () => {
    const headers = { origin: "http://localhost:5173", "access-control-request-headers": "authorization,content-type" };
    const response = await fetch(api.url, { method: "OPTIONS", headers });
    expect(response.status).toBe(204);
    expect(response.headers.get("access-control-allow-origin")).toBe("*");
    expect(response.headers.get("access-control-allow-headers")).toBe("authorization,content-type");
  });

  test("a body may have a byte order mark or unknown keys, but must be JSON", async () => {
    expect((await api.post(`\uFEFF{"query":"${COUNT}","id":1}`)).status).toBe(200);
    expect((await api.post('{"query":"{ __typename }","id":1}')).status).toBe(200);
    expect((await api.post("{")).status).toBe(400);
    const plain = await api.outcome(await api.post({ query: COUNT }, { "content-type": "text/plain" }));
    expect(plain).toMatchObject({ status: 415, errors: [{ message: expect.stringContaining("application/json") }] });
    expect((await fetch(api.url, { method: "PUT" })).status).toBe(405);
  });

  test("graphql-request can introspect, query and batch", async () => {
    const client = new GraphQLClient(api.url);
    const schema = buildClientSchema(await client.request(getIntrospectionQuery()));
    expect(Object.keys(schema.getSubscriptionType().getFields())).toEqual(["accounts", "orders"]);
    const answers = await client.batchRequests([{ document: COUNT }, { document: '{ order(id: "o002") { size } }' }]);
    expect(answers).toMatchObject([{ data: { accounts: { totalCount: 5 } } }, { data: { order: { size: "SMALL" } } }]);
    await expect(client.request("{ nothing }")).rejects.toThrow('Cannot query field "nothing"');
  });

  if (kind === KINDS[0])
    test("the graphql-http audit finds nothing", async () => {
      const results = await auditServer({ url: api.url });
      expect(results.length).toBeGreaterThan(50);
      expect(results.filter(({ status }) => status !== "ok").map(({ name, reason }) => `${name}: ${reason}`)).toEqual(
        [],
      );
    });
});
