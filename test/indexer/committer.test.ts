import { expect, onTestFinished, test, vi } from "vitest";
import { createRowSource } from "../../src/database/read-rows.js";
import { Committer } from "../../src/indexer/committer.js";
import { ContentionPolicy } from "../../src/indexer/contention.js";
import { Store } from "../../src/store/store.js";
import { twoChains } from "../database/chains.js";
import { hasPostgres } from "../support/database.js";

test.skipIf(!hasPostgres)("a chain that waits for its turn hears of changes meanwhile, and of the last", async () => {
  const { block, connection, layout, writerOf } = await twoChains("type Counter @entity { id: ID! n: Int! }", "off");
  const [first, second] = [writerOf("1"), writerOf("2")];
  const settings = { history: "off" as const, multiChain: true, queryLimit: 100, cacheBytes: 2 ** 20 };
  const store = new Store(layout.model, createRowSource(connection, layout), settings);
  const contention = new ContentionPolicy(3000);
  const host = { call: (method, args) => second[method](...args) };
  const committer = new Committer(host, store, [], contention, true);
  const cached = async () => (await store.forHandlers.get("Counter", "x"))?.n;
  const write = (n: number) => block("1", (other) => other.set("Counter", "x", { n }));
  await committer.catchUp();
  expect(await cached()).toBeUndefined();

  await first.lockTables(["Counter"], 600_000);
  contention.conflicted(true);
  const begun = committer.beginBatch();
  await write(1);
  await expect.poll(cached, { timeout: 20_000 }).toBe(1);
  expect(contention.holdsLock).toBe(false);

  await write(2);
  await first.unlockTables();
  await begun;
  expect(contention.holdsLock).toBe(true);
  expect(await cached()).toBe(2);
});

test.skipIf(!hasPostgres)(
  "turns grow among chains that are behind, and are short once one is at its head",
  async () => {
    const { connection, writerOf } = await twoChains("type Counter @entity { id: ID! }", "off");
    const clock = vi.spyOn(performance, "now").mockReturnValue(0);
    onTestFinished(() => clock.mockRestore());
    const contention = new ContentionPolicy(900_000);
    async function nextTurn() {
      const { lockMs } = contention;
      contention.began(true, (await writerOf("1").remoteChanges(undefined, [])).others);
      expect(lockMs).toBeGreaterThan(contention.deadline);
      return contention.deadline;
    }
    for (const length of [1500, 3000, 6000, 6000]) expect(await nextTurn()).toBe(length);
    await connection.exec("update app._chains set progress = 'head' where chain_id = '2'");
    expect(await nextTurn()).toBe(1500);
    expect(contention.lockMs).toBe(3000);
  },
);
