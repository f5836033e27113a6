import { expect, test } from "vitest";
import { hasPostgres } from "../support/database.js";
import { twoChains } from "./chains.js";

test.skipIf(!hasPostgres)("a chain that is behind records its rows only while its allowance lasts", async () => {
  const { block, rows } = await twoChains("type Counter @entity { id: ID! count: Int! }", "off");
  const set = (count: number) => async (store) => {
    for (const id of ["a", "b"]) await store.set("Counter", id, { count });
  };
  await block("1", set(1));
  await rows("update app._chains set feed_allowance = 3 where chain_id = '1'");
  await block("2", set(2));
  await block("1", set(3));
  await block("1", set(4));
  const commits = await rows("select unrecorded from app._feed order by number");
  expect(commits.map(({ unrecorded }) => unrecorded)).toEqual([["Counter"], ["Counter"], [], ["Counter"]]);
  const versions = await rows("select id, (version::app.counters).count from app._feed_rows order by place, is_new");
  expect(versions.map(({ id, count }) => id + count)).toEqual(["a2", "a3", "b2", "b3"]);
});
