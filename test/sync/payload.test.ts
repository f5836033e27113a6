import fc from "fast-check";
import { expect, test } from "vitest";
import type { LogQuery } from "../../src/families/evm/sources/logs/types.js";
import { packLogs, unpackLogs } from "../../src/families/evm/sync/log-codec.js";
import { model } from "../../src/families/evm/sync/model.js";
import { selectorOf, shareRequests, subtract } from "../../src/families/evm/sync/queries.js";
import { mergeBlocks } from "../../src/sync/payload/blocks.js";
import { makePart, packPayload, partValue, readPayload } from "../../src/sync/payload/payload.js";
import { quantity, TestChain, word } from "../support/chain.js";

const bytes = (minLength: number, maxLength = minLength) =>
  fc.uint8Array({ minLength, maxLength }).map((array) => `0x${Buffer.from(array).toString("hex")}`);
const anyLog = fc.record({
  address: fc.oneof(fc.constant(`0x${"ab".repeat(20)}`), bytes(20)),
  topics: fc.array(fc.oneof(fc.constant(word(7)), bytes(32)), { maxLength: 4 }),
  data: bytes(0, 300),
  transactionHash: bytes(32),
  transactionIndex: fc.oneof(fc.nat(300), fc.maxSafeNat()),
  logIndex: fc.oneof(fc.nat(300), fc.maxSafeNat()),
});
const shout = (hex: string) => `0x${hex.slice(2).toUpperCase()}`;

test("logs come out of a payload as they went in, in lower case", () => {
  const property = fc.property(fc.array(fc.array(anyLog, { minLength: 1 })), fc.nat(2 ** 31 - 1), (blocks, first) => {
    const logs = blocks.flatMap((list, i) =>
      list.map((log) => ({
        ...log,
        address: shout(log.address),
        data: shout(log.data),
        blockNumber: quantity(first * 3 + i),
        blockHash: shout(word(i + 10)),
        transactionIndex: quantity(log.transactionIndex),
        logIndex: quantity(log.logIndex),
      })),
    );
    const parts = [makePart(first, { kind: "call", id: "é\n" }, { text: "ü" })];
    const read = readPayload(structuredClone(packPayload({ meta: [1], blocks: packLogs(logs), parts })));
    expect(read.blocks.map(unpackLogs)).toEqual(blocks);
    expect(read.blocks.map(({ height, hash }) => [height, hash])).toEqual(
      blocks.map((_, i) => [first * 3 + i, word(i + 10)]),
    );
    expect([read.meta, read.parts[0].id, partValue(read.parts[0])]).toEqual([[1], "é\n", { text: "ü" }]);
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});

test("a log that is not hex is refused rather than cut short", () => {
  const [log] = new TestChain().logs(1);
  expect(() => packLogs([{ ...log, data: "0x12zz" }])).toThrow(/"0x12zz" where 2 bytes of hex belong/);
});

test("joining answers keeps distinct logs that share an index, and drops copies", () => {
  const [a, b] = new TestChain().logs(1).map((log) => ({ ...log, logIndex: "0x0" }));
  const [block] = mergeBlocks(model, [packLogs([b]), packLogs([a, b])]);
  expect(unpackLogs(block).map((log) => log.transactionHash)).toEqual([a.transactionHash, b.transactionHash]);
  expect(() => mergeBlocks(model, [packLogs([a]), packLogs([{ ...b, blockHash: word(1) }])])).toThrow(/not on the/);
});

const VALUES = ["a", "b", "c"];
const values = fc.option(fc.subarray(VALUES, { minLength: 1 }), { freq: 3 });
const anyQuery = fc
  .tuple(values, fc.array(values, { maxLength: 2 }))
  .map(([addresses, topics]): LogQuery => ({ addresses: addresses ?? undefined, topics }));
const everyLog = [...VALUES, "d"].flatMap((address) =>
  [[], ...VALUES.flatMap((first) => [[first], ...VALUES.map((second) => [first, second])])].map((topics) => ({
    ...{ address, topics, data: "0x", transactionHash: "", transactionIndex: 0, logIndex: 0 },
  })),
);

test("a query's rest and what is known of it together select all that it does, and the rest no more", () => {
  const property = fc.property(anyQuery, anyQuery, (query, known) => {
    const rest = subtract(query, known);
    for (const log of everyLog) {
      const inRest = rest.some((piece) => selectorOf(piece)(log));
      expect(inRest).toBe(selectorOf(query)(log) && (rest[0] === query || !selectorOf(known)(log)));
    }
  });
  fc.assert(property, { seed: 2, numRuns: 300 });
});

test("shared requests lose no log", () => {
  const property = fc.property(fc.array(anyQuery, { maxLength: 5 }), (queries) => {
    const shared = shareRequests(queries);
    const wanted = everyLog.filter((log) => queries.some((query) => selectorOf(query)(log)));
    expect(wanted.filter((log) => !shared.some((query) => selectorOf(query)(log)))).toEqual([]);
  });
  fc.assert(property, { seed: 3, numRuns: 300 });
});
