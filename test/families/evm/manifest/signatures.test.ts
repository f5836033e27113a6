import fc from "fast-check";
import { type Abi, type AbiEvent, type AbiParameter, toEventSelector } from "viem";
import { expect, test } from "vitest";
import { hashSignature, readSignature } from "../../../../src/families/evm/manifest/signatures.js";
import { ABI } from "../../../project/support.js";

const resolveSignature = (...args: Parameters<typeof readSignature>) => readSignature(...args).text;

test("a signature in any layout hashes as viem hashes its event", () => {
  const suffix = fc.constantFrom("", "", "[]", "[3]", "[2][]");
  const { list } = fc.letrec<{ list: AbiParameter[]; one: AbiParameter }>((tie) => ({
    list: fc.array(tie("one"), { minLength: 1, maxLength: 4 }),
    one: fc.oneof(
      { maxDepth: 3 },
      fc
        .tuple(fc.constantFrom("address", "uint256", "int24", "bytes", "bytes4", "bool", "string"), suffix)
        .map((parts) => ({ type: parts.join("") })),
      fc.tuple(tie("list"), suffix).map(([components, end]) => ({ type: `tuple${end}`, components })),
    ),
  }));
  const layout = fc.record({
    gap: fc.constantFrom("", " ", "\n  "),
    tuple: fc.constantFrom("", "tuple"),
    after: fc.constantFrom("", " to", " indexed to"),
    uint: fc.constantFrom("uint", "uint256"),
  });
  fc.assert(
    fc.property(list, layout, (inputs, { gap, tuple, after, uint }) => {
      const write = (parameters: readonly AbiParameter[]): string =>
        `(${gap}${parameters.map((one) => ("components" in one ? tuple + write(one.components) + one.type.slice(5) : one.type.replace("uint256", uint)) + after).join(`,${gap}`)}${gap})`;
      const event: AbiEvent = { type: "event", name: "Done", inputs };
      for (const abi of [undefined, [event]]) {
        expect(hashSignature(resolveSignature(`Done${gap}${write(inputs)}`, "event", abi))).toBe(
          toEventSelector(event),
        );
      }
    }),
    { seed: 7, numRuns: 200 },
  );
});

test.each([
  "fill",
  "fill(Side side, Order[] orders)",
  "fill(Market.Side,(IERC20,uint)[])",
  "function fill(Side, Market.Order[] calldata orders) external returns (bool);",
])("%s is resolved through the ABI", (written) =>
  expect(resolveSignature(written, "function", ABI as Abi)).toBe("fill(uint8,(address,uint256)[])"),
);

test.each([
  ["transfer(address,address,uint256)", 'Did you mean "Transfer"?'],
  ["Transfer(address,uint256)", "It has Transfer(address,address,uint256)"],
  ["Transfer(address,address,uint257)", '"uint257" is neither'],
  ["Transfer(address from address to, uint256)", "neither hex nor a signature"],
  ["Transfer(address,address,uint256", "neither hex nor a signature"],
  ["Transfer(address,address,uint256) Approval(address,address,uint256)", "neither hex nor a signature"],
])("%s is refused", (written, message) => {
  expect(() => resolveSignature(written, "event", ABI as Abi)).toThrow(message);
});
