import { describe, expect, test } from "vitest";
import { missingIndexes } from "../../src/database/deferred-indexes.js";
import { rewindChain } from "../../src/database/rewind.js";
import { versionsIndex } from "../../src/database/setup/ddl.js";
import { orderSpans } from "../../src/database/setup/format-2/order-spans.js";
import { wipeSchema } from "../../src/database/setup/maintenance.js";
import { sql } from "../../src/query/sql/fragment.js";
import { orderCheck } from "../../src/query/sql/out-of-order.js";
import { hasPostgres } from "../support/database.js";
import { twoChains } from "./chains.js";

const SCHEMA = `type Cell @entity { id: ID! kind: String! @index }
  type Copy @entity { id: ID! }`;

async function setUp() {
  const chains = await twoChains(SCHEMA, "time");
  const spans = async () =>
    (
      await chains.rows(`select concat(entity, ' ', lower(span) / 1000, '-', upper(span) / 1000) as text
        from (select entity, unnest(range_agg(during)) as span from app._out_of_order group by 1) spans order by 1`)
    ).map(({ text }) => text);
  return { ...chains, spans };
}

const set =
  (id: string, kind = "a") =>
  (store) =>
    store.set("Cell", id, { kind });
const copies = (read) => async (store) => {
  await read(store);
  await store.set("Copy", "c", {});
};

describe.skipIf(!hasPostgres)("spans of time in which chains broke the order", () => {
  test("are recorded only for a block that used a newer version, and go with an undo of that block", async () => {
    const { block, spans, writerOf } = await setUp();
    await block("1", (store) => Promise.all(["old", "removed"].map((id) => set(id, "old")(store))), { time: 5 });
    await block("1", set("moved", "before"), { time: 6 });
    await block("1", set("x"), { time: 30 });
    await block("1", (store) => store.remove("Cell", "removed"), { time: 40 });
    await block("1", set("moved", "after"), { time: 50 });

    const finds = (kind: string) => (store) => store.getByField("Cell", "kind", kind, { limit: 9 });
    const cases = [
      [set("own"), []],
      [set("old"), []],
      [copies((store) => Promise.all(["old", "absent"].map((id) => store.get("Cell", id)))), []],
      [copies(finds("other")), []],
      [copies(set("x")), ["Cell 10-30"]],
      [(store) => store.remove("Cell", "x"), ["Cell 10-30"]],
      [set("removed"), ["Cell 10-40"]],
      [(store) => store.get("Cell", "x"), ["* 10-30"]],
      [(store) => store.get("Cell", "x").then(() => set("moved")(store)), ["* 10-30", "Cell 10-50"]],
      [copies((store) => store.get("Cell", "removed")), ["* 10-40"]],
      [finds("before"), ["* 10-50"]],
      [(store) => store.getByFields("Cell", [], { limit: 9 }), ["* 10-50"]],
    ];
    for (const [handler, expected] of cases) {
      await block("2", handler, { time: 10, final: false });
      expect(await spans(), String(handler)).toEqual(expected);
      await writerOf("2").undoReorg("2", undefined);
      expect(await spans()).toEqual([]);
    }
  });

  test("need the index of history only once a row has been removed", async () => {
    const { block, spans, connection, layout } = await setUp();
    const { name } = versionsIndex(layout, layout.model.entities[0]);
    await block("1", set("x"), { time: 30 });
    await block("1", set("x", "b"), { time: 35 });
    await connection.exec(`drop index app."${name}"`);
    await block("2", set("x"), { time: 10 });
    expect(await spans()).toEqual(["Cell 10-35"]);

    await block("1", (store) => store.remove("Cell", "x"), { time: 40 });
    const needed = await block("2", set("x"), { time: 20 }).catch(missingIndexes);
    expect(needed).toMatchObject([{ name }]);
  });

  test("are cut by a rewind and a wipe", async () => {
    const { block, spans, connection, layout } = await setUp();
    await block("1", set("x"), { time: 30 });
    await block("1", set("y"), { time: 40 });
    await block("2", set("x"), { time: 10 });
    await block("2", set("y"), { time: 20 });
    expect(await spans()).toEqual(["Cell 10-40"]);
    await rewindChain(connection, layout, "2", 1);
    expect(await spans()).toEqual(["Cell 10-30"]);
    await wipeSchema(connection, layout);
    expect(await spans()).toEqual([]);
  });

  const updates = (id: string) => (store) => store.get("Cell", id).then(() => set(id)(store));
  test.each([
    ["chains that keep to their own rows", updates("y"), []],
    ["a row that both chains update", updates("x"), ["* 0-30", "Cell 0-30"]],
    ["an entity that a chain only reads", copies((store) => store.get("Cell", "x")), ["* 0-30"]],
  ])("are made for format 1 from %s", async (_, second, expected) => {
    const { block, spans, connection, layout, rows } = await setUp();
    await block("1", updates("x"), { time: 10 });
    await block("2", second, { time: 30 });
    const [check] = orderCheck({ ...layout, format: 1 }, sql`20000`, ["Copy"]);
    const [{ refusal }] = await rows(`select ${check.text} as refusal`);
    expect(refusal !== null).toBe(expected.length > 0);
    await orderSpans.convert(connection, layout);
    expect(await spans()).toEqual(expected);
  });

  test("cover all that format 1 may have written out of order, until every chain is back at its start", async () => {
    const { block, spans, connection, layout } = await setUp();
    await block("1", set("x"), { time: 10 });
    await block(
      "1",
      copies(() => {}),
      { time: 20 },
    );
    await block("2", set("x"), { time: 30 });
    await orderSpans.convert(connection, layout);
    expect(await spans()).toEqual(["Cell 0-30"]);
    await block(
      "2",
      copies((store) => store.get("Cell", "x")),
      { time: 40 },
    );
    await orderSpans.convert(connection, layout);
    expect(await spans()).toEqual(["* 0-40", "Cell 0-40", "Copy 0-40"]);
    await rewindChain(connection, layout, "1", 0);
    expect(await spans()).toEqual([]);
  });
});
