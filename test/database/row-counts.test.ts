import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/database/connection.js";
import { rewindChain } from "../../src/database/rewind.js";
import { rowCountSql } from "../../src/database/row-counts.js";
import { wipeSchema } from "../../src/database/setup/maintenance.js";
import { hasPostgres } from "../support/database.js";
import { twoChains } from "./chains.js";

const SCHEMA = "type Note @entity { id: ID! text: String @index } type Tag @entity { id: ID! }";
const LONG = "long".repeat(5000);

async function open() {
  const chains = await twoChains(SCHEMA, "time");
  async function counts() {
    const { layout, rows } = chains;
    const [note, tag] = layout.model.entities.map((entity) => rowCountSql(layout, entity));
    const [{ kept, real }] = await rows(`select array[${note}, ${tag}]::int[] as kept,
      array[(select count(*) from app.notes), (select count(*) from app.tags)]::int[] as real`);
    expect(kept).toEqual(real);
    return kept;
  }
  return { ...chains, counts };
}

test.skipIf(!hasPostgres)("counts follow commits, long values, rewinds, plain SQL and wipes", async () => {
  const { block, connection, layout, rows, counts } = await open();
  const set = (store, id, text = "") => store.set("Note", id, { id, text });
  await block("1", (store) => Promise.all(["a", "b", "c"].map((id) => set(store, id))), { time: 1 });
  expect(await counts()).toEqual([3, 0]);
  await block("1", (store) => Promise.all([set(store, "a", LONG), set(store, LONG), set(store, "d")]), { time: 2 });
  expect(await counts()).toEqual([5, 0]);
  await block("1", (store) => Promise.all([store.remove("Note", "a"), store.remove("Note", "none")]), { time: 3 });
  expect(await counts()).toEqual([4, 0]);
  await rewindChain(connection, layout, "1", 2);
  expect(await counts()).toEqual([5, 0]);
  await rows("insert into app.tags (id) values ('x'), ('y')");
  await rows("insert into app.tags (id) values ('y'), ('z') on conflict (id) do update set _block = 0");
  expect(await counts()).toEqual([5, 3]);
  await wipeSchema(connection, layout, ["Tag"]);
  expect(await counts()).toEqual([0, 3]);
});

test.skipIf(!hasPostgres).each(["read committed", "repeatable read"])(
  "a hook's open transaction (%s) and a commit both count, and neither waits",
  async (isolation) => {
    const { block, target, counts } = await open();
    const hook = await connect(target);
    onTestFinished(() => hook.close());
    const commit = (id: string) => block("1", (store) => store.set("Tag", id, { id }));
    await hook.transaction(async (sql) => {
      await sql.exec(`set transaction isolation level ${isolation}; select from app.tags`);
      await commit("a");
      await sql.exec("insert into app.tags (id) values ('b')");
      await commit("c");
      expect(await counts()).toEqual([0, 2]);
    });
    expect(await counts()).toEqual([0, 3]);
  },
);
