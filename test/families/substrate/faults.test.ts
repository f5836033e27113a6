import { describe, expect, onTestFinished, test } from "vitest";
import { EVENTS_KEY } from "../../../src/families/substrate/sync/blocks.js";
import { launch } from "../../service/support.js";
import { TestChain } from "../../support/chain.js";
import { until, writeFiles } from "../../support/cli.js";
import { createDatabase, hasPostgres } from "../../support/database.js";
import { Refusal } from "../../support/rpc-server.js";
import { serveSubstrate } from "./node.js";
import { bundleOf, contents, handler, manifestOf, SCHEMA, source, TRANSFERS } from "./project.js";

const [FIRST, LAST] = [25, 36];
const chain = new TestChain({ head: 60, finality: 3 });
const CODE = `exports.onTransfer = async ({ event, extrinsic }) => {
  if (extrinsic?.idx !== 1) return;
  const free = await api.query.system.account(event.data[1]).then(({ data }) => data.free, () => "caught");
  await note(event.data[2], free);
};`;

async function index(options, more = {}) {
  const database = await createDatabase();
  onTestFinished(() => database.drop());
  const server = await serveSubstrate(chain, { ...contents, ...more }, options);
  onTestFinished(() => server.close());
  const sources = [source([handler("Event", "onTransfer", TRANSFERS)], { startBlock: FIRST, endBlock: LAST })];
  const files = {
    "project.yaml": manifestOf(server.url, sources),
    "schema.graphql": SCHEMA,
    "dist/index.js": bundleOf(CODE),
  };
  const node = launch(["node", "--db-schema=app", "--port=0"], writeFiles(files), database.env);
  await until(() => node.child.exitCode !== null || /"(ended|error)"/.test(node.output()));
  const rows = await database.rows("select text from app.notes order by id");
  return { output: node.output(), notes: rows.map(({ text }) => text) };
}

const withChanges = (honest, change) => [{ ...honest()[0], changes: change(honest()[0].changes) }];
const padded = (changes) => changes.map(([key, value]) => [key, key === EVENTS_KEY ? `${value}00` : value]);

describe.skipIf(!hasPostgres)("a Substrate endpoint", () => {
  test("that lies in passing, and takes no list of heights, changes no row", async () => {
    const lies = [
      (honest) => withChanges(honest, (changes) => changes.map(([key]) => [key, null])),
      (honest) => withChanges(honest, (changes) => changes.slice(1)),
      (honest) => withChanges(honest, padded),
      (honest) => [{ ...honest()[0], block: chain.hash(1) }],
      () => [],
    ];
    const asked = new Set();
    function override({ method, params }, honest) {
      if (method === "chain_getBlockHash" && Array.isArray(params[0])) throw new Refusal(-32602, "Invalid params");
      if (method !== "state_queryStorageAt" || asked.has(JSON.stringify(params))) return undefined;
      asked.add(JSON.stringify(params));
      return lies[asked.size % lies.length](honest);
    }
    const { notes, output } = await index({ override });
    const heights = Array.from({ length: LAST - FIRST + 1 }, (_, at) => FIRST + at);
    expect(notes, output).toEqual(heights.map((height) => `${height}1 ${height}`));
  });

  test("that is pruned is said to be no archive node", async () => {
    expect((await index({}, { keptStates: 10 })).output).toContain("needs an archive node");
  });

  test("that fails a state read stops the block, though the handler catches the error", async () => {
    function override({ method, params }) {
      if (method !== "state_queryStorageAt" || params[0].includes(EVENTS_KEY) || params[0].length < 3) return undefined;
      throw new Refusal(4003, "Client error: State already discarded");
    }
    const { notes, output } = await index({ override });
    expect(notes).toEqual([]);
    expect(output).toContain("needs an archive node");
  });

  test("whose events keep having bytes left over stops the chain", async () => {
    const override = ({ method }, honest) =>
      method === "state_queryStorageAt" ? withChanges(honest, padded) : undefined;
    const { notes, output } = await index({ override });
    expect(notes).toEqual([]);
    expect(output).toMatch(/cannot be decoded with the runtime kusama\/1002000.*1 bytes are left over/s);
  });
});
