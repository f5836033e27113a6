import { transformSync } from "esbuild";
import { describe, expect, onTestFinished, test } from "vitest";
import { bundle, deploy, launch, manifest, startChain, sumOf, writeProject } from "../service/support.js";
import { erc20Transfers } from "../support/chain.js";
import { until } from "../support/cli.js";
import { createDatabase, hasPostgres } from "../support/database.js";
import { startPostgresServer } from "../support/postgres-server.js";

const SLOWLY = bundle({ first: "await new Promise((resolve) => setTimeout(resolve, 1))" });
const at = (height: number, action: string) =>
  bundle({ first: `if (log.blockNumber === ${height} && log.logIndex === 1) ${action}` });

describe.skipIf(!hasPostgres)("a node", () => {
  test("resumes exactly after each kill -9, and a reader never sees part of a block", async () => {
    const { chain, endpoint } = await startChain({ head: 400, contents: erc20Transfers({ perBlock: 5 }) });
    const app = await deploy({
      "project.yaml": manifest({ endpoint, sources: [{ endBlock: 300 }] }),
      "dist/index.js": SLOWLY,
    });
    for (const height of [1, 60, 120]) {
      const node = app.node();
      await node.until(async () => (await app.height()) >= height);
      await node.stop();
      const [stored] = await app.rows("select height::int, (select count(*)::int from app.transfers) from app._chains");
      expect(stored.count).toBe(stored.height * 5);
    }
    expect((await app.node().ended()).status).toBe(0);
    expect(await app.total()).toBe(sumOf(chain.transfers(1, 300)));
  });

  test.each([
    ["throws", 'throw new Error("no good")', /handleTransfer.*block 20.*no good/s],
    ["never returns", "for (;;);", /handleTransfer in block 20 of chain 1 did not return within 1 s/],
    ["saves a bad value", 'await store.set("Account", "x", {})', /block 20.*Account.received of row "x" must be/s],
    ["exits", "process.exit(0)", /handleTransfer.*block 20/s],
  ])("stops when a handler %s, with every earlier block kept and none of that one", async (_, action, message) => {
    const { chain, endpoint } = await startChain();
    const app = await deploy({ "project.yaml": manifest({ endpoint }), "dist/index.js": at(20, action) });
    const { status, output } = await app.node("--timeout=1").ended();
    expect(output.replaceAll('\\"', '"')).toMatch(message);
    expect(status).toBe(1);
    expect(await app.height()).toBe(19);
    expect(await app.total()).toBe(sumOf(chain.transfers(1, 19)));
  });

  test("does not commit a block that left a rejection unhandled, and names its place in the source", async () => {
    const { endpoint } = await startChain();
    const source = at(20, 'Promise.reject(new Error("lost"))');
    const { code } = transformSync(source, { minifyWhitespace: true, sourcemap: "inline", sourcefile: "../token.ts" });
    const app = await deploy({ "project.yaml": manifest({ endpoint }), "dist/index.js": code });
    const { status, output } = await app.node().ended();
    expect(output).toMatch(/left uncaught.*lost.*token\.ts:2:/s);
    expect(status).toBe(1);
    expect(await app.height()).toBeLessThan(20);
  });

  test("ends on SIGTERM while a handler loops", async () => {
    const { endpoint } = await startChain();
    const app = await deploy({
      "project.yaml": manifest({ endpoint }),
      "dist/index.js": at(20, '{ logger.info("looping"); for (;;); }'),
    });
    const node = app.node();
    await node.until(() => node.output().includes("looping"));
    expect(await node.stop("SIGTERM")).toBe(0);
  });

  test("stops cleanly on a full disk, and goes on once there is room", async () => {
    const { chain, endpoint } = await startChain();
    const app = await deploy({ "project.yaml": manifest({ endpoint }) });
    const node = app.node();
    await node.until(async () => (await app.height()) === 40);
    await app.rows(`create function full_disk() returns trigger language plpgsql as $$ begin raise disk_full; end $$;
      create trigger no_room after insert on app.accounts execute function full_disk()`);
    chain.mine();
    expect(await node.ended()).toEqual({ status: 1, output: expect.stringContaining("disk is full") });
    expect(await app.count("transfers")).toBe(80);
    await app.rows("drop trigger no_room on app.accounts");
    await app.node().until(async () => (await app.height()) === 41);
    expect(await app.total()).toBe(sumOf(chain.transfers()));
  });

  test("outlives a crash of PostgreSQL", async () => {
    const server = await startPostgresServer();
    onTestFinished(server.remove);
    const database = await createDatabase(server.port);
    const { chain, endpoint } = await startChain({ head: 600 });
    const folder = writeProject({
      "project.yaml": manifest({ endpoint, sources: [{ endBlock: 500 }] }),
      "dist/index.js": SLOWLY,
    });
    const node = launch(["node", "--port=0", "--db-schema=app"], folder, database.env);
    await node.until(async () => (await database.rows("select from app.transfers")).length > 0);
    server.halt();
    await until(() => node.output().includes("Trying again") || node.child.exitCode !== null);
    server.start();
    expect((await node.ended()).status).toBe(0);
    expect(await database.rows("select sum(received) from app.accounts")).toEqual([
      { sum: String(sumOf(chain.transfers(1, 500))) },
    ]);
    await database.drop();
  });
});

describe.skipIf(!hasPostgres)("a second node for a chain", () => {
  async function leaderAndStandby() {
    const { chain, endpoint } = await startChain();
    const app = await deploy({ "project.yaml": manifest({ endpoint }) });
    // The URL's name for a connection outranks the node's own.
    const env = {
      DATABASE_URL: `postgres://postgres@127.0.0.1:${app.env.DB_PORT}/${app.env.DB_DATABASE}?application_name=x`,
    };
    const leader = app.command(["node", "--port=0"], env);
    await leader.until(async () => (await app.height()) === 40);
    const standby = app.command(["node", "--port=0"], env);
    await standby.until(() => standby.output().includes("stands by"));
    return { chain, app, leader, standby };
  }

  test("takes over from one that was killed", async () => {
    const { chain, app, leader, standby } = await leaderAndStandby();
    expect((await app.command(["force-clean"]).ended()).output).toContain("A node is indexing chain 1");
    await leader.stop();
    chain.mine(3);
    await standby.until(async () => (await app.height()) === 43);
    expect(await app.total()).toBe(sumOf(chain.transfers()));
  });

  test("takes over from one that is paused in the middle of a commit, which cannot write when it wakes", async () => {
    const { chain, app, leader, standby } = await leaderAndStandby();
    await app.rows(`create function pause() returns trigger language plpgsql as $$ begin perform pg_sleep(0.5); return null; end $$;
      create trigger pause after insert on app.transfers execute function pause()`);
    chain.mine();
    await until(
      async () =>
        (await app.rows("select from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()"))
          .length,
    );
    leader.child.kill("SIGSTOP");
    chain.mine(2);
    await standby.until(async () => (await app.height()) === 43);
    leader.child.kill("SIGCONT");
    await leader.until(() => leader.output().includes("stands by"));
    expect(await app.count("transfers")).toBe(86);
    expect(await app.total()).toBe(sumOf(chain.transfers()));
  });
});
