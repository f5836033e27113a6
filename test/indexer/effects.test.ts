import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { deploy, manifest, startChain } from "../service/support.js";
import { TOKEN, transferLog, word } from "../support/chain.js";
import { hasPostgres } from "../support/database.js";

/** `TEST_EFFECTS=10000` is the full size. */
const COUNT = Number(process.env.TEST_EFFECTS ?? 400);
const PER_BLOCK = 20;
const KEY = "plain-words-only";
const SCHEMA =
  "type Price @entity { id: ID! price: BigInt! position: Int! } type Counter @entity { id: ID! count: Int! }";

const contents = (height) => [
  {
    logs: Array.from({ length: PER_BLOCK }, (_, i) =>
      transferLog(TOKEN, TOKEN, TOKEN, BigInt((height - 1) * PER_BLOCK + i)),
    ),
  },
];

/** A service that takes 50 ms, and fails the first request for a tenth of the inputs. It notes each request in a file. */
const BUNDLE = `const fs = require("node:fs");
const failed = new Set();
let running = 0;
async function fetchPrice({ value }) {
  fs.appendFileSync("requests", value + " " + ++running + "\\n");
  await new Promise((resolve) => setTimeout(resolve, 50));
  running--;
  if (value % 10n === 3n && !failed.has(value)) {
    failed.add(value);
    throw new Error("The connection was dropped.");
  }
  return { price: value * BigInt(fs.readFileSync("factor", "utf8")) };
}
exports.handleTransfer = async (log) => {
  const { value } = log.params;
  const count = (await store.get("Counter", "all"))?.count ?? 0;
  const [{ price }] = await Promise.all([1, 2].map(() => effect("price", { value }, fetchPrice)));
  await store.set("Price", String(value), { price, position: count });
  await store.set("Counter", "all", { count: count + 1 });
};`;

const FILES = { "schema.graphql": SCHEMA, "dist/index.js": BUNDLE, factor: "2", requests: "" };

describe.skipIf(!hasPostgres)("effects", () => {
  test("are fetched side by side, once, and outlast a reorg, a wipe and a fork", { timeout: 300_000 }, async () => {
    const { chain, endpoint } = await startChain({ contents, head: COUNT / PER_BLOCK });
    const app = await deploy({ "project.yaml": manifest({ endpoint }), ...FILES });
    function takeRequests() {
      const lines = readFileSync(join(app.folder, "requests"), "utf8").split("\n").slice(0, -1);
      app.write({ requests: "" });
      return lines.map((line) => line.split(" ").map(Number));
    }
    const node = app.node();
    async function expectPrices(factor: number) {
      const count = chain.head * PER_BLOCK;
      await node.until(async () => (await app.height()) === chain.head);
      const rows = await app.rows("select id::int, price::int, position from app.prices order by 1");
      expect(rows).toEqual(Array.from({ length: count }, (_, id) => ({ id, price: id * factor, position: id })));
    }

    await expectPrices(2);
    const requests = takeRequests();
    expect(requests).toHaveLength(COUNT + COUNT / 10);
    const together = requests.map(([, running]) => running);
    expect(Math.max(...together)).toBeLessThanOrEqual(32);
    expect(together.filter((running) => running > 1).length).toBeGreaterThan(COUNT / 2);

    chain.reorg(3, 1);
    await expectPrices(2);
    expect(takeRequests()).toHaveLength(PER_BLOCK + PER_BLOCK / 10);

    app.write({ factor: "3" });
    expect(await app.command(["reindex", "--wipe"]).ended()).toMatchObject({ status: 0 });
    await expectPrices(2);
    expect(takeRequests()).toEqual([]);

    expect(await app.command(["fork", "--into=copy"]).ended()).toMatchObject({ status: 0 });
    expect(await app.rows("select count(*)::int from copy._effects")).toEqual([{ count: COUNT + PER_BLOCK }]);

    const slip = await app.command(["reindex", "--wipe", "--forget-effect=prize"]).ended();
    expect(slip).toMatchObject({ status: 1, output: expect.stringContaining("Those that have some are: price") });
    const back = ["reindex", `--targetHeight=${chain.head - 1}`, "--forget-effect=price"];
    expect((await app.command(back).ended()).output).toContain(`dropped: ${COUNT + PER_BLOCK}`);
    await node.until(async () => (await app.height()) === chain.head);
    expect(await app.rows("select count(*)::int from app.prices where price = 3 * id::int and price > 0")).toEqual([
      { count: PER_BLOCK },
    ]);
  });

  test("are shared by two chains in one loop, whose rows stay right", async () => {
    const chains = await Promise.all([1, 2].map((chainId) => startChain({ chainId, contents, head: 10 })));
    const app = await deploy({
      "multichain.yaml": "specVersion: 1.0.0\nprojects: [project-1.yaml, project-2.yaml]",
      ...Object.fromEntries(chains.map((chain) => [`project-${chain.chainId}.yaml`, manifest(chain)])),
      ...FILES,
    });
    await app.node().until(async () => (await app.height(1)) + (await app.height(2)) === 20);
    expect(await app.rows("select count from app.counters")).toEqual([{ count: 20 * PER_BLOCK }]);
    expect(readFileSync(join(app.folder, "requests"), "utf8").match(/\n/g)).toHaveLength(11 * PER_BLOCK);
  });

  test("keep nothing of a run ahead: no variable, and no answer from another block or chain", async () => {
    const options = { contents, head: 3 };
    const chains = await Promise.all(
      [1, 2].map((chainId) => startChain({ chainId, ...options }, { call: (_, at) => word(at) })),
    );
    const app = await deploy({
      "multichain.yaml": "specVersion: 1.0.0\nprojects: [project-1.yaml, project-2.yaml]",
      ...Object.fromEntries(chains.map((chain) => [`project-${chain.chainId}.yaml`, manifest(chain)])),
      "schema.graphql":
        "type Answer @entity { id: ID! wanted: String! got: String! } type Counter @entity { id: ID! count: Int! }",
      "dist/index.js": `const seen = new Set();
      const fetchers = {
        chain: async (id) => { await new Promise((resolve) => setTimeout(resolve, 30)); return chainId; },
        height: async (id) => Number(await api.call({ to: "${TOKEN}", data: "0x01" })),
        count: async (id) => (await store.get("Counter", chainId))?.count ?? 0,
      };
      exports.handleTransfer = async ({ params: { value }, blockNumber }) => {
        const id = chainId + "-" + value;
        globalThis.seen ??= new Set();
        if (seen.has(id) || globalThis.seen.has(id)) return;
        for (const set of [seen, globalThis.seen]) set.add(id);
        const got = await Promise.all(Object.entries(fetchers).map(([name, fetcher]) => effect(name, id, fetcher)));
        await store.set("Answer", id, { got: got.join(), wanted: [chainId, blockNumber, value].join() });
        await store.set("Counter", chainId, { count: Number(value) + 1 });
      };`,
    });
    await app.node().until(async () => (await app.height(1)) + (await app.height(2)) === 6);
    expect(await app.rows("select * from app.answers where got <> wanted")).toEqual([]);
    expect(await app.count("answers")).toBe(6 * PER_BLOCK);
  });

  test("get listed variables from the shell, and stop the chain without showing them", async () => {
    const { endpoint } = await startChain({ contents, head: 3 });
    const app = await deploy({
      "project.yaml": manifest({ endpoint, more: { env: ["PRICES"] } }),
      "dist/index.js": `exports.handleTransfer = async (log) => {
        const url = "https://prices.invalid/" + process.env.PRICES + "/" + process.env.UNLISTED;
        const fetcher = () => (log.blockNumber < 3 ? 1 : Promise.reject(new Error("No answer from " + url)));
        await effect("price", [url, log.blockNumber], fetcher, { retries: 2 });
      };`,
    });
    const node = app.command(["node", "--port=0"], { PRICES: KEY, UNLISTED: "x" });
    await node.until(() => node.output().includes("has failed 3 times")).catch(() => {});
    expect(node.output()).toMatch(
      /"price\\?" has failed 3 times.*No answer from https:..prices.invalid.\*\*\*.undefined/s,
    );
    expect(await app.height()).toBe(2);
    const stored = await app.rows("select * from app._effects");
    expect(stored).toHaveLength(2);
    expect(node.output() + JSON.stringify(stored)).not.toContain(KEY);
  });
});
