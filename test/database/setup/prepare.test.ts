import { randomUUID } from "node:crypto";
import { utimesSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { FORMAT_VERSION } from "../../../src/database/bookkeeping.js";
import { connect } from "../../../src/database/connection.js";
import { readLayout } from "../../../src/database/layout.js";
import { MIGRATIONS } from "../../../src/database/setup/format.js";
import { removeSchema, wipeSchema } from "../../../src/database/setup/maintenance.js";
import { prepareSchema, type SchemaRequest } from "../../../src/database/setup/prepare.js";
import { embeddedTarget } from "../../../src/database/target.js";
import type { Connection, DatabaseTarget } from "../../../src/database/types.js";
import { loadProject } from "../../../src/project/load.js";
import { type ManifestOptions, manifest, writeProject } from "../../service/support.js";
import { createDatabase, hasPostgres } from "../../support/database.js";

const BASE = `
enum Kind { B D }
type Extra @jsonField { note: String }
type Thing @entity { id: ID!  size: Int!  kind: Kind  label: String  extra: Extra }
type Price @entity { id: ID!  usd: Float!  kind: Kind }`;
const OTHER_TOKEN = `0x${"ab".repeat(20)}`;
const TRANSFER = "event Transfer(address indexed from, address indexed to, uint256 value)";
const policy = (reindex: object, more = {}) => ({ more: { reindex, ...more } });

type Change = ManifestOptions & {
  text?: string;
  abi?: string[];
  request?: Partial<SchemaRequest>;
  savedLongAgo?: boolean;
};

describe.each(["PGlite", ...(hasPostgres ? ["PostgreSQL"] : [])])("a schema on %s", (kind) => {
  let target: DatabaseTarget;
  let sql: Connection;
  let close: () => Promise<void>;
  let schemas = 0;

  beforeAll(async () => {
    if (kind === "PGlite") {
      const embedded = await embeddedTarget();
      [target, close] = [embedded, () => embedded.pglite.close()];
    } else ({ target, drop: close } = await createDatabase());
    sql = await connect(target);
  });
  afterAll(() => sql.close().then(close));

  async function requestFor(schema: string, { text = BASE, abi, request, savedLongAgo, ...options }: Change = {}) {
    const folder = writeProject({
      ...(abi && { "erc20.json": JSON.stringify(abi) }),
      "schema.graphql": text,
      "project.yaml": manifest(options),
    });
    for (const name of savedLongAgo ? ["schema.graphql", "project.yaml"] : []) utimesSync(join(folder, name), 1, 1);
    // A file's time may trail the clock by a few milliseconds.
    for (const name of savedLongAgo ? [] : ["schema.graphql", "project.yaml"])
      utimesSync(join(folder, name), new Date(), new Date(Date.now() + 1000));
    const { model, chains } = await loadProject([folder]);
    const wanted = { schema, model, history: "height", multiChain: false } as const;
    return { ...wanted, chains: [{ manifest: chains[0], genesisHash: "0x01" }], ...request };
  }

  /** A schema indexed up to block 50, with a row and a past version of it. */
  async function indexed(first: Change = {}) {
    const schema = `my-app-${schemas++}`;
    const prepare = async (change?: Change) => prepareSchema(sql, await requestFor(schema, change));
    const rows = (text: string) => sql.query<Record<string, unknown>>(text.replaceAll("@", `"${schema}".`));
    await prepare(first);
    await rows("insert into @things (id, size, kind, label, _block) values ('a', 2, 'B', 'red fox', 20)");
    await rows("insert into @prices (id, usd, _block) values ('p', 1.5, 30)");
    if (first.request?.history === undefined) {
      await rows("insert into @_history_things (id, size, label, _block, _end_block) values ('a', 1, 'old', 10, 20)");
    }
    await rows("update @_chains set height = 50");
    const state = async () =>
      (
        await rows(`select (select count(*)::int from @things) as things, (select max(height)::int from @_chains) as height,
          revision from @_schema`)
      )[0];
    return { schema, prepare, rows, state };
  }
  const UNTOUCHED = { things: 1, height: 50, revision: 1 };
  const KEPT = { things: 1, height: 50, revision: 2 };
  const WIPED = { things: 0, height: 0, revision: 2 };

  test("the same project, another endpoint or another history flag is no change", async () => {
    const { prepare, state } = await indexed();
    const layout = await prepare({ endpoint: "http://127.0.0.1:2", request: { history: "off" } });
    expect(layout.history).toBe("height");
    expect(await state()).toEqual(UNTOUCHED);
  });

  test("safe changes reach the current and the history table, and lose nothing", async () => {
    const { schema, prepare, rows, state } = await indexed();
    const text = `
      enum Kind { A B C D E }
      enum Mood { GLAD }
      type Extra @jsonField { note: String  more: Int }
      "It's a thing" type Thing @entity @fullText(fields: ["label"]) {
        id: ID!  size: Int @index  kind: Kind  label: String  extra: Extra  mood: Mood  owner: Owner
      }
      type Price @entity { id: ID!  usd: Float!  kind: Kind }
      type Owner @entity { id: ID!  things: [Thing] @derivedFrom(field: "owner") }`;
    const layout = await prepare({ text });
    expect(await state()).toEqual(KEPT);
    expect(await readLayout(sql, schema)).toEqual(layout);
    expect(layout.model).toEqual((await requestFor(schema, { text })).model);
    expect(await rows("select size, mood, owner_id from @things where ts_match_vq(_tsv, 'fox')")).toEqual([
      { size: 2, mood: null, owner_id: null },
    ]);
    expect(await rows("select size, mood, _tsv::text from @_history_things")).toEqual([
      { size: 1, mood: null, _tsv: "'old':1" },
    ]);
    expect(await rows("select enum_range(kind)::text as kinds from @things")).toEqual([{ kinds: "{A,B,C,D,E}" }]);
    const indexes = `select tablename::text from pg_indexes where schemaname = '${schema}' and indexdef like '%(size, id)' order by tablename collate "C"`;
    expect(await rows(indexes)).toEqual([{ tablename: "_history_things" }, { tablename: "things" }]);
    await rows("insert into @things (id) values ('no size')");
    await rows("insert into @owners (id) values ('o')");
  });

  test.each([
    ["size: Int!", "size: BigInt!", "Thing.size was Int! and is now BigInt!"],
    ["label: String", "label: String!", "Thing.label was String and is now String!"],
    ["label: String", "label: [String]", "Thing.label was String and is now [String]"],
    ["label: String", "", "Thing.label was removed"],
    ["label: String", "label: String  age: Int!", "Thing.age is new and required"],
    ["B D", "B", "enum Kind lost D"],
    ["B D", "D B", "another order"],
    ["note: String", "note: Int", "Extra.note was String and is now Int"],
    ["type Price", "type Cost", "entity Price was removed"],
  ])("changing %s to %s is refused, and shown", async (before, after, shown) => {
    const { prepare, state } = await indexed();
    await expect(prepare({ text: BASE.replace(before, after) })).rejects.toThrow(shown);
    expect(await state()).toEqual(UNTOUCHED);
  });

  test.each<[string, Change]>([
    ["a source that starts after the checkpoint", { sources: [{}, { startBlock: 51, address: OTHER_TOKEN }] }],
    ["an end at the checkpoint", { sources: [{ endBlock: 50 }] }],
  ])("%s is safe, and stops nodes that do not have it", async (_, change) => {
    const { prepare, state } = await indexed();
    await prepare(change);
    expect(await state()).toEqual(KEPT);
  });

  test.each<[string, Change]>([
    ["a source that starts at the checkpoint", { sources: [{}, { startBlock: 50, address: OTHER_TOKEN }] }],
    ["an end before the checkpoint", { sources: [{ endBlock: 49 }] }],
    ["another address", { sources: [{ address: OTHER_TOKEN }] }],
    ["a repeated source", { sources: [{}, {}] }],
    ["an ABI with one more indexed parameter", { abi: [TRANSFER.replace("uint256", "uint256 indexed")] }],
    [
      "an ABI with two names swapped",
      { abi: ["event Transfer(address indexed to, address indexed from, uint value)"] },
    ],
    ["an ABI that decodes more logs", { abi: [TRANSFER, TRANSFER.replace("uint256", "uint256 indexed")] }],
  ])("%s is refused, and wipes only by config_modified", async (_, change) => {
    const { prepare, state } = await indexed();
    await expect(prepare({ ...change, ...policy({ schema_modified: "wipe" }) })).rejects.toThrow("config_modified");
    expect(await state()).toEqual(UNTOUCHED);
    await prepare({ ...change, ...policy({ config_modified: "wipe" }) });
    expect(await state()).toEqual(WIPED);
  });

  test("an ABI may change in what no handler gets, and the rest is shown", async () => {
    const { prepare, state } = await indexed();
    await prepare({ abi: ["function name() view returns (string)", "event Paused()", TRANSFER] });
    expect(await state()).toEqual(UNTOUCHED);
    await expect(prepare({ abi: [TRANSFER.replace("value", "amount")] })).rejects.toThrow(
      "now: by its ABI, handleTransfer gets Transfer(address indexed from, address indexed to, uint256 amount)",
    );
  });

  test("grants made by hand outlast a change in place and a wipe, while those of sql/views/ follow the files", async () => {
    const role = `reader_${randomUUID().slice(0, 8)}`;
    await sql.exec(`create role ${role}`);
    onTestFinished(() => sql.exec(`drop owned by ${role}; drop role ${role}`));
    const views = (more = "") => {
      const text = `create view total as select sum(size) as size from things; create view open as select 1 as one;
        create view part as select id, size from things; create function secret(int) returns int return 1; ${more}`;
      return { request: { files: { texts: { views: { "a.sql": text }, namedQueries: {} }, savedAt: Date.now() } } };
    };
    const { prepare, rows } = await indexed(views(`grant select on open to ${role}`));
    await rows(`grant select on @total, @things to ${role} with grant option`);
    await rows(`grant select (id) on @part to ${role}`);
    await rows("revoke execute on function @secret from public");
    const rights = () =>
      rows(`select has_table_privilege('${role}', '@total', 'select with grant option') as total,
        has_table_privilege('${role}', '@things', 'select') as things, has_table_privilege('${role}', '@open', 'select') as open,
        has_column_privilege('${role}', '@part', 'id', 'select') as id, has_column_privilege('${role}', '@part', 'size', 'select') as size,
        has_function_privilege('${role}', '@secret(int)', 'execute') as secret`);
    const expected = [{ total: true, things: true, open: false, id: true, size: false, secret: false }];
    await prepare({ ...views(), text: BASE.replace("size: Int!", "size: Int! more: Int") });
    expect(await rights()).toEqual(expected);
    await prepare({
      ...views(),
      text: BASE.replace("label: String", "label: Int"),
      ...policy({ schema_modified: "wipe" }),
    });
    expect(await rights()).toEqual(expected);
  });

  test("a wiped schema of format 1 gets byte order, once no view made by hand is in the way", async () => {
    const warnings: string[] = [];
    const request = { logger: { warn: (text) => warnings.push(text), info() {} } };
    const { schema, prepare, rows } = await indexed();
    for (const table of ["things", "_history_things"])
      await rows(`alter table @${table} alter label type text collate "default"`);
    await rows("update @_schema set byte_order = false");
    await rows("create view @mine as select label from @things");
    expect(await prepare({ request })).toMatchObject({ byteOrder: false, revision: 1 });
    await wipeSchema(sql, { schema });
    expect(await prepare({ request })).toMatchObject({ byteOrder: false, revision: 2 });
    expect(warnings).toEqual([expect.stringContaining("a view made by hand depends on its tables")]);
    await rows("drop view @mine");
    expect(await prepare()).toMatchObject({ byteOrder: true, revision: 3 });
    expect(await rows("select collation for ((null::@things).label) as name")).toEqual([{ name: '"C"' }]);
  });

  /** An indexed schema in the format before this one, whose upgrade adds a table. */
  async function inOlderFormat(needsReindex?: string) {
    const made = await indexed();
    await made.rows(`update @_schema set format = ${FORMAT_VERSION - 1}`);
    const real = MIGRATIONS.splice(0, MIGRATIONS.length, {
      format: FORMAT_VERSION,
      needsReindex,
      steps: [{ ddl: ({ schema }) => `create table "${schema}".up ()` }],
    });
    onTestFinished(() => void MIGRATIONS.splice(0, 1, ...real));
    const isUpgraded = async () => (await made.rows("select to_regclass('@up') is not null as done"))[0].done;
    return { ...made, isUpgraded };
  }

  test.each([
    ["keeps the rows needs no setting", undefined, {}, KEPT],
    ["needs a reindex can be ignored", "ids are stored anew", { migration: "ignore" }, KEPT],
    ["needs a reindex can wipe", "ids are stored anew", { migration: "wipe" }, { ...WIPED, revision: 3 }],
  ])("an upgrade of the format that %s, and runs once", async (_, needsReindex, reindex, expected) => {
    const { prepare, state, isUpgraded } = await inOlderFormat(needsReindex);
    await prepare(policy(reindex));
    await prepare();
    expect(await isUpgraded()).toBe(true);
    expect(await state()).toEqual(expected);
  });

  test("an upgrade that needs a reindex is refused whole, until the wipe that the message advises", async () => {
    const { schema, prepare, state, isUpgraded } = await inOlderFormat("ids are stored anew");
    await expect(prepare(policy({ schema_modified: "wipe" }))).rejects.toThrow(
      /\(migration\):\s+- ids are stored anew/,
    );
    expect(await isUpgraded()).toBe(false);
    expect(await state()).toEqual(UNTOUCHED);
    await wipeSchema(sql, { schema });
    await prepare();
    expect(await isUpgraded()).toBe(true);
    expect(await state()).toMatchObject({ things: 0, height: 0 });
  });

  test("with nothing indexed, any change is free", async () => {
    const { schema, prepare, rows } = await indexed();
    await wipeSchema(sql, { schema });
    await prepare({ text: BASE.replace("size: Int!", "size: String!"), sources: [{ startBlock: 7 }] });
    expect(await rows("select height::int from @_chains")).toEqual([{ height: 6 }]);
    expect(await rows("select value from @_metadata where key = 'startHeight'")).toEqual([{ value: 7 }]);
    await rows("insert into @things (id, size) values ('a', 'large')");
  });

  test("a wipe spares immune tables and the user's own", async () => {
    const { prepare, rows, state } = await indexed();
    await rows("create table @notes as select 1 as n");
    await rows("create view @sizes as select count(*)::int as n from @things");
    await prepare({
      sources: [{ startBlock: 2 }],
      ...policy({ config_modified: "wipe" }, { immuneTables: ["Price"] }),
    });
    expect(await state()).toEqual({ ...WIPED, height: 1 });
    expect(await rows("select usd, _block::int from @prices")).toEqual([{ usd: 1.5, _block: 0 }]);
    expect(await rows("select n from @notes union all select n from @sizes")).toEqual([{ n: 1 }, { n: 0 }]);
  });

  test("a wipe that would take a user's view or an immune table's values is refused whole", async () => {
    const { prepare, rows, state } = await indexed();
    const wipe = { schema_modified: "wipe" };
    const usd = { text: BASE.replace("usd: Float!", ""), ...policy(wipe, { immuneTables: ["prices"] }) };
    await expect(prepare(usd)).rejects.toThrow('"prices" is immune');
    await rows("create view @sizes as select size from @things");
    await expect(prepare({ text: BASE.replace("size: Int!", ""), ...policy(wipe) })).rejects.toThrow(/view .*sizes/);
    expect(await state()).toEqual(UNTOUCHED);
  });

  test("ignore keeps every value, and does not bring the change up again", async () => {
    const { prepare, rows, state } = await indexed();
    const text = "type Thing @entity { id: ID!  size: BigInt!  age: Int! }";
    await prepare({ text, ...policy({ schema_modified: "ignore" }) });
    expect(await rows("select size, label, age from @things")).toEqual([{ size: "2", label: "red fox", age: null }]);
    expect(await rows("select usd from @prices")).toEqual([{ usd: 1.5 }]);
    await prepare({ text: `${text} type More @entity { id: ID! }` });
    expect(await state()).toEqual({ ...KEPT, revision: 3 });
  });

  test("ignore does not round a value to fit a new type", async () => {
    const { prepare, state } = await indexed();
    const change = { text: BASE.replace("usd: Float!", "usd: Int!"), ...policy({ schema_modified: "ignore" }) };
    await expect(prepare(change)).rejects.toThrow("was left as it was");
    expect(await state()).toEqual(UNTOUCHED);
  });

  test("a project that was left behind undoes nothing, even if it may wipe; one saved again does", async () => {
    const { prepare, state } = await indexed();
    const wipe = policy({ schema_modified: "wipe", config_modified: "wipe" });
    const text = BASE.replace("label: String", "label: String  age: Int");
    const sources = [{}, { startBlock: 60 }];
    await prepare({ text, sources });
    await expect(prepare({ sources, savedLongAgo: true, ...wipe })).rejects.toThrow(/schema.graphql is older/);
    await expect(prepare({ text, savedLongAgo: true, ...wipe })).rejects.toThrow(/project.yaml is older/);
    await expect(prepare({ request: { reloaded: true }, ...wipe })).rejects.toThrow("Thing.age was removed");
    expect(await state()).toEqual(KEPT);
    await prepare(wipe);
    expect(await state()).toEqual({ ...WIPED, revision: 3 });
  });

  test("the wrong chain, network or mode is refused whatever the reindex settings", async () => {
    const { schema, prepare, state } = await indexed();
    const wipe = policy({ schema_modified: "wipe", config_modified: "wipe" });
    await expect(prepare({ chainId: 5, ...wipe })).rejects.toThrow("holds chain 1");
    await expect(prepare({ request: { development: true } })).rejects.toThrow('not made by "chainloom dev"');
    const reset = await requestFor(schema, wipe);
    reset.chains[0].genesisHash = "0x02";
    await expect(prepareSchema(sql, reset)).rejects.toThrow("genesis hash is 0x02");
    expect(await state()).toEqual(UNTOUCHED);
  });

  test("a chain joins without disturbing the others, unless it brings another schema file", async () => {
    const request = { multiChain: true, history: "time" } as const;
    const { schema, prepare, state } = await indexed({ request });
    const stranger = await requestFor(schema, { chainId: 5, text: `${BASE} type More @entity { id: ID! }` });
    stranger.chains[0].manifest.schemaFile += "s";
    await expect(prepareSchema(sql, stranger)).rejects.toThrow("Point all chains at one schema file");
    expect((await prepare({ chainId: 137 })).chains).toEqual(["1", "137"]);
    expect(await state()).toEqual(UNTOUCHED);
  });

  test("a unique index holds only with history off, and is not added over duplicates", async () => {
    const text = BASE.replace("size: Int!", "size: Int! @index(unique: true)");
    const twin = "insert into @things (id, size) values ('b', 2)";
    await (await indexed({ text })).rows(twin);
    const { prepare, rows } = await indexed({ request: { history: "off" } });
    await rows(twin);
    await expect(prepare({ text })).rejects.toThrow("is duplicated");
    await rows("delete from @things where id = 'b'");
    await prepare({ text });
    await expect(rows(twin)).rejects.toThrow("duplicate key");
  });

  test("views and named queries follow their files, also across a change of the tables", async () => {
    const files = (column: string) => ({
      texts: {
        views: { "a.sql": `create view v as select ${column} as x from things` },
        namedQueries: { "q.graphql": column },
      },
      savedAt: Date.now(),
    });
    const { prepare, rows, state } = await indexed({ request: { files: files("size") } });
    await expect(prepare({ request: { files: files("nothing") } })).rejects.toThrow("a.sql");
    expect(await rows("select x from @v")).toEqual([{ x: 2 }]);
    await prepare({ request: { files: files("label") } });
    expect(await rows("select x, named_queries from @v, @_schema")).toEqual([
      { x: "red fox", named_queries: { "q.graphql": "label" } },
    ]);
    await prepare({ request: { files: { ...files("size"), savedAt: 1 } } });
    expect(await rows("select x from @v")).toEqual([{ x: "red fox" }]);
    const text = BASE.replace("label: String", "label: Int");
    await prepare({ text, request: { files: files("label") }, ...policy({ schema_modified: "wipe" }) });
    expect(await state()).toEqual({ ...WIPED, revision: 3 });
    expect(await rows("select x from @v")).toEqual([]);
  });

  test("dev's schema is wiped each time, may change its chains, and is closed to a node", async () => {
    const request = { development: true };
    const { prepare, state } = await indexed({ request });
    await expect(prepare()).rejects.toThrow('belongs to "chainloom dev"');
    await prepare({ request });
    expect(await state()).toEqual(WIPED);
    expect((await prepare({ chainId: 5, request })).chains).toEqual(["5"]);
  });

  test("removal leaves nothing of Chainloom's, and everything else", async () => {
    const relations = (schema: string) =>
      sql.query("select relname::text from pg_class join pg_namespace n on n.oid = relnamespace where nspname = $1", [
        schema,
      ]);
    expect(await removeSchema(sql, (await indexed()).schema, [])).toEqual({ outcome: "dropped" });
    const { schema, rows, prepare } = await indexed({ more: { immuneTables: ["Price"] } });
    await rows("create table @notes (n int)");
    expect(await removeSchema(sql, schema, [])).toEqual({ outcome: "wiped", immuneTables: ["prices"] });
    expect(await removeSchema(sql, schema)).toEqual({ outcome: "emptied" });
    expect(await relations(schema)).toEqual([{ relname: "notes" }]);
    expect((await prepare()).revision).toBe(1);
  });

  test("a schema that Chainloom did not create is neither used nor removed, unless it is empty", async () => {
    await sql.exec("create schema theirs; create table theirs._metadata (key text); create schema given");
    for (const schema of ["public", "theirs"]) {
      await expect(prepareSchema(sql, await requestFor(schema))).rejects.toThrow("was not created by Chainloom");
      await expect(removeSchema(sql, schema)).rejects.toThrow("was not created by Chainloom");
    }
    await prepareSchema(sql, await requestFor("given"));
    expect(await removeSchema(sql, "given")).toEqual({ outcome: "emptied" });
  });

  test("a newer format is refused", async () => {
    const { prepare, rows } = await indexed();
    await rows("update @_schema set format = format + 1");
    await expect(prepare()).rejects.toThrow("newer Chainloom");
  });

  if (kind !== "PGlite")
    test("nodes that start at the same instant all get their place", async () => {
      const starts = [1, 2, 3, 4].map(async (chainId) => {
        const [own, request] = await Promise.all([connect(target), requestFor("race", { chainId })]);
        await prepareSchema(own, { ...request, multiChain: true }).finally(() => own.close());
      });
      await Promise.all(starts);
      expect((await readLayout(sql, "race"))?.chains.toSorted()).toEqual(["1", "2", "3", "4"]);
    });
});
