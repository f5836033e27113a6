import { describe, expect, test } from "vitest";
import { writeFiles } from "../support/cli.js";
import { hasPostgres } from "../support/database.js";
import { ask, deploy, handler, launch, manifest, SCHEMA, startChain, writeProject } from "./support.js";

const source = (options = {}, more = "") => ({ "src/index.ts": `export ${handler(options)}\n${more}` });
const GROW = `export const grow = ({ sql, args }) =>
  sql("update accounts set received = received + $1 where id = 'seed' and received < 9", [args.by]);`;
const count = async (url: string, filter = "{}") =>
  (await ask(url, `{ transfers(filter: ${filter}) { totalCount } }`)).transfers.totalCount;

test("start builds, indexes and serves on the embedded database, where a failing chain stops no other", async () => {
  const [good, bad] = await Promise.all([startChain(), startChain({ chainId: 137 })]);
  const folder = writeProject({
    "multichain.yaml": "projects: [good.yaml, bad.yaml]",
    "good.yaml": manifest({ ...good, more: { jobs: { grow: { interval: 0.2, args: { by: 1 } } } } }),
    "bad.yaml": manifest({ ...bad, sources: [{ endBlock: 30 }] }),
    "sql/on_restart/seed.sql": "insert into accounts (id, received) values ('seed', 7) on conflict do nothing",
    ...source({ first: 'if (chainId === "137" && log.blockNumber === 11) throw new Error("no luck")' }, GROW),
  });
  const first = launch(["start"], folder, { PORT: "0", CHAINLOOM_HOST: "" });
  let url = await first.apiUrl();
  expect(url).toMatch(/127.0.0.1:(?!3000$)/);
  await first.until(async () => first.output().includes("no luck") && (await count(url)) === 80 + 20);
  good.chain.mine();
  await first.until(async () => (await count(url)) === 82 + 20);
  await first.until(async () => (await ask(url, '{ account(id: "seed") { received } }')).account.received === "9");

  const second = await launch(["start", "--port=0"], folder).ended();
  expect(second).toEqual({ status: 1, output: expect.stringContaining("has the embedded database") });
  await first.until(async () =>
    /41.*\n137 .* failed\n.*handleTransfer/.test((await launch(["status"], folder).ended()).output),
  );

  await first.stop("SIGKILL");
  writeFiles(source({}, GROW), folder);
  const again = launch(["start", "--port=0"], folder);
  url = await again.apiUrl();
  await again.until(async () => (await count(url)) === 82 + 60);
  expect(await again.stop("SIGINT")).toBe(0);
});

test("a view that never ends stops neither indexing on the embedded database, nor SIGTERM", async () => {
  const { chain, endpoint } = await startChain();
  const endless =
    "create view endless as with recursive r as (select 1 union all select 1 from r) select count(*) as n from r";
  const folder = writeProject({ "project.yaml": manifest({ endpoint }), "sql/views/endless.sql": endless });
  const app = launch(["start", "--no-build", "--port=0", "--query-timeout=1500"], folder);
  const url = await app.apiUrl();
  await app.until(async () => (await count(url)) === 80);
  expect(app.output()).toContain("Using the embedded database in");
  const query = "{ endless { nodes { n } } }";
  const answer = await fetch(`${url}/?query=${query}`);
  expect((await answer.json()).errors[0].extensions.code).toBe("LIMIT_EXCEEDED");
  chain.mine();
  await app.until(async () => (await count(url)) === 82);
  ask(url, query).catch(() => {});
  await app.until(async () => /statements_running 1/.test(await (await fetch(`${url}/metrics`)).text()));
  expect(await app.stop("SIGTERM")).toBe(0);
});

describe.skipIf(!hasPostgres)("on PostgreSQL", () => {
  test("start goes on serving after the chains end, and dev keeps out of its schema", async () => {
    const { endpoint } = await startChain();
    const app = await deploy({ "project.yaml": manifest({ endpoint, sources: [{ endBlock: 30 }] }), ...source() });
    const start = app.command(["start", "--port=0"]);
    const url = await start.apiUrl();
    await start.until(() => start.output().includes("The API stays up"));
    const dev = app.command(["dev", "--port=0"]);
    expect(await dev.exited).toBe(1);
    expect(dev.output()).toContain("was not made by");
    expect(await count(url)).toBe(60);
    expect(await start.stop("SIGTERM")).toBe(0);
  });

  test("start creates nothing if one endpoint serves the wrong chain, but does not wait for a silent one", async () => {
    const [good, other] = await Promise.all([startChain(), startChain({ chainId: 5 })]);
    const app = await deploy({
      "multichain.yaml": "projects: [good.yaml, other.yaml]",
      "good.yaml": manifest(good),
      "other.yaml": manifest({ ...other, chainId: 137 }),
    });
    const flags = ["start", "--port=0", "--no-build"];
    expect(await app.command(flags).ended()).toEqual({
      status: 1,
      output: expect.stringContaining("Error: [wrong-chain] other.yaml"),
    });
    expect(await app.hasSchema()).toBe(false);

    let answer = () => {};
    const silence = new Promise<void>((resolve) => (answer = resolve));
    other.server.options.override = () => silence;
    app.write({ "other.yaml": manifest(other) });
    const start = app.command(flags);
    await start.until(async () => (await app.count("transfers")) === 80);
    answer();
    await start.until(async () => (await app.count("transfers")) === 160);
    expect(await app.rows("select value from app._metadata_5 where key = 'genesisHash'")).toEqual([
      { value: other.chain.hash(0) },
    ]);
  });

  test("dev indexes again from the cache at each save, and waits out mistakes", async () => {
    const { endpoint, server } = await startChain();
    const app = await deploy({ "project.yaml": "{ broken", ...source() });
    const dev = app.command(["dev", "--port=0"]);
    const url = await dev.apiUrl();
    const mistakes = (n: number) => dev.until(() => dev.output().split("Waiting for the next save").length > n);
    await mistakes(1);
    app.write({ "project.yaml": manifest({ endpoint, sources: [{ endBlock: 30 }] }) });
    await dev.until(async () => (await count(url)) === 60);

    app.write({ "src/index.ts": "export function (" });
    await mistakes(2);
    expect(await count(url)).toBe(60);

    server.resetStats();
    app.write({
      ...source({ fields: "even: log.blockNumber % 2 === 0" }),
      "schema.graphql": SCHEMA.replace("height: Int!", "height: Int! even: Boolean!"),
    });
    await dev.until(async () => (await count(url, "{ even: { equalTo: true } }")) === 30);
    expect(server.stats.methods.eth_getLogs).toBeUndefined();
    expect(await dev.stop("SIGINT")).toBe(0);
  });
});
