import { getAddress } from "viem";
import { expect, test } from "vitest";
import { createTestIndexer } from "../../../src/tooling/testing/index.js";
import { accountAddress, TOKEN } from "../../support/chain.js";
import { writeFiles } from "../../support/cli.js";
import { projectFiles } from "./project.js";

const [ALICE, BOB, VAULT] = [1, 2, 3].map(accountAddress);
const project = writeFiles(projectFiles);
const transfer = { event: "Transfer", params: [ALICE, BOB, 5n] };

async function withVault(options = {}) {
  const indexer = await createTestIndexer({ project, ...options });
  await indexer.chain().log({ event: "Opened", params: { vault: VAULT, label: "first" } });
  return {
    ...indexer,
    chain: indexer.chain(),
    pay: () => indexer.chain().log({ event: "Paid", params: [1n], address: VAULT }),
  };
}

test("a transaction and its logs go through the manifest's filters", async () => {
  const { chain, store } = await createTestIndexer({ project });
  await store.set("Note", "total", { id: "total", amount: 100n });
  const logs = [transfer, { ...transfer, address: BOB }, transfer];
  expect(await chain().transaction({ function: "transfer", params: [BOB, 7n], reverted: true, logs })).toBe(3);
  expect(await store.get("Note", "total")).toMatchObject({ amount: 110n });
  expect(await store.get("Note", "call")).toMatchObject({ amount: 7n, text: `${getAddress(TOKEN)} false` });
  expect(await chain().log(transfer, { number: 4 })).toBe(0);
});

test("a unique value may pass from row to row, but a block that gives it to two fails", async () => {
  const schema = projectFiles["schema.graphql"].replace("amount: BigInt", "amount: BigInt @index(unique: true)");
  const { chain, store } = await createTestIndexer({
    project: writeFiles({ ...projectFiles, "schema.graphql": schema }),
  });
  await chain().log(transfer);
  await store.set("Note", "five", { id: "five", amount: 5n });
  await store.set("Note", "fifteen", { id: "fifteen", amount: 15n });
  await chain().log(transfer);
  await expect(chain().log(transfer)).rejects.toThrow(/two Note rows the same value.*"fifteen" and "total"/s);
});

test("created sources and log lines can be read", async () => {
  const { chain, logs } = await withVault({ env: { SUFFIX: "!" } });
  expect(chain.sources).toEqual([{ templateName: "Vault", args: { address: getAddress(VAULT) }, startBlock: 5 }]);
  expect(logs).toMatchObject([{ msg: "opened first!" }]);
});

test("mocks answer ethers and viem, and the newest that fits wins", async () => {
  const { chain, store, pay } = await withVault();
  chain.mockCall({ function: "balanceOf", returns: 1n });
  chain.mockCall({ function: "balanceOf", address: TOKEN, params: [VAULT], returns: 2n });
  chain.mockCall({ function: "balanceOf(address) returns (uint256)", params: [BOB], returns: 3n });
  await pay();
  expect(await store.get("Note", "paid")).toMatchObject({ amount: 2n, text: "2,2" });

  chain.mockCall({ function: "balanceOf", reverts: "closed" });
  await pay();
  expect(await store.get("Note", "paid")).toMatchObject({ text: "closed" });
});

test("a call with no mock fails the run, though the handler catches it", async () => {
  const { pay } = await withVault();
  await expect(pay()).rejects.toThrow(/0x70a08231.*chain.mockCall/);
});

test("mistakes in a test are named", async () => {
  const { chain } = await createTestIndexer({ project });
  await expect(chain().log({ event: "Tranfser" })).rejects.toThrow(/No ABI .* event named "Tranfser"/);
  await expect(chain().log({ event: "Transfer", params: { from: ALICE } })).rejects.toThrow(/lack "to"/);
  expect(() => chain(5)).toThrow(/chain ids: 1/);
});
