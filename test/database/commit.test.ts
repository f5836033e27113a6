import { describe, expect, test } from "vitest";
import { unbuiltIndexesSql } from "../../src/database/deferred-indexes.js";
import { readLayout } from "../../src/database/layout.js";
import { hasPostgres } from "../support/database.js";
import { twoChains } from "./chains.js";

const counters = (idType: string) => `type Counter @entity { id: ID! @dbType(type: "${idType}") count: Int! }`;
const setCount = (id, count: number) => (store) => store.set("Counter", id, { count });

describe.skipIf(!hasPostgres)("a commit", () => {
  test("that is the first to read an entity conflicts with any write to it, and later ones only with their rows", async () => {
    const { block, checkpoint } = await twoChains(counters("ID"), "off");
    const readWhileWritten = (read: string, written: string) =>
      block("2", async (store) => {
        await store.get("Counter", read);
        await block("1", setCount(written, 1));
      });
    expect(await readWhileWritten("x", "other")).toBeUndefined();
    expect((await readWhileWritten("x", "y")).changes).toMatchObject([["Counter", { inserted: ["y"] }]]);
    expect(await readWhileWritten("x", "x")).toBeUndefined();
    expect((await checkpoint("2")).height).toBe(1);
  });

  test("that waits for another chain's turn gives up once it is outdated, and leaves the queue", async () => {
    const { block, writer, rows } = await twoChains(counters("ID"), "off");
    const claimants = () => rows("select chain_id from app._leases where claimed_tables is not null order by 1");
    await writer.lockTables(["Counter"], 600_000);
    const held = block("2", async (store) => {
      await store.get("Counter", "x");
      await store.set("Counter", "y", { count: 2 });
    });
    await expect.poll(claimants, { timeout: 20_000 }).toHaveLength(2);
    await block("1", setCount("x", 1));
    expect(await held).toBeUndefined();
    expect(await claimants()).toEqual([{ chain_id: "1" }]);
    expect(await rows("select id from app.counters")).toEqual([{ id: "x" }]);
  });

  test("tries again for each entity whose rows were not as believed, and names the one with a duplicate", async () => {
    const names = "type Name @entity { id: ID! text: String! @index(unique: true) }";
    const { block, rows } = await twoChains(`${counters("ID")} ${names}`, "off");
    const ids = Array.from({ length: 700 }, (_, i) => i);
    const setAll = (count: number, nameId: string) => async (store) => {
      await Promise.all(ids.map((id) => store.get("Counter", id)));
      await rows("delete from app.counters where id = '7'");
      await store.set("Name", nameId, { text: "taken" });
      for (const id of ids) await store.set("Counter", id, { count });
    };
    await block("1", setAll(1, "a"));
    await block("1", setAll(2, "a"));
    expect(await rows("select count, count(*)::int as n from app.counters group by 1")).toEqual([{ count: 2, n: 700 }]);
    await expect(block("1", setAll(3, "b"))).rejects.toThrow("two Name rows the same value");
  });

  test.each([
    ["ID", ""],
    ["ID", "a\tb\\"],
    ["BigInt", 2n ** 200n],
    ["Float", 1e15],
  ])("of a chain that is behind in time begins no version before the last ended: %s %o", async (idType, id) => {
    const { block, rows } = await twoChains(counters(idType), "time");
    await block("1", setCount(id, 1), { time: 100 });
    await block("2", setCount(id, 2), { time: 10 });
    expect(await rows("select count, _since::int from app.counters")).toEqual([{ count: 2, _since: 100_000 }]);
  });

  test("tells an update from an insert for an id that PostgreSQL spells in its own way", async () => {
    const { block } = await twoChains(counters("Float"), "off");
    await block("1", setCount(1e15, 1));
    await block("2", (store) => store.get("Counter", 0));
    const { changes } = await block("2", async (store) => {
      await store.get("Counter", 0);
      await block("1", setCount(1e15, 2));
    });
    expect(changes).toMatchObject([["Counter", { inserted: [], updated: [String(1e15)] }]]);
  });

  describe.each(["off", "time"] as const)("with history %s", (history) => {
    test.each(["ID", "Int", "BigInt"])("updates many rows in place, and is undone exactly: %s", async (idType) => {
      const { block, rows, writer } = await twoChains(counters(idType), history);
      const ids = Array.from({ length: 700 }, (_, i) => i - 100);
      async function countAll(store) {
        const found = await Promise.all(ids.map((id) => store.get("Counter", id)));
        for (const [i, id] of ids.entries()) await store.set("Counter", id, { count: (found[i]?.count ?? id) + 1 });
      }
      const all = () => rows("select * from app.counters order by id");
      await block("1", countAll, { time: 100 });
      await block("2", countAll, { time: 10 });
      const [settled, versions] = [await all(), await rows("select from app._history_counters")];
      await block("1", countAll, { time: 110, final: false });
      await block("2", countAll, { time: 20 });
      expect((await all()).map(({ id, count }) => count - Number(id))).toEqual(ids.map(() => 4));
      expect(await rows("select reloptions from pg_class where oid = 'app.counters'::regclass")).toEqual([
        { reloptions: ["fillfactor=55"] },
      ]);
      // An index on the block would keep every update from being HOT. It is gone, and nothing waits for it.
      expect(await rows("select indexname from pg_indexes where tablename = 'counters'")).toEqual([
        { indexname: "counters_pkey" },
      ]);
      expect(await rows(unbuiltIndexesSql(await readLayout({ query: rows }, "app")))).toEqual([]);
      await writer.undoReorg("1", { height: 1, hash: "0x" });
      expect(await all()).toEqual(settled);
      expect(await rows("select from app._history_counters")).toEqual(versions);
    });
  });
});
