import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { json } from "node:stream/consumers";
import { createTestClient, encodeFunctionData, getAddress, http, publicActions, walletActions } from "viem";
import { describe, expect, onTestFinished, test } from "vitest";
import { startAnvil } from "../../../../example/demo/chain.js";
import { deploy } from "../../../service/support.js";
import { hasPostgres } from "../../../support/database.js";

const artifact = (name) => createRequire(import.meta.url)(`@openzeppelin/contracts/build/contracts/${name}.json`);
const [splitter, wallet] = [artifact("PaymentSplitter"), artifact("VestingWallet")];
const METHODS = ["trace_filter", "trace_block", "debug_traceBlockByNumber"];
const IDENTITY = `0x${"4".padStart(40, "0")}`;

const OPCODES = { call: "f1", callcode: "f2", delegatecall: "f4", staticcall: "fa" };
const invoke = (type, to, value?) => `5f5f5f5f${value ? `60${value}` : ""}73${to.slice(2)}620186a0${OPCODES[type]}50`;
/** Creation code that returns `code`. */
const creating = (code) => `0x61${(code.length / 2).toString(16).padStart(4, "0")}80600a5f395ff3${code}`;

const SCHEMA = `
type Balance @entity { id: ID!  wei: BigInt! }
type Entry @entity { id: ID!  text: String! }`;
const HANDLERS = `
const add = async (id, wei) => store.set("Balance", id, { id, wei: wei + ((await store.get("Balance", id))?.wei ?? 0n) });
const note = (id, ...parts) => store.set("Entry", id, { id, text: parts.join(" ") });
exports.credit = (trace) => add(trace.to, trace.value);
exports.debit = (trace) => add(trace.from, -trace.value);
exports.created = (trace) => createDynamicDatasource("Child", { address: trace.to });
exports.frame = (trace) => note(
  "frame " + trace.transaction.hash + " " + String(trace.traceIndex).padStart(2),
  "[" + trace.traceAddress + "]", trace.type, trace.value, trace.success, trace.to === null);
exports.released = (trace) => note("released " + trace.block.number, trace.params[0], trace.transaction.from);
exports.paid = (transaction) => note("paid " + transaction.hash, transaction.value);`;

/** Anvil, as a provider that offers one method of tracing. */
async function offering(method, url) {
  const asked = {};
  async function answer(call) {
    asked[call.method] = (asked[call.method] ?? 0) + 1;
    if (/^(trace|debug)_/.test(call.method) && call.method !== method)
      return { jsonrpc: "2.0", id: call.id, error: { code: -32601, message: "Method not found" } };
    const headers = { "content-type": "application/json" };
    return (await fetch(url, { method: "POST", headers, body: JSON.stringify(call) })).json();
  }
  const server = createServer(async (request, response) => {
    try {
      const body = await json(request);
      response.end(JSON.stringify(await (Array.isArray(body) ? Promise.all(body.map(answer)) : answer(body))));
    } catch {
      response.destroy();
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { asked, endpoint: `http://127.0.0.1:${server.address().port}` };
}

describe.skipIf(!hasPostgres)("traces on anvil", () => {
  test("each method gives the same frames and the chain's balances, through a reorg", async () => {
    const running = new AbortController();
    onTestFinished(() => running.abort());
    const url = await startAnvil("1", 1_700_000_000, running.signal);
    const client = createTestClient({ mode: "anvil", chain: { id: 1 }, transport: http(url) })
      .extend(walletActions)
      .extend(publicActions);
    const [account, other] = await client.getAddresses();
    async function mined(sending) {
      const hash = await sending;
      await client.mine({ blocks: 1 });
      return client.getTransactionReceipt({ hash });
    }
    const send = (transaction) => mined(client.sendTransaction({ account, gas: 3_000_000n, ...transaction }));
    const create = async (code, value = 0n) => (await send({ data: creating(code), value })).contractAddress;
    const instantiate = async ({ abi, bytecode }, args) =>
      (await mined(client.deployContract({ abi, bytecode, account, args }))).contractAddress;

    const vesting = await instantiate(wallet, [other, 1n, 1n]);
    const shares = await instantiate(splitter, [
      [vesting, other],
      [3n, 1n],
    ]);
    const reverter = await create(`${invoke("call", vesting, "01")}5f5ffd`);
    const bomb = await create(`73${shares.slice(2)}ff`, 50n);
    const library = await create(invoke("call", vesting, "05"));
    const router = await create(
      [
        invoke("staticcall", IDENTITY),
        invoke("call", reverter, "02"),
        invoke("delegatecall", library),
        invoke("callcode", library, "09"),
        invoke("call", bomb, "03"),
        invoke("call", IDENTITY, "01"),
        // A child with 7 wei, and then a creation that reverts.
        "5f5f6007f050",
        "625f5ffd5f526003601d6004f050",
      ].join(""),
    );
    const release = {
      to: shares,
      data: encodeFunctionData({ abi: splitter.abi, functionName: "release", args: [vesting] }),
    };
    const { transactionHash: routed } = await send({ to: router, value: 100n });
    await send({ to: reverter, value: 7n * 10n ** 18n });
    const { blockNumber: releasedAt } = await send(release);
    await client.mine({ blocks: 100 });
    await send({ to: router, value: 200n });
    await send({ to: vesting, value: 11n });

    const contracts = [vesting, shares, reverter, bomb, library, router];
    const on = (handler, filter, kind = "Trace") => ({ kind: `ethereum/${kind}Handler`, handler, filter });
    const source = (address, ...handlers) => ({
      kind: "ethereum/Runtime",
      options: { abi: "splitter", address },
      assets: { splitter: { file: "./splitter.json" } },
      mapping: { file: "./dist/index.js", handlers },
    });
    const ledger = [on("credit", { withValue: true }), on("debit", { from: "source", withValue: true })];
    const dataSources = [
      source(contracts, ...ledger),
      source(router, on("created", { type: "create" })),
      source(shares, on("released", { function: "release(address)" })),
      source([reverter, vesting], on("paid", { success: true }, "Transaction")),
      source(undefined, on("frame", { from: [router, reverter, bomb], success: "any" })),
    ];
    const apps = await Promise.all(
      METHODS.map(async (method) => {
        const { asked, endpoint } = await offering(method, url);
        const app = await deploy({
          "schema.graphql": SCHEMA,
          "dist/index.js": HANDLERS,
          "splitter.json": JSON.stringify(splitter.abi),
          "project.yaml": JSON.stringify({
            specVersion: "1.0.0",
            schema: { file: "./schema.graphql" },
            network: { chainId: "1", endpoint },
            dataSources: dataSources.map((each) => ({ ...each, startBlock: 1 })),
            templates: [{ name: "Child", ...source(undefined, ...ledger) }],
          }),
        });
        return { ...app, method, asked, running: app.node() };
      }),
    );

    async function check(children) {
      const head = Number(await client.getBlockNumber({ cacheTime: 0 }));
      const entries = [];
      for (const app of apps) {
        await app.running.until(async () => (await app.height()) === head);
        const stored = await app.rows("select id, wei::text from app.balances");
        const ids = new Set([...contracts.map((each) => getAddress(each)), ...stored.map(({ id }) => id)]);
        expect(ids.size).toBe(contracts.length + children);
        for (const address of ids) {
          const wei = stored.find(({ id }) => id === address)?.wei ?? "0";
          expect(wei, `${address} by ${app.method}`).toBe(String(await client.getBalance({ address })));
        }
        entries.push(await app.rows('select id, text from app.entries order by id collate "C"'));
        expect(app.running.output()).toContain(`offers ${app.method}.`);
      }
      for (const each of entries) expect(each).toEqual(entries[0]);
      return (prefix) => entries[0].filter(({ id }) => id.startsWith(prefix)).map(({ text }) => text);
    }

    const before = await check(2);
    expect(before(`frame ${routed}`)).toEqual([
      "[0] call 2 false false",
      "[0,0] call 1 false false",
      "[1] delegatecall 0 true false",
      "[1,0] call 5 true false",
      "[2] callcode 0 true false",
      "[2,0] call 5 true false",
      "[3] call 3 true false",
      "[3,0] selfdestruct 53 true false",
      "[4] call 1 true false",
      "[5] create 7 true false",
      "[6] create 4 false true",
    ]);
    expect(before(`released ${releasedAt}`)).toEqual([`${getAddress(vesting)} ${account}`]);
    expect(before("paid")).toEqual(["11"]);

    const replacing = (to, value, block) => [{ from: account, gas: "0x200000", to, value }, block];
    await client.request({
      method: "anvil_reorg",
      params: [2, [replacing(vesting, "0xd", 0), replacing(router, "0x40", 1), replacing(router, "0x41", 1)]],
    });
    await send(release);
    expect((await check(3))("paid")).toEqual(["13"]);
  });
});
