import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parquetReadObjects } from "hyparquet";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { connect } from "../../src/database/connection.js";
import { addOutOfOrderSpan } from "../../src/database/out-of-order.js";
import { prepareSchema } from "../../src/database/setup/prepare.js";
import { parseSchema } from "../../src/project/schema.js";
import { exportEntities } from "../../src/query/export/export.js";
import { KINDS, openDatabase } from "../query/service/support.js";
import { runCli, writeFiles } from "../support/cli.js";
import { fakeManifest } from "../support/manifest.js";

const SCHEMA = `enum Side { BUY SELL }
  type Extra @jsonField { note: String }
  type Count @entity { id: ID! @dbType(type: "Int") total: Int! }
  type Swap @entity {
    id: ID! memo: String amount: BigInt size: Int price: Float done: Boolean at: Date hash: Bytes
    side: Side sides: [Side!] extra: Extra
  }`;
const HUGE = `-${2n ** 256n - 1n}`;
const MEMOS = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "'=1", "＝1", "'plain", "a=1", ""];

describe.each(KINDS)("export on %s", (kind) => {
  let database: Awaited<ReturnType<typeof openDatabase>>;
  const newFolder = () => join(writeFiles({}), "out");
  async function run(options = {}, connection = database.sql) {
    const defaults = { schema: "app", format: "csv" as const, entities: [], overwrite: false, folder: newFolder() };
    const request = { ...defaults, signal: new AbortController().signal, ...options };
    const { files } = await exportEntities(connection, request);
    const read = (name: string) => readFileSync(join(request.folder, name));
    return { files, folder: request.folder, read, lines: (name: string) => String(read(name)).split("\r\n") };
  }

  beforeAll(async () => {
    database = await openDatabase(kind);
    const manifest = fakeManifest({ dataSources: [] });
    const model = parseSchema(SCHEMA, "schema.graphql");
    await prepareSchema(database.sql, {
      schema: "app",
      model,
      history: "height",
      multiChain: false,
      chains: [{ manifest }],
    });
    await database.sql.exec(`update app._chains set height = 10;
      insert into app.counts (id, total, _block) select n, 2, 5 from generate_series(1, 3000) n;
      insert into app._history_counts (id, total, _block, _end_block) values (1, 1, 2, 5), (9999, 1, 3, 4);
      insert into app.swaps (id, memo, amount, size, price, done, at, hash, side, sides, extra, _block) values
        ('a', E'say "é🦊",\\nbye', ${HUGE}, -7, 0.1::float8 + 0.2, false, '2024-01-31 12:00:00.25', '\\xdead', 'SELL',
          '{BUY,SELL}', '{"big": 12345678901234567890123}', 1);
      insert into app.swaps (id, _block) values ('b', 1)`);
    for (const [i, memo] of MEMOS.entries()) {
      await database.sql.query("insert into app.swaps (id, memo, _block) values ($1, $2, 1)", [`m${i + 10}`, memo]);
    }
  });
  afterAll(() => database.close());

  test("CSV has every value exactly, and no formula", async () => {
    const { files, folder, lines } = await run();
    expect(files).toEqual([
      { name: "counts.csv", rows: 3000 },
      { name: "swaps.csv", rows: 13 },
    ]);
    expect(readdirSync(folder)).toEqual(["counts.csv", "swaps.csv"]);
    expect(lines("counts.csv").slice(1, -1)).toEqual(Array.from({ length: 3000 }, (_, i) => `${i + 1},2`));
    const [header, full, empty, ...others] = lines("swaps.csv").slice(0, -1);
    expect(header).toBe('"id","memo","amount","size","price","done","at","hash","side","sides","extra"');
    expect(full).toBe(
      `"a","say ""é🦊"",\nbye",${HUGE},-7,0.30000000000000004,false,"2024-01-31T12:00:00.250Z","0xdead","SELL",` +
        '"[""BUY"",""SELL""]","{""big"": 12345678901234567890123}"',
    );
    expect(empty).toBe('"b",,,,,,,,,,');
    expect(others.map((line) => line.split(",")[1])).toEqual(
      MEMOS.map((memo, i) => (i < 8 ? `"'${memo}"` : `"${memo}"`)),
    );
  });

  test("Parquet has typed columns, and text as it is", async () => {
    const { read } = await run({ format: "parquet" });
    const rowsOf = (name: string) => parquetReadObjects({ file: new Uint8Array(read(name)).buffer });
    const [full, empty, ...others] = await rowsOf("swaps.parquet");
    expect(full).toEqual({
      ...{ id: "a", memo: 'say "é🦊",\nbye', amount: HUGE, size: -7, price: 0.1 + 0.2, done: false, hash: "0xdead" },
      ...{ at: new Date("2024-01-31T12:00:00.250Z"), side: "SELL", sides: '["BUY","SELL"]' },
      extra: '{"big": 12345678901234567890123}',
    });
    expect(Object.values(empty)).toEqual(["b", ...Array(10).fill(null)]);
    expect(others.map(({ memo }) => memo)).toEqual(MEMOS);
    expect(await rowsOf("counts.parquet")).toHaveLength(3000);
  });

  test("a point gives the rows of that time", async () => {
    const { files, lines } = await run({ entities: ["count", "Count"], point: { by: "height", at: 3 } });
    expect([files.length, ...lines("counts.csv").slice(1)]).toEqual([1, "1,1", "9999,1", ""]);
  });

  test.each([
    [{ point: { by: "height", at: 11 } }, /Block 11 is not indexed yet/],
    [{ point: { by: "time", at: 1 } }, /history by height. Use --block-height/],
    [{ entities: ["Swop"] }, /no entity "Swop".*Swap/],
    [{ signal: AbortSignal.abort(new Error("stopped")) }, /stopped/],
  ])("%j is refused, and leaves nothing", async (options, message) => {
    const folder = newFolder();
    await expect(run({ ...options, folder })).rejects.toThrow(message);
    expect(existsSync(folder)).toBe(false);
  });

  test("a file is replaced only when that is asked for, and only by a whole one", async () => {
    const folder = writeFiles({ "swaps.csv": "mine" });
    await expect(run({ folder })).rejects.toThrow(/swaps.csv exists.*--overwrite/);
    await expect(run({ folder, overwrite: true, signal: AbortSignal.abort() })).rejects.toThrow();
    expect([readdirSync(folder), readFileSync(join(folder, "swaps.csv"), "utf8")]).toEqual([["swaps.csv"], "mine"]);
    expect((await run({ folder, overwrite: true })).lines("swaps.csv")).toHaveLength(15);
  });

  test.runIf(kind === "postgres")("what is committed meanwhile is in no file", async () => {
    const writer = await connect(database.target);
    const meddling = (sql) => ({
      ...sql,
      async query(text, values) {
        if (text.startsWith("fetch")) await writer.exec("insert into app.swaps (id, _block) values (random(), 11)");
        return sql.query(text, values);
      },
    });
    const transaction = (work) => database.sql.transaction((sql) => work(meddling(sql)));
    const { files } = await run({}, { ...database.sql, transaction });
    await writer.close();
    expect(files[1]).toEqual({ name: "swaps.csv", rows: 13 });
  });

  test.runIf(kind === "postgres")(
    "--timestamp gives the rows of that time, unless chains wrote them out of order",
    async () => {
      const chains = ["1", "2"].map((chainId) => ({ manifest: fakeManifest({ chainId, dataSources: [] }) }));
      const model = parseSchema(SCHEMA, "schema.graphql");
      const layout = await prepareSchema(database.sql, {
        schema: "timed",
        model,
        history: "time",
        multiChain: true,
        chains,
      });
      await database.sql.exec(`update timed._chains set time = 9000;
      insert into timed.counts (id, total, _since) values (1, 2, 3000);
      insert into timed._history_counts (id, total, _since, _end_block, _until) values (1, 1, 1000, 1, 3000)`);
      await addOutOfOrderSpan(database.sql, layout, { entity: "Count", from: 5000, to: 6000, stamp: 1 });
      const cwd = writeFiles({});
      const args = ["export", "--db-schema=timed", "--timestamp", "1970-01-01T01:00:02+01:00"];
      expect((await runCli(args, { cwd, env: database.env })).output).toContain("as of 1970-01-01T00:00:02.000Z");
      expect(readFileSync(join(cwd, "export/counts.csv"), "utf8")).toBe('"id","total"\r\n1,1\r\n');

      const inSpan = { schema: "timed", point: { by: "time", at: 5500 } };
      await expect(run(inSpan)).rejects.toThrow(/Count.*Nothing was written/s);
      expect((await run({ ...inSpan, entities: ["Swap"] })).files).toHaveLength(1);
    },
  );

  test.runIf(kind === "postgres")(
    "the command writes the files, and refuses a flag that it does not know",
    async () => {
      const options = { cwd: writeFiles({}), env: database.env };
      const args = ["export", "--db-schema", "app", "--entity", "Count", "--format", "PARQUET"];
      expect(await runCli([...args, "--height", "3"], options)).toMatchObject({ status: 1 });
      expect(await runCli([...args, "--blockHeight=3"], options)).toEqual({
        status: 0,
        output: 'Wrote "app" as of block 3:\n  export/counts.parquet (rows: 2)\n',
      });
    },
  );
});
