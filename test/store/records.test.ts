import fc from "fast-check";
import { expect, test } from "vitest";
import { unpackIds } from "../../src/database/batch.js";
import { parseSchema } from "../../src/project/schema.js";
import { ByteList } from "../../src/store/byte-list.js";
import { RowRecords } from "../../src/store/row-records.js";
import { RowShape } from "../../src/store/row-shape.js";

const model = parseSchema(
  "type Thing @entity { id: ID! text: String count: Int big: BigInt ratio: Float on: Boolean other: BigInt }",
  "schema.graphql",
);
const shape = new RowShape(model, model.entities[0], {});

const aroundPowersOfTwo = fc
  .tuple(fc.constantFrom(0n, 63n, 64n, 127n, 128n, 256n), fc.bigInt(-2n, 2n), fc.constantFrom(1n, -1n))
  .map(([power, offset, sign]) => sign * 2n ** power + offset);
const big = fc.option(fc.oneof(aroundPowersOfTwo, fc.bigInt(-(2n ** 130n), 2n ** 130n)));
const data = fc.record({
  text: fc.option(fc.string()),
  count: fc.option(fc.integer()),
  big,
  ratio: fc.option(fc.double()),
  on: fc.option(fc.boolean()),
  other: big,
});
const id = fc.tuple(fc.nat(150), fc.constantFrom("", "é", "🧵", "x".repeat(70))).map(([n, end]) => `${n || ""}${end}`);

test("records hold the same rows as a Map, through any writes and removals", () => {
  const steps = fc.array(fc.tuple(id, fc.oneof(data, fc.constantFrom("absent", "drop"))), {
    minLength: 400,
    maxLength: 800,
  });
  fc.assert(
    fc.property(steps, (changes) => {
      const [records, expected] = [new RowRecords(shape), new Map()];
      for (const [id, change] of changes) {
        const slot = records.find(id);
        expect(slot ? records.row(slot) : undefined).toEqual(expected.get(id));
        if (change === "drop") {
          if (slot) records.remove(slot);
          expected.delete(id);
        } else {
          expected.set(id, change === "absent" ? null : shape.fromData(change, id));
          records.setRow(slot || records.add(id), expected.get(id));
        }
      }
      const packed = new ByteList();
      for (const slot of records.slots()) records.packId(slot, packed);
      expect(unpackIds(packed.contents()).sort()).toEqual([...expected.keys()].sort());
      for (const slot of records.slots()) records.remove(slot);
      expect(records.memory).toBe(0);
    }),
    { seed: 1, numRuns: 25 },
  );
});

test("ids are found across pages, also one longer than a page, and after many removals", () => {
  const records = new RowRecords(shape);
  const ids = Array.from({ length: 30_000 }, (_, n) => (n === 9_000 ? "9".repeat(300_000) : `account-${n}`));
  for (const id of ids) records.add(id);
  for (const id of ids.filter((_, n) => n % 3 === 1)) records.remove(records.find(id));
  const kept = ids.filter((_, n) => n % 3 !== 1);
  expect(ids.filter((id) => records.find(id))).toEqual(kept);
  expect([...records.slots()].map((slot) => records.idOf(slot))).toEqual(kept);
});
