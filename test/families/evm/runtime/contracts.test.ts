// A generated factory's contracts on `api`, with plain ethers as the oracle.

import { execFileSync } from "node:child_process";
import { join } from "node:path";
import fc from "fast-check";
import { pino } from "pino";
import { encodeErrorResult, getAddress, parseAbi } from "viem";
import { expect, test } from "vitest";
import { createApi } from "../../../../src/families/evm/runtime/globals/providers.js";
import { fakeBlock } from "../../../mapping/support.js";
import { accountAddress, TOKEN, word } from "../../../support/chain.js";
import { repositoryRoot } from "../../../support/cli.js";
import { createProject } from "../../../tooling/codegen/project.js";

const WORD_TYPES = "address bool uint8 uint48 uint56 uint256 int8 int24 int128 int256 bytes1 bytes4 bytes32".split(" ");
const ABI = [
  ...parseAbi([
    ...WORD_TYPES.map((type) => `function ${type}Echo(${type} value) view returns (${type})`),
    "function balanceOf(address) view returns (uint256)",
    "function slot0() view returns (uint160 price, int24 tick, address owner, bool)",
    "function clashing(bool, int8) pure returns (uint8 length, uint256 values, bool same, bool same)",
    "function twice(address) view returns (uint8 same, bool same)",
    "function twice(uint256, bytes4) view returns (int256)",
    "function nothing() view",
    "function symbol() view returns (string)",
    "function named(string) view returns (uint8)",
    "function provider() view returns (address)",
    "function mint(address) returns (bool)",
    "event Transfer(address indexed to)",
    "error Paused(uint256 until)",
  ]),
  { ...parseAbi(["function metered() view returns (uint256)"])[0], gas: 5000 },
];
const ALICE = accountAddress(1);

async function build() {
  const project = createProject({
    "abis/erc20.json": JSON.stringify(ABI),
    "src/index.ts": `export * from "./types/contracts";
      export { Contract } from "@ethersproject/contracts";
      export { BigNumber } from "@ethersproject/bignumber";`,
  });
  await project.pass("codegen", "build");
  const node = { requests: [], answer: (): unknown => word(42) };
  const request = async (...asked) => node.requests.push(JSON.stringify(asked)) && node.answer();
  const logger = pino({ enabled: false });
  const api = createApi({ chainId: "1", chain: { request, watch() {} }, logger, block: () => fakeBlock(7) });
  return { ...project.load(), project, node, api };
}

const hex = (bytes: number) =>
  fc.uint8Array({ minLength: bytes, maxLength: bytes }).map((all) => Buffer.from(all).toString("hex"));
const upper = (text: string) => `0x${text.slice(2).toUpperCase()}`;
const lowerAddress = hex(20).map((digits) => `0x${digits}`);
const address = fc.oneof(
  { weight: 4, arbitrary: lowerAddress },
  { weight: 4, arbitrary: lowerAddress.map((text) => getAddress(text)) },
  { weight: 1, arbitrary: lowerAddress.map(upper) },
  { weight: 1, arbitrary: lowerAddress.map((text) => text.replace(/[a-f]/, (letter) => letter.toUpperCase())) },
);
const LARGEST = Number.MAX_SAFE_INTEGER;
const odd = fc.constantFrom(null, undefined, "", "0x", "0x123", "-0", "0X1f", " 1", 1.5, -0, LARGEST, [1], {}, "a.eth");

function valuesOf(type: string, BigNumber) {
  if (type === "address") return address;
  if (type === "bool") return fc.boolean();
  if (type === "string") return fc.string();
  const size = Number(/\d+/.exec(type)[0]);
  if (type.startsWith("bytes"))
    return hex(size).chain((digits) => fc.constantFrom(`0x${digits}`, upper(`0x${digits}`)));
  const end = 1n << BigInt(size);
  const edges = fc.constantFrom(0n, -1n, end, end - 1n, end / 2n, end / 2n - 1n, -end / 2n, -end / 2n - 1n);
  const forms = [BigInt, Number, String, BigNumber.from, (value) => BigNumber.from(value).toHexString()];
  return fc
    .tuple(fc.oneof(edges, fc.bigInt(-end / 2n, end)), fc.constantFrom(...forms))
    .map(([value, form]) => form(value));
}

function answersOf(words: number) {
  const anyWord = fc.oneof(
    hex(32),
    hex(20).map((digits) => digits.padStart(64, "0")),
    fc.constantFrom("0", "f").map((digit) => digit.repeat(64)),
  );
  const exact = fc.array(anyWord, { minLength: words, maxLength: words }).map((all) => `0x${all.join("")}`);
  const text = `${word(32)}${word(1).slice(2)}${"41".padEnd(64, "0")}`;
  const paused = encodeErrorResult({ abi: ABI, errorName: "Paused", args: [9n] });
  const failure = (details) => ({ error: Object.assign(new Error("failed"), details) });
  const reverts = [paused, word(1), "0x", undefined].map((rpcData) =>
    failure({ meaning: "execution-failed", rpcData }),
  );
  const unusual = fc.oneof(
    exact.chain((reply) => fc.constantFrom(upper(reply), `${reply}00`, reply + "0".repeat(64), reply.slice(0, -2))),
    fc.constantFrom("0x", null, text, failure({}), ...reverts),
  );
  return fc.oneof({ weight: 2, arbitrary: exact }, { weight: 1, arbitrary: unusual });
}

/** Everything that a handler can learn of a result or an error, short of the stack. */
function describeValue(value) {
  if (typeof value !== "object" || value === null) return value;
  const keys = Reflect.ownKeys(value).filter((key) => key !== "stack");
  const read = (key) => {
    try {
      return describeValue(value[key]);
    } catch (error) {
      return error.message;
    }
  };
  return { class: value.constructor, frozen: Object.isFrozen(value), members: keys.map((key) => [key, read(key)]) };
}

test("calls give the requests, results and errors that they give with ethers", async () => {
  const { Erc20__factory, Contract, BigNumber, node, api } = await build();
  const parsed = Erc20__factory.createInterface();
  // A promised transaction takes the way through ethers in `api.call` too.
  const slowApi = { ...api, call: (transaction, tag) => api.call(Promise.resolve(transaction), tag) };
  const calls = Object.entries(parsed.functions).map(([signature, { name, inputs, outputs }]) => {
    const plain = fc.tuple(...inputs.map(({ type }) => valuesOf(type, BigNumber)));
    const unusual = fc.oneof(
      fc.tuple(...inputs.map(() => odd)),
      plain.map((args) => args.map((value) => Promise.resolve(value))),
      plain.chain((args) => fc.constantFrom(args.slice(1), [...args, 1], [...args, { from: ALICE }])),
    );
    return fc.record({
      key: fc.constantFrom(signature, name),
      args: fc.oneof({ weight: 3, arbitrary: plain }, { weight: 1, arbitrary: unusual }),
      answer: answersOf(outputs.length),
    });
  });
  let answered = 0;
  const property = fc.asyncProperty(address, fc.oneof(...calls), async (to, { key, args, answer }) => {
    node.answer = () => (answer?.error ? Promise.reject(answer.error) : answer);
    async function outcome(contract) {
      node.requests = [];
      const [settled] = await Promise.allSettled([typeof contract[key] === "function" && contract[key](...args)]);
      return { status: settled.status, value: describeValue(settled.value ?? settled.reason), asked: node.requests };
    }
    const expected = await outcome(new Contract(to, parsed, slowApi));
    expect(await outcome(Erc20__factory.connect(to, api))).toEqual(expected);
    if (expected.status === "fulfilled") answered++;
  });
  await fc.assert(property, { seed: 1, numRuns: 2500 });
  expect(answered).toBeGreaterThan(800);
});

test("a contract has all that ethers gives one", async () => {
  const { Erc20__factory, Contract, api } = await build();
  Erc20__factory.connect(ALICE, api);
  const connect = () => Erc20__factory.connect(TOKEN, api);
  expect(connect()).toBeInstanceOf(Contract);
  expect(Object.keys({ ...connect() })).toEqual(Object.keys(new Contract(TOKEN, ABI, api)));
  expect(["symbol" in connect(), "absent" in connect()]).toEqual([true, false]);
  expect(connect().filters.Transfer().address).toBe(TOKEN);
  expect(await connect().resolvedAddress).toBe(getAddress(TOKEN));
  expect(connect().attach(ALICE).provider).toBe(api);
  expect(connect().connect(api).address).toBe(TOKEN);
  expect(`${await connect().callStatic.balanceOf(ALICE)}`).toBe("42");
  const { balanceOf, note } = Object.freeze(Object.assign(await connect(), { note: "mine" }));
  expect([`${await balanceOf(ALICE)}`, note]).toEqual(["42", "mine"]);
});

test("plain reads need no contract of ethers, and do not load Chainloom's copy of it", async () => {
  const { project } = await build();
  const script = `
    const { Erc20__factory, Contract } = require("./dist/index.js");
    let made = 0;
    const { getInterface } = Contract;
    Contract.getInterface = (abi) => ++made && getInterface(abi);
    import(process.argv[1]).then(async ({ createApi }) => {
      const api = createApi({ chain: { request: async () => "${word(42)}" }, block() {} });
      let sum = 0n;
      for (let pool = 1; pool <= 300; pool++) {
        const contract = Erc20__factory.connect("0x" + String(pool).padStart(40, "0"), api);
        sum += (await contract.balanceOf(contract.address)).toBigInt();
      }
      console.log(String(sum), String(made), String(Object.keys(require.cache).some((file) => /ethers/.test(file))));
    });`;
  const providers = join(repositoryRoot, "dist/families/evm/runtime/globals/providers.js");
  const output = execFileSync(process.execPath, ["-e", script, providers], { cwd: project.folder, encoding: "utf8" });
  expect(output).toBe("12600 1 false\n");
});
