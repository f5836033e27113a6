// One run of the built command, across a runtime upgrade, with every kind of handler.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { TestChain } from "../../support/chain.js";
import { startCli, until, writeFiles } from "../../support/cli.js";
import { createDatabase, hasPostgres } from "../../support/database.js";
import { runtimeOf, serveSubstrate, UPGRADE } from "./node.js";
import { ALICE, BOB, bundleOf, contents, handler, manifestOf, SCHEMA, source, TRANSFERS } from "./project.js";

const CODE = `
const heightOf = (block) => block.block.header.number.toNumber();
const refusal = (promise) => promise.then(() => "answered", (error) => error.message);
exports.onBlock = (block) => note("order", heightOf(block), "block");
exports.onCall = ({ block, idx, extrinsic, success }) => note("order", heightOf(block), "call", idx, extrinsic.method.method, success);
exports.onEvent = ({ block, idx, event, extrinsic }) => note("order", heightOf(block), "event", idx, event.data[2], extrinsic?.idx ?? "-");
exports.onFailure = ({ block, idx, events }) => note("failure", heightOf(block), idx, events.map(({ event }) => event.method));
exports.onUnsigned = ({ block, extrinsic }) => note("unsigned", heightOf(block), extrinsic.method.section);
exports.onNewRuntime = (block) => note("runtime", heightOf(block), block.specVersion);
exports.onFifth = async (block) => {
  await note("fifth", heightOf(block));
  await createDynamicDatasource("Remarks");
  await createDynamicDatasource("Amounts", { divisor: heightOf(block) });
};
exports.onRemark = ({ block }) => note("remark", heightOf(block));
exports.onAmount = ({ divisor, amount, part }) => note("amount", divisor, amount, part);

exports.inspect = async ({ block, event, extrinsic, phase }) => {
  if (extrinsic?.idx !== 1) return;
  const { header, extrinsics } = block.block;
  const [from, to] = event.data;
  const { account } = api.query.system;
  const values = {
    types: [block, block.block, header].map((value, at) => value instanceof api.registry.createClass(["SignedBlock", "Block", "Header"][at])),
    header: [header.hash.toHex(), header.parentHash.toHex(), header.toJSON().number],
    time: block.timestamp.getTime(),
    event: [from.toString(), to.toHuman(), phase.asApplyExtrinsic.toNumber(), api.events.balances.Transfer.is(event)],
    extrinsic: [extrinsic.extrinsic.signer.toString(), extrinsic.extrinsic.args[1].toNumber(), extrinsic.extrinsic === extrinsics[1]],
    body: [extrinsics.map(({ method }) => method.method), block.events.length, block.toJSON().block.extrinsics.length],
    free: [(await account(to)).data.free.toNumber(), (await account(from)).data.free.toNumber()],
    multi: (await account.multi([to.toString(), from])).map(({ nonce }) => nonce.toNumber()),
    queryMulti: (await api.queryMulti([api.query.timestamp.now, [account, to]])).map((value) => Number(value.nonce ?? value)),
    entries: (await api.query.staking.erasValidatorPrefs.entries(3)).map(([key, value]) => [...key.args, value.commission].map(String)),
    absent: (await api.query.staking.bonded(from)).isNone,
    misuse: await refusal(account()),
    consts: api.consts.system.ss58Prefix.toNumber(),
    tx: api.tx.system.remark("0x01").method.toHex() === extrinsics[2].method.toHex(),
    call: (await api.call.accountNonceApi.accountNonce(to)).toNumber(),
    rpc: [(await api.rpc.chain.getHeader()).number.toNumber(), (await api.rpc.chain.getBlock(header.parentHash)).block.extrinsics[1].args[1].toNumber()],
    refused: [await refusal(api.rpc.chain.getBlockHash(1)), await refusal(api.rpc.chain.getHeader(await unsafeApi.rpc.chain.getBlockHash()))],
    unsafe: [await unsafeApi.query.system.account(to), await (await unsafeApi.at(header.parentHash)).query.system.account(to)].map(({ data }) => data.free.toNumber()),
    version: api.runtimeVersion.specVersion.toNumber(),
  };
  await note("values", JSON.stringify(values));
};`;

const PROCESSOR = `exports.default = {
  kind: "substrate/Amounts",
  validate(ds, assets) { if (assets.parts !== "first,second") throw new Error("no parts"); },
  dsFilterProcessor: () => true,
  handlerProcessors: { "substrate/Amount": {
    specVersion: "1.0.0",
    baseHandlerKind: "substrate/EventHandler",
    baseFilter: [{ module: "balances", method: "Transfer" }, { module: "balances" }],
    filterValidator() {},
    filterProcessor: ({ filter, input }) => input.event.data[2].toNumber() % 10 === filter.lastDigit,
    transformer: async ({ input, ds, assets }) =>
      assets.parts.split(",").map((part) => ({ divisor: ds.processor.options.divisor, amount: input.event.data[2], part })),
  } },
};`;

const [FIRST, LAST, HEAD] = [UPGRADE - 1, UPGRADE + 6, 40];

describe.skipIf(!hasPostgres)("a Substrate project", () => {
  const chain = new TestChain({ head: HEAD, finality: 3 });
  let database: Awaited<ReturnType<typeof createDatabase>>;
  let notes: string[];
  const noted = (kind) =>
    notes.filter((text) => text.startsWith(`${kind} `)).map((text) => text.slice(kind.length + 1));

  beforeAll(async () => {
    database = await createDatabase();
    const server = await serveSubstrate(chain, contents);
    const range = { startBlock: FIRST, endBlock: LAST };
    const sources = [
      source([handler("Event", "onEvent", TRANSFERS), handler("Call", "onCall"), handler("Block", "onBlock")], {
        startBlock: UPGRADE,
        endBlock: UPGRADE + 1,
      }),
      source([handler("Event", "inspect", TRANSFERS)], { startBlock: UPGRADE, endBlock: UPGRADE + 1 }),
      source(
        [
          handler("Call", "onFailure", { module: "balances", success: false }),
          handler("Call", "onUnsigned", { isSigned: false }),
          handler("Block", "onNewRuntime", { specVersion: [10_000, null] }),
          handler("Block", "onFifth", { modulo: 5 }),
        ],
        range,
      ),
    ];
    const templates = [
      source([handler("Call", "onRemark", { method: "remark" })], { name: "Remarks", endBlock: LAST }),
      source([{ kind: "substrate/Amount", handler: "onAmount", filter: { lastDigit: 3 } }], {
        name: "Amounts",
        endBlock: LAST,
        kind: "substrate/Amounts",
        processor: { file: "./processor.js", options: { divisor: 1 } },
        assets: { parts: { file: "./parts.txt" } },
      }),
    ];
    const cwd = writeFiles({
      "project.yaml": manifestOf(server.wsUrl, sources, { templates }),
      "schema.graphql": SCHEMA,
      "dist/index.js": bundleOf(CODE),
      "processor.js": PROCESSOR,
      "parts.txt": "first,second",
    });
    const node = startCli(["node", "--db-schema=app", "--port=0"], { cwd, env: database.env });
    try {
      await until(() => node.child.exitCode !== null || /"(ended|error)"/.test(node.output()));
      expect(node.output()).toContain(`Block ${LAST}/${LAST}: ended`);
      // Nothing but the log's own lines.
      expect(node.output()).not.toMatch(/^[^{\n]/m);
    } finally {
      await node.stop();
      await server.close();
    }
    notes = (await database.rows("select text from app.notes order by id")).map(({ text }) => text);
  });
  afterAll(() => database.drop());

  test("handlers run in SubQuery's order, on both sides of an upgrade", () => {
    const inBlock = (height) =>
      [
        "block",
        `event 0 ${height}0 -`,
        "call 0 set true",
        "call 1 transferKeepAlive true",
        `event 2 ${height}1 1`,
        "call 2 remark true",
        `event 4 ${height}2 2`,
        "call 3 transferKeepAlive false",
        `event 7 ${height}3 -`,
      ].map((text) => `${height} ${text}`);
    expect(noted("order")).toEqual([...inBlock(UPGRADE), ...inBlock(UPGRADE + 1)]);
  });

  test("filters select by success, signature, runtime and height", () => {
    const heights = Array.from({ length: LAST - FIRST + 1 }, (_, at) => FIRST + at);
    expect(noted("failure")).toEqual(heights.map((height) => `${height} 3 ExtrinsicFailed`));
    expect(noted("unsigned")).toEqual(heights.map((height) => `${height} timestamp`));
    expect(noted("runtime")).toEqual(heights.filter((height) => height > UPGRADE).map((height) => `${height} 1002000`));
    expect(noted("fifth")).toEqual(["20", "25"]);
  });

  test("a template starts in the block that creates it, and a repeat adds nothing", () => {
    expect(noted("remark")).toEqual(["20", "21", "22", "23", "24", "25", "26"]);
  });

  test("a processor filters and transforms once for each instance", () => {
    const expected = [20, 21, 22, 23, 24, 25, 26].flatMap((height) =>
      [20, 25]
        .filter((divisor) => divisor <= height)
        .flatMap((divisor) => ["first", "second"].map((part) => `${divisor} ${height}3 ${part}`)),
    );
    expect(noted("amount")).toEqual(expected);
  });

  test.each([UPGRADE, UPGRADE + 1])("block %d has polkadot.js's values, and api reads its state", (height) => {
    expect(JSON.parse(noted("values")[height - UPGRADE])).toEqual({
      types: [true, true, true],
      header: [chain.hash(height), chain.hash(height - 1), height],
      time: chain.time(height) * 1000,
      event: [ALICE, BOB, 1, true],
      extrinsic: [ALICE, height, true],
      body: [["set", "transferKeepAlive", "remark", "transferKeepAlive"], 8, 4],
      free: [height, 0],
      multi: [7, 0],
      queryMulti: [chain.time(height) * 1000, 7],
      entries: [["3", BOB, String(height)]],
      absent: true,
      misuse: "system.account takes 1 arguments, and was given 0.",
      consts: 2,
      tx: true,
      call: height,
      rpc: [height, height - 1],
      refused: [
        expect.stringContaining("takes no block"),
        expect.stringContaining(`can only read block ${height} or an earlier`),
      ],
      unsafe: [HEAD, height - 1],
      version: runtimeOf(height).version.specVersion,
    });
  });

  test("_metadata names the chain, in the table that SubQuery would use", async () => {
    const [{ name }] = await database.rows("select tablename as name from pg_tables where tablename ~ '^_metadata_'");
    expect(name).toMatch(/^_metadata_0x[\da-f]{16}$/);
    const rows = await database.rows(`select value from app.${name} where key in ('chain', 'specName') order by key`);
    expect(rows).toEqual([{ value: "Kusama" }, { value: "kusama" }]);
  });
});
