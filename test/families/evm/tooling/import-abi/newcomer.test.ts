// From an empty folder to a query, on a real chain, with no code written.
import { spawn } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import {
  type AbiEvent,
  concat,
  createTestClient,
  encodeAbiParameters,
  type Hex,
  http,
  keccak256,
  pad,
  parseAbi,
  publicActions,
  toEventSelector,
  toHex,
  walletActions,
} from "viem";
import { expect, onTestFinished, test } from "vitest";
import { repositoryRoot, runCli, startCli, until, writeFiles } from "../../../../support/cli.js";
import { freePort } from "../../../../support/postgres-server.js";

const require = createRequire(import.meta.url);
const token = require("@openzeppelin/contracts/build/contracts/ERC20PresetFixedSupply.json");
/** A contract that logs its input: two topics, then the data. */
const EMITTER = "0x60118060095f395ff3365f5f376020355f35604036036040a200";

const abi = parseAbi([
  "struct Result { bool ok; bytes proof; }",
  "struct Leg { address to; uint40[] times; Result result; }",
  "event Filled(uint256 indexed id, (address maker, (uint8 v, string note) extra) order, Leg[] legs, int16[2][] grid)",
  "event Filled(string indexed label, uint32, bytes32[])",
  "event Odd(address indexed class, bool delete_, uint8 save, uint8 _chainId, uint8 chain_id, int32 xmin, uint8 $, uint8 or)",
  "function poke(uint256 id, string)",
]);
const [filled, overload, odd] = abi as unknown as AbiEvent[];

async function startAnvil() {
  const port = await freePort();
  const program = require.resolve(
    `@foundry-rs/anvil-${process.platform}-${process.arch === "x64" ? "amd64" : process.arch}/bin/anvil`,
  );
  const anvil = spawn(program, ["--port", String(port), "--silent"], { stdio: "ignore" });
  onTestFinished(() => void anvil.kill("SIGKILL"));
  const url = `http://127.0.0.1:${port}`;
  const client = createTestClient({ mode: "anvil", transport: http(url), pollingInterval: 20 })
    .extend(publicActions)
    .extend(walletActions);
  const [account] = await until(() => client.getAddresses());
  const mined = async (hash: Promise<Hex>) => client.waitForTransactionReceipt({ hash: await hash });
  return { url, client, sender: { account, chain: null }, mined };
}

test("init, import-abi and start store every kind of parameter", async () => {
  const { url, client, sender, mined } = await startAnvil();
  await mined(client.deployContract({ ...sender, ...token, args: ["Coin", "COIN", 1000n, sender.account] }));
  await client.mine({ blocks: 9 });
  const deployed = await mined(client.sendTransaction({ ...sender, data: EMITTER }));
  const to = deployed.contractAddress as Hex;
  const emit = (event: AbiEvent, topic: Hex, values: unknown[]) =>
    mined(
      client.sendTransaction({
        ...sender,
        to,
        data: concat([toEventSelector(event), pad(topic), encodeAbiParameters(event.inputs.slice(1), values)]),
      }),
    );
  const legs = [{ to, times: [2 ** 39], result: { ok: true, proof: "0xbeef" } }];
  await emit(filled, toHex(2n ** 200n), [{ maker: sender.account, extra: { v: 27, note: "a\0b" } }, legs, [[-1, 2]]]);
  await emit(overload, keccak256(toHex("x")), [2 ** 32 - 1, [pad("0x01")]]);
  await emit(odd, to, [true, 1, 2, 3, -(2 ** 31), 4, 5]);
  await mined(client.writeContract({ ...sender, address: to, abi, functionName: "poke", args: [7n, "hi"] }));

  const parent = writeFiles({ "out/Market.json": JSON.stringify({ abi, bytecode: { object: EMITTER } }) });
  const cwd = join(parent, "demo");
  expect(await runCli(["init", "demo", "--endpoint", url], { cwd: parent })).toMatchObject({ status: 0 });
  const imported = await runCli(
    ["codegen:import-abi", "--abiPath", "../out/Market.json", "--address", to, "--functions=*"],
    { cwd },
  );
  expect(imported).toMatchObject({
    status: 0,
    output: expect.stringContaining(`first block is ${deployed.blockNumber}.`),
  });
  expect(readFileSync(join(cwd, "project.yaml"), "utf8")).toContain(`startBlock: ${deployed.blockNumber}\n`);

  const port = await freePort();
  const running = startCli(["start", "--port", String(port)], { cwd });
  onTestFinished(async () => void (await running.stop()));
  const query = `{
    transfers { nodes { value chainId } }
    marketFilleds { nodes { idArg orderMaker orderExtraV orderExtraNote legs grid } }
    marketFilled2s { nodes { labelHash arg1 arg2 } }
    marketOdds { nodes { class delete saveArg chainIdArg chainIdArg2 xminArg arg orArg } }
    marketPokeCalls { nodes { idArg arg1 caller succeeded } }
  }`;
  const data = await until(async () => {
    const init = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify({ query }) };
    const answer = await (await fetch(`http://127.0.0.1:${port}`, init)).json();
    if (answer.data?.marketPokeCalls.nodes.length) return answer.data;
    throw new Error(JSON.stringify(answer) + running.output());
  }).catch((cause) => Promise.reject(new Error(running.output(), { cause })));
  const account = sender.account.toLowerCase();
  expect(data).toMatchObject({
    transfers: { nodes: [{ value: "1000", chainId: "31337" }] },
    marketFilleds: {
      nodes: [
        {
          idArg: String(2n ** 200n),
          orderMaker: account,
          orderExtraV: 27,
          orderExtraNote: "a\ufffdb",
          legs: [{ to, times: [expect.stringMatching(`^${2 ** 39}`)], result: { ok: true, proof: "0xbeef" } }],
          grid: [{ items: [-1, 2] }],
        },
      ],
    },
    marketFilled2s: {
      nodes: [
        { labelHash: expect.stringContaining(keccak256(toHex("x")).slice(2)), arg1: "4294967295", arg2: [pad("0x01")] },
      ],
    },
    marketOdds: {
      nodes: [
        { class: to, delete: true, saveArg: 1, chainIdArg: 2, chainIdArg2: 3, xminArg: -(2 ** 31), arg: 4, orArg: 5 },
      ],
    },
    marketPokeCalls: { nodes: [{ idArg: "7", arg1: "hi", caller: account, succeeded: true }] },
  });

  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(join(repositoryRoot, "node_modules/typescript"), join(cwd, "node_modules/typescript"));
  expect(await runCli(["build"], { cwd })).toMatchObject({
    status: 0,
    output: expect.stringContaining("Types checked"),
  });
});
