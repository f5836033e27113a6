import { connect, createServer } from "node:net";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { createReader } from "../../src/database/reader.js";
import { PreparedStatement } from "../../src/database/reader-statements.js";
import { ALWAYS_TAILORED } from "../../src/database/reader-types.js";
import { embeddedTarget } from "../../src/database/target.js";
import { until } from "../support/cli.js";
import { createDatabase, hasPostgres } from "../support/database.js";
import { pgbouncer, startPooler } from "../support/pooler.js";
import { freePort, postgresPrograms, startPostgresServer } from "../support/postgres-server.js";

const cleanups: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

function open(target, settings = {}) {
  const reader = createReader(target, { maxConnections: 4, timeoutMs: 60_000, maxQueue: 1000, ...settings });
  cleanups.push(() => reader.close());
  return reader;
}
const atPort = ({ config }, port: number) => ({ kind: "postgres", config: { ...config, port } });

const ways = ["embedded", ...(hasPostgres ? ["direct"] : []), ...(hasPostgres && pgbouncer ? ["pooled"] : [])];

describe.each(ways)("a reader, %s", (way) => {
  let target: Parameters<typeof createReader>[0];
  let database: Awaited<ReturnType<typeof createDatabase>>;
  let pooler: Awaited<ReturnType<typeof startPooler>>;
  const onServer = way === "embedded" ? () => {} : test;
  beforeAll(async () => {
    const table = "create table notes (id int)";
    if (way === "embedded") {
      target = await embeddedTarget();
      await target.pglite.exec(table);
      return;
    }
    database = await createDatabase();
    await database.rows(table);
    if (way === "pooled") pooler = await startPooler(database.target.config);
    target = pooler ? atPort(database.target, pooler.port) : database.target;
    const reader = open(target);
    await until(() => reader.query("select"));
  });
  afterAll(async () => {
    pooler?.child.kill();
    await (database ? database.drop() : target.pglite.close());
  });
  const sleeping = async () =>
    (await database.rows("select from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'"))
      .length;

  test("many statements at once each get their own rows", async () => {
    const reader = open(target);
    const answers = Array.from({ length: 120 }, (_, i) =>
      reader.run(`select ($1::int + ${i % 7})::text, $2::text`, [i, null]),
    );
    expect(await Promise.all(answers)).toEqual(answers.map((_, i) => [[String(i + (i % 7)), null]]));
  });

  test("values arrive as they are", async () => {
    const odd = ["a'b\\", 'q"{,}', "NULL", null, ""];
    const rows = await open(target).run("select $1::text, to_json($2::text[])::text, $3::bytea::text", [
      odd[0],
      odd,
      Buffer.from([0, 255]),
    ]);
    expect(rows).toEqual([[odd[0], JSON.stringify(odd), "\\x00ff"]]);
    await expect(open(target).run("select $1::text", ["a\0b"])).rejects.toMatchObject({ code: "22021" });
  });

  test("it cannot write, and a failure spoils nothing", async () => {
    const reader = open(target, { maxConnections: 1 });
    await expect(reader.run("insert into notes values (1)", [])).rejects.toMatchObject({ code: "25006" });
    await expect(reader.snapshot((run) => run("insert into notes values (1)", []))).rejects.toMatchObject({
      code: "25006",
    });
    for (const _ of [1, 2]) await expect(reader.run("select nothing", [])).rejects.toMatchObject({ code: "42703" });
    await expect(reader.run("select (1 / $1::int)::text", [0])).rejects.toMatchObject({ code: "22012" });
    expect(await reader.run("select (1 / $1::int)::text", [1])).toEqual([["1"]]);
  });

  test("prepared statements are bounded", async () => {
    const reader = open(target, { maxConnections: 1 });
    for (let i = 0; i < 260; i++) await reader.run(`select '${i}'::text`, []);
    const [[count]] = await reader.run("select count(*)::text from pg_prepared_statements", []);
    expect(Number(count)).toBe(way === "pooled" ? 0 : 201);
  });

  onServer("a snapshot does not see what is committed meanwhile", async () => {
    const [before, after] = await open(target).snapshot(async (run) => {
      const first = await run("select count(*)::text from notes", []);
      await database.rows("insert into notes values (1)");
      return [first, await run("select count(*)::text from notes", [])];
    });
    expect(after).toEqual(before);
  });

  onServer("a statement ends at the time limit, and so do many short ones in a snapshot", async () => {
    const reader = open(target, { timeoutMs: 200 });
    expect(await reader.run("select current_setting('statement_timeout')", [])).toEqual([["200ms"]]);
    await expect(reader.run("select pg_sleep(60)", [])).rejects.toMatchObject({ code: "57014" });
    const many = reader.snapshot((run) =>
      Promise.all(Array.from({ length: 600 }, () => run("select pg_sleep(0.1)", []))),
    );
    await expect(many).rejects.toMatchObject({ code: "57014" });
  });

  onServer("the statement of a caller that left is cancelled", async () => {
    const caller = { destroyed: false };
    const outcome = open(target)
      .run("select pg_sleep(600)", [], caller)
      .catch((error) => error.code);
    await until(async () => (await sleeping()) === 1);
    caller.destroyed = true;
    expect(await outcome).toBe("caller-left");
    await until(async () => (await sleeping()) === 0, 20_000);
  });

  if (way === "pooled")
    test("it leaves no setting behind for the pooler's other clients", async () => {
      const reader = open(target);
      await Promise.all([1, 2, 3, 4].map(() => reader.run("select pg_sleep(0.01)", [])));
      const settings =
        "select current_setting('transaction_read_only') as read_only, current_setting('statement_timeout') as timeout";
      expect(await reader.query(settings)).toEqual([{ read_only: "off", timeout: "0" }]);
    });

  onServer("a statement is one round trip", async () => {
    let turns = 0;
    const relay = createServer((client) => {
      const server = connect(target.config.port, "127.0.0.1");
      let isClientsTurn = false;
      client.on("data", () => {
        if (!isClientsTurn) turns++;
        isClientsTurn = true;
      });
      server.on("data", () => (isClientsTurn = false));
      for (const [from, to] of [
        [client, server],
        [server, client],
      ])
        from.on("error", () => to.destroy()).pipe(to);
    });
    const port = await freePort();
    cleanups.push(() => relay.close());
    await new Promise((resolve) => relay.listen(port, "127.0.0.1", resolve));
    const reader = open(atPort(target, port));
    await reader.run("select 'connected'", []);
    turns = 0;
    for (const value of [1, 2, 3]) await reader.run("select $1::text", [value]);
    expect(turns).toBe(3);
  });
});

test.skipIf(!postgresPrograms())(
  "a reader outlives a restart of PostgreSQL, and never shows the password",
  async () => {
    const server = await startPostgresServer();
    cleanups.push(server.remove);
    const reader = open({
      kind: "postgres",
      config: { host: "127.0.0.1", port: server.port, user: "postgres", password: "hunter22" },
    });
    const ask = () => Promise.all([1, 2, 3, 4].map(() => reader.run("select 'up'::text", [])));
    await ask();
    server.halt();
    server.start();
    expect((await ask()).flat(2)).toEqual(["up", "up", "up", "up"]);
    server.halt();
    await expect(ask()).rejects.toMatchObject({
      code: "database-unreachable",
      message: expect.not.stringContaining("hunter22"),
    });
    server.start();
    await ask();
  },
);

test.each([
  ["stays quick", [1, 1, 1, 1, 1, 2, 2], false],
  ["is slow now and then", [1, 1, 1, 1, 1, 90, 1, 90], false],
  ["was always slow", [80, 80, 80, 80, 80, 90, 90], false],
  ["asks for it", [1, 1, 1, 1, 1, 1, 1], true, `select ${ALWAYS_TAILORED}`],
  ["turns slow", [1, 1, 1, 1, 1, 90, 90, 1], true],
  ["turned slow long ago", [1, 1, 1, 1, 1, 90, 90, ...Array(900).fill(1)], false],
])("whether a statement that %s is planned for its values", (_name, runsMs, expected, text = "select") => {
  const statement = new PreparedStatement(text);
  for (const ms of runsMs) statement.noteRun(ms);
  expect(statement.needsTailoredPlan).toBe(expected);
});
