import fc from "fast-check";
import { expect, test } from "vitest";
import { cleanLogs } from "../../../src/families/evm/sources/logs/clean.js";
import { erc20Transfers, TestChain, word } from "../../support/chain.js";

const chain = new TestChain({ contents: erc20Transfers({ perBlock: 18 }) });
const logs = [15, 16, 17].flatMap((height) => chain.logs(height));

test("a reply that is in order is used as it is", () => {
  const cleaned = cleanLogs(logs, 15, 17);
  expect(typeof cleaned === "object" && cleaned.logs).toBe(logs);
});

test("any mix of disorder, copies and removed logs gives the same logs", () => {
  const orphans = logs.map((log) => ({ ...log, blockHash: word(9), removed: true }));
  const extras = fc.subarray([...structuredClone(logs), ...orphans]);
  const replies = extras.chain((extra) =>
    fc.shuffledSubarray([...logs, ...extra], { minLength: logs.length + extra.length }),
  );
  fc.assert(
    fc.property(replies, (reply) => void expect(cleanLogs(reply, 15, 17)).toEqual({ logs, strays: [] })),
    { seed: 1 },
  );
});

test("distinct logs that share a log index are all kept, in the order of their transactions", () => {
  const perTransaction = logs.map((log) => ({ ...log, logIndex: "0x0" }));
  expect(cleanLogs(perTransaction.toReversed(), 15, 17)).toMatchObject({ logs: perTransaction });
  const twins = [logs[0], { ...logs[0], data: word(5) }];
  expect(cleanLogs(twins, 15, 15)).toMatchObject({ logs: twins });
});

test("logs outside the range are dropped and reported", () => {
  expect(cleanLogs(logs, 16, 16)).toEqual({
    logs: chain.logs(16),
    strays: [...Array(18).fill(15), ...Array(18).fill(17)],
  });
});

test("a reply that cannot be used is named as such", () => {
  expect(cleanLogs(null, 15, 17)).toMatch("not a list");
  expect(cleanLogs([null], 15, 17)).toMatch("lacks some of its fields");
  expect(cleanLogs([{ ...logs[0], blockNumber: null }], 0, 17)).toMatch("lacks some of its fields");
  expect(cleanLogs([logs[0], { ...logs[1], blockHash: word(9) }], 15, 17)).toMatch("two different blocks at height 15");
});
