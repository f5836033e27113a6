import { createRequire } from "node:module";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { openEnvelope } from "../../../src/families/cosmos/blocks/envelope.js";
import { areBase64 } from "../../../src/families/cosmos/blocks/events.js";
import { allItemsOf, headOf, itemsOf } from "../../../src/families/cosmos/blocks/items.js";
import { model, pack } from "../../../src/families/cosmos/blocks/model.js";
import { Selection } from "../../../src/families/cosmos/blocks/selection.js";
import { createRegistry } from "../../../src/families/cosmos/runtime/registry.js";
import { TestChain } from "../../support/chain.js";
import { type Block, bytesOf, cometNode, type Version } from "./node.js";

const message = (typeUrl: string, ...types: string[]) => ({
  typeUrl,
  value: new Uint8Array(),
  events: types.map((type) => [type, { key: "value" }]),
});
const FEE = [["fee", { amount: "1" }]];
const BLOCK: Block = {
  begin: [["mint", { amount: "5" }]],
  txs: [
    { messages: [message("/a", "z", "y", "z"), message("/b", "x")], events: FEE },
    { messages: [message("/a", "z")], events: FEE, failed: true },
  ],
  end: [["burn", { amount: "\0\u00e9" }]],
};

function repliesOf(block: Block, version: Version) {
  const node = cometNode(new TestChain(), () => block, { version });
  return JSON.parse(JSON.stringify([node.block(7), node.results(7)]));
}

const shown = (items) =>
  items
    .map(({ kind, tx, message, event }) =>
      event ? `${event.idx}:${event.type}` : kind === "message" ? tx.types[message] : `${kind}${tx?.idx ?? ""}`,
    )
    .join(" ");

describe("the order of items, and the numbers of events", () => {
  test.each([
    ["0.34", "block 6:mint transaction0 /a 0:message 1:y 2:z /b 3:message 4:x transaction1 /a 5:fee 7:burn"],
    ["0.37", "block 7:mint transaction0 /a 0:message 1:z 2:y 3:z /b 4:message 5:x transaction1 /a 6:fee 8:burn"],
    ["0.38", "block transaction0 /a 1:message 2:z 3:y 4:z /b 5:message 6:x 0:fee transaction1 /a 7:fee 8:mint 9:burn"],
  ])("on %s", (version, expected) => {
    const items = allItemsOf(...repliesOf(BLOCK, version));
    expect(shown(items)).toBe(expected);
    expect(items.at(-1).event.attributes.slice(0, 2)).toEqual(["amount", "\0\u00e9"]);
  });

  test("a fork with base64, logs and finalize events, no code on success, and a log too many", () => {
    const [block, { txs_results, begin_block_events }] = repliesOf(BLOCK, "0.34");
    delete txs_results[0].code;
    txs_results[0].log = JSON.stringify([
      ...JSON.parse(txs_results[0].log),
      { events: [{ type: "stray", attributes: [] }] },
    ]);
    const items = allItemsOf(block, { height: "7", txs_results, finalize_block_events: begin_block_events });
    expect(shown(items)).toBe("block transaction0 /a 0:message 1:y 2:z /b 3:message 4:x transaction1 /a 5:fee 6:mint");
    expect([items[1].tx.code, items.at(-1).event.attributes]).toEqual([0, ["amount", "5"]]);
  });

  test("bytes that are no transaction stop nothing, and keep their events if the chain ran them", () => {
    const garbage = { messages: [], bytes: Uint8Array.of(255, 255) };
    const txs = [
      { messages: [message("/a")], failed: true, log: "tx parse error" },
      { ...garbage, failed: true, log: "wrong wire type: tx parse error" },
      { ...garbage, events: [["ran", { msg_index: "3" }]] },
      { messages: [message("/b", "x")], log: "[]" },
    ];
    expect(shown(allItemsOf(...repliesOf({ txs }, "0.38")))).toBe(
      "block transaction2 0:ran transaction3 /b 1:message 2:x",
    );
  });
});

test("what any filter selects is what it would select of the whole block, after packing and merging", () => {
  const maybe = (...values) => fc.constantFrom(undefined, ...values);
  const succeeded = maybe(true);
  const filter = fc.array(
    fc.oneof(
      fc.record({ kind: fc.constant("block"), step: maybe(2, 7) }),
      fc.record({ kind: fc.constant("transaction"), succeeded }),
      fc.record({ kind: fc.constant("message"), message: maybe("/a", "/b"), succeeded }),
      fc.record({ kind: fc.constant("event"), event: maybe("z", "fee", "mint"), message: maybe("/a"), succeeded }),
    ),
    { maxLength: 3 },
  );
  const check = (version, held, wanted) => {
    const [block, results] = repliesOf(BLOCK, version);
    const envelopes = block.block.data.txs.map(openEnvelope);
    const read = (each) =>
      model.unpack(pack({ height: 7, hash: "" }, itemsOf(headOf(block), envelopes, results, new Selection(each))));
    const rest = model.subtract(model.unite([wanted]), held).flatMap(read);
    const selected = (items) => items.filter(model.items.selectorOf(wanted));
    expect(selected(model.items.merge(read(held), rest))).toEqual(selected(allItemsOf(block, results)));
  };
  fc.assert(fc.property(fc.constantFrom("0.34", "0.37", "0.38"), filter, filter, check), { seed: 17, numRuns: 150 });
});

test("a wrapped transaction is unwrapped, and any other bytes are left as they are", () => {
  const inner = Buffer.from(bytesOf({ messages: [message("/a"), message("/b")] }));
  const wrapped = Buffer.concat([Buffer.of(10, inner.length), inner, Buffer.of(18, 1, 0, 26, 4), Buffer.from("BLOB")]);
  for (const bytes of [inner, wrapped]) {
    expect(openEnvelope(bytes.toString("base64"))).toEqual({ raw: inner.toString("base64"), types: ["/a", "/b"] });
  }
  expect(openEnvelope(inner.subarray(0, -1).toString("base64")).types).toBeUndefined();
  const keepsBytes = (raw: string) => openEnvelope(raw).raw === raw;
  fc.assert(fc.property(fc.base64String({ maxLength: 64 }), keepsBytes), { seed: 17 });
});

test.each([
  [["mode", "receiver", "height12"], false],
  [["YW1vdW50", "c2VuZGVy", "w6k="], true],
  [["YW1vdW50", "amount"], false],
  [[null], false],
])("the keys %j are base64: %s", (keys, expected) => {
  expect(areBase64([null, [{ type: "t", attributes: keys.map((key) => ({ key })) }]])).toBe(expected);
});

test("the built-in types are CosmJS's, and six of CosmWasm's", () => {
  const fromCosmJs = createRequire(createRequire(import.meta.url).resolve("@cosmjs/cosmwasm-stargate"));
  const { defaultRegistryTypes } = fromCosmJs("@cosmjs/stargate");
  const registry = createRegistry();
  const urls = [...registry.types.keys()];
  expect(urls.filter((url) => !url.startsWith("/cosmwasm")).sort()).toEqual(
    defaultRegistryTypes.map(([url]) => url).sort(),
  );
  expect(urls.map((url) => registry.lookupType(url).typeUrl)).toEqual(urls);
  expect(urls).toHaveLength(defaultRegistryTypes.length + 6);
});
