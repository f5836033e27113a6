import { createHash } from "node:crypto";
import { describe, expect, onTestFinished, test } from "vitest";
import { createRowSource } from "../../src/database/read-rows.js";
import { createReader } from "../../src/database/reader.js";
import { removeSchema } from "../../src/database/setup/maintenance.js";
import { migrateTables } from "../../src/database/setup/migrate.js";
import { parseSchema } from "../../src/project/schema.js";
import { clientOf } from "../query/api/fixture.js";
import { hasPostgres } from "../support/database.js";
import { twoChains } from "./chains.js";

/** It does not compress. */
const long = (seed: string) => createHash("shake256", { outputLength: 4000 }).update(seed).digest("hex");
const [LONG, OTHER] = [long("a"), long("b")];
const schema = (note = "") => `
  type Owner @entity { id: ID! items: [Item!] @derivedFrom(field: "owner") }
  type Item @entity @compositeIndexes(fields: [["rank", "name"]]) @fullText(fields: ["note"]) {
    id: ID! name: String @index(unique: true) rank: Int owner: Owner tags: [String!] @index note: String ${note}
  }`;
const set = (id: string, row: object) => (store) => store.set("Item", id, row);

describe.skipIf(!hasPostgres)("values too long for a B-tree", () => {
  test.each(["off", "time"] as const)(
    "keep one row for an id, through writes and an undo, with history %s",
    async (history) => {
      const { block, writer, rows, connection } = await twoChains(schema(), history);
      const items = () => rows("select id, name from app.items order by id");
      await block("1", (store) =>
        store.bulkCreate("Item", [{ id: "a", name: "short" }, { id: "b", name: LONG }, { id: LONG }]),
      );
      const first = await items();
      expect(first).toHaveLength(3);
      // None is read first, so each is inserted until the database objects.
      await block("1", set("b", { name: "now short" }), { final: false, time: 1 });
      await block("1", set("a", { name: LONG, tags: [OTHER] }), { final: false, time: 2 });
      await block("2", set(LONG, { name: OTHER }), { final: false, time: 3 });
      expect(await items()).toEqual(first.map(({ id }) => ({ id, name: { a: LONG, b: "now short" }[id] ?? OTHER })));
      await expect(block("2", set("c", { name: LONG }))).rejects.toThrow("the same value of a unique field");
      for (const chainId of ["2", "1"])
        await writer.undoReorg(chainId, { height: Number(chainId === "1"), hash: "0x" });
      expect(await items()).toEqual(first);
      expect(await removeSchema(connection, "app")).toEqual({ outcome: "dropped" });
    },
  );

  test("may come in an update in place, and are read with the whole table", async () => {
    const { block, rows, connection, layout } = await twoChains(schema(), "time");
    const ids = Array.from({ length: 600 }, (_, i) => String(i));
    for (const [time, name] of ["short", LONG, OTHER].entries()) {
      const write = async (store) => {
        await Promise.all(ids.map((id) => store.get("Item", id)));
        for (const id of ids) await store.set("Item", id, { rank: time, name: id === "7" ? name : null });
      };
      await block("1", write, { time });
      expect(await rows("select count(*)::int, max(name), min(rank) from app.items")).toEqual([
        { count: 600, max: name, min: time },
      ]);
    }
    expect(JSON.parse((await createRowSource(connection, layout).walk("Item")).rows)).toHaveLength(600);
  });

  test("that fit an index and were stored there can still be updated", async () => {
    const { block, rows } = await twoChains(schema(), "time");
    await rows("insert into app.items (id, name) values ('old', $1)", [LONG.slice(0, 1000)]);
    await block("1", set("a", { name: LONG }));
    expect(await rows("update app.items set rank = 1 returning id")).toHaveLength(2);
  });

  test("take an index that is added later", async () => {
    const { block, rows, connection, layout } = await twoChains(schema(), "time");
    for (const [time, note] of [LONG, OTHER].entries()) await block("1", set("a", { note }), { time });
    const model = parseSchema(schema("@index more: Int"), "schema.graphql");
    await connection.transaction((sql) => migrateTables(sql, layout, model));
    expect(await rows("select note, more from app.items union all select note, more from app._history_items")).toEqual([
      { note: OTHER, more: null },
      { note: LONG, more: null },
    ]);
  });

  test("are whole in the API: by id, in relations, filters, order, cursors and history", async () => {
    const { block, target, layout } = await twoChains(schema(), "time");
    const names = ["0", `${LONG}1`, `${LONG}2`, "z"];
    const write = async (store) => {
      await store.set("Owner", LONG, {});
      for (const [i, name] of names.entries()) await store.set("Item", i % 2 ? name : `-${i}`, { name, ownerId: LONG });
    };
    await block("1", write, { time: 1 });
    await block("1", set(names[1], { name: OTHER }), { time: 2 });
    await block("2", () => {}, { time: 2 });
    const reader = createReader(target, { maxConnections: 1, timeoutMs: 60_000, maxQueue: 1 });
    onTestFinished(() => reader.close());
    const { ask } = clientOf(layout, async (text, values) => (await reader.run(text, values))[0]);
    const { data, errors } = await ask(
      `query ($id: String!, $name: String!) {
        owner(id: $id, timestamp: "1000") { id items(orderBy: NAME_ASC) { edges { cursor node { name owner { id } } } } }
        items(filter: { name: { equalTo: $name } }) { nodes { id } } }`,
      { id: LONG, name: OTHER },
    );
    expect(errors).toBeUndefined();
    expect(data.owner.items.edges.map(({ node }) => node)).toEqual(
      names.map((name) => ({ name, owner: { id: LONG } })),
    );
    expect(data.items.nodes).toEqual([{ id: names[1] }]);
    const next = await ask(
      'query ($after: Cursor) { items(orderBy: NAME_ASC, after: $after, timestamp: "1000") { nodes { name } } }',
      { after: data.owner.items.edges[1].cursor },
    );
    expect(next.data.items.nodes.map(({ name }) => name)).toEqual(names.slice(2));
  });
});
