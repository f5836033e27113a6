import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { runCli, startCli, until } from "../../support/cli.js";
import { hasPostgres } from "../../support/database.js";
import { freePort, postgresPrograms, startPostgresServer } from "../../support/postgres-server.js";
import { clientOf, firstEvent, KINDS, openDatabase, openShop, SHOP, serve } from "./support.js";

const cleanups: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

test.each(KINDS)("on %s it starts before any node, and follows new chains, entities and wipes", async (kind) => {
  const database = await openDatabase(kind);
  const api = await serve(database.target);
  cleanups.push(database.close, api.close);
  const answers = (query: string) => until(async () => (await (await api.post({ query })).json()).data);

  expect(await api.ask("{ __typename }")).toMatchObject({
    status: 503,
    errors: [{ message: expect.stringContaining('schema "app"') }],
  });
  expect(await api.get("/ready")).toMatchObject({ status: 503, ready: false });
  await database.prepare();
  await database.fill();
  const bySize = "{ orders(filter: { size: { equalTo: SMALL } }) { totalCount } }";
  expect(await api.data(bySize)).toEqual({ orders: { totalCount: 150 } });
  expect(await api.get("/ready")).toMatchObject({ status: 200, ready: true });
  expect(await api.get("/health")).toMatchObject({
    status: 200,
    chains: [{ chainId: "1", state: "offline", healthy: false }],
  });
  expect((await api.get("/.well-known/apollo/server-health")).status).toBe("pass");

  await database.prepare({ chains: ["137"] });
  await until(async () => (await answers("{ _metadatas { totalCount } }"))._metadatas.totalCount === 2);
  await database.prepare({ schemaText: `${SHOP} type Note @entity { id: ID! }` });
  expect(await answers("{ notes { totalCount } }")).toEqual({ notes: { totalCount: 0 } });
  expect(await api.get("/meta")).toMatchObject({ schema: "app", entities: ["Account", "Order", "Note"] });

  await api.data(bySize);
  await database.sql.exec("drop schema app cascade");
  await database.prepare();
  await api.refresh();
  expect(await api.data(bySize)).toEqual({ orders: { totalCount: 0 } });
  expect((await api.ask("{ notes { totalCount } }")).status).toBe(400);
});

test.each(KINDS)("on %s it compiles anew once the statistics show that a table has grown", async (kind) => {
  const database = await openShop(kind);
  const api = await serve(database.target, { explain: true });
  cleanups.push(database.close, api.close, vi.useRealTimers);
  const query = "{ orders(first: 2, distinct: BLOCK) { nodes { id } } }";
  const skips = () => api.logged.some((line) => line.includes("with recursive"));
  const answer = await api.data(query);
  expect(skips()).toBe(false);

  await database.sql.exec(`insert into app.orders (id, account_id, block, amount, paid, size, made_at)
    select 'p' || n, 'a1', 1, 1, true, 'SMALL', now() from generate_series(1, 100000) n; analyze app.orders`);
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 60_000, shouldAdvanceTime: true });
  await api.refresh();
  expect(await api.data(query)).toEqual(answer);
  expect(skips()).toBe(true);
});

test("without a database it answers 503, and says where only in its log", async () => {
  const port = await freePort();
  const api = await serve({ kind: "postgres", config: { host: "127.0.0.1", port, user: "postgres" } });
  cleanups.push(api.close);
  const [answer, health] = [await api.ask("{ __typename }"), await api.get("/health")];
  expect([answer.status, health.status, health.reason]).toEqual([503, 503, "The database cannot be reached."]);
  expect(JSON.stringify(answer)).not.toContain(String(port));
  expect(api.logged.filter((line) => line.includes(`127.0.0.1:${port}`))).toHaveLength(1);
});

test.skipIf(!postgresPrograms())("queries, views and subscriptions work on a streaming replica", async () => {
  const primary = await startPostgresServer();
  cleanups.push(primary.remove);
  primary.halt("fast");
  execFileSync("cp", ["-Rp", "data", "replica"], { cwd: primary.folder });
  writeFileSync(join(primary.folder, "replica/standby.signal"), "");
  primary.start();
  const port = await freePort();
  const source = `host=127.0.0.1 port=${primary.port} user=postgres`;
  const control = (...args: string[]) => primary.run("pg_ctl", "-D", "replica", "-l", "replica.log", "-w", ...args);
  control("-o", `-p ${port} -k ${primary.folder} -h 127.0.0.1 -F -c primary_conninfo='${source}'`, "start");
  cleanups.push(() => control("-m", "immediate", "stop"));

  const database = await openDatabase("postgres", primary.port);
  cleanups.push(database.close);
  await database.prepare({ views: { "rich.sql": "create view rich as select id from accounts where balance > 4e20" } });
  await database.fill();
  const api = await serve({ kind: "postgres", config: { ...database.target.config, port } });
  cleanups.push(api.close);

  await until(async () => (await api.data("{ orders { totalCount } }")).orders.totalCount > 0);
  expect(await api.data("{ rich { nodes { id } } orders { totalCount } }")).toEqual({
    rich: { nodes: [{ id: "a5" }] },
    orders: { totalCount: 300 },
  });
  const events = await api.post({ query: "subscription { accounts { _entity { balance } } }" });
  await database.commit({ Account: ["a1"] }, "update app.accounts set balance = 42 where id = 'a1'");
  expect(await firstEvent(events)).toEqual({ data: { accounts: { _entity: { balance: "42" } } } });
});

describe.skipIf(!hasPostgres)("the query command", () => {
  async function start(args: string[], env: Record<string, string>) {
    const running = startCli(["query", ...args], { env });
    cleanups.push(running.stop);
    const [url] = await until(() => /http:\/\/[\w.]+:\d+/.exec(running.output()));
    return { ...running, url, ...clientOf(url) };
  }

  test("takes SubQuery's flags and variables, listens on loopback, and stops when asked", async () => {
    const shop = await openShop();
    cleanups.push(shop.close);
    const port = String(await freePort());
    const api = await start(
      [
        "-n=app",
        "--port=1",
        "--playground",
        "--subscription",
        "--aggregate=false",
        "--indexer=http://127.0.0.1:1",
        "--query-depth-limit",
        "2",
      ],
      { ...shop.env, DB_HOST: "/nowhere", DB_HOST_READ: "127.0.0.1", PORT: port, SUBQL_QUERY_QUERY_LIMIT: "7" },
    );
    expect(api.url).toBe(`http://127.0.0.1:${port}`);
    await until(async () => (await api.get("/ready")).ready);
    expect((await api.data("{ orders { nodes { id } } }")).orders.nodes).toHaveLength(7);
    expect((await api.ask("{ orders { aggregates { sum { block } } } }")).status).toBe(400);
    expect((await api.ask("{ orders { nodes { account { id } } } }")).errors[0].message).toContain(
      "--query-depth-limit",
    );
    expect(api.output()).toContain("ignored: --indexer");

    const taken = await runCli(["query", "--name=app", `--port=${port}`], { env: shop.env });
    expect(taken).toEqual({ status: 1, output: expect.stringContaining("Choose another --port") });
    expect(await api.stop("SIGTERM")).toBe(0);
  });

  test.each([
    [[], {}, "give --name"],
    [["--name=app", "--query-limit=ten"], {}, "--query-limit"],
    [["--name=app"], { PORT: "http" }, "PORT is not valid"],
  ])("refuses %j %j", async (args, env, message) => {
    expect(await runCli(["query", ...args], { env })).toEqual({ status: 1, output: expect.stringContaining(message) });
  });
});
