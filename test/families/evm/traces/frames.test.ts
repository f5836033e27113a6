import { expect, test } from "vitest";
import { framesOf, nestFlatTraces, readCallTracer } from "../../../../src/families/evm/sources/traces/frames.js";
import { accountAddress, word } from "../../../support/chain.js";

const [USER, PROXY, LOGIC, CHILD] = [1, 2, 3, 4].map(accountAddress);
const RECOVER = `0x${"1".padStart(40, "0")}`;
const HASH = word(7);

const geth = {
  ...{ type: "CALL", from: USER, to: PROXY, value: "0x9", input: "0xAB" },
  calls: [
    { type: "STATICCALL", from: PROXY, to: RECOVER, input: "0x" },
    {
      ...{
        type: "DELEGATECALL",
        from: PROXY,
        to: LOGIC,
        value: "0x9",
        input: "0xab",
        output: "0x01",
        error: "execution reverted",
      },
      calls: [{ type: "CREATE2", from: PROXY, to: CHILD, value: "0x2", input: "0x60", output: "0x00" }],
    },
    { type: "CREATE", from: PROXY, value: "0x0", input: "0xfd", output: "0x02", error: "execution reverted" },
    { type: "SELFDESTRUCT", from: PROXY, to: USER, value: "0x9", input: "0x" },
  ],
};

/** Erigon and reth leave the precompile out, and reth gives an address for a creation that reverted. */
const flat = (failedCreation) =>
  [
    [[], 3, "call", { callType: "call", from: USER, to: PROXY, value: "0x9", input: "0xab" }, { output: "0x" }],
    [
      [0],
      1,
      "call",
      { callType: "delegatecall", from: PROXY, to: LOGIC, value: "0x9", input: "0xab" },
      { output: "0x01" },
      "Reverted",
    ],
    [[0, 0], 0, "create", { from: PROXY, value: "0x2", init: "0x60" }, { address: CHILD, code: "0x00" }],
    [[1], 0, "create", { from: PROXY, value: "0x0", init: "0xfd" }, failedCreation, "Reverted"],
    [[2], 0, "suicide", { address: PROXY, refundAddress: USER, balance: "0x9" }, null],
  ]
    .map(([traceAddress, subtraces, type, action, result, error]) => ({
      traceAddress,
      subtraces,
      type,
      action,
      result,
      error,
      transactionHash: HASH,
    }))
    .concat({ type: "reward", action: { author: USER, value: "0x1" }, traceAddress: [], transactionHash: null });

test.for([
  ["geth", readCallTracer([{ txHash: HASH, result: geth }], [HASH])],
  ["an older geth", readCallTracer([{ result: geth }], [HASH])],
  ["Erigon", nestFlatTraces(flat(null))],
  ["reth", nestFlatTraces(flat({ address: CHILD, code: "0x02" }).reverse())],
])("the frames of %s", ([, tops]) => {
  const frames = framesOf(tops.get(HASH), HASH, 0);
  expect(
    frames.map((each) => [
      each.traceAddress,
      each.type,
      each.from,
      each.to,
      each.value,
      each.input,
      each.output,
      each.success,
    ]),
  ).toEqual([
    [[], "call", USER, PROXY, "0x9", "0xab", "0x", true],
    [[0], "delegatecall", PROXY, LOGIC, "0x0", "0xab", "0x01", false],
    [[0, 0], "create", PROXY, CHILD, "0x2", "0x60", "0x00", false],
    [[1], "create", PROXY, null, "0x0", "0xfd", "0x", false],
    [[2], "selfdestruct", PROXY, USER, "0x9", "0x", "0x", true],
  ]);
});
