import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { BigDecimal } from "../../src/common/decimal.js";
import { parseSchema } from "../../src/project/schema.js";
import { Store } from "../../src/store/store.js";
import { seededRandom } from "../support/chain.js";
import { createDatabase, ENGLISH, hasPostgres } from "../support/database.js";
import { openStore } from "./harness.js";

const SCHEMA = `enum Level { LOW MID HIGH }
type Item @entity {
  id: ID! kind: String @index rank: BigInt @index price: BigDecimal @index at: Date @index key: Bytes @index level: Level @index
}`;
/** Each field's values, in order. */
const VALUES = {
  kind: ["", "B", "a", "é", "\ufffd", "🦊"],
  rank: [-10n, -9n, 0n, 9n, 10n, 2n ** 200n],
  price: ["-10", "-9.5", "0", "1e-400", "0.1", `0.1${"0".repeat(40)}1`, "9", "10", "1e400"].map((text) =>
    BigDecimal(text),
  ),
  at: [-1e13, 0, 1, 1e12].map((time) => new Date(time)),
  key: ["0x", "0x00", "0x0001", "0x0a", "0xff"],
  level: ["LOW", "MID", "HIGH"],
};
const HOLDS = { "<": (n) => n < 0, "<=": (n) => n <= 0, ">": (n) => n > 0, ">=": (n) => n >= 0, "=": (n) => n === 0 };

describe.skipIf(!hasPostgres)("lookups that compare", () => {
  let database: Awaited<ReturnType<typeof createDatabase>>;
  beforeAll(async () => {
    database = await createDatabase(undefined, ENGLISH);
  });
  afterAll(() => database.drop());

  test.each([2000, 2 ** 26])("answer as a plain list would, with a cache of %i bytes", async (cacheBytes) => {
    const { store, commit, close } = await openStore(database.target, SCHEMA, { cacheBytes });
    const random = seededRandom(cacheBytes);
    const pick = (choices) => choices[Math.floor(random() * choices.length)];
    const fields = Object.keys(VALUES);
    const plain = new Map();
    const save = () => {
      const values = fields.map((field) => [field, pick([null, ...VALUES[field]])]);
      const row = { id: String(1000 + Math.floor(random() * 400)), ...Object.fromEntries(values) };
      plain.set(row.id, row);
      return store.set("Item", row.id, row);
    };
    const place = (field, value) => (field === "id" ? Number(value) : [...VALUES[field], null].indexOf(value));

    for (let i = 0; i < 300; i++) await save();
    for (let step = 0; step < 300; step++) {
      if (step % 5 === 0) await commit();
      await save();
      const main = pick([...fields, "id"]);
      const conditions = [main, pick([main, ...fields])].slice(pick([0, 1])).map((field) => {
        return [field, pick(Object.keys(HOLDS)), field === "id" ? "1200" : pick(VALUES[field])];
      });
      const options = {
        limit: pick([1, 7, undefined]),
        orderBy: pick(["id", main]),
        orderDirection: pick(["ASC", "DESC"]),
      };
      const { orderBy } = options;
      const sign = options.orderDirection === "ASC" ? 1 : -1;
      const expected = [...plain.values()]
        .filter((row) =>
          conditions.every(
            ([field, operator, value]) =>
              row[field] !== null && HOLDS[operator](place(field, row[field]) - place(field, value)),
          ),
        )
        .sort((a, b) => sign * (place(orderBy, a[orderBy]) - place(orderBy, b[orderBy])) || a.id - b.id)
        .slice(0, options.limit);
      expect(await store.getByFields("Item", conditions, options)).toEqual(expected);
      for (const { id } of expected.slice(0, pick([0, 0, 2]))) {
        plain.delete(id);
        await store.remove("Item", id);
      }
    }
    expect(() => store.getByFields("Item", [["rank", "<", null]])).toThrow('"rank <" needs a value');
    await close();
  });

  test("count as a read of every row, unless an equality narrows them", async () => {
    const source = { find: async () => "[]", walk: async () => ({ rows: "[]" }), tableBytes: async () => 0 };
    const model = parseSchema(SCHEMA, "schema.graphql");
    const store = new Store(model, source, { history: "time", multiChain: true, queryLimit: 100, cacheBytes: 1e6 });
    await store.forHandlers.getByFields("Item", [
      ["price", "=", "1.50"],
      ["rank", "<", 5n],
    ]);
    expect(store.seal().reads.Item).toMatchObject({ all: undefined, values: { price: ["1.5"] } });
    await store.forHandlers.getByFields("Item", [["id", "<", "5"]]);
    expect(store.seal().reads.Item.all).toBe(true);
  });
});
