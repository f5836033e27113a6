// A release as an operator makes it, with the built command.
import { randomUUID } from "node:crypto";
import { createClient } from "graphql-ws";
import { describe, expect, onTestFinished, test } from "vitest";
import WebSocket from "ws";
import { ask, bundle, launch, manifest, SCHEMA, startChain, sumOf, writeProject } from "../service/support.js";
import { erc20Transfers, TOKEN } from "../support/chain.js";
import { until, writeFiles } from "../support/cli.js";
import { createDatabase, hasPostgres } from "../support/database.js";
import { deployReleases, receivedFrom, receivedIn, statusOf } from "./support.js";

const OTHER_TOKEN = `0x${"b".repeat(40)}`;

describe.skipIf(!hasPostgres)("on PostgreSQL", () => {
  test("clients see the old version's answers, then the new one's, and nothing else", async () => {
    const role = `reader_${randomUUID().slice(0, 8)}`;
    const roles = await createDatabase();
    await roles.rows(`create role ${role} login password 'reader-password'`);
    onTestFinished(() => roles.rows(`drop role ${role}`).finally(roles.drop));
    const { chain, endpoint } = await startChain({
      contents: erc20Transfers({ tokens: [TOKEN, OTHER_TOKEN], lastBlock: 40 }),
    });
    const app = await deployReleases({ "project.yaml": manifest({ endpoint }) });

    const api = app.start("query --name=live --port=0", { DB_USER: role, DB_PASS: "reader-password" });
    const url = await api.apiUrl();
    expect(await statusOf(`${url}/synced`)).toBe(503);
    const first = app.start("promote --db-schema=v1 --as=live --wait");
    const old = app.start("node --db-schema=v1 --port=0");
    expect((await first.ended()).output).toContain('"live" now stands for "v1"');
    expect(await statusOf(`${await old.monitorUrl()}/synced`)).toBe(200);
    await app.rows(`grant usage on schema v1, live to ${role}; grant select on all tables in schema v1, live to ${role};
      create view public.report as select sum(value) from live.transfers`);
    await until(async () => (await statusOf(`${url}/synced`)) === 200);

    const seen: string[] = [];
    let isAsking = true;
    const asking = (async () => {
      while (isAsking) {
        const data = await ask(url, "{ transfers { aggregates { sum { value } } } _metadata { synced } }");
        const answer = `${data?.transfers.aggregates.sum.value} ${data?._metadata.synced}`;
        if (answer !== seen.at(-1)) seen.push(answer);
        await new Promise((resolve) => setTimeout(resolve, 5));
      }
    })();
    const socket = createClient({ url: url.replace("http", "ws"), webSocketImpl: WebSocket, retryAttempts: 0 });
    onTestFinished(() => socket.terminate());
    const interruption = socket
      .iterate({ query: "subscription { transfers { id } }" })
      .next()
      .then(
        ({ value }) => value,
        (error) => error,
      );

    // The new version has a second contract from block 21 on, and a required field.
    const folder = writeProject({
      "project.yaml": manifest({ endpoint, sources: [{}, { address: OTHER_TOKEN, startBlock: 21 }] }),
      "schema.graphql": SCHEMA.replace("height: Int!", "height: Int! note: String!"),
      "dist/index.js": bundle({ fields: 'note: "new"' }),
    });
    const inNew = (line: string) => launch(line.split(" "), folder, app.env);
    const refused = await inNew("node --db-schema=v1 --port=0").ended();
    const offered = /^ {2}chainloom (fork .*)$/m.exec(refused.output)?.[1];
    expect(offered).toBe("fork -f project.yaml --db-schema=v1 --into=v2 --default=Transfer.note=");
    const forked = await inNew(`${offered}old`).ended();
    expect(forked.output).toContain("chain 1 at block 20");
    expect(forked.output).toContain(`handles block 21 of chain 1 differently (now: source ${OTHER_TOKEN}`);
    expect((await app.run("promote --db-schema=v2 --as=live")).output).toContain(
      "Chain 1 is at block 20, and no node is indexing it",
    );

    inNew("node --db-schema=v2 --port=0");
    const promoted = await app.run("promote --db-schema=v2 --as=live --wait");
    expect(promoted.output).toContain("To go back: chainloom promote --db-schema=v1 --as=live");
    const all = chain.transfers();
    const before = sumOf(all.filter(({ token }) => token === TOKEN));
    const after = sumOf(all.filter(({ token, height }) => token === TOKEN || height > 20));
    expect(await app.rows("table report")).toEqual([{ sum: String(after) }]);
    await until(() => seen.length > 1);
    expect(JSON.stringify(await interruption)).toContain("SUBSCRIPTION_INTERRUPTED");
    expect(await app.rows(`select note, count(*)::int from live.transfers group by 1 order by 1`)).toEqual([
      { note: "new", count: 40 },
      { note: "old", count: 20 },
    ]);
    expect((await app.run("status --db-schema=live")).output).toMatch(
      /following\n\nSCHEMA.*\nv1 +- +yes +1 of 1 +1: 40\nv2 +live +yes/,
    );
    expect((await app.run("force-clean --db-schema=v2")).output).toContain('"v2" is promoted as "live"');

    expect((await app.run("promote --db-schema=v1 --as=live")).status).toBe(0);
    await until(() => seen.length > 2);
    isAsking = false;
    await asking;
    expect(seen).toEqual([`${before} true`, `${after} true`, `${before} true`]);
    expect(
      await app.rows("select has_table_privilege($1, 'live.transfers', 'select') as has, (table report)", [role]),
    ).toEqual([{ has: true, sum: String(before) }]);

    await old.stop("SIGTERM");
    await until(async () => (await statusOf(`${url}/synced`)) === 503);
    expect(await ask(url, "{ _metadata { synced } }")).toEqual({ _metadata: { synced: false } });
  }, 120_000);

  test("a project gains a second chain without a reindex, and blockHeight answers as before", async () => {
    const [one, two] = [await startChain(), await startChain({ chainId: 2 })];
    const app = await deployReleases({ "1.yaml": manifest(one), "2.yaml": manifest(two) });
    const first = app.start("node -f=1.yaml --db-schema=app --port=0");
    const url = await app.start("query --name=app --port=0").apiUrl();
    await first.until(async () => (await app.height(1)) === 40);
    const written = await app.rows("select id, xmin::text from app.transfers order by id");

    const second = app.start("node -f=2.yaml --db-schema=app --port=0 --multi-chain");
    await second.until(async () => (await app.height(2)) === 40);
    expect(await app.rows("select id, xmin::text from app.transfers where id like '1-%' order by id")).toEqual(written);
    one.chain.reorg(3, 5);
    const transfers = () => [...one.chain.transfers(), ...two.chain.transfers()];
    await first.until(async () => (await app.total()) === sumOf(transfers()));
    expect(await receivedIn(url)).toEqual(receivedFrom(transfers()));
    // Block 35 was final, so the reorg has not made it commit again.
    for (const height of [1, 20, 35]) {
      expect(await receivedIn(url, `blockHeight: "${height}"`)).toEqual(receivedFrom(one.chain.transfers(1, height)));
    }
    one.chain.mine();
    await first.until(async () => (await app.height(1)) === one.chain.head);
    expect(await receivedIn(url, `blockHeight: "${one.chain.head}"`)).toEqual(receivedFrom(transfers()));
  }, 120_000);
});

test("fork and promote work on the embedded database", async () => {
  const { chain, endpoint } = await startChain();
  const folder = writeProject({ "project.yaml": manifest({ endpoint, sources: [{ endBlock: 30 }] }) });
  const start = (line: string) => launch(line.split(" "), folder);
  async function index(flags: string) {
    const running = start(`start --no-build --port=0 ${flags}`);
    await running.until(() => running.output().includes("anything left to index"));
    const received = await receivedIn(await running.apiUrl());
    await running.stop("SIGTERM");
    return received;
  }
  await index("--db-schema=v1");
  writeFiles({ "dist/index.js": bundle({ first: "return" }) }, folder);
  expect((await start("fork --db-schema=v1 --into=v2 --targetHeight=12").ended()).output).toContain(
    "chain 1 at block 12",
  );
  expect((await start("promote --db-schema=v1 --as=live").ended()).status).toBe(0);
  expect(await index("--db-schema=v2 --name=live")).toEqual(receivedFrom(chain.transfers(1, 30)));
  expect((await start("promote --db-schema=v2 --as=live").ended()).output).toContain('"live" now stands for "v2"');
  expect(await index("--db-schema=v1 --name=live")).toEqual(receivedFrom(chain.transfers(1, 12)));
}, 120_000);
