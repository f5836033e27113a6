import { once } from "node:events";
import { request } from "node:http";
import { createClient } from "graphql-ws";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import WebSocket from "ws";
import { until } from "../../support/cli.js";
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

  async function start(options = {}) {
    const api = await serve(shop.target, options);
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
    await shop.commit("Account", { updated: ["a1"] }, "", false);
    await shop.commit("Order", { updated: ["o001"] });
    await shop.commit(
      "Account",
      { inserted: ["a6"], updated: ["a2"] },
      "update app.accounts set balance = 9 where id = 'a2'; insert into app.accounts (id, balance, _block) values ('a6', 1, 2)",
    );
    await shop.commit("Account", { removed: ["a5"] }, "delete from app.accounts where id = 'a5'");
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

  test("events come over SSE too", async () => {
    const api = await start();
    const response = await fetch(`${api.url}/?query=subscription{orders{_entity{block}}}`);
    expect(response.headers.get("content-type")).toBe("text/event-stream");
    await shop.commit("Order", { updated: ["o009"] });
    expect(await firstEvent(response)).toEqual({ data: { orders: { _entity: { block: 9 } } } });
    await until(async () => (await api.metric("subscriptions")) === 0);
  });

  test("a socket takes queries, under the same limits as HTTP", async () => {
    const api = await start({ maxDepth: 2, maxSubscriptions: 1, maxBodyBytes: 1000 });
    const query = api.watch("{ orders { totalCount } }");
    const deep = api.watch("subscription { orders { _entity { account { id } } } }");
    const [, second] = [1, 2].map(() => api.watch("subscription { orders { id } }"));
    await until(() => query.ended && deep.failure && second.ended);
    expect(query.results).toEqual([{ data: { orders: { totalCount: 300 } } }]);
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
      const query = "subscription { orders { id } }";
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

      const updated = Array.from({ length: 100 }, (_, i) => String(i).padEnd(20_000, "x"));
      let sent = 0;
      while ((await api.metric("subscriptions")) > 1) {
        expect(sent, "events that were sent without anyone being dropped").toBeLessThan(5000);
        await shop.commit("Order", { updated });
        sent += updated.length;
        await until(() => reader.results.length === sent);
      }
      expect((await stream.setEncoding("utf8").toArray()).join("").slice(-500)).toContain(
        "--subscription-backlog-limit",
      );
    });

  test("a subscriber is told when changes were missed, and when the schema changes", async () => {
    const api = await start();
    const missing = api.watch("subscription { orders { id } }");
    await api.subscribed(1);
    await shop.sql.exec("update app._log set newest = newest + 5, pruned = newest + 3");
    await until(() => missing.ended);
    expect(missing.results[0].errors[0].extensions.code).toBe("SUBSCRIPTION_INTERRUPTED");

    const outdated = api.watch("subscription { orders { id } }");
    await api.subscribed(1);
    await shop.prepare({ schemaText: `${SHOP} type Note @entity { id: ID! }` });
    await until(() => outdated.ended);
    expect(outdated.results[0].errors[0].message).toContain("The schema has changed");
  });
});
