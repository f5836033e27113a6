// Start here. Every block is final, so the engine reads all of them by range: see `ranges.ts`.

import type { BlockPlace, Header, PartName } from "../../../chain/blocks.js";
import type { FamilySync, FetchedParts, HeaderSource } from "../../../chain/sync.js";
import type { Ask } from "../../../rpc/dialect.js";
import { RpcError } from "../../../rpc/error.js";
import type { RequestOptions } from "../../../rpc/types.js";
import { headOf } from "../blocks/items.js";
import { BLOCK_PART, RESULTS_PART, refOf } from "../blocks/model.js";
import { engineHash, type RpcBlock, type RpcStatus } from "../blocks/replies.js";
import { type Filter, Selection } from "../blocks/selection.js";
import type { CosmosManifest } from "../manifest/types.js";
import { Calls } from "./calls.js";
import { dialect, STATUS } from "./dialect.js";
import { CometNode } from "./node.js";
import { Ranges } from "./ranges.js";
import { partOf, readBlock } from "./scanner.js";

export const sync: FamilySync<CosmosManifest, Filter> = {
  dialect,
  finalityDepth: () => 0,
  connect(rpc, { network }) {
    const node = new CometNode(rpc);
    const ranges = new Ranges(rpc, node, network?.txSearch ?? true);
    return {
      headers,
      blocks: { read: (filter, place, options) => readBlock(node, new Selection(filter), place, options) },
      parts: {
        read: (place, wanted, options) => readParts(node, place, wanted, options),
        usualBytes: { [BLOCK_PART.kind]: 50_000, [RESULTS_PART.kind]: 200_000 },
      },
      calls: new Calls(rpc),
      ranges,
      evidence: ranges.evidence,
    };
  },
};

async function latest(ask: Ask): Promise<Header | undefined> {
  const newest = (await ask<Partial<RpcStatus> | null>(STATUS.method, STATUS.params))?.sync_info;
  if (!newest?.latest_block_hash) return undefined;
  const { latest_block_height: height, latest_block_hash: hash, latest_block_time: time } = newest;
  return { height: Number(height), hash: engineHash(hash), timeMs: Date.parse(time), parentHash: "" };
}

async function byHeight(ask: Ask, height: number): Promise<Header | undefined> {
  if (height < 1) return undefined;
  const reply = await ask<RpcBlock | null>("block", { height: String(height) }).catch((error) => {
    if (!(error instanceof RpcError) || error.meaning !== "block-not-yet-known") throw error;
  });
  if (Number(reply?.block?.header?.height) !== height || !reply) return undefined;
  return { ...refOf(headOf(reply)), parentHash: engineHash(reply.block.header.last_block_id.hash) };
}

const headers: HeaderSource = {
  latest,
  byHeight,
  async byHash(ask, { height, hash }) {
    const header = await byHeight(ask, height);
    return header?.hash === hash ? header : undefined;
  },
};

async function readParts(
  node: CometNode,
  place: BlockPlace,
  wanted: PartName[],
  options: RequestOptions,
): Promise<FetchedParts> {
  const { height } = place;
  const wants = (name: PartName): boolean => wanted.some(({ kind }) => kind === name.kind);
  const { ref, txCount, parts } = await node.block(place, options, (reply) => ({
    ref: refOf(headOf(reply)),
    txCount: reply.block.data.txs?.length ?? 0,
    parts: wants(BLOCK_PART) ? [partOf(BLOCK_PART, height, reply)] : [],
  }));
  if (wants(RESULTS_PART))
    parts.push(await node.results(height, txCount, options, (reply) => partOf(RESULTS_PART, height, reply)));
  return { block: ref, parts };
}
