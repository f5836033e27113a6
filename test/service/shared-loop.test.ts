// Several chains in one node, and what a node does when blocks run again.
import { createServer } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { hasPostgres } from "../support/database.js";
import { bundle, deploy, manifest, SCHEMA, startChain, sumOf } from "./support.js";

function chainFiles(chains, sources = [{}]) {
  return {
    "multichain.yaml": `projects: [${chains.map(({ chainId }) => `${chainId}.yaml`)}]`,
    ...Object.fromEntries(chains.map((chain) => [`${chain.chainId}.yaml`, manifest({ ...chain, sources })])),
  };
}

async function post(url: string, query: string) {
  const headers = { "content-type": "application/json" };
  return (await fetch(url, { method: "POST", headers, body: JSON.stringify({ query }) })).json();
}

describe.skipIf(!hasPostgres)("a node", () => {
  test("gives true history by default, and refuses the span that a chain added afterwards has broken", async () => {
    const genesisTime = 1_700_000_000;
    const chains = await Promise.all([
      startChain({ chainId: 1, seed: 1, genesisTime, blockTime: 4, head: 80 }, { latencyMs: 30, maxRange: 10 }),
      startChain({ chainId: 2, seed: 2, genesisTime, blockTime: 3, head: 80 }),
      startChain({ chainId: 3, seed: 3, genesisTime: genesisTime + 100, blockTime: 1, head: 80 }),
    ]);
    const app = await deploy({
      ...chainFiles(chains.slice(0, 2), [{ endBlock: 60 }]),
      "schema.graphql": `${SCHEMA} type Owner @entity { id: ID! account: Account! }`,
      "dist/index.js": bundle({
        first: 'if (chainId === "1") await store.set("Owner", "o", { accountId: log.args.to })',
      }),
    });
    expect(await app.node().ended()).toMatchObject({ status: 0 });
    const url = await app.command(["query", "--port=0"]).apiUrl();
    const at = (seconds: number) => `timestamp: "${(genesisTime + seconds) * 1000}"`;
    async function expectTrue(seconds: number, chainCount: number) {
      const { data, errors } = await post(url, `{ accounts(${at(seconds)}) { nodes { id received } } }`);
      expect(errors).toBeUndefined();
      const transfers = chains
        .slice(0, chainCount)
        .flatMap(({ chain }) =>
          chain.transfers(1, 60).filter(({ height }) => chain.time(height) <= genesisTime + seconds),
        );
      const expected = [...new Set(transfers.map(({ to }) => to))].map((id) => [
        id,
        String(sumOf(transfers.filter(({ to }) => to === id))),
      ]);
      const got = data.accounts.nodes.map(({ id, received }) => [id.toLowerCase(), received]);
      expect(Object.fromEntries(got)).toEqual(Object.fromEntries(expected));
    }
    for (const seconds of [12, 61, 130, 200, 240]) await expectTrue(seconds, 2);

    app.write(chainFiles(chains, [{ endBlock: 60 }]));
    expect(await app.node().ended()).toMatchObject({ status: 0 });
    for (const seconds of [100, 240]) await expectTrue(seconds, 3);
    expect((await post(url, `{ accounts(${at(130)}) { totalCount } }`)).errors[0].message).toMatch(
      /^History is not .* from timestamp 1700000101000 to 17000002\d{5}:.*reindex --wipe/,
    );

    // As if the late chain had only overwritten accounts, without reading them.
    await app.rows("update app._out_of_order set entity = 'Account'");
    expect((await post(url, `{ owners(${at(130)}) { totalCount } }`)).data.owners.totalCount).toBe(1);
    for (const field of [
      `accounts(${at(130)}) { totalCount }`,
      `accounts(${at(130)}) { aggregates { sum { received } } }`,
      `owner(id: "o", ${at(130)}) { account { received } }`,
      `owners(${at(130)}, filter: { account: { received: { greaterThan: "0" } } }) { totalCount }`,
    ]) {
      const [{ message, extensions }] = (await post(url, `{ ${field} }`)).errors;
      expect(extensions.code).toBe("HISTORY_UNAVAILABLE");
      expect(message).toContain("History of Account is not a true snapshot");
    }
  });

  test("lets a chain pass a slow one with which it shares no row, and merges them anew when they do", async () => {
    const genesisTime = 1_700_000_000;
    let open = () => {};
    const gate = new Promise((resolve) => {
      open = resolve;
    });
    const override = async ({ method, params }) => {
      if (method === "eth_getLogs" && Number(params[0].fromBlock) > 10) await gate;
    };
    const chains = await Promise.all([
      startChain({ chainId: 1, seed: 1, genesisTime, blockTime: 4, head: 80 }),
      startChain({ chainId: 2, seed: 2, genesisTime, blockTime: 3, head: 80 }, { maxRange: 10, override }),
    ]);
    const app = await deploy({
      ...chainFiles(chains, [{ endBlock: 60 }]),
      "dist/index.js": `exports.handleTransfer = async (log) => {
        const id = log.blockNumber > 30 ? "shared" : chainId;
        const received = (await store.get("Account", id))?.received ?? 0n;
        await store.set("Account", id, { id, received: received + log.args.value.toBigInt() });
      };`,
    });
    const node = app.node();
    await node.until(async () => (await app.height(1).catch(() => 0)) === 60);
    open();
    const output = expect.stringMatching(/own pace.*share rows after all/s);
    expect(await node.ended()).toEqual({ status: 0, output });
    expect(await app.total()).toBe(sumOf(chains.flatMap(({ chain }) => chain.transfers(1, 60))));
    const url = await app.command(["query", "--port=0"]).apiUrl();
    for (const time of [130, 170, 230].map((seconds) => genesisTime + seconds)) {
      const due = chains.flatMap(({ chain }) =>
        chain.transfers(31, 60).filter(({ height }) => chain.time(height) <= time),
      );
      expect(await post(url, `{ account(id: "shared", timestamp: "${time * 1000}") { received } }`)).toEqual({
        data: { account: { received: String(sumOf(due)) } },
      });
    }
  });

  test("goes on without a chain whose handler hangs, lets one end early, and keeps the rows right through reorgs", async () => {
    const chains = await Promise.all([1, 2].map((chainId) => startChain({ chainId, seed: chainId })));
    const short = await startChain({ chainId: 3 });
    const hangsOnce = `if (chainId === "2" && log.blockNumber === 41 && !require("fs").existsSync("hung")) {
      require("fs").writeFileSync("hung", "");
      await new Promise(() => {});
    }`;
    const app = await deploy({
      ...chainFiles([...chains, short]),
      "3.yaml": manifest({ ...short, sources: [{ endBlock: 5 }] }),
      "dist/index.js": bundle({ first: hangsOnce }),
    });
    const node = app.node();
    const isRight = async () =>
      (await app.total()) ===
      sumOf([...chains.flatMap(({ chain }) => chain.transfers()), ...short.chain.transfers(1, 5)]);
    await node.until(async () => (await app.rows("select from app._chains where progress = 'ended'")).length === 1);
    for (const { chain } of chains) chain.mine(2);
    await node.until(isRight);
    expect(node.output()).toContain("Chain 2 is waiting for handler handleTransfer in block 41");
    await node.until(async () => (await app.rows("select distinct session_name from app._leases")).length === 1);
    for (const { chain } of chains) {
      chain.reorg(3);
      await node.until(isRight);
    }
  });

  test("closes what a bundle opened before it loads it again, and replays with the handlers of a new build", async () => {
    const sockets = { open: 0, made: 0 };
    const server = createServer((socket) => {
      sockets.open++;
      sockets.made++;
      socket.on("error", () => {}).on("close", () => sockets.open--);
    });
    await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
    onTestFinished(() => void server.close());
    const connects = `require("net").connect(${server.address().port}, "127.0.0.1").unref();`;
    const { chain, endpoint } = await startChain();
    const app = await deploy({
      "project.yaml": manifest({ endpoint }),
      "schema.graphql": SCHEMA.replace("height: Int!", "height: Int! note: String"),
      "dist/index.js": bundle({}, connects),
    });
    const node = app.node();
    const isRight = async () => (await app.total()) === sumOf(chain.transfers());
    await node.until(isRight);
    for (let reorgs = 0; reorgs < 2; reorgs++) {
      chain.reorg(2);
      await node.until(isRight);
    }
    await node.until(() => sockets.made >= 3 && sockets.open === 1);
    expect(node.output()).not.toContain("handlers have changed");

    app.write({ "dist/index.js": bundle({ fields: 'note: "new"' }) });
    expect(await app.command(["reindex", "--targetHeight=30"]).ended()).toMatchObject({ status: 0 });
    await node.until(async () => (await app.count("transfers where note = 'new'")) === 24);
    expect(node.output()).toMatch(/The handlers have changed.*from block 31/);
    const [{ value }] = await app.rows("select value from app._metadata where key = 'deployments'");
    expect(JSON.parse(value)).toEqual({ 1: "token", 31: expect.stringMatching(/^token@[0-9a-f]{12}$/) });
  });
});
