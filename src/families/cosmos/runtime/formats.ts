// A node's values as CosmJS gives them.

import { createHash } from "node:crypto";
import { flatAttributes } from "../blocks/events.js";
import type { RpcBlockId, RpcCommit, RpcEvent, RpcHeader } from "../blocks/replies.js";
import type { BlockId, Commit, Header, PreciseDate, TxEvent } from "./arguments.js";

/** Not a Buffer, which prints and turns into JSON otherwise. */
export function bytesOf(text: string, encoding: "hex" | "base64"): Uint8Array {
  return new Uint8Array(Buffer.from(text, encoding));
}

export function txHashOf(raw: string): string {
  return createHash("sha256").update(raw, "base64").digest("hex").toUpperCase();
}

function dateOf(text: string): PreciseDate {
  const digits = /\.\d{3}(\d+)Z$/.exec(text)?.[1] ?? "";
  return Object.assign(new Date(text), { nanoseconds: Number(digits.padEnd(6, "0")) });
}

export function blockIdOf({ hash, parts }: RpcBlockId): BlockId {
  return { hash: bytesOf(hash, "hex"), parts: { total: parts.total, hash: bytesOf(parts.hash, "hex") } };
}

export function headerOf(header: RpcHeader): Header {
  const hash = (text: string | undefined): Uint8Array => bytesOf(text ?? "", "hex");
  return {
    version: { block: Number(header.version.block), app: Number(header.version.app ?? 0) },
    chainId: header.chain_id,
    height: Number(header.height),
    time: dateOf(header.time),
    lastBlockId: header.last_block_id?.hash ? blockIdOf(header.last_block_id) : null,
    lastCommitHash: hash(header.last_commit_hash),
    dataHash: hash(header.data_hash),
    validatorsHash: hash(header.validators_hash),
    nextValidatorsHash: hash(header.next_validators_hash),
    consensusHash: hash(header.consensus_hash),
    appHash: hash(header.app_hash),
    lastResultsHash: hash(header.last_results_hash),
    evidenceHash: hash(header.evidence_hash),
    proposerAddress: hash(header.proposer_address),
  };
}

export function commitOf(commit: RpcCommit | null | undefined): Commit | null {
  if (!commit?.block_id.hash) return null;
  return {
    blockId: blockIdOf(commit.block_id),
    height: Number(commit.height),
    round: Number(commit.round),
    signatures: (commit.signatures ?? []).map(({ block_id_flag, validator_address, timestamp, signature }) => ({
      blockIdFlag: block_id_flag,
      validatorAddress: validator_address ? bytesOf(validator_address, "hex") : undefined,
      timestamp: timestamp ? dateOf(timestamp) : undefined,
      signature: signature ? bytesOf(signature, "base64") : undefined,
    })),
  };
}

/** `flat` has keys and values in turn. */
export function eventOf<Text>(type: string, flat: Text[]): TxEvent<Text> {
  const attributes: TxEvent<Text>["attributes"] = [];
  for (let at = 0; at < flat.length; at += 2) attributes.push({ key: flat[at], value: flat[at + 1] });
  return { type, attributes };
}

export function bytesEventOf(type: string, flat: string[]): TxEvent<Uint8Array> {
  return eventOf(
    type,
    flat.map((text) => bytesOf(text, "base64")),
  );
}

export function textEventOf(event: RpcEvent, base64: boolean): TxEvent {
  return eventOf(event.type, flatAttributes(event, base64));
}
