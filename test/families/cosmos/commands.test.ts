// Cosmos projects through the built command.
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { MsgSend } from "cosmjs-types/cosmos/bank/v1beta1/tx.js";
import { expect, onTestFinished, test } from "vitest";
import { TestChain, TOKEN } from "../../support/chain.js";
import { repositoryRoot, runCli, startCli, until, writeFiles } from "../../support/cli.js";
import { createDatabase, hasPostgres } from "../../support/database.js";
import { freePort } from "../../support/postgres-server.js";
import { serveChain } from "../../support/rpc-server.js";
import { createProject } from "../../tooling/codegen/project.js";
import { bytesOf, hashOf, serveComet } from "./node.js";
import { handler, projectFiles, SEND, SWAP, source } from "./project.js";

async function pass(cwd: string, ...args: string[]) {
  const { status, output } = await runCli(args, { cwd });
  expect(status, output).toBe(0);
  return output;
}

async function served(serving) {
  const server = await serving;
  onTestFinished(() => server.close());
  return server;
}

async function index(cwd: string, ...args: string[]) {
  const [database, port] = [await createDatabase(), await freePort()];
  const running = startCli([...args, `--port=${port}`, "--db-schema=app"], { cwd, env: database.env });
  onTestFinished(() => running.stop().then(database.drop));
  const when = (check) => until(check).catch((error) => Promise.reject(new Error(running.output(), { cause: error })));
  return { database, port, when };
}

const packet = (type: string, sequence: number) => [
  type,
  Object.fromEntries(
    Object.entries({
      ...{ sequence: String(sequence), data_hex: Buffer.from(`{"n":"${sequence}\0"}`).toString("hex") },
      ...{ src_port: "transfer", src_channel: "channel-0", dst_port: "transfer", dst_channel: "channel-9" },
      ...{ timeout_height: "0-0", timeout_timestamp: "99" },
    }).map(([key, value]) => [`packet_${key}`, value]),
  ),
];
const relaying = (...events) => ({ txs: [{ messages: [{ typeUrl: "/ibc.Msg", value: new Uint8Array(), events }] }] });

test.skipIf(!hasPostgres)(
  "init makes a project that matches IBC packets across two zones, and follows them",
  async () => {
    const chains = [1, 2].map((chainId) => new TestChain({ chainId, head: 30 }));
    const sending = (height) => (height === 10 ? relaying(packet("send_packet", 1), packet("send_packet", 2)) : {});
    const receipts = { 12: 1, 14: 1, 31: 2 };
    const receiving = (height) => (receipts[height] ? relaying(packet("recv_packet", receipts[height])) : {});
    const one = await served(serveComet(chains[0], sending, { version: "0.34", maxBatch: 10 }));
    const two = await served(serveComet(chains[1], receiving));
    const folder = writeFiles({});
    await pass(
      folder,
      "init",
      "-y",
      "--endpoint",
      one.url,
      "--endpoint",
      two.wsUrl,
      "--start-block=-25",
      "--start-block=5",
    );
    expect(readFileSync(join(folder, "project-zone-1.yaml"), "utf8")).toContain("startBlock: 5\n");

    const { port, when } = await index(folder, "start");
    async function packets() {
      const query = "{ packets(orderBy: SEQUENCE_ASC) { nodes { sequence sentOn receivedOn receivedAt } } }";
      const headers = { "content-type": "application/json" };
      const reply = await fetch(`http://127.0.0.1:${port}/`, {
        method: "POST",
        headers,
        body: JSON.stringify({ query }),
      });
      return (await reply.json()).data.packets.nodes;
    }
    const matched = (count) =>
      when(async () => (await packets()).filter((row) => row.sentOn && row.receivedOn).length === count);
    await matched(1);
    chains[1].mine();
    await matched(2);
    const row = (sequence, height) => ({
      sequence,
      sentOn: "zone-1",
      receivedOn: "zone-2",
      receivedAt: new Date(chains[1].time(height) * 1000).toISOString(),
    });
    expect(await packets()).toEqual([row("1", 12), row("2", 31)]);
  },
);

const SENDING = {
  messages: [
    {
      typeUrl: SEND,
      value: MsgSend.encode(MsgSend.fromPartial({ toAddress: "ann" })).finish(),
      events: [["paid", { to: "ann" }]],
    },
  ],
};
const everyTenth = (height: number) => ({ txs: height % 10 === 0 ? [SENDING] : [] });

const READING = `
import { Note } from "./types";
export async function handleSend({ block, tx, msg }: any) {
  const facts = [
    (await api.getBalance(msg.decodedMsg.toAddress, "stake")).amount,
    (await unsafeApi.getBalance("ann", "stake")).amount,
    (await api.validators()).length,
    (await api.searchTx()).map(({ hash, events }) => hash + events[1].attributes[0].value),
    (await api.getTx(tx.hash))?.events[1].attributes[0].value,
    (await api.getBlock()).header.height,
    await api.getBlock(block.header.height + 1).catch(() => "refused"),
    await api.getContract("none").catch(() => "no module"),
    Buffer.from(tx.tx.events[1].attributes[0].value),
    (await (unsafeApi as any).blockResults(10)).results[0].events[1].attributes[0].value,
    block.header.time.nanoseconds,
  ];
  await Note.create({ id: chainId + " " + block.header.height, text: facts.join(" ") }).save();
}
export async function handleLog(log: any) {
  await Note.create({ id: chainId + " " + log.blockNumber, text: typeof (api as any).getCode }).save();
}`;

test.skipIf(!hasPostgres)("Cosmos and EVM chains run in one process, each with its own api", async () => {
  const zone = await served(serveComet(new TestChain({ head: 40 }), everyTenth, { version: "0.34", validators: 60 }));
  const evm = await served(serveChain(new TestChain({ head: 100 })));
  const onLog = { kind: "ethereum/LogHandler", handler: "handleLog" };
  const folder = writeFiles({
    ...projectFiles(READING, {
      network: { endpoint: zone.url },
      dataSources: [source([handler("Message", "handleSend", { type: SEND })], { endBlock: 20 })],
    }),
    "evm.yaml": JSON.stringify({
      specVersion: "1.0.0",
      schema: { file: "./schema.graphql" },
      network: { chainId: "1", endpoint: evm.url },
      dataSources: [
        { ...source([onLog]), kind: "ethereum/Runtime", options: { address: TOKEN }, startBlock: 3, endBlock: 3 },
      ],
    }),
    "multichain.yaml": JSON.stringify({ specVersion: "1.0.0", projects: ["project.yaml", "evm.yaml"] }),
  });
  const { database, when } = await index(folder, "start", "-f=multichain.yaml");
  const notes = () => database.rows("select id, text from app.notes order by id");
  await when(async () => (await notes()).length === 3);
  const note = (height) => ({
    id: `zone-1 ${height}`,
    text: `${height} 40 60 ${hashOf(bytesOf(SENDING))}ann ann ${height} refused no module ann ann 123`,
  });
  expect(await notes()).toEqual([{ id: "1 3", text: "function" }, note(10), note(20)]);
});

const variant = (key: string, properties: object, required: string[]) => ({
  type: "object",
  required: [key],
  properties: { [key]: { type: "object", properties, required } },
});
const CONTRACT = {
  instantiate: { title: "InstantiateMsg", type: "object", properties: { admin: { type: ["string", "null"] } } },
  execute: {
    title: "ExecuteMsg",
    oneOf: [
      variant("send_to", { new_owner: { type: "string" }, amount: { $ref: "#/definitions/Uint128" } }, ["amount"]),
      { type: "string", enum: ["stop"] },
    ],
    definitions: { Uint128: { description: "Ends a comment: */", type: "string" } },
  },
  query: { title: "QueryMsg", oneOf: [variant("all_owners", { start_after: { type: "string" } }, [])] },
  responses: { all_owners: { title: "Array_of_String", type: "array", items: { type: "string" } } },
};

const TYPED = `
import type { CosmosEvent } from "@subql/types-cosmos";
import { Note } from "./types";
import type { dex } from "./types/CosmosMessageTypes";
import type { TokenExecuteMsg } from "./types/cosmwasm-interface-wrappers/TokenMsgWrapper";
import { TokenQueryClient } from "./types/cosmwasm-interfaces/Token.client";
import { TokenMsgComposer } from "./types/cosmwasm-interfaces/Token.message-composer";
import type { MsgSend, MsgSendSDKType } from "./types/proto-interfaces/cosmos/bank/v1beta1/tx";
import { VoteOption, voteOptionFromJSON, voteOptionToJSON } from "./types/proto-interfaces/cosmos/gov/v1beta1/gov";
import { MsgSwap_Side } from "./types/proto-interfaces/dex/v1/tx";

export async function handleSwap({ msg: { decodedMsg } }: dex.v1.tx.MsgSwapMessage) {
  const typed: [bigint, number, Date | undefined, boolean] = [decodedMsg.firstRoute.poolId, decodedMsg.limits.a, decodedMsg.until, decodedMsg.side === MsgSwap_Side.SIDE_SELL];
  const owners: string[] = await new TokenQueryClient(api, "token").allOwners({ startAfter: "a" });
  return [typed, owners];
}
export const callOf = ({ msg }: TokenExecuteMsg): string => (msg.decodedMsg.msg === "stop" ? "" : msg.decodedMsg.msg.send_to.amount);
export const sdkOf = (send: MsgSend): MsgSendSDKType => ({ from_address: send.fromAddress, to_address: send.toAddress, amount: send.amount });
export async function handlePaid({ tx, msg }: CosmosEvent) {
  const composed = Buffer.from(new TokenMsgComposer("me", "token").sendTo({ newOwner: "ann", amount: "1" }).value.msg);
  const votes = [voteOptionToJSON(VoteOption.VOTE_OPTION_NO), voteOptionFromJSON("VOTE_OPTION_YES"), voteOptionFromJSON(99)];
  const { toAddress } = registry.decode(tx.decodedTx.body.messages[msg?.idx ?? 0]);
  await Note.create({ id: toAddress, text: [composed, ...votes, (await api.getBalance("ann", "stake")).amount].join(" ") }).save();
}`;

const CASE = `
import { subqlTest } from "@subql/testing";
import { Note } from "../types";
const text = '{"send_to":{"new_owner":"ann","amount":"1"}} VOTE_OPTION_NO 1 -1 20';
subqlTest("a real block", 20, [], [Note.create({ id: "ann", text })], "handlePaid");`;

test("generated code passes a strict check, and test, publish and multi-chain:add know the family", async () => {
  const zone = await served(serveComet(new TestChain({ head: 40 }), everyTenth));
  const handlers = [handler("Message", "handleSwap", { type: SWAP }), handler("Event", "handlePaid", { type: "paid" })];
  const folder = writeFiles({
    ...projectFiles(TYPED, {
      network: { endpoint: zone.url },
      dataSources: [source(handlers, { assets: { token: { file: "./token.json" } } })],
    }),
    "token.json": JSON.stringify(CONTRACT),
    "src/test/paid.test.ts": CASE,
    "tsconfig.json": JSON.stringify({ compilerOptions: { strict: true }, include: ["src"] }),
    "node_modules/.keep": "",
  });
  symlinkSync(join(repositoryRoot, "node_modules/typescript"), join(folder, "node_modules/typescript"));
  await pass(folder, "codegen");
  expect(await pass(folder, "build")).toMatch(/^Built .* Types checked\.\n$/);
  expect(await pass(folder, "test")).toContain("a real block");

  writeFiles({ "src/index.ts": `${TYPED}\nexport const wrong: number = "text";` }, folder);
  expect(await pass(folder, "publish")).toMatch(/built all the same[\s\S]*error TS2322/);
  const published = readFileSync(join(folder, "deployment.car"), "utf8");
  expect([
    published.includes("message Route {"),
    /routes:\s+file: ipfs:\/\//.test(published),
    published.includes(zone.url),
  ]).toEqual([true, true, false]);

  await pass(folder, "multi-chain:add", "-c", "project-osmosis.yaml");
  expect(readFileSync(join(folder, "project-osmosis.yaml"), "utf8")).toMatch(
    /chainId: "?osmosis-1[\s\S]*route\.proto[\s\S]*cosmos\/Runtime/,
  );
});

test("an EVM project loads none of the Cosmos libraries", async () => {
  const { folder } = createProject();
  const env = { NODE_DEBUG: "esm,module" };
  const loaded = async (cwd: string) => (await runCli(["codegen"], { cwd, env })).output;
  const libraries = /node_modules\/(@cosmjs|cosmjs-types|protobufjs)\//;
  expect(await loaded(writeFiles(projectFiles("", { dataSources: [source([])] })))).toMatch(libraries);
  expect(await loaded(folder)).not.toMatch(libraries);
});
