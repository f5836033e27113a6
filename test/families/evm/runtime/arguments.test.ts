import { inspect } from "node:util";
import { getAddress, parseAbi } from "viem";
import { describe, expect, test } from "vitest";
import { onCall, onLog, setUp } from "../../../mapping/support.js";
import { accountAddress, TestChain, TOKEN, transferLog } from "../../../support/chain.js";

const [ALICE, BOB] = [1, 2].map(accountAddress);
const transfer = transferLog(TOKEN, ALICE, BOB, 5n);

type Observed = Partial<Parameters<typeof setUp>[0]> & { handler?: object; recorded?: object };

/** What `read` gives for each argument of block 1, and what had to be fetched for it. */
async function observe(read, { handler = onLog("handle"), recorded, ...options }: Observed = {}) {
  const seen = [];
  const handlers = { handle: async (argument) => void seen.push(await read(argument)) };
  const running = setUp({ sources: [{ handlers: [handler] }], handlers, ...options });
  await running.run(1, recorded);
  return { seen: seen[0], all: seen, ...running };
}

describe("what is fetched", () => {
  test.each([
    [(log) => [log.args.from, log.params, log.block.number, log.block.hash, log.transaction.hash, inspect(log)], []],
    [(log) => JSON.stringify(log), []],
    [async (log) => (await log.block).number, []],
    [(log) => [log.block.timestamp, log.transaction.blockTimestamp], ["time 0"]],
    [(log) => log.block.miner, ["header 0"]],
    [(log) => [log.transaction.from, log.transaction.gasPrice], ["transaction 0"]],
    [(log) => log.transaction.logs, ["allLogs 0"]],
    [(log) => log.transaction.receipt(), ["receipt 0"]],
  ])("%s", async (read, expected) => {
    const { fetched } = await observe(read, { contents: () => [{ logs: [transfer] }] });
    expect(fetched).toEqual(expected);
  });
});

describe("listing the fields", () => {
  test("of a log", async () => {
    const { seen: log } = await observe((log) => log, { contents: () => [{ logs: [transfer] }] });
    expect(Object.keys(log).join(" ")).toBe(
      "blockNumber blockHash transactionIndex removed address data topics transactionHash logIndex block toJSON args",
    );
    expect({ ...log }.args.value.toBigInt()).toBe(5n);
    expect(log.params).toEqual({ from: getAddress(ALICE), to: getAddress(BOB), value: 5n });
    const json = JSON.parse(JSON.parse(JSON.stringify(log)));
    expect(json.args).toEqual([getAddress(ALICE), getAddress(BOB), { type: "BigNumber", hex: "0x05" }]);
    expect(json).not.toHaveProperty("block");
  });

  test("of a block and a transaction, in one order whichever were read first", async () => {
    const list = (log) => [{ ...log.block }, { ...log.transaction }];
    const { seen: plain, chain } = await observe(list);
    const { seen: later } = await observe((log) => log.block.size && log.transaction.s && list(log));
    expect(later.map(Object.keys)).toEqual(plain.map(Object.keys));
    expect(Object.keys(plain[0])).toEqual(expect.arrayContaining([...Object.keys(chain.block(1)), "logs"]));
    expect(plain[0]).toMatchObject({ number: 1, timestamp: BigInt(chain.time(1)), baseFeePerGas: 7n, extraData: "0x" });
    expect(plain[1]).toMatchObject({ to: getAddress(TOKEN), transactionIndex: 0n, type: "0x2", yParity: "0x0" });
    expect(plain[1]).not.toHaveProperty("args");
  });

  test("of a handled transaction, as JSON", async () => {
    const { seen } = await observe((call) => JSON.parse(call.toJSON()), { handler: onCall("handle") });
    expect(seen).toMatchObject({ gasPrice: "9n", args: [expect.any(String), { type: "BigNumber" }] });
    expect(JSON.parse(seen.logs[0]).args).toHaveLength(3);
  });
});

test("a log and a transaction are the same objects by every way to them", async () => {
  const { all } = await observe((log) => [
    log.block.logs.indexOf(log),
    log.transaction.logs.indexOf(log),
    log.block.transactions.indexOf(log.transaction),
  ]);
  expect(all).toEqual([
    [0, 0, 0],
    [1, 0, 1],
  ]);
});

test("each source's args come from its own ABI", async () => {
  const names = [];
  const abi = parseAbi(["event Transfer(address indexed src, address indexed dst, uint256 wad)"]);
  const handlers = [onLog("handle")];
  const { run } = setUp({
    sources: [{ handlers }, { abi, handlers }, { abiName: undefined, handlers }],
    contents: () => [{ logs: [transfer] }],
    handlers: { handle: (log) => names.push(log.args && Object.keys(log.args).at(-1)) },
  });
  await run(1);
  expect(names).toEqual(["value", "wad", undefined]);
});

test("skipTransactions gives light logs", async () => {
  const { seen, chain } = await observe((log) => [log.transaction, log.block.transactions], {
    runnerOptions: { skipTransactions: true },
  });
  expect(seen).toEqual([undefined, chain.block(1).transactions]);
});

describe("chains' oddities", () => {
  test("a system log's transaction has its hash, and nothing where the rest would be", async () => {
    const { seen } = await observe(({ transaction: { hash, from, value, input } }) => ({ hash, from, value, input }), {
      contents: () => [{ system: "zero-hash", logs: [transfer] }],
    });
    expect(seen).toEqual({ hash: `0x${"0".repeat(64)}`, from: null, value: 0n, input: "0x" });
  });

  test("missing fields are zero or null, and a chain's own fields pass through", async () => {
    const chain = new TestChain();
    const [block, receipts] = [chain.block(1, true), chain.receipts(1)];
    const { to, value, input, nonce, ...rest } = block.transactions[0];
    block.transactions[0] = { ...rest, type: "0x76", calls: [{ to, input }] };
    Object.assign(receipts[0], { status: undefined, l1Fee: "0x100", l1FeeScalar: "0.684", gasUsedForL1: "0x5" });
    const { seen } = await observe(async (call) => ({ ...call, paid: await call.receipt() }), {
      handler: onCall("handle"),
      recorded: { block, receipts },
    });
    expect(seen).toMatchObject({ to: null, value: 0n, nonce: 0n, calls: [{ to, input }] });
    expect(seen.paid).toMatchObject({
      status: false,
      type: 2,
      gasUsed: 40_000n,
      l1FeeScalar: 0.684,
      gasUsedForL1: "0x5",
    });
    expect(seen.paid.l1Fee.toNumber()).toBe(256);
  });
});
