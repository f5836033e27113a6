import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { twoChains } from "../database/chains.js";
import { createDatabase, hasPostgres } from "../support/database.js";
import { openStore } from "./harness.js";

const SCHEMA = "type Name @entity { id: ID! text: String @index(unique: true) when: Date @index(unique: true) }";

describe.skipIf(!hasPostgres)("a unique field, with history", () => {
  let database: Awaited<ReturnType<typeof createDatabase>>;
  beforeAll(async () => {
    database = await createDatabase();
  });
  afterAll(() => database.drop());

  // Rows a and b are stored with x and y. Then one batch has a block between each two slashes.
  test.each([
    ["a=y b=x", undefined],
    ["c=x a=- / a=z / b= c=", undefined],
    ["a=z / c=x / c=- / a=x", undefined],
    ["a=x / c=z / c=x", 4],
    ["c=x / a=z", 2],
    ["c=z / d=z / c=-", 3],
    ["a=y b=x / b=y", 3],
  ])("after %s has its first clash in block %s", async (blocks, height) => {
    const { store, commit, beginBlock, close } = await openStore(database.target, SCHEMA);
    await store.bulkCreate("Name", [
      { id: "a", text: "x" },
      { id: "b", text: "y" },
    ]);
    await commit();
    for (const [i, block] of blocks.split(" / ").entries()) {
      beginBlock(2 + i);
      for (const [id, text] of block.split(" ").map((write) => write.split("=")))
        await (text === "-" ? store.remove("Name", id) : store.set("Name", id, { text: text || null }));
    }
    const error = await commit().catch((thrown) => thrown);
    await close();
    expect(error && (error.block ?? error)).toEqual(height && { chainId: "1", height });
  });

  test("holds across chains, and lets rows that clash already be saved again", async () => {
    const { block, rows } = await twoChains(SCHEMA, "time");
    const when = new Date(5);
    await block("1", (store) => store.set("Name", "a", { when }));
    await expect(block("2", (store) => store.set("Name", "b", { when }))).rejects.toThrow(
      /^In block 1 of chain 2, .* unique field, when\..*\nThe rows "a" and "b" have "1970-01-01T00:00:00.005"/,
    );
    await rows("insert into app.names (id, text) values ('c', 'old'), ('d', 'old')");
    await block("2", (store) => store.set("Name", "c", { text: "old", when: new Date(6) }));
    await expect(block("2", (store) => store.set("Name", "e", { text: "old" }))).rejects.toThrow("unique field, text");
  });
});
