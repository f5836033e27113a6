import { describe, expect, test } from "vitest";
import { connect } from "../../dist/database/connection.js";
import { loadProject } from "../../dist/project/load.js";
import { adopt } from "../../dist/release/adopt/adopt.js";
import { readSource } from "../../dist/release/adopt/source-chains.js";
import { chainOpener } from "../../dist/release/chain-blocks.js";
import { fork } from "../../dist/release/fork.js";
import { bundle, manifest, SCHEMA, startChain } from "../service/support.js";
import { erc20Transfers, TOKEN } from "../support/chain.js";
import { hasPostgres } from "../support/database.js";
import { writeSubQuerySchema } from "./subquery-schema.js";
import { deployReleases, receivedFrom, receivedIn } from "./support.js";

const CHILD = `0x${"0".repeat(39)}c`;
const FILES = {
  "schema.graphql": `${SCHEMA.replace("height: Int!", "height: Int! way: Way")} enum Way { IN OUT }`,
  "dist/index.js": bundle({ fields: 'way: "IN"' }).replaceAll("log.args.to", "log.args.to.toLowerCase()"),
};
const MEMBERS = JSON.stringify({ specVersion: "1.0.0", projects: ["1.yaml", "2.yaml"] });

/** The token's source, and the same as a template. */
function withTemplate(options, more = {}) {
  const written = JSON.parse(manifest(options));
  const { startBlock: _, ...source } = written.dataSources[0];
  Object.assign(written.dataSources[0].mapping, { ...source.mapping, ...more });
  return JSON.stringify({ ...written, templates: [{ ...source, name: "Child", options: { abi: "erc20" } }] });
}

/** Runs `adopt` or `fork` in this process, with the project in `app`'s folder. */
async function copy(app, command, options) {
  const { model, chains } = await loadProject([app.folder], {});
  const project = { model, multiChain: chains.length > 1, chains: chains.map((manifest) => ({ manifest })) };
  const connection = await connect(app.target);
  return command(connection, { project, openChain: chainOpener(), ...options }).finally(connection.close);
}

describe.skipIf(!hasPostgres)("adopt", () => {
  test("goes on from SubQuery's last final block, with its history and dynamic sources", async () => {
    const { chain, endpoint } = await startChain({ contents: erc20Transfers({ tokens: [TOKEN, CHILD] }) });
    const app = await deployReleases({ ...FILES, "project.yaml": withTemplate({ endpoint }) });
    const dynamicDatasources = [
      { templateName: "Child", args: { address: CHILD, note: "x" }, startBlock: 1 },
      { templateName: "Child", args: { address: `0x${"d".repeat(40)}` }, startBlock: 39 },
    ];
    await writeSubQuerySchema(app, "old", "height", [{ chain, height: 40, metadata: { dynamicDatasources } }]);
    chain.reorg(4, 20);

    expect((await app.run("node --db-schema=old --port=0")).output).toContain("chainloom adopt --from-schema=old");
    expect((await app.run("adopt --from-schema=old --db-schema=app")).output).toContain("chain 1 at block 35");
    expect(await app.rows("select args from app._sources")).toEqual([{ args: { address: CHILD } }]);
    const start = app.start("start --no-build --db-schema=app --port=0");
    const url = await start.apiUrl();
    await start.until(async () => (await app.height()) === chain.head);
    expect(await app.rows("select count(*)::int from app.transfers where way = 'IN'")).toEqual([
      { count: 2 * chain.head },
    ]);
    for (const height of [1, 17, 35, 36, 39, chain.head]) {
      expect(await receivedIn(url, `blockHeight: "${height}"`)).toEqual(receivedFrom(chain.transfers(1, height)));
    }

    await copy(app, fork, { from: "app", into: "earlier", height: 17 });
    const rows = await app.rows("select id || ' ' || received as row from earlier.accounts");
    expect(rows.map(({ row }) => row).sort()).toEqual(receivedFrom(chain.transfers(1, 17)));
  }, 120_000);

  test("cuts several chains at one time, and before the rows whose updates SubQuery lost", async () => {
    const [one, two] = [await startChain({ blockTime: 12 }), await startChain({ chainId: 2, blockTime: 2, head: 200 })];
    const app = await deployReleases({
      ...FILES,
      "1.yaml": manifest(one),
      "2.yaml": manifest(two),
      "multichain.yaml": MEMBERS,
    });
    await writeSubQuerySchema(app, "old", "timestamp", [
      { chain: one.chain, height: 30 },
      { chain: two.chain, height: 200 },
    ]);
    const heights = async (into: string, options = {}) => [
      ...(await copy(app, adopt, { from: "old", into, ...options })).heights.values(),
    ];

    const time = two.chain.time(194) * 1000;
    expect(await heights("kept", { keepOverlaps: true })).toEqual([30, 194]);
    expect(await app.rows("select entity from kept._out_of_order where during @> $1::bigint", [time])).toEqual([
      { entity: "Account" },
    ]);
    expect((await heights("redone"))[1]).toBeLessThan(10);
    expect(await app.rows("table redone._out_of_order")).toEqual([]);

    await app.rows("truncate old.accounts");
    expect(await heights("apart")).toEqual([30, 194]);
    expect(await app.rows("select count(*)::int, max(_since)::float8 from apart.transfers")).toEqual([
      { count: 448, max: time },
    ]);
    await expect(copy(app, fork, { from: "apart", into: "earlier", height: 10, chainId: "1" })).rejects.toThrow(
      "can go back only as far as block 30",
    );
  }, 120_000);

  test("takes a schema without history whole, and refuses by name what it cannot carry", async () => {
    const { chain, endpoint } = await startChain();
    const cron = { kind: "ethereum/BlockHandler", handler: "tick", filter: { timestamp: "0 * * * *" } };
    const app = await deployReleases({ ...FILES, "project.yaml": withTemplate({ endpoint }, { handlers: [cron] }) });
    await writeSubQuerySchema(app, "old", false, [{ chain, height: 33 }]);
    const run = (options = {}) => copy(app, adopt, { from: "old", into: "app", ...options });
    const setKey = (key: string, value: unknown) =>
      app.rows("insert into old._metadata values ($1, $2) on conflict (key) do update set value = $2", [
        key,
        JSON.stringify(value),
      ]);

    await setKey(
      "dynamicDatasources",
      JSON.stringify([
        { templateName: "Gone", startBlock: 3 },
        { templateName: "Child", args: { address: "0x1" }, startBlock: 4 },
      ]),
    );
    await setKey("startHeight", 5);
    await app.rows(
      "alter table old.transfers add memo text, alter height type numeric; alter table old.accounts rename to people",
    );
    const refusal = await run().catch((error) => error.message);
    for (const part of [
      "was indexed from block 5",
      'The "Gone" source of block 3',
      'The "Child" source of block 4',
      "Transfer.height needs integer, but transfers.height is numeric",
      "--leave=transfers.memo",
      "The entity Account has no table accounts",
      "--leave=people",
    ])
      expect(refusal).toContain(part);

    // A processor's template takes arguments that its family would refuse.
    const [loaded] = (await loadProject([app.folder], {})).chains;
    const custom = { ...loaded, templates: [{ name: "Child", custom: {} }] };
    const { chains } = await readSource({ query: app.rows }, "old", ["_metadata"], [custom], []);
    expect(chains[0].sources).toEqual([{ templateName: "Child", args: { address: "0x1" }, startBlock: 4 }]);

    await app.rows("alter table old.transfers alter height type int; alter table old.people rename to accounts");
    await Promise.all([setKey("dynamicDatasources", []), setKey("startHeight", 1), setKey("genesisHash", "0x01")]);
    await expect(run({ leave: ["transfers.memo"] })).rejects.toThrow("whose genesis hash is 0x01");
    await expect(run({ from: "public" })).rejects.toThrow("no metadata table");
    expect(await app.schemas()).toEqual(["old"]);

    await setKey("genesisHash", chain.hash(0));
    // As on Cosmos.
    await setKey("unfinalizedBlocks", [{ blockHeight: 33, blockHash: "33", parentHash: "32" }]);
    await run({ leave: ["transfers.memo"] });
    expect(await app.count("transfers")).toBe(66);
    expect(await app.rows("select height::int, final_anchor, mapping_state from app._chains")).toEqual([
      {
        height: 33,
        final_anchor: { height: 33, hash: chain.hash(33) },
        mapping_state: { cron: { "tick at 0 * * * * from 1": Math.ceil(chain.time(33) / 3600) * 3600 } },
      },
    ]);
  }, 120_000);
});
