import { describe, expect, test } from "vitest";
import { bundle, deploy, manifest, startChain, sumOf } from "../service/support.js";
import { erc20Transfers } from "../support/chain.js";
import { hasPostgres } from "../support/database.js";

describe.skipIf(!hasPostgres)("one chain", () => {
  test("finds a reorg that happened while the node was down", async () => {
    const { chain, endpoint } = await startChain();
    const app = await deploy({ "project.yaml": manifest({ endpoint }) });
    const node = app.node("--disable-historical");
    await node.until(async () => (await app.height()) === 40);
    await node.stop();
    chain.reorg(4, 30);
    await app.node().until(async () => (await app.height()) === 70);
    expect(await app.total()).toBe(sumOf(chain.transfers()));
  });

  test("stops at a reorg below the final block, with nothing changed", async () => {
    const { chain, endpoint } = await startChain();
    const app = await deploy({ "project.yaml": manifest({ endpoint }) });
    const node = app.node();
    await node.until(async () => (await app.height()) === 40);
    const total = await app.total();
    chain.reorg(30);
    expect(await node.ended()).toEqual({
      status: 1,
      output: expect.stringContaining("deeper than what can be undone"),
    });
    expect([await app.height(), await app.total()]).toEqual([40, total]);
  });

  test("indexes final blocks alone with --unfinalized-blocks=false", async () => {
    const { chain, endpoint } = await startChain();
    const app = await deploy({ "project.yaml": manifest({ endpoint }) });
    const node = app.node("--unfinalized-blocks=false");
    await node.until(async () => (await app.height()) === 35);
    chain.reorg(5, 2);
    await node.until(async () => (await app.height()) === 37);
    expect(await app.total()).toBe(sumOf(chain.transfers(1, 37)));
    expect(await app.count("_rollbacks")).toBe(0);
  });

  test.each([
    ["--disable-historical", 55],
    ["--history-retention=20", 39],
  ])("with %s, drops the versions that nothing needs", async (flag, newestDropped) => {
    const { chain, endpoint } = await startChain({ contents: erc20Transfers({ accounts: 1 }) });
    const app = await deploy({ "project.yaml": manifest({ endpoint }) });
    const node = app.node(flag);
    for (const step of [0, 15, 5]) {
      chain.mine(step);
      await node.until(async () => (await app.height()) === chain.head);
    }
    // Subscribers are given a minute to catch up.
    await app.rows("update app._commits set made_at = made_at - interval '1 hour'");
    const oldest = async () => (await app.rows("select min(_end_block)::int from app._history_accounts"))[0].min;
    await node.until(async () => (await oldest()) > newestDropped);
    expect(await oldest()).toBe(newestDropped + 1);
    chain.reorg(5);
    await node.until(async () => (await app.height()) === 61);
    expect(await app.total()).toBe(sumOf(chain.transfers()));
  });
});

describe.skipIf(!hasPostgres)("two chains", () => {
  async function indexBoth(first = "") {
    const [one, two] = [await startChain(), await startChain({ chainId: 2, finality: 0 })];
    const app = await deploy({
      "one.yaml": manifest(one),
      "two.yaml": manifest(two),
      "dist/index.js": bundle({ first }),
    });
    const nodes = ["one", "two"].map((name) => app.node(`-f=${name}.yaml`, "--multi-chain", "--disable-historical"));
    const caughtUp = (node = nodes[0]) =>
      node.until(async () => (await app.height(1)) === one.chain.head && (await app.height(2)) === two.chain.head);
    await caughtUp();
    for (const { chain } of [one, two]) {
      chain.mine(2);
      await caughtUp();
    }
    const rolledBack = () => app.rows("select distinct chain_id, reason from app._rollbacks order by 1");
    return { one: one.chain, two: two.chain, app, nodes, caughtUp, rolledBack };
  }

  test("a reorg replays the final blocks of a chain that built on its orphaned rows", async () => {
    const { one, two, app, caughtUp, rolledBack } = await indexBoth();
    one.reorg(4);
    await caughtUp();
    expect(await app.total()).toBe(sumOf([...one.transfers(), ...two.transfers()]));
    expect(await rolledBack()).toEqual([
      { chain_id: "1", reason: "reorg" },
      { chain_id: "2", reason: "dependency" },
    ]);
  });

  test("a reorg leaves alone a chain that shares tables but no rows", async () => {
    const { one, caughtUp, rolledBack } = await indexBoth(
      "log = { ...log, args: { value: log.args.value, to: chainId + log.args.to } }",
    );
    one.reorg(4);
    await caughtUp();
    expect(await rolledBack()).toEqual([{ chain_id: "1", reason: "reorg" }]);
  });

  test("a chain that has stopped holds up no other, and in time loses the commits that pin the log", async () => {
    const { one, two, app, nodes } = await indexBoth();
    await nodes[0].stop();
    two.mine(3);
    await nodes[1].until(async () => (await app.height(2)) === 45);
    await app.rows(
      "update app._commits set made_at = made_at - interval '1 hour'; update app._log set newest = newest + 2000",
    );
    await nodes[1].until(async () => (await app.height(1)) < 42 && (await app.height(2)) === 45);
    expect(await app.total()).toBe(sumOf([...one.transfers(1, await app.height(1)), ...two.transfers()]));
    expect(await app.rows("select from app._commits where not final and advances -> 0 ->> 'chainId' = '1'")).toEqual(
      [],
    );
  });
});

describe.skipIf(!hasPostgres)("batches that update thousands of rows", () => {
  const crowded = { head: 300, contents: erc20Transfers({ perBlock: 100, accounts: 3000 }) };

  test.each([[["--disable-historical"]], [[]]])("lose nothing on two chains, with flags %j", async (flags) => {
    const chains = [await startChain(crowded), await startChain({ ...crowded, chainId: 2, blockTime: 5 })];
    const files = chains.map((chain, i) => [`${i}.yaml`, manifest({ ...chain, sources: [{ endBlock: 250 }] })]);
    const app = await deploy(Object.fromEntries(files));
    const nodes = files.map(([file]) => app.node(`-f=${file}`, "--multi-chain", ...flags));
    for (const node of nodes) expect((await node.ended()).status).toBe(0);
    expect(await app.total()).toBe(sumOf(chains.flatMap(({ chain }) => chain.transfers(1, 250))));
    if (flags.length > 0) return;
    const versions = `select id, received, _since, _until from app._history_accounts
      union all select id, received, _since, null from app.accounts`;
    const gaps = `select from (select _until, lead(_since) over (partition by id order by received) as next from (${versions}) v) w
      where _until is distinct from next`;
    expect(await app.rows(gaps)).toEqual([]);
  });

  test("can be rewound to any block", async () => {
    const { chain, endpoint } = await startChain(crowded);
    const app = await deploy({ "project.yaml": manifest({ endpoint, sources: [{ endBlock: 100 }] }) });
    await app.node().ended();
    app.write({ "project.yaml": manifest({ endpoint, sources: [{ endBlock: 250 }] }) });
    await app.node().ended();
    expect(await app.height()).toBe(250);
    await app.command(["reindex", "--targetHeight=123"]).ended();
    expect(await app.total()).toBe(sumOf(chain.transfers(1, 123)));
  });
});
