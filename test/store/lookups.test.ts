import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { noWrites } from "../../src/database/batch.js";
import { accountAddress, seededRandom } from "../support/chain.js";
import { createDatabase, hasPostgres } from "../support/database.js";
import { openStore } from "./harness.js";

const SCHEMA = "type Item @entity { id: ID! kind: String @index rank: BigInt @index padding: String }";

describe.skipIf(!hasPostgres)("a store whose table is larger than its cache", () => {
  let database: Awaited<ReturnType<typeof createDatabase>>;
  beforeAll(async () => {
    database = await createDatabase();
  });
  afterAll(() => database.drop());

  test.each([20_000, 2 ** 26])("answers queries as a plain list would, with %i bytes", async (cacheBytes) => {
    const { store, commit, close } = await openStore(database.target, SCHEMA, { cacheBytes });
    const random = seededRandom(cacheBytes);
    const pick = (...choices) => choices[Math.floor(random() * choices.length)];
    const someKind = () => pick("common", "common", "common", "rare", "\ufffd", "🦊", null);
    const someId = () => `${pick("a", "B", "\ufffd", "🦊")}${Math.floor(random() * 2000)}`;
    const plain = new Map();
    const save = () => {
      const row = {
        id: someId(),
        kind: someKind(),
        rank: pick(null, BigInt(Math.floor(random() * 30))),
        padding: null,
      };
      plain.set(row.id, row);
      return store.set("Item", row.id, row);
    };
    const bytes = (value) => (typeof value === "string" ? Buffer.from(value).toString("hex") : (value ?? "\uffff"));
    const compare = (a, b) => (a === b ? 0 : a === null ? 1 : b === null || bytes(a) < bytes(b) ? -1 : 1);

    for (let i = 0; i < 9000; i++) await save();
    for (let step = 0; step < 150; step++) {
      if (step % 10 === 0) await commit();
      await save();
      const [operator, kinds] = [pick("in", "in", "!in"), pick([someKind()], [someKind(), someKind()])];
      const options = {
        limit: pick(1, 5, 100),
        offset: pick(0, 3),
        orderBy: pick("id", "rank", "kind"),
        orderDirection: pick("ASC", "DESC"),
      };
      const sign = options.orderDirection === "ASC" ? 1 : -1;
      const expected = [...plain.values()]
        .filter(({ kind }) => (operator === "in" ? kinds.includes(kind) : kind !== null && !kinds.includes(kind)))
        .sort((a, b) => sign * compare(a[options.orderBy], b[options.orderBy]) || compare(a.id, b.id))
        .slice(options.offset, options.offset + options.limit);
      expect(await store.getByFields("Item", [["kind", operator, kinds]], options)).toEqual(expected);
      // The next query may then meet first rows that only the cache knows to be gone.
      for (const { id } of expected.slice(0, pick(0, 2, 100))) {
        plain.delete(id);
        await store.remove("Item", id);
      }
    }
    await close();
  });

  test.each([20_000, 2 ** 26])("gives every row, or an error, without a limit, with %i bytes", async (cacheBytes) => {
    const { store, commit, coldStore, close } = await openStore(database.target, SCHEMA, { cacheBytes });
    const ids = Array.from({ length: 2500 }, (_, i) => String(10_000 + i));
    for (const id of ids) await store.set("Item", id, { kind: "common", rank: -BigInt(id) });
    await commit();
    const cold = coldStore().forHandlers;
    const find = async (options?: object) =>
      (await cold.getByField("Item", "kind", "common", options)).map(({ id }) => id);
    expect(await find()).toEqual(ids);
    expect(await find({ orderBy: "rank" })).toEqual(ids.toReversed());
    expect(await find({ offset: 2400 })).toEqual(ids.slice(2400));
    await expect(find({ offset: 2399 })).rejects.toThrow("Item without a limit found more than 100 rows");
    expect(await cold.getByFields("Item", [["kind", "!=", "rare"]])).toHaveLength(2500);
    await close();
  });

  /** One event a block, and lookahead for so many blocks. */
  function enterBlock(store, events, height, sight = 100) {
    const upcoming = (after) => ({
      events: events.slice(after + 1, after + 1 + sight),
      through: Math.min(after + sight, events.length - 1),
    });
    store.beginBlock(
      { stamp: height, time: 0 },
      { current: () => ({ kind: "transfer", height, keys: events[height] }), upcoming },
    );
  }
  const events = Array.from({ length: 1000 }, (_, i) => ["0xtoken", accountAddress(i), String(i)]);

  // Each 100 blocks in sight take one round trip.
  test.each([
    [1000, 6],
    [100, 6 + 10],
  ])("learns how ids are made, and loads those of the %i coming events ahead of need", async (sight, trips) => {
    // How long a load took decides when the table's size is asked for.
    onTestFinished(vi.spyOn(performance, "now").mockReturnValue(0).mockRestore);
    const { store, commit, coldStore, counts, close } = await openStore(database.target, SCHEMA, { cacheBytes: 1000 });
    for (const [, holder] of events.slice(500)) await store.set("Item", `1-${holder}/balance`, {});
    await commit();
    const cold = coldStore();
    let found = 0;
    for (const [height, words] of events.entries()) {
      enterBlock(cold, events, height, sight);
      if (await cold.forHandlers.get("Item", `1-${words[1]}/balance`)) found++;
      await counts.answered();
    }
    expect(found).toBe(500);
    expect(counts.trips).toBeLessThan(trips);
    expect(cold.misses).toBeLessThan(4);
    await close();
  });

  test("does not take in rows that were loaded ahead if others changed the table meanwhile", async () => {
    const { store, commit, coldStore, counts, close } = await openStore(database.target, SCHEMA, { cacheBytes: 1000 });
    for (const [, holder] of events) await store.set("Item", holder, { kind: "old" });
    await commit();
    const cold = coldStore();
    for (const height of [0, 1]) {
      enterBlock(cold, events, height);
      await cold.forHandlers.get("Item", events[height][1]);
    }
    const release = counts.holdAnswers();
    enterBlock(cold, events, 2);
    await cold.forHandlers.get("Item", events[2][1]);
    const changed = events[150][1];
    await store.set("Item", changed, { kind: "new" });
    await commit();
    cold.invalidate({ missed: false, changes: [["Item", { ...noWrites(), updated: [changed] }]] });
    release();
    expect((await cold.forHandlers.get("Item", changed)).kind).toBe("new");
    await close();
  });

  test("stops reading a table whole once others have changed it", async () => {
    const { store, commit, coldStore, counts, close } = await openStore(database.target, SCHEMA);
    for (let i = 0; i < 41_000; i++) await store.set("Item", i, { padding: "x".repeat(80) });
    await commit();
    const cold = coldStore();
    await cold.forHandlers.get("Item", "first");
    // After one slow miss, the whole table is worth reading.
    vi.useFakeTimers({ toFake: ["performance"] });
    const releaseMiss = counts.holdAnswers();
    const miss = cold.forHandlers.get("Item", "absent");
    await counts.answered();
    vi.advanceTimersByTime(200);
    releaseMiss();
    await miss.finally(vi.useRealTimers);
    const [{ trips }, releaseSize] = [counts, counts.holdAnswers()];
    const found = cold.forHandlers.get("Item", "7");
    await counts.answered();
    releaseSize();
    const release = counts.holdAnswers();
    await counts.answered();
    cold.invalidate({ missed: false, changes: [["Item", { ...noWrites(), updated: ["8"] }]] });
    release();
    expect((await found).id).toBe("7");
    // The table's size, the first of three steps through it, and the row.
    expect(counts.trips - trips).toBe(3);
    await close();
  });

  test("reads a table whole again when others have changed most of it, while they go on writing", async () => {
    const { store, commit, coldStore, counts, close } = await openStore(database.target, SCHEMA);
    const cold = coldStore();
    await cold.forHandlers.get("Item", "first");
    const ids = Array.from({ length: 3000 }, (_, i) => String(i));
    for (const id of ids) await store.set("Item", id, { kind: "old", padding: "x".repeat(1000) });
    await commit();
    cold.invalidate({ missed: false, changes: [["Item", { ...noWrites(), inserted: [...ids, "gone again"] }]] });

    const [{ trips }, release] = [counts, counts.holdAnswers()];
    const found = cold.forHandlers.get("Item", "7");
    await counts.answered();
    for (const id of ["0", "2999"]) await store.set("Item", id, { kind: "new" });
    await store.remove("Item", "1");
    await commit();
    release();
    expect((await found).kind).toBe("old");
    expect(await cold.forHandlers.get("Item", "gone again")).toBeUndefined();
    // Two steps through the table, and nothing by id.
    expect(counts.trips - trips).toBe(2);

    cold.invalidate({ missed: false, changes: [["Item", { ...noWrites(), updated: ["0", "1", "2999"] }]] });
    const kinds = await Promise.all(ids.map(async (id) => (await cold.forHandlers.get("Item", id))?.kind));
    expect(kinds).toEqual(["new", undefined, ...Array(2997).fill("old"), "new"]);
    await close();
  });

  test("does not search the coming events at every block when it has seen the last of them", async () => {
    const { coldStore, close } = await openStore(database.target, SCHEMA, { cacheBytes: 0 });
    const cold = coldStore();
    let searches = 0;
    for (const [height, words] of events.entries()) {
      const upcoming = (after) => {
        searches++;
        return { events: events.slice(after + 1), through: events.length - 1 };
      };
      cold.beginBlock(
        { stamp: height, time: 0 },
        { current: () => ({ kind: "transfer", height, keys: words }), upcoming },
      );
      await cold.forHandlers.get("Item", words[1]);
    }
    expect(searches).toBe(2);
    await close();
  });

  test("loads coming lookups together again after a value with very many rows", async () => {
    const { store, commit, coldStore, counts, close } = await openStore(database.target, SCHEMA, { cacheBytes: 1000 });
    for (let i = 0; i < 31_000; i++) await store.set("Item", i, { kind: events[9][1] });
    await commit();
    const cold = coldStore();
    for (const [height, [, holder]] of events.entries()) {
      enterBlock(cold, events, height);
      expect(await cold.forHandlers.getByField("Item", "kind", holder, { limit: 100 })).toHaveLength(
        height === 9 ? 100 : 0,
      );
    }
    expect(counts.trips).toBeLessThan(60);
    await close();
  });

  test("loads the rows of coming lookups together", async () => {
    const { store, commit, coldStore, counts, close } = await openStore(database.target, SCHEMA, { cacheBytes: 1000 });
    for (const [, holder, number] of events.slice(500)) await store.set("Item", number, { kind: holder });
    await commit();
    const cold = coldStore();
    for (const [height, [, holder, number]] of events.entries()) {
      enterBlock(cold, events, height);
      const rows = await cold.forHandlers.getByField("Item", "kind", holder);
      expect(rows.map(({ id }) => id)).toEqual(height < 500 ? [] : [number]);
    }
    expect(counts.trips).toBeLessThan(20);
    await close();
  });

  test("does not remember without end which values have no rows", async () => {
    const { store, commit, counts, close } = await openStore(database.target, SCHEMA, { cacheBytes: 5000 });
    await store.set("Item", "one", {});
    await commit();
    const kinds = Array.from({ length: 1000 }, (_, i) => `kind ${i}`);
    await store.getByField("Item", "kind", kinds);
    await commit();
    const { trips } = counts;
    expect(await store.getByField("Item", "kind", kinds[0])).toEqual([]);
    expect(counts.trips).toBeGreaterThan(trips);
    await close();
  });

  test("a get that misses does not see a write that was made after it", async () => {
    const { store, commit, coldStore, close } = await openStore(database.target, SCHEMA);
    await store.set("Item", "a", { kind: "old" });
    await commit();
    const cold = coldStore().forHandlers;
    const [before] = await Promise.all([cold.get("Item", "a"), cold.set("Item", "a", { kind: "new" })]);
    expect([before.kind, (await cold.get("Item", "a")).kind]).toEqual(["old", "new"]);
    await close();
  });

  test("refuses a field that is in no index, and a limit above the largest", async () => {
    const { store, close } = await openStore(database.target, SCHEMA);
    expect(() => store.getByField("Item", "padding", "x")).toThrow("Item.padding is in no index. Add @index");
    expect(() => store.getByField("Item", "kind", "x", { limit: 101 })).toThrow("raise --query-limit");
    await close();
  });
});
