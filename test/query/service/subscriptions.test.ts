import { once } from "node:events";
import { request } from "node:http";
import { createClient } from "graphql-ws";
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import WebSocket from "ws";
import { pruneFeed } from "../../../src/database/write-feed.js";
import { seededRandom } from "../../support/chain.js";
import { until } from "../../support/cli.js";
import { proxyDatabase } from "../../support/database-proxy.js";
import { firstEvent, KINDS, openShop, SHOP, serve } from "./support.js";

describe.each(KINDS)("subscriptions on %s", (kind) => {
  let shop: Awaited<ReturnType<typeof openShop>>;
  const cleanups: (() => unknown)[] = [];
  beforeAll(async () => {
    shop = await openShop(kind);
  });
  afterEach(async () => {
    for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
  });
  afterAll(() => shop.close());

  async function start(options = {}, target = shop.target) {
    const api = await serve(target, options);
    const socketUrl = api.url.replace("http", "ws");
    const client = createClient({ url: socketUrl, webSocketImpl: WebSocket, retryAttempts: 0 });
    cleanups.push(api.close, () => client.terminate());

    function watch(query: string, variables?) {
      const seen = { results: [], failure: undefined, ended: false };
      const stop = client.subscribe(
        { query, variables },
        {
          next: (result) => seen.results.push(result),
          error: (failure) => Object.assign(seen, { failure }),
          complete: () => Object.assign(seen, { ended: true }),
        },
      );
      return Object.assign(seen, { stop });
    }
    /** An event stream begins once the feed is being read, so opening one also waits for that. */
    async function subscribed(count: number) {
      await until(async () => (await api.metric("subscriptions")) === count);
      const stream = await api.post({ query: "subscription { orders { id } }" }, { accept: "text/event-stream" });
      await stream.body.cancel();
      await until(async () => (await api.metric("subscriptions")) === count);
    }
    return { ...api, socketUrl, watch, subscribed };
  }

  test("each subscriber hears its own events in order, with the rows as they are after the commit", async () => {
    const api = await start();
    const all = api.watch("subscription { accounts { id mutation_type _entity { balance referrer { id } } } }");
    const one = api.watch("subscription ($id: [ID!]) { accounts(id: $id) { id } }", { id: "a2" });
    const removals = api.watch("subscription { accounts(mutation: DELETE) { id } }");
    await api.subscribed(3);
    await shop.commit({ Order: ["o001"], Account: ["never-stored"] });
    await shop.commit(
      { Account: ["a2", "a6"] },
      "update app.accounts set balance = 9 where id = 'a2'; insert into app.accounts (id, balance, _block) values ('a6', 1, 2)",
    );
    await shop.commit({ Account: ["a5"] }, "delete from app.accounts where id = 'a5'");
    await until(() => all.results.length === 3 && removals.results.length > 0);
    expect(all.results.map(({ data }) => data.accounts)).toEqual([
      { id: "a6", mutation_type: "INSERT", _entity: { balance: "1", referrer: null } },
      { id: "a2", mutation_type: "UPDATE", _entity: { balance: "9", referrer: { id: "a1" } } },
      { id: "a5", mutation_type: "DELETE", _entity: null },
    ]);
    expect(one.results).toEqual([{ data: { accounts: { id: "a2" } } }]);
    expect(removals.results).toEqual([{ data: { accounts: { id: "a5" } } }]);
    for (const each of [all, one, removals]) each.stop();
    await until(async () => (await api.metric("subscriptions")) === 0);
  });

  test("events tell how each filtered list changed, live and from any cursor", async () => {
    const api = await start();
    const lists = [
      ...[30, 60, 60].map((limit) => ["orders", `{ amount: { lessThan: "${limit}" } }`]),
      ["orders", `{ or: [{ size: { in: [SMALL] } }, { extra: { contains: { rank: 1 } } }], block: { lessThan: 9 } }`],
      ["orders", `{ not: { price: { isNull: true } }, id: { startsWithInsensitive: "O00" } }`],
      ["orders", `{ account: { referrer: { balance: { lessThan: "50" } } }, block: { lessThan: 20 } }`],
      ["orders", `{ accountExists: false, block: { lessThan: 20 } }`],
      ["accounts", `{ orders: { some: { amount: { lessThan: "45" }, paid: { equalTo: true } } } }`],
      [
        "accounts",
        `{ orders: { aggregates: { filter: { block: { lessThan: 9 } }, sum: { amount: { greaterThan: "80" } } } } }`,
      ],
    ].map(([field, filter]) => ({ field, filter, value: field === "orders" ? "amount" : "balance", expected: [] }));
    const readAll = () =>
      Promise.all(
        lists.map(async ({ field, filter, value }) => {
          const { list } = await api.data(`{ list: ${field}(filter: ${filter}) { nodes { id value: ${value} } } }`);
          return new Map(list.nodes.map(({ id, value }) => [id, value]));
        }),
      );
    const watch = ({ field, filter, value }, after: string) =>
      api.watch(`subscription { event: ${field}(filter: ${filter}, after: "${after}") {
        id cursor mutation_type _entity { value: ${value} } } }`);
    const { _cursor } = await api.data("{ _cursor }");
    const live = lists.map((list) => watch(list, _cursor));

    const random = seededRandom(7);
    const below = (count: number) => Math.floor(random() * count);
    let before = await readAll();
    for (let round = 0; round < 16; round++) {
      const [order, other, account] = [`o00${1 + below(4)}`, `o00${5 + below(4)}`, `a${1 + below(4)}`];
      const changed = { orders: [order, other], accounts: [account] };
      await shop.commit(
        { Order: changed.orders, Account: changed.accounts },
        `delete from app.orders where id in ('${order}', '${other}'); delete from app.accounts where id = '${account}';
         insert into app.orders (id, account_id, block, amount, price, paid, size, made_at, extra, _block)
           select id, 'a${1 + below(4)}', 1, ${below(90)}, nullif(${below(3)}, 0), true, '${["SMALL", "large"][below(2)]}',
             now(), '{"rank": ${below(2)}}', 1 from unnest(array['${order}', '${other}']) id limit ${below(4)};
         insert into app.accounts (id, balance, referrer_id, _block)
           select '${account}', ${below(100)}, 'a${1 + below(4)}', 1 limit ${below(4)}`,
      );
      const after = await readAll();
      for (const [i, { field, expected }] of lists.entries()) {
        for (const id of new Set([...before[i].keys(), ...after[i].keys()])) {
          const type = after[i].has(id) ? (before[i].has(id) ? "UPDATE" : "INSERT") : "DELETE";
          if (type !== "UPDATE" || changed[field].includes(id))
            expected.push(`${round} ${id} ${type} ${after[i].get(id)}`);
        }
      }
      before = after;
    }

    const describe = ({ data, errors }) => {
      const { id, cursor, mutation_type: type, _entity } = data?.event ?? expect.fail(JSON.stringify(errors));
      const round = Number.parseInt(cursor, 10) - Number.parseInt(_cursor, 10) - 1;
      return `${round} ${id} ${type} ${type === "DELETE" ? undefined : _entity.value}`;
    };
    for (const [i, list] of lists.entries()) {
      const { results } = live[i];
      expect(list.expected.length, list.filter).toBeGreaterThan(2);
      await until(() => results.length >= list.expected.length || live[i].ended);
      expect(results.map(describe).sort(), list.filter).toEqual(list.expected.sort());
      const place = below(results.length - 1);
      const resumed = watch(list, results[place].data.event.cursor);
      await until(() => resumed.results.length >= results.length - place - 1 || resumed.ended);
      expect(resumed.results, list.filter).toEqual(results.slice(place + 1));
    }
  });

  test("a bad filter or cursor is refused, and a float that JSON lacks is an error of its field", async () => {
    const api = await start();
    const { _cursor } = await api.data("{ _cursor }");
    const cases = [
      ['filter: { amount: { equalTo: "ten" } }', "BAD_USER_INPUT"],
      ['after: "nonsense"', "BAD_USER_INPUT"],
      [`after: "${_cursor}.Account.0"`, "BAD_USER_INPUT"],
      [`after: "${_cursor.replace(/\..*/, ".000000000000")}"`, "SUBSCRIPTION_INTERRUPTED"],
    ];
    for (const [given, code] of cases) {
      const refused = api.watch(`subscription { orders(${given}) { id } }`);
      await until(() => refused.ended);
      expect(refused.results[0].errors[0].extensions.code, given).toBe(code);
    }
    await shop.commit({ Order: ["o020"] }, "update app.orders set price = 'NaN' where id = 'o020'");
    const odd = api.watch(`subscription { orders(after: "${_cursor}") { __typename exists _entity { price } } }`);
    expect(await until(() => odd.results[0])).toMatchObject({
      data: { orders: { __typename: "OrderPayload", exists: true, _entity: { price: null } } },
      errors: [{ path: ["orders", "_entity", "price"] }],
    });
  });

  test("pruning keeps recent commits, and a cursor from before them is told so", async () => {
    const api = await start();
    const { _cursor: old } = await api.data("{ _cursor }");
    await shop.commit({ Order: ["o030"] });
    await shop.sql.exec(`update app._feed set made_at = now() - interval '1 hour';
      insert into app._feed select newest + n, 0, '{}' from app._log, generate_series(1, 100) n;
      update app._log set newest = newest + 100`);
    const { _cursor: recent } = await api.data("{ _cursor }");
    await shop.commit({ Order: ["o031"] });
    await pruneFeed(shop.sql, { schema: "app" });
    expect(await shop.sql.query("select distinct id from app._feed_rows")).toEqual([{ id: "o031" }]);
    const [late, inTime] = [old, recent].map((after) => api.watch(`subscription { orders(after: "${after}") { id } }`));
    await until(() => late.ended && inTime.results.length > 0);
    expect(late.results[0].errors[0].extensions.code).toBe("SUBSCRIPTION_INTERRUPTED");
    expect(inTime.results).toEqual([{ data: { orders: { id: "o031" } } }]);
  });

  test.runIf(kind === "postgres")(
    "what is committed while PostgreSQL cannot be reached comes afterwards, once",
    async () => {
      const proxy = await proxyDatabase(shop.target.config.port);
      cleanups.push(proxy.close);
      const api = await start({}, { ...shop.target, config: { ...shop.target.config, port: proxy.port } });
      const seen = api.watch("subscription { orders(filter: { block: { greaterThan: 0 } }) { _entity { block } } }");
      await api.subscribed(1);
      const touch = (block: number) => shop.commit({ Order: [`o${block}`] });
      await touch(101);
      proxy.setDown(true);
      await touch(102);
      await until(async () => (await api.post({ query: "{ orders { totalCount } }" })).status === 503);
      await touch(103);
      proxy.setDown(false);
      await touch(104);
      await until(() => seen.results.length >= 4 || seen.ended);
      expect(seen.results).toEqual([101, 102, 103, 104].map((block) => ({ data: { orders: { _entity: { block } } } })));
    },
  );

  test("events come over SSE too", async () => {
    const api = await start();
    const response = await fetch(`${api.url}/?query=subscription{orders{_entity{block}}}`);
    expect(response.headers.get("content-type")).toBe("text/event-stream");
    await shop.commit({ Order: ["o009"] });
    expect(await firstEvent(response)).toEqual({ data: { orders: { _entity: { block: 9 } } } });
    await until(async () => (await api.metric("subscriptions")) === 0);
  });

  test("a socket takes queries, under the same limits as HTTP", async () => {
    const api = await start({ maxDepth: 2, maxSubscriptions: 1, maxBodyBytes: 1000 });
    const query = api.watch('{ order(id: "o100") { block } }');
    const deep = api.watch("subscription { orders { _entity { account { id } } } }");
    const [, second] = [1, 2].map(() => api.watch("subscription { orders { id } }"));
    await until(() => query.ended && deep.failure && second.ended);
    expect(query.results).toEqual([{ data: { order: { block: 100 } } }]);
    expect(deep.failure).toEqual([
      { message: expect.stringContaining("--query-depth-limit"), extensions: { code: "LIMIT_EXCEEDED" } },
    ]);
    expect(second.results[0].errors[0].message).toContain("--subscription-limit");
    const large = api.watch(`{ nodeId ${" ".repeat(2000)} }`);
    expect((await until(() => large.failure)).code).toBe(1009);
  });

  test("a subscription in a batch is refused and leaves nothing behind", async () => {
    const api = await start();
    const [answer] = await (await api.post([{ query: "subscription { orders { id } }" }])).json();
    expect(answer.errors[0].message).toContain("batch");
    await until(async () => (await api.metric("subscriptions")) === 0);
  });

  if (kind === KINDS[0])
    test("clients that do not read are dropped, while one that reads gets everything", async () => {
      const api = await start({ maxBacklog: 250 });
      await shop.sql.exec(
        "update app.orders set extra = jsonb_build_object('note', repeat('x', 20000)) where block > 200",
      );
      const query = "subscription { orders { _entity { extra } } }";
      const socket = new WebSocket(api.socketUrl, "graphql-transport-ws");
      await once(socket, "open");
      socket.send('{"type":"connection_init"}');
      await once(socket, "message");
      socket.send(JSON.stringify({ type: "subscribe", id: "1", payload: { query } }));
      socket.pause();
      const [stream] = await once(request(`${api.url}/?${new URLSearchParams({ query })}`).end(), "response");
      cleanups.push(
        () => socket.terminate(),
        () => stream.destroy(),
      );
      const reader = api.watch(query);
      await api.subscribed(3);

      const updated = Array.from({ length: 100 }, (_, i) => `o${201 + i}`);
      let sent = 0;
      while ((await api.metric("subscriptions")) > 1) {
        expect(sent, "events that were sent without anyone being dropped").toBeLessThan(5000);
        await shop.commit({ Order: updated });
        sent += updated.length;
        await until(() => reader.results.length === sent);
      }
      expect((await stream.setEncoding("utf8").toArray()).join("").slice(-500)).toContain(
        "--subscription-backlog-limit",
      );
    });

  if (kind === KINDS[0])
    test("more matches and larger rows than one statement gives are read in parts", async () => {
      const api = await start();
      const query = `subscription ($block: Int) {
        orders(id: "o150", filter: { block: { greaterThan: $block } }) { mutation_type } }`;
      const many = Array.from({ length: 450 }, (_, i) => api.watch(query, { block: -i }));
      const ids = Array.from({ length: 300 }, (_, i) => `o${String(i + 1).padStart(3, "0")}`);
      const large = api.watch("subscription ($id: [ID!]) { orders(id: $id) { _entity { id extra } } }", {
        id: ids.slice(50, 56),
      });
      await api.subscribed(451);
      await shop.commit(
        { Order: ids },
        "update app.orders set extra = jsonb_build_object('note', repeat(id, 400000)) where block between 51 and 56",
      );
      await until(() => large.results.length === 6 && many.every(({ results }) => results.length > 0));
      expect(many.flatMap(({ results }) => results)).toEqual(
        Array(450).fill({ data: { orders: { mutation_type: "UPDATE" } } }),
      );
      expect(large.results.map(({ data }) => data.orders._entity.extra.note.slice(-4))).toEqual(ids.slice(50, 56));
    });

  test("a subscriber is told when changes were missed, and when the schema changes", async () => {
    const api = await start();
    const missing = api.watch("subscription { orders { id } }");
    await api.subscribed(1);
    await shop.sql.exec("update app._log set newest = newest + 5");
    await until(() => missing.ended);
    expect(missing.results[0].errors[0].extensions.code).toBe("SUBSCRIPTION_INTERRUPTED");

    const [backfilled, related, unconcerned, plain] = [
      "accounts { cursor }",
      "orders(filter: { accountExists: true }) { id }",
      "orders { id }",
      "accounts { id }",
    ].map((field) => api.watch(`subscription { ${field} }`));
    await api.subscribed(4);
    await shop.commit({ Account: undefined });
    await shop.commit({ Account: undefined });
    await shop.commit(
      { Order: ["o100"], Account: ["x1", "x2"] },
      "insert into app.accounts (id, balance) values ('x1', 1), ('x2', 1)",
    );
    await until(() => backfilled.ended && related.ended && unconcerned.results.length > 0 && plain.results.length > 1);
    for (const { results } of [backfilled, related]) expect(results[0].errors[0].message).toContain("backfill");
    expect(unconcerned.results).toEqual([{ data: { orders: { id: "o100" } } }]);
    expect(plain.results).toEqual([
      { data: { accounts: { id: "x1" } }, extensions: { missedChanges: expect.stringContaining("backfill") } },
      { data: { accounts: { id: "x2" } } },
    ]);
    for (const each of [unconcerned, plain]) each.stop();
    await api.subscribed(0);

    const outdated = api.watch("subscription { orders { id } }");
    await api.subscribed(1);
    const { _cursor } = await api.data("{ _cursor }");
    await shop.prepare({ schemaText: `${SHOP} type Note @entity { id: ID! }` });
    await until(() => outdated.ended);
    expect(outdated.results[0].errors[0].message).toContain("The schema has changed");
    await api.refresh();
    const resumed = api.watch(`subscription { orders(after: "${_cursor}") { id } }`);
    await until(() => resumed.ended);
    expect(resumed.results[0].errors[0].extensions.code).toBe("SUBSCRIPTION_INTERRUPTED");
  });
});

test("with history, the event of a removed row carries its last version", async () => {
  const shop = await openShop(undefined, { history: "time" });
  onTestFinished(shop.close);
  const api = await serve(shop.target);
  onTestFinished(api.close);
  const stream = await fetch(
    `${api.url}/?query=subscription{accounts{exists row:_entity{referrerId orders{totalCount}}}}`,
  );
  await shop.commit({ Account: ["a5"] }, "delete from app.accounts where id = 'a5'");
  expect((await firstEvent(stream)).data.accounts).toEqual({
    exists: false,
    row: { referrerId: "a4", orders: { totalCount: 60 } },
  });
});
