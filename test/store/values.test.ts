import { randomBytes } from "node:crypto";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { embeddedTarget } from "../../src/database/target.js";
import { parseSchema } from "../../src/project/schema.js";
import { createMemoryStore } from "../../src/store/memory-store.js";
import { createDatabase, hasPostgres } from "../support/database.js";
import { openStore } from "./harness.js";

const SCHEMA = `
  enum Mood { calm NULL wild }
  type Extra @jsonField { amount: BigInt note: String at: Date more: [Extra!] }
  type Thing @entity @compositeIndexes(fields: [["a", "b", "c"]]) @fullText(fields: ["text"], language: "english") {
    id: ID! text: String key: String @index a: String b: String c: Bytes int: Int big: BigInt @index float: Float
    flag: Boolean date: Date bytes: Bytes @index mood: Mood moods: [Mood!] texts: [String] bigs: [BigInt!] dates: [Date!]
    extra: Extra extras: [Extra!]
  }`;

const text = fc.string({ unit: fc.constantFrom("\0", "\ud800", "\udc00", "\ufeff", ..."\\\t\n\r\"'{},.N1n é🦊") });
const big = fc.oneof(fc.bigInt(), fc.constantFrom(2n ** 256n - 1n, -(2n ** 255n)));
const date = fc.date({ min: new Date(Date.UTC(-4000, 0)), noInvalidDate: true });
const bytes = fc.uint8Array().map((data) => `0x${Buffer.from(data).toString("hex").toUpperCase()}`);
const mood = fc.constantFrom("calm", "NULL", "wild");
const optional = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });
const extra = optional({ note: text, amount: big, at: date, more: fc.array(optional({ amount: big })) });
const thing = optional({
  ...{ text, key: text, int: fc.integer(), big, float: fc.double(), flag: fc.boolean(), date, bytes, mood, extra },
  ...{ moods: fc.array(mood), texts: fc.array(fc.option(text)), bigs: fc.array(big), dates: fc.array(date) },
  extras: fc.array(extra),
});

describe.each(["PGlite", "PostgreSQL"])("on %s", (kind) => {
  let harness: Awaited<ReturnType<typeof openStore>>;
  let close: () => Promise<void>;
  const skip = kind === "PostgreSQL" && !hasPostgres;
  beforeAll(async () => {
    if (skip) return;
    const database = kind === "PGlite" ? undefined : await createDatabase();
    const target = database?.target ?? (await embeddedTarget());
    harness = await openStore(target, SCHEMA);
    close = () => harness.close().then(() => database?.drop() ?? target.pglite.close());
  });
  afterAll(() => close?.());

  test.skipIf(skip)("every value reads the same before and after a commit", { timeout: 60_000 }, async () => {
    const rows = fc.sample(fc.tuple(text, thing), { seed: 1, numRuns: 400 });
    for (const [id, data] of rows) await harness.store.set("Thing", id, data);
    const before = await Promise.all(rows.map(([id]) => harness.store.get("Thing", id)));
    await harness.commit();
    const cold = harness.coldStore().forHandlers;
    expect(await Promise.all(rows.map(([id]) => cold.get("Thing", id)))).toEqual(before);
    expect(before).not.toContain(undefined);
  });

  test.skipIf(skip)("50 KB in an id or an indexed field stays whole and distinct, and is found", async () => {
    const long = randomBytes(25_000).toString("hex");
    const texts = { text: long, key: `é${long}`, a: long, b: `🦊${long}`, c: `0x${long}`, bytes: `0x${long}` };
    const row = (ending: string) => ({
      ...texts,
      id: long + ending,
      key: texts.key + ending,
      big: BigInt(`0x${long}`),
    });
    await harness.store.bulkCreate("Thing", [row("1"), row("2")]);
    await harness.commit();
    const cold = () => harness.coldStore().forHandlers;
    expect(await cold().getByField("Thing", "key", `${texts.key}2`)).toMatchObject([row("2")]);
    expect(await cold().get("Thing", `${long}1`)).toMatchObject(row("1"));
    const both = await cold().getByFields("Thing", [
      ["a", "=", long],
      ["c", "=", texts.c],
      ["big", "=", row("").big],
    ]);
    expect(both).toMatchObject([row("1"), row("2")]);
  });
});

describe("saving", () => {
  const store = createMemoryStore(
    parseSchema(`${SCHEMA} type Strict @entity { id: ID! count: Int! }`, "schema.graphql"),
  );

  test("keeps what it was given, apart from NUL and broken surrogates", async () => {
    const extra = { amount: 5n, note: "7n", at: new Date(5) };
    await store.set("Thing", "x", { text: "a\0b\ud800🦊", big: "12", int: 3n, bytes: "0xAB", extra, bigs: [1n] });
    const expected = { text: "a\ufffdb\ufffd🦊", big: 12n, int: 3, bytes: "0xab", extra, bigs: [1n], flag: null };
    expect(await store.get("Thing", "x")).toMatchObject(expected);
  });

  test.each([
    [{}, 'Strict.count of row "x" must be a number', "but is undefined. Set it"],
    [{ count: 2 ** 31 }, "declare the field BigInt for more", "but is 2147483648."],
  ])("refuses %o by entity, field and row", (data, ...parts) => {
    for (const part of parts) expect(() => store.set("Strict", "x", data)).toThrow(part);
  });

  test("copies values in and out", async () => {
    const texts = ["a"];
    await store.set("Thing", "y", { texts });
    texts.push("b");
    (await store.get("Thing", "y")).texts.push("c");
    expect((await store.get("Thing", "y")).texts).toEqual(["a"]);
  });
});
