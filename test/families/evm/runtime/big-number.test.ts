import { BigNumber as EthersBigNumber, utils } from "ethers";
import fc from "fast-check";
import { expect, test } from "vitest";
import { BigNumber } from "../../../../src/families/evm/runtime/abi/big-number.js";
import { createProject } from "../../../tooling/codegen/project.js";

const RUNS = { seed: 20_270_102, numRuns: 400 };
const METHODS = Object.getOwnPropertyNames(EthersBigNumber.prototype).filter((name) => name !== "constructor");
const TAKING_A_WIDTH = ["pow", "mask", "shl", "shr", "fromTwos", "toTwos"];

const anySize = fc.integer({ min: 0, max: 300 }).chain((bits) => fc.bigInt(-(1n << BigInt(bits)), 1n << BigInt(bits)));
const anyOperand = fc.oneof(
  anySize,
  anySize.map(String),
  anySize.map(BigNumber.of),
  anySize.map((value) => EthersBigNumber.from(value)),
  anySize.map((value) => BigNumber.of(value).toHexString()),
  anySize.map((value) => BigNumber.of(value).toJSON()),
  fc.maxSafeInteger(),
  fc.constantFrom(
    0,
    -0,
    "-0",
    "007",
    1.5,
    Number.NaN,
    2 ** 53 - 1,
    2 ** 53 - 2,
    "",
    " 1",
    "1e3",
    null,
    undefined,
    true,
  ),
  fc.constantFrom([1, 2], { _isBigNumber: true }, { _isBigNumber: true, _hex: "0x" }),
);

function attempt(work: () => unknown) {
  try {
    const result = work();
    return typeof result === "object" ? { ...result, frozen: Object.isFrozen(result) } : result;
  } catch (error) {
    return error.message;
  }
}

function answersAsEthers(create) {
  return fc.property(anySize, anyOperand, fc.integer({ min: -1, max: 20 }), (value, operand, width) => {
    const [ours, theirs] = [create(value), EthersBigNumber.from(value)];
    for (const method of METHODS) {
      const operands =
        method === "toString" ? [16].slice(width & 1) : [TAKING_A_WIDTH.includes(method) ? width : operand];
      const answerOf = (number) => attempt(() => number[method](...operands));
      expect(answerOf(ours), method).toEqual(answerOf(theirs));
    }
    expect(theirs.sub(ours).isZero()).toBe(true);
    expect(utils.formatUnits(ours, 6)).toBe(utils.formatUnits(theirs, 6));
  });
}

test("an argument's BigNumber answers every method as ethers' own does", () => {
  fc.assert(answersAsEthers(BigNumber.of), RUNS);
});

test("so does the BigNumber in a bundle, which computes with BigInt", async () => {
  const project = createProject({ "src/index.ts": 'export { BigNumber } from "ethers";' });
  await project.pass("build");
  const bundled = project.load().BigNumber;
  expect(String(bundled.prototype.add)).toContain("bigIntOf");
  expect(bundled.from(1).add(1)).toBeInstanceOf(bundled);
  fc.assert(answersAsEthers(bundled.from), RUNS);
  fc.assert(
    fc.property(anyOperand, (value) => {
      expect(attempt(() => bundled.from(value))).toEqual(attempt(() => EthersBigNumber.from(value)));
    }),
    RUNS,
  );
});
