import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { hasPostgres } from "../support/database.js";
import { bundle, deploy, handler, launch, manifest, SCHEMA, startChain, sumOf, writeProject } from "./support.js";

const ENDS = [{ endBlock: 30 }];

describe.skipIf(!hasPostgres)("node", () => {
  test("runs as SubQuery's compose files call it, ends at the end block, and then refuses bad input", async () => {
    const { chain, endpoint } = await startChain();
    const app = await deploy({
      "project.yaml": manifest({ sources: ENDS }),
      "options.yml": "\uFEFFhistorical: false\r\nworkers: 2",
    });
    const flags = [
      "",
      `-f=${app.folder}`,
      "--batch-size=30",
      "--unsafe",
      "--unfinalized-blocks=true",
      "-c",
      "options.yml",
    ];
    const env = { SUBQL_NODE_NETWORK_ENDPOINT: endpoint, SUBQL_NODE_PORT: "0" };
    const { status, output } = await app.command(flags, env).ended();
    expect(status, output).toBe(0);
    expect(output).toContain('ignored: --batch-size, --unsafe, \\"workers\\" in');
    expect(await app.total()).toBe(sumOf(chain.transfers(1, 30)));
    expect(await app.rows("select history from app._schema")).toEqual([{ history: "off" }]);
    expect(existsSync(join(app.folder, ".chainloom/cache"))).toBe(true);
    expect((await app.command(["status"]).ended()).output).toMatch(/^1 █+ 100% {2}30.* ended\n$/);

    const reset = await startChain({ seed: 2 });
    const refused = await app.node(`--network-endpoint=${reset.endpoint}`).ended();
    expect(refused.status).toBe(1);
    expect(refused.output).toContain("genesis hash");
    expect(refused.output).not.toMatch(/\n\s+at /);
    expect(await app.count("transfers")).toBe(60);

    expect((await app.command(["force-clean"]).ended()).status).toBe(0);
    expect(await app.hasSchema()).toBe(false);
  });

  test("a wrong chain id or an unreachable database gives one message, and creates nothing", async () => {
    const { endpoint } = await startChain({ chainId: 5 });
    const app = await deploy({ "project.yaml": manifest({ endpoint }) });
    const [wrong, away] = await Promise.all([
      app.node().ended(),
      app.command(["node", "--port=0"], { DB_PORT: "1" }).ended(),
    ]);
    expect(wrong).toEqual({ status: 1, output: expect.stringMatching(/Error: .*project\.yaml.* 5/) });
    expect(away).toEqual({
      status: 1,
      output: expect.stringContaining("Error: [database-unreachable] Cannot reach PostgreSQL"),
    });
    expect(await app.hasSchema()).toBe(false);
  });

  test("reports over HTTP, rewinds for whoever has the token, and stops on SIGTERM", async () => {
    const { chain, endpoint } = await startChain();
    const app = await deploy({ "project.yaml": manifest({ endpoint }) });
    const node = app.command(["node", "--port=0"], { CHAINLOOM_ADMIN_TOKEN: "open sesame" });
    const url = await node.monitorUrl();
    expect(url).toContain("127.0.0.1");
    const meta = async () => (await fetch(`${url}/meta`)).json();
    await node.until(async () => (await meta()).currentProcessingHeight === 40);
    expect(await meta()).toMatchObject({
      chain: "1",
      targetHeight: 40,
      genesisHash: chain.hash(0),
      apiConnected: true,
    });
    for (const path of ["ready", "health"]) expect((await fetch(`${url}/${path}`)).status).toBe(200);
    const metrics = await (await fetch(`${url}/metrics`)).text();
    expect(metrics).toContain("subql_indexer_processing_block_height 40\n");
    expect(metrics).toContain('chainloom_lag_blocks{chain="1"} 0\n');
    expect(metrics).toContain('chainloom_handler_calls_total{chain="1",handler="handleTransfer"} 80\n');
    expect(metrics).toMatch(/chainloom_rpc_calls_total\{chain="1",endpoint=".+"\} [1-9]/);
    expect((await app.command(["force-clean"]).ended()).output).toContain("A node is indexing chain 1");

    const rewind = (height: unknown, token: string) =>
      fetch(`${url}/admin/rewind?height=${height}`, { method: "POST", headers: { authorization: `Bearer ${token}` } });
    expect((await rewind(10, "guess")).status).toBe(401);
    expect((await rewind("ten", "open sesame")).status).toBe(400);
    expect(await app.count("_rollbacks")).toBe(0);
    expect(await (await rewind(10, "open sesame")).json()).toMatchObject({ success: true, height: 10 });
    expect(await app.rows("select to_height::int from app._rollbacks")).toEqual([{ to_height: 10 }]);
    await node.until(async () => (await app.height()) === 40);
    expect(await app.total()).toBe(sumOf(chain.transfers()));
    expect(await node.stop("SIGTERM")).toBe(0);

    expect((await app.command(["reindex", "--targetHeight=20"]).ended()).status).toBe(0);
    expect(await app.total()).toBe(sumOf(chain.transfers(1, 20)));
    const [stopped] = JSON.parse((await app.command(["status", "--json"]).ended()).output);
    expect(stopped).toMatchObject({ chainId: "1", state: "stopped", height: 20, healthy: false });
  });

  test("--ordered handles the events of all chains in order of time", async () => {
    const chains = await Promise.all([startChain(), startChain({ chainId: 137, blockTime: 5 })]);
    const first = "globalThis.turn = (globalThis.turn ?? 0) + 1";
    const app = await deploy({
      "schema.graphql": SCHEMA.replace("height: Int!", "height: Int! turn: Int! time: Int!"),
      "dist/index.js": bundle({ first, fields: "turn: globalThis.turn, time: Number(log.block.timestamp)" }),
      "multichain.yaml": "projects: [0.yaml, 1.yaml]",
      ...Object.fromEntries(chains.map((chain, at) => [`${at}.yaml`, manifest({ ...chain, sources: ENDS })])),
    });
    const { status, output } = await app.node("--ordered").ended();
    expect(status, output).toBe(0);
    const times = (await app.rows("select time from app.transfers order by turn")).map(({ time }) => time);
    expect(times).toHaveLength(120);
    expect(times).toEqual(times.toSorted());
  });

  test("a running node takes up a safe change from disk, and one left behind stops without harm", async () => {
    const [one, two, three] = await Promise.all([1, 2, 3].map((chainId) => startChain({ chainId })));
    const app = await deploy({ "1.yaml": manifest(one), "2.yaml": manifest(two) });
    const oldFolder = writeProject({ "3.yaml": manifest(three) });
    const current = app.node("-f", "1.yaml", "--multi-chain");
    const old = app.command(["node", "--port=0", "-f", "3.yaml", "--multi-chain"], {}, oldFolder);
    await current.until(async () => (await app.height(1)) === 40 && (await app.height(3)) === 40);

    app.write({
      "schema.graphql": SCHEMA.replace("height: Int!", "height: Int! note: String"),
      "dist/index.js": bundle({ fields: 'note: "new"' }),
    });
    const joining = app.node("-f", "2.yaml", "--multi-chain");
    await joining.until(async () => (await app.height(2)) === 40);
    for (const { chain } of [one, three]) chain.mine(2);
    expect(await old.ended()).toEqual({ status: 1, output: expect.stringContaining("schema.graphql is older") });
    await current.until(async () => (await app.height(1)) === 42);
    expect(await app.height(3)).toBe(40);
    expect(await app.count("transfers where note = 'new'")).toBe(80 + 4);

    await app.rows("update app.transfers set height = -1");
    expect((await app.command(["reindex", "--wipe", "-f", "1.yaml"]).ended()).status).toBe(0);
    for (const { chain } of [one, two]) chain.mine();
    await current.until(async () => (await app.height(1)) === 43 && (await app.height(2)) === 41);
    expect(await app.count("transfers where height = -1")).toBe(0);
    expect(await app.total()).toBe(sumOf([...one.chain.transfers(), ...two.chain.transfers()]));
  });

  test.each(["exception", "wipe", "ignore"])("a reorg below the final block, with rollback: %s", async (rollback) => {
    const { chain, endpoint } = await startChain();
    const app = await deploy({ "project.yaml": manifest({ endpoint, sources: ENDS }) });
    await app.node().exited;
    const orphaned = chain.transfers(1, 30);
    chain.reorg(30, 10);
    app.write({ "project.yaml": manifest({ endpoint, sources: [{ endBlock: 44 }], more: { reindex: { rollback } } }) });
    const { status, output } = await app.node().ended();
    expect(output).toContain("deeper than");
    expect(status).toBe(rollback === "exception" ? 1 : 0);
    const expected = {
      exception: orphaned,
      wipe: chain.transfers(1, 44),
      ignore: [...orphaned, ...chain.transfers(31, 44)],
    };
    expect(await app.total()).toBe(sumOf(expected[rollback]));
  });

  test("a table that was dropped by hand stops it, rather than being waited for", async () => {
    const { endpoint } = await startChain();
    const app = await deploy({ "project.yaml": manifest({ endpoint, sources: [{ endBlock: 10 }] }) });
    await app.node().exited;
    await app.rows("drop table app.accounts");
    app.write({ "project.yaml": manifest({ endpoint, sources: ENDS }) });
    expect(await app.node().ended()).toEqual({ status: 1, output: expect.stringContaining("is missing") });
  });

  test("a published project runs only once it is trusted", async () => {
    const { endpoint } = await startChain();
    const app = await deploy({ "project.yaml": manifest({ sources: ENDS }), "src/index.ts": `export ${handler()}` });
    const cid = (await launch(["publish", "--silent"], app.folder).ended()).output.trim();
    const flags = ["-f", `ipfs://${cid}`, "--ipfs=deployment.car", `--network-endpoint=${endpoint}`];
    expect(await app.node(...flags).ended()).toEqual({
      status: 1,
      output: expect.stringContaining("--trust-deployment"),
    });
    expect(await app.hasSchema()).toBe(false);
    expect(await app.node(...flags, "--trust-deployment").ended()).toMatchObject({ status: 0 });
    expect(await app.count("transfers")).toBe(60);
  });
});
