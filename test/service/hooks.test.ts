import { describe, expect, test } from "vitest";
import { hasPostgres } from "../support/database.js";
import { bundle, deploy, launch, manifest, startChain, writeProject } from "./support.js";

const CALLS = { "sql/on_reindex/1.sql": "\uFEFFcreate table if not exists calls (n serial, what text);\r\n" };
const records = (name: string, what = `"${name}"`, first = "") =>
  `exports.${name} = async (hook) => { ${first}; await hook.sql("insert into calls (what) values ($1)", [${what}]); };`;

type App = Awaited<ReturnType<typeof deploy>>;
const calls = async (app: App) => (await app.rows("select what from app.calls order by n")).map(({ what }) => what);

test.each(hasPostgres ? ["embedded", "PostgreSQL"] : ["embedded"])("db has transactions on %s", async (kind) => {
  const hook = `exports.on_restart = async ({ db }) => {
    await db.transaction(async (trx) => {
      await trx("calls").insert({ what: "kept" });
      await trx.transaction((inner) => inner("calls").insert({ what: "undone" }).then(() => inner.raw("select 1/0"))).catch(() => {});
    }, { isolationLevel: "serializable" });
    await db.transaction((trx) => trx("calls").insert({ what: "undone" }).then(() => Promise.reject(new Error()))).catch(() => {});
    const changed = await db("calls").update({ n: 7 });
    logger.info(["result", changed, await db("calls").pluck("what"), (await db("calls").first()).n].join(" "));
    await (await db.transaction())("calls").insert({ what: "left open" });
  };`;
  const files = { ...CALLS, "project.yaml": manifest(await startChain()), "dist/index.js": bundle({}, hook) };
  const app =
    kind === "embedded"
      ? launch(["start", "--no-build", "--port=0"], writeProject(files))
      : (await deploy(files)).node();
  await app.until(() => app.output().includes("following"));
  expect(app.output()).toContain("result 1 kept 7");
});

describe.skipIf(!hasPostgres)("hooks", () => {
  test("run in their order, as SQL and as functions, and on_reindex only on an empty schema", async () => {
    const { endpoint } = await startChain();
    const app = await deploy({
      ...CALLS,
      "project.yaml": manifest({ endpoint, sources: [{ endBlock: 30 }] }),
      "dist/index.js": bundle({}, records("on_reindex") + records("on_restart", '"restart of " + hook.chainId')),
      "sql/on_synchronized/count.sql": "insert into calls (what) select count(*) || ' transfers' from transfers",
    });
    const run = ["restart of 1", "60 transfers"];
    for (const _ of [1, 2]) expect(await app.node().ended()).toMatchObject({ status: 0 });
    expect(await calls(app)).toEqual(["on_reindex", ...run, ...run]);
    await app.command(["reindex", "--wipe"]).exited;
    await app.node().exited;
    expect((await calls(app)).slice(5)).toEqual(["on_reindex", ...run]);
  });

  test("on_index_rollback is told the chain and both heights, also after a crash in the middle of it", async () => {
    const { chain, endpoint } = await startChain({ finality: 20 });
    const told = '[hook.chainId, hook.fromHeight, hook.reason, hook.toHeight < 39].join(" ")';
    const app = await deploy({
      ...CALLS,
      "project.yaml": manifest({ endpoint }),
      "dist/index.js": bundle(
        {},
        records("on_index_rollback", told, 'logger.info("stuck"); await new Promise(() => {})'),
      ),
    });
    const crashing = app.node();
    await crashing.until(async () => (await app.height()) === 40);
    chain.reorg(2);
    await crashing.until(async () => crashing.output().includes("stuck") && (await app.height()) === 41);
    await crashing.stop("SIGKILL");
    app.write({
      "dist/index.js": bundle({}, records("on_index_rollback", told)),
      "sql/on_index_rollback/1.sql": "insert into calls (what) values (current_setting('chainloom.from_height'))",
    });
    await app.node().until(async () => (await app.count("_rollbacks where hook_done")) === 1);
    expect(await calls(app)).toEqual(["40", "1 40 reorg true"]);
  });

  test("a job runs once for each of its times, however many nodes there are", async () => {
    const chains = await Promise.all([startChain(), startChain({ chainId: 2 })]);
    const more = { jobs: { tick: { interval: 0.5, args: { word: "hi" } } } };
    const due = `(await hook.sql("select due_at::text from _tasks where name = 'job tick'"))[0].due_at`;
    const app = await deploy({
      ...CALLS,
      ...Object.fromEntries(chains.map((chain) => [`${chain.chainId}.yaml`, manifest({ ...chain, more })])),
      "dist/index.js": bundle({}, records("tick", `hook.args.word + ${due}`)),
    });
    const [node] = ["1.yaml", "2.yaml"].map((file) => app.node("-f", file, "--multi-chain"));
    await node.until(async () => (await app.count("transfers")) === 160);
    const before = (await calls(app)).length;
    await node.until(async () => (await calls(app)).length >= before + 3);
    const runs = await calls(app);
    expect(runs[0]).toMatch(/^hi\d{4}-/);
    expect(new Set(runs).size).toBe(runs.length);
  });

  test("a cron job keeps its time across a restart, and makes up for missed ones by one run", async () => {
    const { endpoint } = await startChain();
    const app = await deploy({
      ...CALLS,
      "project.yaml": manifest({ endpoint, more: { jobs: { yearly: { crontab: "5 0 1 1 *" } } } }),
      "sql/yearly/1.sql": "insert into calls (what) values ('ran')",
    });
    const next = new Date(Date.UTC(new Date(Date.now() - 300_000).getUTCFullYear() + 1, 0, 1, 0, 5));
    const due = async () => (await app.rows("select due_at from app._tasks where name = 'job yearly'"))[0]?.due_at;
    const first = app.node();
    expect(await first.until(due)).toEqual(next);
    await first.stop("SIGTERM");
    await app.rows("update app._tasks set due_at = due_at - interval '3 years' where name = 'job yearly'");
    await app.node().until(async () => (await calls(app)).length > 0);
    expect([await calls(app), await due()]).toEqual([["ran"], next]);
  });

  test("one that loops leaves the node answering, and ends at --timeout before anything is indexed", async () => {
    const { endpoint } = await startChain();
    const app = await deploy({
      "project.yaml": manifest({ endpoint }),
      "dist/index.js": bundle({}, 'exports.on_restart = () => { logger.info("looping"); for (;;); };'),
    });
    const node = app.node("--timeout=3");
    const url = await node.monitorUrl();
    await node.until(() => node.output().includes("looping"));
    expect((await fetch(`${url}/ready`)).status).toBe(200);
    expect(await node.ended()).toEqual({ status: 1, output: expect.stringMatching(/on_restart .* --timeout/) });
    expect(await app.count("transfers")).toBe(0);
  });

  test("a mistake in SQL names the file and line, and a reindex that a hook asks for needs the manifest's leave", async () => {
    const { endpoint } = await startChain();
    const project = (manual: string) =>
      manifest({ endpoint, sources: [{ endBlock: 30 }], more: { reindex: { manual } } });
    const app = await deploy({
      ...CALLS,
      "project.yaml": project("exception"),
      "sql/on_restart/a.sql": "select 1;\nselec 2",
    });
    expect((await app.node().ended()).output).toContain("sql/on_restart/a.sql, line 2: syntax error");
    const once = 'if ((await hook.sql("select from calls")).length < 2) hook.reindex()';
    app.write({ "sql/on_restart/a.sql": "", "dist/index.js": bundle({}, records("on_synchronized", '"done"', once)) });
    expect(await app.node().ended()).toEqual({ status: 1, output: expect.stringContaining("asked for a reindex") });
    await app.rows("update app.transfers set height = -1");
    app.write({ "project.yaml": project("wipe") });
    expect(await app.node().ended()).toMatchObject({ status: 0 });
    expect(await app.count("transfers where height > 0")).toBe(60);
  });
});
