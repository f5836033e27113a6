import { afterAll, expect, test } from "vitest";
import { accountAddress, TestChain, TOKEN, transferLog } from "../../support/chain.js";
import { runCli, writeFiles } from "../../support/cli.js";
import { serveChain } from "../../support/rpc-server.js";
import { projectFiles } from "./project.js";

const log = transferLog(TOKEN, accountAddress(1), accountAddress(2), 5n);
const server = await serveChain(new TestChain({ contents: (height) => (height === 10 ? [{ logs: [log, log] }] : []) }));
afterAll(() => server.close());

async function runCases(cases: string) {
  const tests = `import { subqlTest } from "@subql/testing"; import { Note } from "../types"; ${cases}`;
  const cwd = writeFiles({ ...projectFiles, "src/test/notes.test.ts": tests });
  for (const step of ["codegen", "build"]) expect(await runCli([step], { cwd })).toMatchObject({ status: 0 });
  return runCli(["test", "--network-endpoint", server.url, "--db-schema=app"], { cwd });
}

test("cases that hold pass, each on a store of its own", async () => {
  const { status, output } = await runCases(`
    const total = (amount) => Note.create({ id: "total", amount, code: "0xAB", text: null });
    subqlTest("adds on chain " + chainId, 10, [total(100n)], [total(110n)], "handleTransfer");
    subqlTest("starts at nothing", 10, [], [total(10n)], "handleTransfer");`);
  expect(output).toContain("PASS adds on chain 1\nPASS starts at nothing\n2 of 2 tests passed.");
  expect(status).toBe(0);
});

test("each failure is explained, and the status is 1", async () => {
  const { status, output } = await runCases(`
    const expected = [Note.create({ id: "total", amount: 11n })];
    subqlTest("wrong value", 10, [], expected, "handleTransfer");
    subqlTest("wrong block", 11, [], expected, "handleTransfer");
    subqlTest("no such block", 9999, [], expected, "handleTransfer");
    subqlTest("wrong handler", 10, [], [], "handleNothing");`);
  expect(output).toContain("FAIL wrong value\n  Note 'total': amount is 10n, but 11n was expected.");
  expect(output).toContain("FAIL wrong block\n  Note 'total' was not saved.\n  handleTransfer was not called");
  expect(output).toContain("has no block 9999");
  expect(output).toContain('No data source lists the handler "handleNothing"');
  expect(output).toContain("4 of 4 tests failed");
  expect(status).toBe(1);
});
