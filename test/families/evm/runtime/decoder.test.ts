import { utils } from "ethers";
import fc from "fast-check";
import {
  type Abi,
  decodeEventLog,
  decodeFunctionData,
  encodeAbiParameters,
  encodeFunctionData,
  getAddress,
  parseAbi,
  toEventSelector,
} from "viem";
import { describe, expect, test } from "vitest";
import { Contract } from "../../../../src/families/evm/runtime/abi/contract.js";
import { checksumAddress } from "../../../../src/families/evm/runtime/abi/keccak.js";
import { word } from "../../../support/chain.js";

const RUNS = { seed: 20_270_102, numRuns: 300 };

const hex = (least: number, most = least) =>
  fc.uint8Array({ minLength: least, maxLength: most }).map((bytes) => `0x${Buffer.from(bytes).toString("hex")}`);

const integerType = fc.tuple(fc.boolean(), fc.integer({ min: 1, max: 32 })).map(([signed, bytes]) => {
  const span = 1n << BigInt(bytes * 8);
  const range = signed ? { min: -span / 2n, max: span / 2n - 1n } : { min: 0n, max: span - 1n };
  return { type: `${signed ? "" : "u"}int${bytes * 8}`, values: fc.bigInt(range) };
});
const wordType = fc.oneof(
  integerType,
  fc.constant({ type: "address", values: hex(20) }),
  fc.constant({ type: "bool", values: fc.boolean() }),
  fc.integer({ min: 1, max: 32 }).map((size) => ({ type: `bytes${size}`, values: hex(size) })),
);
const named = (types, names: string[]) =>
  fc
    .tuple(fc.array(types, { minLength: 1, maxLength: 4 }), fc.shuffledSubarray(names, { minLength: 4 }))
    .map(([list, picked]) => list.map((each, at) => ({ ...each, name: picked[at] })));
const NAMES = ["from", "to", "amount", "id", "owner", "values", "length", ""];

/** A parameter, with the arbitrary of its values under `values`. */
const { anyType } = fc.letrec((tie) => ({
  anyType: fc.oneof(
    { maxDepth: 2, depthSize: "small" },
    { arbitrary: wordType, weight: 5 },
    fc.constant({ type: "string", values: fc.string({ unit: "grapheme", maxLength: 40 }) }),
    fc.constant({ type: "bytes", values: hex(0, 70) }),
    fc.tuple(tie("anyType"), fc.constantFrom(0, 1, 2)).map(([item, length]) => ({
      ...item,
      type: `${item.type}[${length || ""}]`,
      values: fc.array(item.values, { minLength: length, maxLength: length || 3 }),
    })),
    named(tie("anyType"), NAMES).map((components) => ({
      type: "tuple",
      components,
      values: fc.tuple(...components.map(({ values }) => values)),
    })),
  ),
}));

const withoutValues = ({ values: _, components, ...rest }) => ({
  ...rest,
  ...(components && { components: components.map(withoutValues) }),
});
const parameters = named(anyType, NAMES).chain((list) =>
  fc.tuple(fc.constant(list.map(withoutValues)), fc.tuple(...list.map(({ values }) => values))),
);

/** All that a handler can see of an ethers value. */
function outline(value) {
  if (value?._isBigNumber) return { ...value };
  if (value?._isIndexed) return { hash: value.hash };
  if (!Array.isArray(value)) return value;
  return { frozen: Object.isFrozen(value), entries: Object.entries(value).map(([key, item]) => [key, outline(item)]) };
}

describe("against viem and ethers", () => {
  test("events", () => {
    const flags = fc.tuple(fc.boolean(), fc.boolean(), fc.boolean());
    fc.assert(
      fc.property(parameters, flags, hex(32), ([list, values], indexed, hash) => {
        const inputs = list.map((input, at) => ({ ...input, indexed: indexed[at] ?? false }));
        const event = { type: "event", name: "Made", anonymous: false, inputs } as const;
        const topicOf = (input, at) =>
          /^(string|bytes|tuple)$|]$/.test(input.type) ? hash : encodeAbiParameters([input], [values[at]]);
        const topics = [
          toEventSelector(event),
          ...inputs.flatMap((input, at) => (input.indexed ? topicOf(input, at) : [])),
        ];
        const data = encodeAbiParameters(
          inputs.filter((input) => !input.indexed),
          values.filter((_, at) => !inputs[at].indexed),
        );

        const { decoder, raw } = new Contract([event]).decodeLog(topics, data);
        expect(decoder.params(raw)).toStrictEqual(decodeEventLog({ abi: [event], topics, data }).args);
        const fromEthers = new utils.Interface([event]).decodeEventLog("Made", data, topics);
        expect(outline(decoder.args(raw))).toEqual(outline(fromEthers));
      }),
      RUNS,
    );
  });

  test("calls", () => {
    fc.assert(
      fc.property(parameters, ([inputs, values]) => {
        const abi = [{ type: "function", name: "make", stateMutability: "payable", inputs, outputs: [] }] as Abi;
        const data = encodeFunctionData({ abi, args: values });

        const { decoder, raw } = new Contract(abi).decodeCall(data);
        expect(decoder.params(raw)).toStrictEqual(decodeFunctionData({ abi, data }).args);
        expect(outline(decoder.args(raw))).toEqual(outline(new utils.Interface(abi).decodeFunctionData("make", data)));
      }),
      RUNS,
    );
  });

  test("integers and booleans with dirty padding read as in ethers", () => {
    fc.assert(
      fc.property(fc.oneof(integerType, fc.constant({ type: "bool" })), hex(32), ({ type }, data) => {
        const [expected] = utils.defaultAbiCoder.decode([type], data);
        const { args, params } = decode(`event Made(${type} value)`, data);
        expect(outline(args.value)).toEqual(outline(expected));
        expect(String(params.value)).toBe(String(expected));
      }),
      RUNS,
    );
  });

  test("checksums, also of addresses that take each other's place in the cache", () => {
    fc.assert(
      fc.property(hex(20), hex(16), (address, otherStart) => {
        const rival = `${otherStart}${address.slice(-8)}`;
        for (const each of [address, rival, address, address.toUpperCase()]) {
          expect(checksumAddress(each)).toBe(getAddress(each.toLowerCase()));
        }
      }),
      RUNS,
    );
  });
});

function decode(signature: string, data: string, ...topics: string[]) {
  const abi = parseAbi([signature] as string[]) as Abi;
  const decoded = new Contract(abi).decodeLog([toEventSelector(abi[0] as never), ...topics], data);
  return decoded && { args: decoded.decoder.args(decoded.raw), params: decoded.decoder.params(decoded.raw) };
}

const words = (...values: (number | bigint)[]) => `0x${values.map((value) => word(value).slice(2)).join("")}`;

describe("data that no compiler would emit", () => {
  test("an address keeps its low 20 bytes", () => {
    const { args, params } = decode(
      "event Made(address[] all, address indexed one)",
      words(32, 1, 2n ** 255n + 10n),
      word(2n ** 200n + 11n),
    );
    expect([args.all[0], params.one]).toEqual([
      getAddress(`0x${"a".padStart(40, "0")}`),
      getAddress(`0x${"b".padStart(40, "0")}`),
    ]);
  });

  test("broken UTF-8 becomes replacement characters, and a NUL stays", () => {
    const { args } = decode("event Made(string name)", `${words(32, 4)}${"61ff0062".padEnd(64, "0")}`);
    expect(args.name).toBe("a\ufffd\u0000b");
  });

  test("surplus data and missing final padding are tolerated", () => {
    expect(decode("event Made(uint8 value)", words(7, 8, 9)).args.value).toBe(7);
    expect(decode("event Made(bytes value)", `${words(32, 2)}abcd`).args.value).toBe("0xabcd");
  });

  const overlapping = (count: number) => [count, ...Array.from({ length: count }, () => count * 32)];
  test.each([
    ["short data", "uint256 a, uint256 b", words(1)],
    ["no data", "string a", "0x"],
    ["a huge offset", "string a", words(2n ** 255n, 0)],
    ["a huge length", "bytes a", words(32, 2 ** 40, 0)],
    ["a huge count", "uint256[] a", words(32, 2 ** 40, 0)],
    [
      "lists that all point at one another",
      "uint256[][][] a",
      words(32, ...overlapping(900), ...overlapping(900), ...overlapping(900)),
    ],
  ])("%s is undecodable", (_, inputs, data) => {
    expect(decode(`event Made(${inputs})`, data)).toBeUndefined();
  });

  test("any bytes either decode or are undecodable", () => {
    const data = fc.array(fc.oneof(fc.constantFrom(0, 1, 2, 32, 64, 96), fc.bigInt(0n, 2n ** 256n - 1n)), {
      maxLength: 12,
    });
    let decodable = 0;
    fc.assert(
      fc.property(parameters, data, ([inputs], values) => {
        const event = { type: "event", name: "Made", inputs } as const;
        const decoded = new Contract([event]).decodeLog([toEventSelector(event)], words(...values));
        if (!decoded) return;
        decodable++;
        expect(decoded.decoder.args(decoded.raw)).toHaveLength(inputs.length);
        expect(decoded.decoder.params(decoded.raw)).toBeDefined();
      }),
      RUNS,
    );
    expect(decodable).toBeGreaterThan(20);
  });
});

test("of two events with one first topic, the one that fits the log decodes it", () => {
  const abi = parseAbi([
    "event Transfer(address indexed from, address indexed to, uint256 value)",
    "event Transfer(address indexed from, address indexed to, uint256 indexed tokenId)",
  ]);
  const { decoder, raw } = new Contract(abi).decodeLog([toEventSelector(abi[0]), word(1), word(2), word(3)], "0x");
  expect(decoder.params(raw)).toMatchObject({ tokenId: 3n });
});
