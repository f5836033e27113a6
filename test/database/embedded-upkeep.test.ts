import { expect, test } from "vitest";
import { keepUp } from "../../src/database/embedded-upkeep.js";
import { embeddedTarget } from "../../src/database/target.js";

test("a table whose rows are replaced again and again stops growing, and has statistics", async () => {
  const { pglite } = await embeddedTarget();
  const facts = async () =>
    (
      await pglite.query(
        "select pg_total_relation_size(oid)::int as bytes, reltuples from pg_class where relname = 'busy'",
      )
    ).rows[0];
  await pglite.exec("create table busy (id int primary key, padding text)");
  const sizes = [];
  for (let round = 0; round < 16; round++) {
    await pglite.exec("delete from busy; insert into busy select n, repeat('x', 200) from generate_series(1, 5000) n");
    await keepUp(pglite);
    sizes.push((await facts()).bytes);
  }
  expect(Math.max(...sizes)).toBeLessThan(5 * sizes[0]);
  expect((await facts()).reltuples).toBe(5000);
  await pglite.close();
});
