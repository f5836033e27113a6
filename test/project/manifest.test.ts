import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { toFunctionSelector } from "viem";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { hideSecrets } from "../../src/common/secrets.js";
import { loadProject } from "../../src/project/load.js";
import { writeFiles } from "../support/cli.js";
import { ABI, edit, loadChain, MANIFEST, projectWith, TOKEN, TRANSFER, variable } from "./support.js";

const ENDPOINT = "endpoint: http://127.0.0.1:8545";
const TOPICS = /topics: .*/;
const token = TOKEN.toLowerCase();

test("every filter becomes hex, and handlers are numbered through to the templates", async () => {
  const chain = await loadChain(`${MANIFEST}
        - { kind: ethereum/LogHandler, handler: a, filter: { topics: [null, ${TOKEN}, "!null", 255] } }
        - { kind: ethereum/LogHandler, handler: b }
        - { kind: ethereum/TransactionHandler, handler: c }
        - { kind: ethereum/TransactionHandler, handler: d, filter: { to: null, from: ${TOKEN}, type: 2, function: 0x } }
        - { kind: ethereum/TransactionHandler, handler: e, filter: { function: "fill(Side, Order[])" } }
        - { kind: ethereum/TransactionHandler, handler: f, filter: { function: 0x00A1 } }
        - { kind: ethereum/BlockHandler, handler: g, filter: { modulo: 4, timestamp: "*/5 * * * *" } }
templates:
  - { name: Child, kind: ethereum/Runtime, mapping: { file: ./dist/index.js, handlers: [{ kind: ethereum/BlockHandler, handler: h }] } }`);
  const word = (digits: string) => `0x${digits.padStart(64, "0")}`;
  expect([...chain.dataSources[0].handlers, ...chain.templates[0].handlers]).toEqual([
    { key: 0, name: "handleTransfer", kind: "log", topics: [TRANSFER] },
    { key: 1, name: "a", kind: "log", topics: [null, word(token.slice(2)), "!null", word("ff")] },
    { key: 2, name: "b", kind: "log", topics: [] },
    { key: 3, name: "c", kind: "transaction" },
    { key: 4, name: "d", kind: "transaction", filter: { to: null, from: token, type: "0x2", inputPrefix: null } },
    {
      key: 5,
      name: "e",
      kind: "transaction",
      filter: { inputPrefix: toFunctionSelector("fill(uint8,(address,uint256)[])") },
    },
    { key: 6, name: "f", kind: "transaction", filter: { inputPrefix: "0x00a1" } },
    { key: 7, name: "g", kind: "block", modulo: 4, cron: "*/5 * * * *" },
    { key: 8, name: "h", kind: "block" },
  ]);
});

test("the other settings are read, and those without meaning are listed", async () => {
  const network = `${ENDPOINT}\n  dictionary: https://dictionary.invalid\n  finalityDepth: 0\n  bypassBlocks: ["5-9", 3, 10, 20 - 30]`;
  const chain = await loadChain(`${edit(MANIFEST, [ENDPOINT, network])}
license: MIT
runner: { node: { options: { unsafe: true, historical: false } } }
reindex: { schema_modified: wipe }
immuneTables: [Transfer, prices]
jobs:
  refresh: { interval: 30, args: { depth: 2 } }
  nightly: { hook: refresh, crontab: "0 0 * * *" }`);
  expect(chain).toMatchObject({
    finalityDepth: 0,
    bypassBlocks: [
      [3, 3],
      [5, 10],
      [20, 30],
    ],
    runnerOptions: { unsafe: true, historical: false },
    reindex: { schema_modified: "wipe" },
    immuneTables: ["transfers", "prices"],
    jobs: [
      { name: "refresh", hook: "refresh", args: { depth: 2 }, intervalSeconds: 30 },
      { name: "nightly", hook: "refresh", args: {}, crontab: "0 0 * * *" },
    ],
    ignored: ["network.dictionary", "license"],
  });
});

describe("endpoints", () => {
  const endpointsOf = async (text: string, options = {}) =>
    (await loadChain(edit(MANIFEST, [ENDPOINT, text]), options)).endpoints;

  test("a mapping gives each its options, and its keys are hidden from then on", async () => {
    const endpoints = await endpointsOf(`endpoint:
    https://a.invalid/v2/path-key-0123456789:
      headers: { Authorization: Bearer header-key }
      batchSize: 0
      rateLimit: 2.5
      sync: { initial_block_interval: 10, backoff_multiplicative: 0.5, acceleration_additive: 0, interval_ceiling: 20, backoff_millis: 1, query_timeout_millis: 2 }
    wss://b.invalid:
  rpc_config: { url: "https://c.invalid", unstable__sync_config: { interval_ceiling: 7 } }`);
    expect(endpoints).toEqual([
      {
        url: "https://a.invalid/v2/path-key-0123456789",
        headers: { Authorization: "Bearer header-key" },
        batchSize: 0,
        rateLimit: 2.5,
        sync: {
          initialBlockInterval: 10,
          backoffMultiplicative: 0.5,
          accelerationAdditive: 0,
          intervalCeiling: 20,
          backoffMillis: 1,
          queryTimeoutMillis: 2,
        },
      },
      { url: "wss://b.invalid" },
      { url: "https://c.invalid", sync: { intervalCeiling: 7 } },
    ]);
    expect(hideSecrets("path-key-0123456789 header-key")).toBe("*** ***");
  });

  test("one whose variable is unset is an error, unless it is optional, not needed, or replaced", async () => {
    const text = `endpoint: [${variable("A")}, ${variable("B:-")}, ${variable("C:-http://c.invalid")}]`;
    await expect(endpointsOf(text)).rejects.toThrow(/:7:14: network\.endpoint\[0\]\.url: A is not set/);
    expect(await endpointsOf(text, { endpointsOptional: true })).toEqual([{ url: "http://c.invalid" }]);
    expect(await endpointsOf(text, { endpoints: [{ url: "http://d.invalid" }] })).toEqual([
      { url: "http://d.invalid" },
    ]);
    expect(await endpointsOf(text, { endpoints: { 1: [{ url: "http://e.invalid" }] } })).toEqual([
      { url: "http://e.invalid" },
    ]);
    const listed = await endpointsOf(text, { env: { A: "http://a.invalid, ws://b.invalid" } });
    expect(listed.map(({ url }) => url)).toEqual(["http://a.invalid", "ws://b.invalid", "http://c.invalid"]);
  });

  test.each([
    "endpoint: a.invalid/hush0123456789",
    'endpoint: { "https://a.invalid/hush0123456789": { batchSize: many } }',
    'endpoint: { "a.invalid/hush0123456789": { headers: 1 } }',
    'endpoint: { url: "https://a.invalid", headers: { key: "hush\\n1" } }',
    'endpoint: ["https://a.invalid/hush0123456789" "x"]',
  ])("the mistake in %s is reported without the key", async (text) => {
    const error = await endpointsOf(text).catch((failure) => failure);
    expect(error.message).toMatch(/project\.yaml:7:/);
    expect(error.message).not.toContain("hush");
  });
});

describe("files as people save them", () => {
  const sameAsClean = async (change: (folder: string) => unknown) => {
    const folder = projectWith({ "project.yaml": MANIFEST, ".env": "NAME=é\n" });
    const clean = await loadProject([folder]);
    change(folder);
    expect(await loadProject([folder])).toEqual(clean);
  };

  test.each<[string, (text: string) => Buffer]>([
    ["a byte order mark and CRLF", (text) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`)],
    ["bare CR", (text) => Buffer.from(text.replaceAll("\n", "\r"))],
    ["UTF-16", (text) => Buffer.from(`\ufeff${text}`, "utf16le")],
    ["big-endian UTF-16", (text) => Buffer.from(`\ufeff${text}`, "utf16le").swap16()],
  ])("%s", (_, encode) =>
    sameAsClean((folder) => {
      for (const name of ["project.yaml", "schema.graphql", "abis/erc20.json", ".env"]) {
        writeFileSync(join(folder, name), encode(readFileSync(join(folder, name), "utf8")));
      }
    }),
  );

  test.each<[string | RegExp, string]>([
    [`"${TOKEN}"`, TOKEN],
    [`"${TOKEN}"`, TOKEN.toUpperCase()],
    ['chainId: "1"', "chainID: 1"],
    ['chainId: "1"', "chain_id: 0x1"],
    ['chainId: "1"', 'genesisHash: "1"'],
    ["startBlock: 100", 'StartBlock: "100"\n    endBlock:'],
    ["ethereum/LogHandler", "Ethereum/loghandler"],
    ["abi: erc20", "abi:\u00a0ERC20"],
    ["./abis/erc20.json", ".\\abis\\erc20.json"],
    [TOPICS, `topics: [${TRANSFER}]`],
    [TOPICS, "topics: event Transfer(address,address,uint);"],
    ["    startBlock: 100", "    <<: &shared { startBlock: 100 }"],
  ])("%s written as %s", (from, to) =>
    sameAsClean((folder) => writeFiles({ "project.yaml": edit(MANIFEST, [from, to]) }, folder)),
  );

  test.each([{ abi: ABI, bytecode: "0x" }, { output: { abi: ABI } }, { status: "1", result: JSON.stringify(ABI) }])(
    "artifact %# as the ABI",
    (artifact) => sameAsClean((folder) => writeFiles({ "abis/erc20.json": JSON.stringify(artifact) }, folder)),
  );

  test("JSON with tabs, and an ABI of signatures", async () => {
    const folder = projectWith({
      "project.json": JSON.stringify(parse(MANIFEST), undefined, "\t"),
      "abis/erc20.json": '["event Transfer(address indexed from, address indexed to, uint256 value)"]',
    });
    expect((await loadProject([folder])).chains[0].dataSources[0]).toMatchObject({
      address: token,
      handlers: [{ topics: [TRANSFER] }],
    });
  });

  test("a bare !null still asks for the topic", async () => {
    const chain = await loadChain(edit(MANIFEST, [TOPICS, "topics:\n              - Transfer\n              - !null"]));
    expect(chain.dataSources[0].handlers[0]).toMatchObject({ topics: [TRANSFER, "!null"] });
  });
});

test.each<[string | RegExp, string, string]>([
  [
    "startBlock: 100",
    "startBlock: soon",
    ':10:5: dataSources[0].startBlock: Expected a whole number of 0 or more, but found "soon".',
  ],
  ["startBlock: 100", "startBlock: 1.000", "Expected a whole number"],
  ["startBlock: 100", "startBlock: 100\n    endBlock: 99", ":11:5: dataSources[0].endBlock: 99 is before the start"],
  ["startBlock: 100", "startBlock: 1\n    startBlock: 2", ":11:5: This key is given twice"],
  ["startBlock: 100", "startBlock: 1\n    start_block: 2", "in two spellings"],
  ["address:", "adress:", ':13:7: dataSources[0].options.adress: There is no such setting. Did you mean "address"?'],
  ["      address:", "    address:", '"address" belongs under "options"'],
  [TOKEN, "0x1234", ":13:7: dataSources[0].options.address: Expected an address"],
  [TOKEN, variable("TOKEN:-"), "Expected an address"],
  [TOKEN, variable("TOKEN:x"), "A variable is written"],
  ["abi: erc20", "abi: erc721", 'no asset "erc721". Use one of: erc20.'],
  ["./abis/erc20.json", "./abis/ERC20.json", "Mind the letter case: there is a erc20.json"],
  ["./schema.graphql", "./missing.graphql", ":4:3: schema.file: The schema"],
  ['  chainId: "1"\n', "", "network.chainId: This is missing"],
  [ENDPOINT, "", "Chain 1 has no endpoint"],
  [ENDPOINT, `${ENDPOINT}\n  bypassBlocks: [1, "9-5"]`, "network.bypassBlocks[1]: Expected a height"],
  [ENDPOINT, 'endpoint: { url: "http://a.invalid", sync: { backoff_multiplicative: 2 } }', "above 0 and below 1"],
  ["          handler: handleTransfer\n", "", "handlers[0].handler: This is missing"],
  ["ethereum/LogHandler", "ethereum/EventHandler", "Expected one of ethereum/LogHandler"],
  [
    TOPICS,
    'topics: ["Approval(address,address,uint256)"]',
    ':22:22: dataSources[0].mapping.handlers[0].filter.topics[0]: The source\'s ABI has no event "Approval"',
  ],
  [TOPICS, "topics: [Transfer(address,address,uint256)]", "Put it in quotes"],
  [TOPICS, `topics: [${TRANSFER}00]`, "at most 64 hex digits"],
  [TOPICS, `topics: [${TRANSFER.slice(0, -1)}]`, "An event's topic has 64 hex digits"],
  [TOPICS, "function: transfer()", "Use one of: topics"],
  ["name: sample", "parent: { reference: Qm }", "parent.untilBlock: This is missing"],
  [
    "kind: ethereum/Runtime",
    "kind: ethereum/Custom\n    processor: { file: ./p.js }",
    "p.js does not exist. Install the project's packages",
  ],
  ["name: sample", "jobs: { a: { crontab: often } }", "jobs.a.crontab: This is not a cron expression"],
  ["name: sample", "jobs: { a: { hook: b } }", 'either "crontab" or "interval"'],
  ["name: sample", "reindex: { manual: drop }", "one of exception, wipe, ignore"],
  ["name: sample", "immuneTables: [Transfr]", 'Did you mean "Transfer"?'],
  ["name: sample", "name: [sample", "This is not valid YAML"],
  ["name: sample", "name: *nowhere", "no anchor &nowhere"],
])("%s written as %s is refused", async (from, to, message) => {
  const error = await loadChain(edit(MANIFEST, [from, to])).catch((failure) => failure);
  expect(error.message).toContain(message);
  expect(error.message).toMatch(/^\S*project\.yaml:\d+:\d+: /);
});

test.each([
  ['[\n  { "type": "event" "name": "A" }]', "erc20.json:2:21: The ABI is not valid JSON"],
  [`[\n${JSON.stringify(ABI[0])},\n]`, "erc20.json:3:1: The ABI is not valid JSON: Unexpected token ']'."],
  ['{ "bytecode": "0x" }', "This is not an ABI"],
  [
    '[{ "type": "event", "name": "A", "inputs": [{ "type": "uint257" }] }]',
    'entry 1 (A): "uint257" is not a Solidity type',
  ],
  ['[{ "type": "event", "name": "A", "inputs": [{ "type": "tuple" }] }]', '"components" of a tuple'],
  ['[{ "type": "event", "name": "A();run()" }]', "needs a name"],
])("the ABI %s is refused", async (abi, message) => {
  await expect(loadChain(MANIFEST, {}, { "abis/erc20.json": abi })).rejects.toThrow(message);
});

test("input past the limits is refused", async () => {
  const levels = Array.from({ length: 12 }, (_, at) => `a${at + 1}: &a${at + 1} [${Array(9).fill(`*a${at}`)}]`);
  await expect(loadChain(`a0: &a0 x\n${levels.join("\n")}`)).rejects.toThrow("aliases expand to over");
  await expect(loadChain("a: &a [*a]")).rejects.toThrow("an alias contains itself");
  await expect(loadChain(`a: ${"[".repeat(20_000)}${"]".repeat(20_000)}`)).rejects.toThrow("levels deep");
  await expect(loadChain(`# ${"x".repeat(3_000_000)}`)).rejects.toThrow("limit of 2 MB");
  const long = `a: &a ${"x".repeat(500_000)}\nb: [${Array(1000).fill("*a")}]`;
  await expect(loadChain(long)).rejects.toThrow("aliases expand to over");
});
