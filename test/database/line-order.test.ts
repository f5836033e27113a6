import fc from "fast-check";
import { expect, test } from "vitest";
import { roughlyById } from "../../src/database/line-order.js";

/** From the middle of a larger buffer, as a view may be. */
function reordered(lines: string[]): string[] {
  const data = Buffer.from(`before${lines.join("\n")}\nafter`).subarray("before".length, -"after".length);
  return Buffer.from(roughlyById(data)).toString().split("\n").slice(0, -1);
}

test("lines are ordered by what follows the start that they share, and an id's versions keep their order", () => {
  const ids = Array.from(
    { length: 3000 },
    (_, i) => `account-0x${((i * 7919) % 65_536).toString(16).padStart(4, "0")}`,
  );
  const lines = ["older", "newer"].flatMap((version) => ids.map((id) => `${id}\t${version}`));
  expect(reordered(lines)).toEqual(ids.toSorted().flatMap((id) => [`${id}\tolder`, `${id}\tnewer`]));
});

test("no line is lost or cut, however short or alike they are", () => {
  const line = fc.string({ unit: fc.constantFrom("a", "b", "\t", "é", "🧵"), maxLength: 6 });
  fc.assert(
    fc.property(fc.array(line, { minLength: 1 }), (some) => {
      const copies = Math.ceil(70_000 / (some.join("").length + some.length));
      const lines = Array.from({ length: copies }, () => some).flat();
      expect(reordered(lines).sort().join("\n")).toBe(lines.sort().join("\n"));
    }),
    { seed: 1, numRuns: 20 },
  );
});
