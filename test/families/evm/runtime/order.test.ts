import { getAddress } from "viem";
import { describe, expect, test } from "vitest";
import { onBlock, onCall, onLog, setUp } from "../../../mapping/support.js";
import { accountAddress, TOKEN, TRANSFER, transferLog, word } from "../../../support/chain.js";

const [ALICE, BOB, CHILD, OTHER] = [1, 2, 3, 4].map(accountAddress);
const transfer = (token = TOKEN, to = BOB) => transferLog(token, ALICE, to, 5n);
const TRANSFER_INPUT = `0xa9059cbb${word(BOB).slice(2)}${word(5).slice(2)}`;

/** Each handler that the sources name notes its call, and then runs its part of `extra`. */
function traced({ extra = {}, ...options }) {
  const trace: string[] = [];
  const names = [...options.sources, ...(options.templates ?? [])].flatMap(({ handlers }) =>
    handlers.map(({ name }) => name),
  );
  const handler = (name) => async (item) => {
    trace.push(`${name} ${item.logIndex ?? item.transactionIndex ?? item.number}`);
    await extra[name]?.(item);
  };
  return { trace, ...setUp({ ...options, handlers: Object.fromEntries(names.map((name) => [name, handler(name)])) }) };
}

describe("order", () => {
  test("the block, then each transaction and its logs, each source by source", async () => {
    const { run, trace } = traced({
      sources: [
        { handlers: [onLog("first"), onCall("call"), onBlock("block")] },
        { address: undefined, handlers: [onLog("anywhere")] },
        { handlers: [onLog("last")] },
      ],
      contents: () => [{ logs: [transfer(), transfer(OTHER)] }, {}, { logs: [transfer()] }],
    });
    expect(await run(7)).toBe(11);
    expect(trace.join(", ")).toBe(
      "block 7, call 0, first 0, anywhere 0, last 0, anywhere 1, call 1, call 2, first 2, anywhere 2, last 2",
    );
  });

  test("an empty block and a log with no listed transaction are delivered", async () => {
    const { run, trace } = traced({
      sources: [{ handlers: [onBlock("block"), onCall("call"), onLog("log")] }],
      contents: (height) =>
        height === 1 ? [] : [{}, { system: "unlisted", logs: [transfer()] }, { logs: [transfer()] }],
    });
    await run(1);
    await run(2);
    expect(trace).toEqual(["block 1", "block 2", "call 0", "log 0", "call 2", "log 1"]);
  });
});

describe("filters", () => {
  test("start, end and modulo", async () => {
    const { run, trace } = traced({
      sources: [{ startBlock: 4, endBlock: 9, handlers: [onBlock("b", { modulo: 3 })] }],
    });
    for (let height = 1; height <= 12; height++) await run(height);
    expect(trace).toEqual(["b 6", "b 9"]);
  });

  test("topics after '!null' are still compared", async () => {
    const { run, trace } = traced({
      sources: [
        {
          abiName: undefined,
          handlers: [onLog("log", [null, "!null", word(BOB)]), onLog("four", [null, null, null, "!null"])],
        },
      ],
      contents: () => [{ logs: [transfer(TOKEN, ALICE), transfer(), { address: TOKEN, topics: [] }] }],
    });
    await run(1);
    expect(trace).toEqual(["log 1"]);
  });

  test("transactions", async () => {
    const filters = {
      every: undefined,
      own: {},
      creation: { to: null },
      other: { to: OTHER, from: ALICE },
      legacy: { type: "0x0" },
      plain: { inputPrefix: null },
      transfer: { inputPrefix: "0xa9059cbb" },
    };
    const { run, trace } = traced({
      sources: [{ handlers: Object.entries(filters).map(([name, filter]) => onCall(name, filter)) }],
      contents: () => [{ type: 0 }, { to: null }, { to: OTHER, from: ALICE }, { to: OTHER }, { input: TRANSFER_INPUT }],
    });
    await run(1);
    expect(trace.join(", ")).toBe(
      "every 0, own 0, legacy 0, plain 0, every 1, creation 1, every 2, other 2, every 3, every 4, own 4, transfer 4",
    );
  });

  test("a cron fires once a tick, catches up after a gap, and goes on from its state", async () => {
    // Block 1 is at 22:13:32, and blocks are 12 seconds apart.
    const options = { sources: [{ handlers: [onBlock("tick", { cron: "* * * * *" })] }] };
    const first = traced(options);
    for (let height = 1; height <= 10; height++) await first.run(height);
    expect(first.trace).toEqual(["tick 4", "tick 9"]);

    const second = traced(options);
    second.mapping.reset([], JSON.parse(JSON.stringify(first.mapping.state())));
    for (const height of [11, 20, 21, 22, 23]) await second.run(height);
    expect(second.trace).toEqual(["tick 20", "tick 21"]);
  });

  test("a cron counts from the source's start block, also when that block is not delivered", async () => {
    const { run, trace, chain } = traced({
      sources: [{ handlers: [onBlock("tick", { cron: "* * * * *", modulo: 5 })] }],
      request: async (_, [height]) => chain.block(Number(height)),
    });
    await run(5);
    expect(trace).toEqual(["tick 5"]);
  });
});

describe("what does not decode", () => {
  test("is skipped, counted and reported once if it has a signature of the ABI", async () => {
    const nft = { address: TOKEN, topics: [TRANSFER, word(ALICE), word(BOB), word(9)] };
    const { run, trace, warnings, mapping } = traced({
      sources: [{ handlers: [onLog("log"), onCall("call", { inputPrefix: "0xa9059cbb" })] }],
      contents: () => [{ input: "0xa9059cbb00", logs: [nft, { ...transfer(), data: "0x" }, transfer(), nft] }],
    });
    expect(await run(1)).toBe(1);
    expect(trace).toEqual(["log 2"]);
    expect(mapping.timings()).toMatchObject({ log: { calls: 1, skipped: 3 }, call: { calls: 0, skipped: 1 } });
    expect(warnings).toEqual([
      expect.stringContaining("call was not"),
      expect.stringMatching(/^log was not.*block 1.*log 0/),
    ]);
  });

  test("reaches a handler that takes everything, with no args", async () => {
    const args = [];
    const note = (item) => args.push(item.args);
    const { run } = traced({
      sources: [{ handlers: [onLog("log", []), onCall("call")] }],
      contents: () => [{ input: "0xa9059cbb00", logs: [{ address: TOKEN, topics: [word(1)] }] }],
      extra: { log: note, call: note },
    });
    await run(1);
    expect(args).toEqual([undefined, undefined]);
  });
});

describe("dynamic sources", () => {
  const create = (args) => globalThis.createDynamicDatasource("Child", args);

  test("one created mid-block, not awaited, gets the later items and none before", async () => {
    const { run, trace, mapping, watched, warnings } = traced({
      sources: [{ handlers: [onLog("factory")] }],
      templates: [{ name: "Child", handlers: [onLog("child"), onCall("childCall", {}), onBlock("childBlock")] }],
      contents: () => [
        { logs: [transfer(CHILD)] },
        { to: CHILD, logs: [transfer(CHILD), transfer(), transfer(CHILD)] },
        { logs: [transfer(CHILD)] },
      ],
      extra: { factory: () => void create({ address: CHILD.toUpperCase().replace("X", "x") }) },
    });
    await run(3);
    expect(trace).toEqual(["factory 2", "child 3", "childCall 2", "child 4"]);
    expect(watched).toEqual([["Child", CHILD, 3]]);
    expect(warnings).toEqual([expect.stringMatching(/^child was not called.*block 3.*log 0.*wholeBlock: true/)]);
    expect(mapping.takeNewSources()).toMatchObject([{ templateName: "Child", startBlock: 3 }]);

    await run(4);
    expect(trace.slice(4).join(", ")).toBe(
      "childBlock 4, childCall 0, child 0, childCall 1, child 1, factory 2, child 3, childCall 2, child 4",
    );
    expect(mapping.takeNewSources()).toEqual([]);
  });

  test("it is offered the item that created it, and a transaction's own logs follow", async () => {
    const { run, trace } = traced({
      sources: [{ handlers: [onCall("factory", {})] }],
      templates: [{ name: "Child", handlers: [onLog("child"), onCall("childCall")] }],
      contents: () => [{ logs: [transfer(CHILD)] }, { to: TOKEN, logs: [transfer(CHILD)] }],
      extra: { factory: () => create({}) },
    });
    await run(1);
    expect(trace).toEqual(["factory 1", "childCall 1", "child 1"]);
  });

  test("with wholeBlock its earlier logs come right after the handler that made it", async () => {
    const makers = { 1: ["Plain", ALICE], 3: ["Child", OTHER] };
    const { run, trace } = traced({
      sources: [{ handlers: [onLog("factory"), onLog("after")] }],
      templates: [
        { name: "Child", wholeBlock: true, handlers: [onLog("child")] },
        { name: "Plain", handlers: [onLog("plain")] },
      ],
      contents: () => [{ logs: [ALICE, CHILD, ALICE, CHILD, OTHER, TOKEN, CHILD].map((token) => transfer(token)) }],
      extra: {
        factory: () => create({ address: CHILD }),
        child({ logIndex }) {
          const [name, address] = makers[logIndex] ?? [];
          return name && globalThis.createDynamicDatasource(name, { address });
        },
      },
    });
    await run(1);
    expect(trace.join(", ")).toBe("factory 5, child 1, plain 2, child 3, child 4, after 5, child 6");
  });

  test.each([
    [true, "factory 1, child 0, child 2"],
    [undefined, "factory 1, child 2"],
  ])(
    "one created after the block's last handler still gets its logs (wholeBlock: %s)",
    async (wholeBlock, expected) => {
      const { run, trace } = traced({
        sources: [{ handlers: [onLog("factory")] }],
        templates: [{ name: "Child", wholeBlock, handlers: [onLog("child")] }],
        contents: () => [{ logs: [transfer(CHILD), transfer(), transfer(CHILD)] }],
        extra: { factory: () => process.nextTick(create, { address: CHILD }) },
      });
      await run(1);
      expect(trace.join(", ")).toBe(expected);
    },
  );

  test("a reset keeps just the sources that it is given, however many", async () => {
    const { run, trace, mapping } = traced({
      sources: [{ handlers: [onBlock("factory", { modulo: 5 })] }],
      templates: [{ name: "Child", handlers: [onLog("child")] }],
      contents: () => [{ logs: [transfer(CHILD), transfer(accountAddress(99_999))] }],
      extra: { factory: () => create({ address: CHILD }) },
    });
    await run(5);
    const many = Array.from({ length: 100_000 }, (_, at) => ({
      templateName: "Child",
      args: { address: accountAddress(10 + at) },
      startBlock: 1,
    }));
    mapping.reset(many, {});
    await run(6);
    expect(trace).toEqual(["factory 5", "child 0", "child 1"]);
    expect(mapping.takeNewSources()).toEqual([]);
  });

  test.each([
    ["Nothing", {}, /no template named 'Nothing'.*Child/],
    ["Child", { address: "0x12" }, /40 hex digits, not '0x12'/],
    ["Child", { address: undefined }, /40 hex digits, not undefined/],
    ["Child", { address: null }, /40 hex digits, not null/],
    ["Child", { address: "" }, /40 hex digits, not ''/],
    ["Child", { pool: CHILD }, /given 'pool', but no address/],
    ["Child", CHILD, /address in an object/],
    ["Child", Promise.resolve({ address: CHILD }), /has no address/],
  ])("a bad one fails the handler, awaited or not: %s %j", async (name, args, message) => {
    const { run } = traced({
      sources: [{ handlers: [onLog("factory")] }],
      templates: [{ name: "Child", handlers: [onLog("child")] }],
      extra: { factory: () => void globalThis.createDynamicDatasource(name, args) },
    });
    await expect(run(1)).rejects.toThrow(message);
  });
});

test("lookahead gives the words of this log and of the handler's coming ones", async () => {
  const seen = [];
  const { run, mapping, chain } = traced({
    sources: [{ handlers: [onLog("log")] }],
    contents: () => [{ logs: [transfer(), transfer(OTHER), transfer(TOKEN, CHILD)] }],
    extra: {
      log: () =>
        seen.push({
          ...mapping.lookahead.current(),
          all: mapping.lookahead.upcoming(0),
          later: mapping.lookahead.upcoming(1),
        }),
    },
  });
  await run(1);
  const [{ kind, keys: words, all, later }] = seen;
  const forms = (value) => [`0x${word(value).slice(26)}`, BigInt(value).toString()];
  expect(kind).toBe("log 1");
  expect(Array.from({ length: words.length }, (_, at) => words.at(at))).toEqual([
    ...[TOKEN, getAddress(TOKEN), chain.transactions(1)[0].hash, "0", "1"],
    ...[...forms(ALICE), getAddress(ALICE)],
    ...[...forms(BOB), getAddress(BOB)],
    ...[...forms(5), word(5)],
  ]);
  expect(all.events.map((event) => event.at(8))).toEqual([BOB, CHILD, BOB, CHILD]);
  expect([later.events.length, later.through]).toEqual([2, 2]);
  expect(mapping.lookahead.current()).toBeUndefined();
});
