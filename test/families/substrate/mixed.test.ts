import { describe, expect, onTestFinished, test } from "vitest";
import { bundle, deploy, manifest, startChain, SCHEMA as TOKEN_SCHEMA } from "../../service/support.js";
import { TestChain } from "../../support/chain.js";
import { hasPostgres } from "../../support/database.js";
import { serveSubstrate } from "./node.js";
import { bundleOf, contents, handler, manifestOf, SCHEMA, source, TRANSFERS } from "./project.js";

describe.skipIf(!hasPostgres)("a project with an EVM and a Substrate chain", () => {
  test("runs in one process, where each chain has its own api", async () => {
    const evm = await startChain();
    const server = await serveSubstrate(new TestChain({ head: 40, finality: 3 }), contents);
    onTestFinished(() => server.close());
    const onTransfer = `exports.onTransfer = async ({ event }) => note((await api.query.system.account(event.data[1])).data.free);`;
    const sources = [source([handler("Event", "onTransfer", TRANSFERS)], { startBlock: 25, endBlock: 26 })];
    const project = await deploy({
      "schema.graphql": TOKEN_SCHEMA + SCHEMA,
      "multichain.yaml": "specVersion: 1.0.0\nprojects: [evm.yaml, kusama.yaml]",
      "evm.yaml": manifest({ ...evm, sources: [{ endBlock: 30 }] }),
      "kusama.yaml": manifestOf(server.url, sources),
      "dist/index.js": bundle(
        { first: 'if (!api.getBalance) throw new Error("not the EVM\'s api")' },
        bundleOf(onTransfer),
      ),
    });
    const node = project.node("-f", "multichain.yaml");
    const transfers = evm.chain.transfers(1, 30).length;
    await node.until(
      async () => (await project.count("transfers")) === transfers && (await project.count("notes")) === 8,
    );
    const notes = await project.rows("select text from app.notes order by id");
    expect(notes.map(({ text }) => Number(text))).toEqual([25, 25, 25, 25, 26, 26, 26, 26]);
  });
});
