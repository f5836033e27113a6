// The replies that a node of CometBFT 0.38 would give for a block that a test describes.

import { createHash } from "node:crypto";
import { TxBody, TxRaw } from "cosmjs-types/cosmos/tx/v1beta1/tx.js";
import type { RpcBlock, RpcBlockId, RpcEvent, RpcResults, RpcTxResult } from "../../blocks/replies.js";
import type { Any, Registry } from "../../runtime/arguments.js";
import { HOLDS_JSON } from "../../runtime/decoder.js";
import type { CosmosBlockSpec, CosmosEventSpec, CosmosMessageSpec, CosmosTransactionSpec } from "./specs.js";

type Place = { chainId: string; height: number; time: Date };

export function makeUpBlock(
  place: Place,
  { transactions = [], events = [] }: CosmosBlockSpec,
  registry: Registry,
): [RpcBlock, RpcResults] {
  const { chainId, height, time } = place;
  const hashOf = (name: string | number): string =>
    createHash("sha256").update(`${chainId} ${name}`).digest("hex").toUpperCase();
  const idOf = (at: number): RpcBlockId => ({ hash: hashOf(at), parts: { total: 1, hash: hashOf(at) } });
  const filler = hashOf("filler");
  const header = {
    version: { block: "11" },
    chain_id: chainId,
    height: String(height),
    time: time.toISOString(),
    last_block_id: idOf(height - 1),
    last_commit_hash: filler,
    data_hash: filler,
    validators_hash: filler,
    next_validators_hash: filler,
    consensus_hash: filler,
    app_hash: filler,
    last_results_hash: filler,
    evidence_hash: filler,
    proposer_address: filler.slice(0, 40),
  };
  // The signature gives equal transactions different hashes.
  const txs = transactions.map(({ messages, memo = "" }, at) => {
    const body = TxBody.fromPartial({ messages: messages.map((message) => encode(message, registry)), memo });
    const signatures = [Buffer.from(hashOf(`${height} ${at}`), "hex")];
    const tx = TxRaw.fromPartial({ bodyBytes: TxBody.encode(body).finish(), signatures });
    return Buffer.from(TxRaw.encode(tx).finish()).toString("base64");
  });
  return [
    { block_id: idOf(height), block: { header, data: { txs } } },
    {
      height: String(height),
      txs_results: transactions.map(resultOf),
      finalize_block_events: events.map((event) => eventOf(event)),
    },
  ];
}

function encode({ type: typeUrl, value = {} }: CosmosMessageSpec, registry: Registry): Any {
  if (value instanceof Uint8Array) return { typeUrl, value };
  const isJson = HOLDS_JSON.test(typeUrl) && "msg" in value && !(value.msg instanceof Uint8Array);
  return registry.encodeAsAny({
    typeUrl,
    value: isJson ? { ...value, msg: Buffer.from(JSON.stringify(value.msg)) } : value,
  });
}

function eventOf({ type, attributes = [] }: CosmosEventSpec, ...more: [string, string][]): RpcEvent {
  const pairs = [...(Array.isArray(attributes) ? attributes : Object.entries(attributes)), ...more];
  return { type, attributes: pairs.map(([key, value]) => ({ key, value: String(value) })) };
}

function resultOf({ messages, code = 0, events = [] }: CosmosTransactionSpec): RpcTxResult {
  const ofMessages = (code === 0 ? messages : []).flatMap((message, at) =>
    (message.events ?? []).map((event) => eventOf(event, ["msg_index", String(at)])),
  );
  return { code, codespace: "", log: "", events: [...events.map((event) => eventOf(event)), ...ofMessages] };
}
