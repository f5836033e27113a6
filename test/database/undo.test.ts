import { describe, expect, test } from "vitest";
import { mayStillBeUndone } from "../../src/database/finality.js";
import { rewindChain } from "../../src/database/rewind.js";
import { hasPostgres } from "../support/database.js";
import { twoChains } from "./chains.js";

const COUNTERS = "type Counter @entity { id: ID! count: Int! }";
const count = async (store) =>
  store.set("Counter", "x", { count: ((await store.get("Counter", "x"))?.count ?? 0) + 1 });
const nothing = () => {};

describe.skipIf(!hasPostgres)("a reorg", () => {
  const NAMES = "type Name @entity { id: ID! label: String @index(unique: true) }";

  test("takes back another chain's use of a unique value that the orphaned block had freed", async () => {
    const { block, writer, rows, checkpoint } = await twoChains(NAMES, "off");
    await block("1", (store) => store.set("Name", "old", { label: "wanted" }));
    await block("1", (store) => store.set("Name", "old", { label: null }), { final: false });
    await block("2", (store) => store.bulkCreate("Name", [{ id: "other", label: "other" }, { id: "none" }]));
    await block("2", (store) => store.set("Name", "new", { label: "wanted" }));
    await writer.undoReorg("1", { height: 1, hash: "0x" });
    expect(await rows("select id from app.names where label = 'wanted'")).toEqual([{ id: "old" }]);
    expect((await checkpoint("2")).height).toBe(1);
  });

  test("finds dependents through entities and fields that are named like members of Object", async () => {
    const schema = "type valueOf @entity { id: ID! toString: String @index constructor: Int save: Int }";
    const { block, writer, checkpoint } = await twoChains(schema, "off");
    await block("2", (store) => store.getByField("valueOf", "toString", "a"));
    await block("1", (store) => store.set("valueOf", "x", { toString: "a" }), { final: false });
    await block("2", (store) => store.set("valueOf", "y", {}));
    await block("2", async (store) => {
      const found = await store.getByField("valueOf", "toString", "a");
      expect(found.map(Object.values)).toEqual([["x", "a", null, null]]);
    });
    await writer.undoReorg("1", undefined);
    expect((await checkpoint("2")).height).toBe(2);
  });
});

describe.skipIf(!hasPostgres)("after pruning, a rewind", () => {
  test("is refused if a chain that was further back in time built on the lost blocks", async () => {
    const { block, writer, connection, layout, rows } = await twoChains(COUNTERS, "time");
    await block("1", (store) => store.set("Counter", "other", { count: 0 }), { time: 1000 });
    await block("1", count, { time: 1010 });
    await block("2", count, { time: 10 });
    await block("2", nothing, { time: 1010 });
    await writer.prune(100);
    await expect(rewindChain(connection, layout, "1", 1)).rejects.toThrow("History is kept only from");
    expect(await rows("select count from app.counters where id = 'x'")).toEqual([{ count: 2 }]);
  });

  test("takes back a cron cursor that moved without touching a row", async () => {
    const { block, writer, connection, layout, checkpoint } = await twoChains(COUNTERS, "time");
    for (const tick of [1, 2, 3]) await block("1", nothing, { mappingState: { tick } });
    await writer.prune(undefined);
    await rewindChain(connection, layout, "1", 1);
    expect(await checkpoint("1")).toMatchObject({ height: 1, mappingState: { tick: 1 } });
  });
});

describe.skipIf(!hasPostgres)("a long log", () => {
  /** Copies of the newest commit. */
  const lengthen = (rows) =>
    rows(`insert into app._commits select number + copy, undo, final, advances, touched
          from app._commits join app._log on number = newest, generate_series(1, 1500) copy;
          update app._log set newest = newest + 1500`);

  test("is never read all at once", async () => {
    const { block, rows, layout, measured, checkpoint } = await twoChains(COUNTERS, "time");
    await block("1", count, { final: false });
    await block("2", nothing);
    await lengthen(rows);
    await block("2", count);
    const { seen, connection } = measured();
    expect(await connection.transaction((sql) => mayStillBeUndone(sql, layout, ["2"]))).toBe(true);
    await rewindChain(connection, layout, "1", 0);
    expect((await checkpoint("2")).height).toBe(1);
    expect(seen.mostRows).toBeLessThan(1500);
  });

  test("costs a silent chain its unfinalized blocks, but only once if it comes back with no newer one", async () => {
    const { block, rows, writer, checkpoint } = await twoChains(COUNTERS, "off");
    async function heightsAfterSilence() {
      await block("1", count, { final: false });
      await block("2", count);
      await lengthen(rows);
      await rows("update app._commits set made_at = now() - interval '1 hour'");
      await writer.prune(undefined);
      return [(await checkpoint("1")).height, (await checkpoint("2")).height];
    }
    expect(await heightsAfterSilence()).toEqual([0, 0]);
    expect(await heightsAfterSilence()).toEqual([1, 1]);
    expect(await heightsAfterSilence()).toEqual([0, 0]);
  });
});
