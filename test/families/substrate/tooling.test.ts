import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createTestIndexer } from "../../../dist/tooling/testing/index.js";
import type { SubstrateTestChain } from "../../../src/tooling/testing/index.js";
import { TestChain } from "../../support/chain.js";
import { runCli, writeFiles } from "../../support/cli.js";
import { runtimes, serveSubstrate } from "./node.js";
import { ALICE, BOB, CHAIN_ID, contents } from "./project.js";

const CASE = `import { subqlTest } from "@subql/testing";
import { encodeAddress } from "@polkadot/util-crypto";
import "@polkadot/api-augment";
import { Transfer } from "../types";
const expected = { id: "0x00000000-5-2", chainId, from: encodeAddress(new Uint8Array(32).fill(1), 2), to: "${BOB}" };
subqlTest("a transfer", 5, [], [Transfer.create({ ...expected, amount: 51n, blockNumber: 5, timestamp: new Date(1700000060000) })], "handleTransfer");`;

test("a new project is tested on real and made-up blocks, gains a chain, and is published", async () => {
  const server = await serveSubstrate(new TestChain(), contents);
  onTestFinished(() => server.close());
  const cwd = writeFiles({});
  async function succeeds(...args) {
    const { status, output } = await runCli(args, { cwd });
    expect(status, output).toBe(0);
    return output;
  }
  await succeeds("init", "--endpoint", server.url);
  writeFiles({ "src/test/transfer.test.ts": CASE }, cwd);
  await succeeds("codegen");
  await succeeds("build");
  expect(await succeeds("test")).toContain("a transfer");

  const indexer = await createTestIndexer({ project: cwd, build: false });
  const chain = indexer.chain<SubstrateTestChain>(CHAIN_ID);
  chain.useMetadata(runtimes[1].hex);
  expect(await chain.event({ module: "balances", method: "Transfer", data: [ALICE, BOB, 9] })).toBe(1);
  expect(await indexer.store.get("Transfer", "0x00000000-1-0")).toMatchObject({ from: ALICE, to: BOB, amount: 9n });
  await expect(chain.event({ module: "balances", method: "Transfr" })).rejects.toThrow('Did you mean "Transfer"?');

  await succeeds("multi-chain:add", "-c", "project-kusama.yaml", "--endpoint", server.url);
  expect(readFileSync(join(cwd, "project-kusama.yaml"), "utf8")).toMatch(/0xb0a8d493.*substrate\/EventHandler/s);
  await succeeds("publish");
});
