// Filters, templates and arguments, as a project's own tests see them.
import { describe, expect, test } from "vitest";
import { loadProject } from "../../../dist/project/load.js";
import { createTestIndexer } from "../../../dist/tooling/testing/index.js";
import { writeFiles } from "../../support/cli.js";
import { EXECUTE, handler, projectFiles, SEND, SWAP, source } from "./project.js";

const CODE = `
const call = (name) => async (argument) => void (await globalThis.onCall(name, argument));
export const a = call("a"), b = call("b"), c = call("c");`;
const bundle = 'for (const name of "abc") exports[name] = (argument) => globalThis.onCall(name, argument);';

async function open(manifest, onCall = () => {}) {
  const project = writeFiles({ ...projectFiles(CODE, manifest), "dist/index.js": bundle });
  const indexer = await createTestIndexer({ project, build: false });
  const calls = [];
  globalThis.onCall = (name, argument) => {
    calls.push({ name, argument });
    return onCall(name, argument);
  };
  return { chain: indexer.chain(), calls, logs: indexer.logs };
}

const transfer = (recipient: string) => ({
  type: "transfer",
  attributes: [
    ["recipient", "first"],
    ["recipient", recipient],
  ],
});
const send = (toAddress: string) => ({
  type: SEND,
  value: { toAddress, amount: [{ denom: "stake", amount: "5" }] },
  events: [transfer(toAddress)],
});
const execute = (contract: string, msg: unknown) => ({
  type: EXECUTE,
  value: { contract, msg },
  events: [{ type: "wasm", attributes: { contract } }],
});
const BLOCK = {
  transactions: [
    { messages: [send("ann"), execute("token", { mint: {} })], events: [transfer("fees")] },
    { messages: [send("bob")], code: 5, events: [transfer("fees")] },
    {
      messages: [
        execute("other", "mint"),
        execute("token", Uint8Array.of(255)),
        { type: "/unknown.Msg", value: Uint8Array.of(1) },
      ],
    },
    {
      messages: [
        {
          type: SWAP,
          value: {
            firstRoute: { poolId: "9007199254740993" },
            inner: { typeUrl: SEND, value: Uint8Array.of(10, 1, 97) },
          },
        },
      ],
    },
    { messages: [{ type: "/cosmos.gov.v1.MsgVote", value: { proposalId: 7n, option: 1 } }] },
  ],
  events: [transfer("pool")],
};

test.each([
  ["Transaction", undefined, "0 2 3 4"],
  ["Transaction", { includeFailedTx: "true" }, "0 1 2 3 4"],
  ["Message", undefined, "0.0 0.1 1.0 2.0 2.1 2.2 3.0 4.0"],
  ["Message", { type: SEND.slice(1) }, "0.0"],
  ["Message", { type: SEND, includeFailedTx: true, values: { "amount.0.amount": 5 } }, "0.0 1.0"],
  ["Message", { type: SEND, values: { "no.such": "path" } }, ""],
  ["Message", { type: EXECUTE, contractCall: "mint" }, "0.1 2.0"],
  ["Message", { type: EXECUTE, contractCall: "toString" }, ""],
  ["Message", { type: EXECUTE, values: { contract: "token" } }, "0.1 2.1"],
  ["Message", { type: SWAP, values: { "firstRoute.poolId": "9007199254740993" } }, "3.0"],
  ["Message", { type: SWAP, values: { "firstRoute.poolId": "9007199254740992" } }, ""],
  ["Message", { type: "/cosmos.gov.v1.MsgVote", values: { proposalId: 7, option: "1" } }, "4.0"],
  ["Message", { type: "/unknown.Msg", values: { a: "b" } }, ""],
  ["Event", { type: "transfer" }, "0.1 0.0 1.3 6"],
  ["Event", { type: "transfer", attributes: { recipient: "fees" } }, "0.0 1.3"],
  ["Event", { type: "transfer", messageFilter: { type: SEND } }, "0.1"],
  [
    "Event",
    { type: "wasm", messageFilter: { type: EXECUTE, contractCall: "mint", values: { contract: "other" } } },
    "2.4",
  ],
  ["Block", { modulo: 2 }, ""],
])("a %s handler with the filter %j gets %s", async (kind, filter, expected) => {
  const { chain, calls } = await open({ dataSources: [source([handler(kind, "a", filter)])] });
  await chain.block(BLOCK);
  const places = calls.map(({ argument: { tx, idx } }) => (tx?.idx === undefined ? idx : `${tx.idx}.${idx}`));
  expect(places.join(" ")).toBe(expected);
});

test("a cron filter fires on the first block after each tick", async () => {
  const { chain, calls } = await open({ dataSources: [source([handler("Block", "a", { timestamp: "* * * * *" })])] });
  for (const seconds of [10, 50, 61, 70, 125]) await chain.block({ time: new Date(seconds * 1000) });
  expect(calls.map(({ argument }) => argument.header.height)).toEqual([3, 5]);
});

test("arguments lead to each other, copy like plain objects, and decode only what is read", async () => {
  const { chain, calls } = await open({ dataSources: [source([handler("Event", "a", { type: "wasm" })])] });
  await chain.block(BLOCK);
  const [{ block, tx, msg, event }] = calls.map(({ argument }) => argument);
  expect(JSON.stringify(msg.msg)).toBe(
    `{"typeUrl":"${EXECUTE}","decodedMsg":{"sender":"","contract":"token","msg":{"mint":{}},"funds":[]}}`,
  );
  expect(Object.keys({ ...tx.tx })).toEqual(["code", "codespace", "log", "data", "events", "gasWanted", "gasUsed"]);
  expect([block.transactions[0] === tx, block.messages[1] === msg, block.events[2].event === event]).toEqual([
    true,
    true,
    true,
  ]);
  expect(block.events.map(({ idx, kind }) => idx + kind[0]).join(" ")).toBe("0t 1m 2m 3t 4m 5m 6f");
  expect([block.txs.length, block.block.txs.length, tx.decodedTx.body.messages.length]).toEqual([5, 5, 2]);
  expect(Object.keys(block.toJSON())).toEqual(["blockId", "block", "header", "txs"]);
  expect(() => block.messages[5].msg.decodedMsg).toThrow("Unregistered type url: /unknown.Msg. List it");
  const swap = block.messages[6].msg.decodedMsg;
  expect([swap.firstRoute.poolId.toString(), swap.firstRoute.poolId.low, swap.sender]).toEqual([
    "9007199254740993",
    1,
    "",
  ]);
  expect(registry.decode(swap.inner).fromAddress).toBe("a");
  expect(() => registry.decode({ typeUrl: "/dex.v1.MsgPay", value: new Uint8Array() })).toThrow(/no such Type.*Coin/);
});

describe("templates", () => {
  const manifest = {
    dataSources: [source([handler("Message", "a", { type: SEND })])],
    templates: [
      source(
        [
          handler("Event", "b", { type: "wasm", messageFilter: { type: EXECUTE } }),
          handler("Message", "b", { type: EXECUTE }),
        ],
        { name: "Token" },
      ),
      source([handler("Event", "c", { type: "transfer" })], { name: "Account" }),
    ],
  };

  test("a child takes what its arguments select from then on, once however often it is made", async () => {
    const { chain, calls } = await open(manifest, async (name) => {
      if (name !== "a") return;
      for (const contract of ["token", "token", "absent"])
        await createDynamicDatasource("Token", { values: { contract } });
      await createDynamicDatasource("Account", { attributes: { recipient: "fees" } });
    });
    await chain.block(BLOCK);
    const places = calls.map(({ name, argument }) => `${name}${argument.tx.idx}${argument.event ? "e" : "m"}`);
    expect(places.join(" ")).toBe("a0m b0m b0e c0e c1e b2m b2e");
    expect(chain.sources).toHaveLength(3);
  });

  test.each([
    ["Token", { contract: "token" }, "was given 'contract'. Pass { values"],
    ["Token", { values: { contract: undefined } }, "was given undefined for values.contract"],
    ["Token", "token", "needs its arguments in an object"],
    ["Account", { values: { a: "b" } }, "its handler c names no type of message"],
  ])("%s refuses %j", async (name, args, problem) => {
    const { chain } = await open(manifest, () => createDynamicDatasource(name, args));
    await expect(chain.message(send("ann"))).rejects.toThrow(problem);
  });
});

test("mocks answer api, and a query without one fails the block even if it is caught", async () => {
  const answers = [];
  const { chain } = await open({ dataSources: [source([handler("Block", "a")])] }, async () => {
    answers.push(await api.getBalance("ann", "stake").catch(() => "caught"));
    answers.push(await api.queryContractSmart("token", { ask: 1 }).catch(() => "caught"), await api.getHeight());
  });
  await expect(chain.block()).rejects.toThrow("Answer it with mockBalance()");
  chain.mockBalance("ann", "stake", 12n);
  chain.mockContract("token", (query) => ({ echo: query }));
  await chain.block({ height: 9 });
  expect(answers.slice(-3)).toEqual([{ denom: "stake", amount: "12" }, { echo: { ask: 1 } }, 9]);
});

test.each([
  [
    { dataSources: [source([handler("Event", "a", { type: "t", messageFiltr: {} })])] },
    /filter\.messageFiltr: .*Did you mean "messageFilter"/,
  ],
  [{ dataSources: [source([handler("Message", "a", { type: "a' OR b" })])] }, /filter\.type: Expected a type URL/],
  [{ dataSources: [source([handler("Message", "a", { values: {} })])] }, /filter\.type: This is missing/],
  [
    { dataSources: [source([])], network: { chaintypes: { a: { file: "./gone.proto", messages: [] } } } },
    /chaintypes\.a\.file: .*does not exist/,
  ],
  [
    { dataSources: [source([])], network: { chaintypes: { a: { file: "./schema.graphql", messages: [] } } } },
    /not a \.proto file: .*line 1/,
  ],
])("a mistake in a manifest is named: %#", async (manifest, problem) => {
  await expect(loadProject([writeFiles(projectFiles("", manifest))], { endpointsOptional: true })).rejects.toThrow(
    problem,
  );
});
