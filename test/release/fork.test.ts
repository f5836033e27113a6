// What a fork carries and refuses, and what a stable name's views do, on one indexed schema.
import { existsSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { connect } from "../../src/database/connection.js";
import { removeSchema } from "../../src/database/setup/maintenance.js";
import { prepareSchema } from "../../src/database/setup/prepare.js";
import { parseSchema } from "../../src/project/schema.js";
import { fork } from "../../src/release/fork.js";
import { promote } from "../../src/release/promote.js";
import { startCli, until, writeFiles } from "../support/cli.js";
import { createDatabase, hasPostgres } from "../support/database.js";

const FIELDS = { count: "Int!", label: "String @index", kind: "Kind!", digits: "String!", data: "Bytes" };
const schemaWith = (changes = {}, more = "enum Kind { A B }") => {
  const fields = Object.entries({ ...FIELDS, ...changes }).flatMap(([name, type]) => (type ? `${name}: ${type}` : []));
  return parseSchema(`type Item @entity { id: ID! ${fields.join(" ")} } ${more}`, "schema.graphql");
};
const manifest = {
  file: "project.yaml",
  root: ".",
  schemaFile: "schema.graphql",
  chainId: "1",
  dataSources: [{ startBlock: 1, assets: {}, handlers: [] }],
  templates: [],
  bypassBlocks: [],
  reindex: {},
  immuneTables: [],
};
const projectOf = (model, views = {}) => ({
  model,
  multiChain: false,
  chains: [{ manifest }],
  files: { texts: { views, namedQueries: {} }, savedAt: Number.POSITIVE_INFINITY },
});

describe.skipIf(!hasPostgres)("fork and promote", () => {
  let database: Awaited<ReturnType<typeof createDatabase>>;
  let sql: Awaited<ReturnType<typeof connect>>;
  let made = 0;
  beforeAll(async () => {
    database = await createDatabase();
    sql = await connect(database.target);
    await prepareSchema(sql, { ...projectOf(schemaWith()), schema: "v1", history: "height" });
    await sql.exec(`insert into v1.items values ('a', 7, null, 'B', '12', '\\x0aff', 5);
      insert into v1._history_items values ('a', 6, 'old', 'A', '1.5', null, 2, 5);
      update v1._chains set height = 9, progress = 'ended';
      create table v1.notes (id int generated always as identity, n serial, text text); insert into v1.notes (text) values ('mine')`);
  });
  afterAll(() => sql.close().finally(database.drop));

  const schemas = async () =>
    (await database.rows("select nspname from pg_namespace order by 1")).map(Object.values).join();
  async function forkWith(model, defaults = {}, more = {}) {
    const into = `copy_${++made}`;
    await fork(sql, {
      from: "v1",
      into,
      project: projectOf(model),
      defaults: new Map(Object.entries(defaults)),
      ...more,
    });
    return into;
  }

  test.each([
    [{ count: "BigInt!" }, {}, "count", ["6", "7"]],
    [{ count: "BigDecimal!" }, {}, "count", ["6", "7"]],
    [
      { more: "BigDecimal!" },
      { "Item.more": "0.10000000000000000001" },
      "more",
      Array(2).fill("0.10000000000000000001"),
    ],
    [{ kind: "String!" }, {}, "kind", ["A", "B"]],
    [{ data: "String" }, {}, "data", [null, "0x0aff"]],
    [{ label: "String! @index" }, { "Item.label": "it's" }, "label", ["old", "it's"]],
    [{ more: "[Kind!]!" }, { "Item.more": '["B"]' }, "more::text", ["{B}", "{B}"]],
    [
      { more: "Date!", digits: null },
      { "Item.more": "2024-02-29T10:00" },
      "more::text",
      Array(2).fill("2024-02-29 10:00:00"),
    ],
    [{ more: "Bytes!" }, { "Item.more": "0xAB" }, "more::text", ["\\xab", "\\xab"]],
  ])("carries %j into rows and history", async (changes, defaults, column, values) => {
    const copy = await forkWith(schemaWith(changes), defaults);
    const rows = await database.rows(
      `select ${column} as v from ${copy}._history_items union all select ${column} from ${copy}.items`,
    );
    expect(rows.map(({ v }) => v)).toEqual(values);
  });

  test.each([
    [schemaWith({ more: "Int!" }), {}, {}, "Item.more is new and required: give --default=Item.more=VALUE"],
    [schemaWith({ more: "Int!" }), { "Item.more": "1.5" }, {}, "--default for Item.more must be a number"],
    [schemaWith(), { "Item.mor": "1" }, {}, "--default names Item.mor"],
    [
      schemaWith({ label: "String!" }),
      {},
      {},
      "some have no label, which is required. Nothing was changed. Give --default",
    ],
    [schemaWith({ count: "Date!" }), {}, {}, "the stored values of Item.count cannot be given its new type"],
    [schemaWith({ digits: "BigInt!" }), {}, {}, "not a BigInt: 1.5"],
    [schemaWith({}, "enum Kind { B }"), {}, {}, /The Item rows of "v1" do not fit the project: .*"A"/],
    [schemaWith(), {}, { height: 10 }, "indexed only up to block 9"],
    // A file system without room.
    ...(existsSync("/proc") ? [[schemaWith(), {}, { folder: "/proc" }, "MB, but /proc has 0 MB free"]] : []),
    [schemaWith(), {}, { into: "v1" }, '"v1" exists already'],
    [schemaWith(), {}, { from: "v0" }, 'No node has written to a schema "v0"'],
  ])("refuses case %#, and leaves nothing", async (model, defaults, more, message) => {
    const before = await schemas();
    await expect(forkWith(model, defaults, more)).rejects.toThrow(message);
    expect(await schemas()).toBe(before);
  });

  test("the copy has the indexes of a new schema, and the tables that hooks made", async () => {
    const copy = await forkWith(schemaWith());
    const indexes = (schema: string) =>
      database.rows("select replace(indexdef, $1, '') from pg_indexes where schemaname = $1 order by 1", [schema]);
    expect(await indexes(copy)).toEqual(await indexes("v1"));
    await database.rows(`insert into ${copy}.notes (text) values ('next')`);
    expect(await database.rows(`table ${copy}.notes`)).toEqual([
      { id: 1, n: 1, text: "mine" },
      { id: 2, n: 2, text: "next" },
    ]);
    expect(await database.rows("select last_value::int from v1.notes_n_seq")).toEqual([{ last_value: 1 }]);
  });

  test("a value that is too long for an index is carried whole, also into a new index and a further fork", async () => {
    const first = await forkWith(schemaWith());
    await sql.exec(
      `update ${first}.items set digits = (select string_agg(md5(n::text), '') from generate_series(1, 500) n)`,
    );
    const indexed = schemaWith({ digits: "String! @index" });
    const third = await forkWith(indexed, {}, { from: await forkWith(indexed, {}, { from: first }) });
    expect(await database.rows(`select length(digits) from ${third}.items`)).toEqual([{ length: 16_000 }]);
    await sql.exec(`insert into ${third}.items values ('b', 1, null, 'A', '1', null, 6)`);
    expect(await database.rows(`select sum(row_count)::int from ${third}._row_counts`)).toEqual([{ sum: 2 }]);
  });

  test("copied rows that clash in a unique index are named by the first node", async () => {
    const first = await forkWith(schemaWith());
    await sql.exec(`insert into ${first}.items values ('b', 7, null, 'A', '1', null, 6)`);
    const model = schemaWith({ count: "Int! @index(unique: true)" });
    const [schema, logger] = [await forkWith(model, {}, { from: first }), { warn: vi.fn(), info() {} }];
    await prepareSchema(sql, { ...projectOf(model), schema, history: "height", logger });
    expect(logger.warn).toHaveBeenCalledWith(expect.stringContaining("Item.count is unique, but"));
  });

  test("a killed fork leaves nothing, and held no lock that a commit needs", async () => {
    const cwd = writeFiles({
      "project.yaml": JSON.stringify({
        specVersion: "1.0.0",
        schema: { file: "./schema.graphql" },
        network: { chainId: "1" },
        dataSources: [],
      }),
      "schema.graphql": "type Item @entity { id: ID! count: Int! }",
      "sql/views/slow.sql": "create materialized view slow as select pg_sleep(600)::text",
    });
    await prepareSchema(sql, { ...projectOf(schemaWith()), schema: "busy", history: "height" });
    const before = await schemas();
    const running = startCli(["fork", "--db-schema=busy", "--into=killed"], { cwd, env: database.env });
    const sleepers = async () =>
      (
        await database.rows(
          "select from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()",
        )
      ).length;
    await Promise.race([until(sleepers), running.exited.then(() => expect.fail(running.output()))]);
    await prepareSchema(sql, { ...projectOf(schemaWith()), schema: "busy", history: "height" });
    await sql.exec("update busy._chains set height = 1; delete from busy.items");
    await running.stop();
    await until(async () => (await sleepers()) === 0);
    expect(await schemas()).toBe(before);
  });

  test("a name's views keep their grants and what rests on them, through promotions and changes in place", async () => {
    const wider = schemaWith({ extra: "Int" }, "enum Kind { A B } type Other @entity { id: ID! }");
    const v2 = await forkWith(wider);
    const to = (schema: string) => promote(sql, { schema, name: "live" });
    await to("v1");
    await sql.exec(
      "grant select (id, kind) on live.items to pg_monitor; create view public.report as select id, kind from live.items",
    );
    await to(v2);
    await sql.exec(
      "grant select on live.others to pg_monitor; create view public.extras as select extra from live.items",
    );
    await expect(to("v1")).rejects.toThrow("would lose its column extra, but view extras rests on it");
    await sql.exec("drop view public.extras");
    expect(await to("v1")).toBe(v2);
    await to(v2);
    for (const total of ["count(*)", "sum(count)"]) {
      await prepareSchema(sql, {
        ...projectOf(wider, { "a.sql": `create view totals as select ${total} as total from items` }),
        schema: v2,
      });
    }
    expect(
      await database.rows(`select *, (table live.totals), has_table_privilege('pg_monitor', 'live.others', 'select')
        and has_column_privilege('pg_monitor', 'live.items', 'kind', 'select') as granted from report`),
    ).toEqual([{ id: "a", kind: "B", total: "7", granted: true }]);

    await expect(prepareSchema(sql, { ...projectOf(wider), schema: "live", history: "off" })).rejects.toThrow(
      "only a name",
    );
    await expect(promote(sql, { schema: v2, name: "v1" })).rejects.toThrow("contents of its own");
    await sql.exec("drop view report");
    expect(await removeSchema(sql, "live")).toEqual({ outcome: "unnamed", deployment: v2 });
    expect(await schemas()).not.toContain("live");
  });

  test("a deployment is not promoted while it lacks an index, a chain or a grant, or is behind the one that it would replace", async () => {
    const copy = await forkWith(schemaWith());
    const [{ name }] = await database.rows(
      "select indexname as name from pg_indexes where schemaname = $1 and indexname ~ 'label'",
      [copy],
    );
    await sql.exec(`drop index ${copy}.${name}`);
    await expect(promote(sql, { schema: copy, name: "next" })).rejects.toThrow("Indexes of items are not built yet");
    await promote(sql, { schema: copy, name: "next", force: true });

    await expect(promote(sql, { schema: "v1", name: "first", chainIds: ["1", "5"] })).rejects.toThrow(
      "No node has begun chain 5",
    );
    await sql.exec(`grant select on ${copy}._schema to pg_monitor`);
    await expect(promote(sql, { schema: "v1", name: "next" })).rejects.toThrow(
      'grant usage on schema "v1" to "pg_monitor"',
    );
    await sql.exec(`revoke select on ${copy}._schema from pg_monitor`);

    const behind = await forkWith(schemaWith(), {}, { height: 3 });
    await sql.exec(`update ${behind}._chains set progress = 'head'`);
    await expect(promote({ ...sql, embedded: true }, { schema: behind, name: "next" })).rejects.toThrow(
      `"${copy}" has served block 9`,
    );
  });
});
