import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { connect, isConnectionLoss } from "../../src/database/connection.js";
import { createRowSource } from "../../src/database/read-rows.js";
import { embeddedTarget } from "../../src/database/target.js";
import { parseSchema } from "../../src/project/schema.js";
import { createDatabase, hasPostgres } from "../support/database.js";

const lines = (from: number, count: number) =>
  Buffer.from(Array.from({ length: count }, (_, i) => `${from + i}\t${"é".repeat(40)}\n`).join(""));

describe.each(["embedded", ...(hasPostgres ? ["server"] : [])])("a connection, %s", (kind) => {
  let database: Awaited<ReturnType<typeof createDatabase>>;
  let target: Parameters<typeof connect>[0];
  let connection: Awaited<ReturnType<typeof connect>>;
  const onServer = kind === "server" ? test : () => {};
  beforeAll(async () => {
    if (kind === "server") database = await createDatabase();
    target = database?.target ?? (await embeddedTarget());
    connection = await connect(target);
  });
  afterAll(async () => {
    await connection.close();
    await (database ? database.drop() : target.pglite.close());
  });

  const freshTable = () =>
    connection.exec("drop table if exists notes; create table notes (id text primary key, body text)");
  const count = async (sql = connection) => (await sql.query("select count(*)::int from notes"))[0].count;

  test("runs statements that are sent together in their order", async () => {
    await freshTable();
    const answers = await connection.transaction((sql) =>
      Promise.all([count(sql), sql.copy("notes", lines(0, 20_000)), count(sql), sql.copy("notes", lines(-1, 1))]),
    );
    expect(answers).toEqual([0, undefined, 20_000, undefined]);
    expect(await connection.query("select distinct body from notes")).toEqual([{ body: "é".repeat(40) }]);
    expect(await count()).toBe(20_001);
  });

  test.each([
    ["in the middle of its data", "notes", { code: "23505", table: "notes" }],
    ["before it takes any", "missing", { code: "42P01" }],
  ])("reports a COPY that fails %s, and not those behind it", async (_, table, error) => {
    await freshTable();
    async function slowToFail(sql) {
      await sql.copy(table, lines(0, 20_000)).finally(() => new Promise(setImmediate));
    }
    const failed = connection.transaction((sql) =>
      Promise.all([sql.copy("notes", lines(9, 1)), slowToFail(sql), sql.copy("notes", lines(-5000, 5000)), count(sql)]),
    );
    await expect(failed).rejects.toMatchObject(error);
    expect(await count()).toBe(0);
  });

  test("lets no work that outlives a failed transaction write outside it", async () => {
    await freshTable();
    let straggler: Promise<unknown>;
    const failed = connection.transaction(async (sql) => {
      straggler = count(sql).then(() => sql.copy("notes", lines(0, 1)));
      straggler.catch(() => {});
      throw new Error("given up");
    });
    await expect(failed).rejects.toThrow("given up");
    await expect(straggler).rejects.toThrow("The transaction is over.");
    expect(await count()).toBe(0);
  });

  onServer("closes without waiting for a statement", async () => {
    const other = await connect(target);
    const waiting = other.query("select pg_sleep(600)").catch((error) => error);
    await new Promise(setImmediate);
    await other.close();
    expect(isConnectionLoss(await waiting)).toBe(true);
  });

  for (const [how, first, end] of [
    ["the server ends the session", "select pg_terminate_backend(pg_backend_pid())", () => {}],
    ["it is closed", "select pg_sleep(1)", (other) => other.close()],
  ] as const) {
    onServer(`reports a lost connection when ${how} with COPY data unsent`, async () => {
      await freshTable();
      const other = await connect(target);
      const failed = other.transaction((sql) =>
        Promise.all([sql.query(first), sql.copy("notes", lines(0, 200_000)), count(sql), end(other)]),
      );
      expect(isConnectionLoss(await failed.catch((error) => error))).toBe(true);
      await other.close();
      expect(await count()).toBe(0);
    });
  }

  test("walks through every row of a table that VACUUM FULL rewrites meanwhile", async () => {
    await freshTable();
    await connection.copy("notes", lines(0, 60_000));
    await connection.exec("delete from notes where id::int < 20000");
    const model = parseSchema("type Note @entity { id: ID! body: String }", "schema.graphql");
    const source = createRowSource(connection, { schema: "public", model });
    const seen = new Set();
    let step = await source.walk("Note");
    await connection.exec("vacuum full notes");
    for (; step; step = step.next && (await source.walk("Note", step.next))) {
      for (const [id] of JSON.parse(step.rows)) seen.add(id);
    }
    expect(seen.size).toBe(40_000);
  });
});
