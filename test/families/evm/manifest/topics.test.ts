import { keccak256, parseAbi, toHex } from "viem";
import { expect, test } from "vitest";
import { chainConfig, unsafeConfigChanges } from "../../../../src/database/setup/chain-config.js";
import { edit, loadChain, MANIFEST } from "../../../project/support.js";

const OLD = "Paid(address indexed payer, address payee)";
const NEW = "Paid(address payer, address indexed payee)";
const EVENTS = [
  "Set(bytes4 indexed selector, int8 indexed tick, bool indexed on)",
  "Named(string indexed name, address indexed owner, uint256 n)",
  "Moved(address indexed from, uint256 value)",
  "Moved(address indexed from, uint256 indexed id)",
  "Traced(bytes4 indexed selector)",
  OLD,
  NEW,
];
const ABI = parseAbi(EVENTS.map((event) => `event ${event}`)).map((item) => ({
  ...item,
  anonymous: item.name === "Traced",
}));
const left = (digits: string) => `0x${digits.padStart(64, "0")}`;
const right = (digits: string) => `0x${digits.padEnd(64, "0")}`;

function load(...filters: unknown[][]) {
  const handlers = filters.map((topics) => ({ kind: "ethereum/LogHandler", handler: "handle", filter: { topics } }));
  const manifest = edit(MANIFEST, [/handlers:.*/s, `handlers: ${JSON.stringify(handlers)}\n`]);
  return loadChain(manifest, {}, { "abis/erc20.json": JSON.stringify(ABI) });
}

test.each([
  [
    ["Set", "0x11223344", -2, true],
    [right("11223344"), `0x${"f".repeat(63)}e`, left("1")],
  ],
  [
    ["Set", right("AABBCCDD"), "0x7f", "FALSE"],
    [right("aabbccdd"), left("7f"), left("0")],
  ],
  [
    ["Moved", null, 9],
    [null, left("9")],
  ],
  [
    ["Set", ["0x11223344"], [2, "0x01", 1]],
    [right("11223344"), [left("1"), left("2")]],
  ],
])("the values of %j are encoded by their types", async (written, expected) => {
  const [handler] = (await load(written)).dataSources[0].handlers;
  expect(handler.topics.slice(1)).toEqual(expected);
});

test.each([
  [[["Set", left("11223344")]], "selector is of type bytes4, which a log pads on the right"],
  [[["Set", null, 128]], "tick is of type int8, and cannot have this value"],
  [[["Named", null, right("1".repeat(40))]], "owner is of type address"],
  [[["Named", "alice"]], keccak256(toHex("alice"))],
  [[["Named", null, null, 5]], "only indexed parameters get one"],
  [[[["Set", "Traced"]]], "is anonymous, and cannot be in a list"],
  [[[["Set", NEW]]], "is one version of an event"],
  [[[["Set", "Paid(address,address)"]]], "whose logs look alike"],
  [[["Traced", null, 1]], "only indexed parameters get one"],
  [[[["Set", "Moved(address", "uint256)"]]], "split at its commas"],
  [[[["Set", null]]], "A list holds only values"],
  [[["Set", []]], "topics[1]: The list is empty"],
  [[["Set", null, [1, 128]]], "topics[2][1]: tick is of type int8"],
  [[["Set", ["0x11223344", "!null"]]], "A list holds only values"],
  [[["0x11223344"]], "This is a selector"],
  [[["Named(string indexed name, address owner, uint256 indexed n)"]], "indexes other parameters"],
  [[["Paid(address,address)"]], `"${OLD}" and "${NEW}", whose logs look alike`],
  [[[]], "whose logs look alike"],
  [[[OLD], [NEW]], "Give each a source of its own"],
])("%j is refused", (filters, message) => expect(load(...filters)).rejects.toThrow(message));

test("a filter chooses among versions, and a careless `indexed` is let pass where there is one", async () => {
  const { dataSources } = await load([NEW], ["Paid"], [EVENTS[3]], ["Moved"], ["Named(string indexed,address,uint)"]);
  expect(dataSources[0].handlers.map(({ version }) => version)).toEqual([[1], undefined, [0, 1], undefined, undefined]);
});

test("block 0 is refused as an end", async () => {
  const manifest = edit(MANIFEST, ["startBlock: 100", "startBlock: 0\n    endBlock: 0"]);
  await expect(loadChain(manifest)).rejects.toThrow("Block 0, the genesis block");
});

test("another version or wholeBlock needs a reindex, and a config that has neither is stored as before", async () => {
  const [old, next] = [await load([OLD]), await load([NEW])];
  const [before, after] = [await chainConfig(old), await chainConfig(next)];
  expect(unsafeConfigChanges(before, after, 200, [])).toHaveLength(2);
  const unrecorded = { ...before, sources: [{ ...before.sources[0], versions: undefined }] };
  expect(unsafeConfigChanges(unrecorded, before, 200, [])).toEqual([]);

  const withTemplate = async (line: string) => {
    const template = `templates:\n  - { name: Pool, ${line} mapping: { file: ./dist/index.js, handlers: [] } }\n`;
    return chainConfig(await loadChain(MANIFEST + template));
  };
  const [plain, whole] = [await withTemplate("wholeBlock: false,"), await withTemplate("wholeBlock: true,")];
  expect(JSON.stringify(plain.templates)).toBe('[{"name":"Pool","handlers":[],"decoding":[]}]');
  expect(unsafeConfigChanges(plain, whole, 200, ["Pool"])).toEqual(["now: template Pool, with wholeBlock"]);
  expect(unsafeConfigChanges(plain, whole, 200, [])).toEqual([]);
});
