// No item is lost or handled twice, whatever an endpoint leaves out and whenever a source is created.
import { expect, onTestFinished, test } from "vitest";
import { EVENTS_KEY } from "../../../src/families/substrate/sync/blocks.js";
import { TestChain } from "../../support/chain.js";
import { startCli, until, writeFiles } from "../../support/cli.js";
import { createDatabase, hasPostgres } from "../../support/database.js";
import { serveSubstrate } from "./node.js";
import { bundleOf, contents, handler, manifestOf, SCHEMA, source, TRANSFERS } from "./project.js";

const CODE = `
const heightOf = (block) => block.block.header.number.toNumber();
exports.onTransfer = async ({ event }) => {
  await note("transfer", event.data[2]);
  if (event.data[2].toNumber() === 252) await createDynamicDatasource("Successes");
};
exports.onRemark = ({ block }) => note("remark", heightOf(block));
exports.onSuccess = ({ block, extrinsic }) => note("success", heightOf(block), extrinsic.idx);`;

test.skipIf(!hasPostgres)("a source created in mid-block, missing events and a short body", async () => {
  const chain = new TestChain({ head: 40, finality: 3 });
  const lies = { events: 4, body: 1 };
  function override({ method, params }, honest) {
    if (method === "state_queryStorageAt" && params[1] === chain.hash(24) && lies.events-- > 0) {
      const [{ block, changes }] = honest();
      return [{ block, changes: changes.map(([key, value]) => [key, key === EVENTS_KEY ? null : value]) }];
    }
    if (method !== "chain_getBlock" || params[0] !== chain.hash(23) || lies.body-- <= 0) return undefined;
    const { block } = honest();
    return { block: { ...block, extrinsics: block.extrinsics.slice(0, 2) } };
  }
  const [database, server] = [await createDatabase(), await serveSubstrate(chain, contents, { override })];
  const handlers = [handler("Event", "onTransfer", TRANSFERS), handler("Call", "onRemark", { method: "remark" })];
  const successes = [handler("Event", "onSuccess", { method: "ExtrinsicSuccess" })];
  const cwd = writeFiles({
    "project.yaml": manifestOf(server.url, [source(handlers, { startBlock: 23, endBlock: 25 })], {
      templates: [source(successes, { name: "Successes", endBlock: 25 })],
    }),
    "schema.graphql": SCHEMA,
    "dist/index.js": bundleOf(CODE),
  });
  const node = startCli(["node", "--db-schema=app", "--port=0"], { cwd, env: database.env });
  onTestFinished(() => node.stop().then(server.close).then(database.drop));
  await until(() => node.child.exitCode !== null || /"(ended|error)"/.test(node.output()));
  expect(node.output()).toContain("Block 25/25: ended");

  const upToRemark = (height) => [`transfer ${height}0`, `transfer ${height}1`, `remark ${height}`];
  const whole = (height) => [...upToRemark(height), `transfer ${height}2`, `transfer ${height}3`];
  expect((await database.rows("select text from app.notes order by id")).map(({ text }) => text)).toEqual([
    ...whole(23),
    ...whole(24),
    ...upToRemark(25),
    "transfer 252",
    "success 25 2",
    "transfer 253",
  ]);
});
