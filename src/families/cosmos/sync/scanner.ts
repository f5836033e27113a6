// Reads blocks with no index. A call is left out only where the block's own data shows that it cannot match.

import type { BlockPlace, HeightRange, PackedBlock, Part, PartName } from "../../../chain/blocks.js";
import type { RequestOptions } from "../../../rpc/types.js";
import { type Envelope, openEnvelope } from "../blocks/envelope.js";
import { eventListsOf } from "../blocks/events.js";
import { blockItem, type Head, headOf, type Item, itemsOf } from "../blocks/items.js";
import { BLOCK_PART, pack, RESULTS_PART, refOf } from "../blocks/model.js";
import type { RpcBlock, RpcBlockMeta, RpcResults } from "../blocks/replies.js";
import type { Selection } from "../blocks/selection.js";
import { type CometNode, METAS_PER_CALL } from "./node.js";

export interface ScanOptions extends RequestOptions {
  /** The kinds of part to bring along, where their replies are in hand anyway. */
  partKinds?: readonly string[];
}

export interface Scan {
  /** Those in which something is selected. */
  blocks: PackedBlock[];
  /** How many blocks took calls of their own. */
  opened: number;
}

export function partOf(name: PartName, height: number, reply: RpcBlock | RpcResults): Part {
  return { ...name, height, bytes: Buffer.from(JSON.stringify(reply)) };
}

export async function scanRange(
  node: CometNode,
  selection: Selection,
  range: HeightRange,
  options: ScanOptions,
): Promise<Scan> {
  let opened = 0;
  async function scanWindow(from: number): Promise<PackedBlock[]> {
    const all = Array.from({ length: Math.min(METAS_PER_CALL, range.to - from + 1) }, (_, at) => from + at);
    const heights = selection.takesOnlyBlocks ? all.filter((height) => selection.takesBlock(height)) : all;
    const metas = heights.length > 1 ? await node.metas({ from, to: from + all.length - 1 }, options) : undefined;
    const reads = heights.map((height) => {
      const meta = metas?.get(height);
      if (!meta || needsMore(selection, meta)) opened++;
      return readBlock(node, selection, { height }, options, meta);
    });
    return (await Promise.all(reads)).filter(({ count }) => count > 0);
  }
  const windows: Promise<PackedBlock[]>[] = [];
  for (let { from } = range; from <= range.to; from += METAS_PER_CALL) windows.push(scanWindow(from));
  const blocks = (await Promise.all(windows)).flat();
  return { blocks, opened };
}

function needsMore(selection: Selection, { num_txs }: RpcBlockMeta): boolean {
  return selection.takesBlockEvents || (Number(num_txs) > 0 && !selection.takesOnlyBlocks);
}

export async function readBlock(
  node: CometNode,
  selection: Selection,
  place: BlockPlace,
  options: ScanOptions,
  meta?: RpcBlockMeta,
): Promise<PackedBlock> {
  const { height } = place;
  const parts: Part[] = [];
  function keep(name: PartName, reply: RpcBlock | RpcResults): void {
    if (options.partKinds?.includes(name.kind)) parts.push(partOf(name, height, reply));
  }
  function packed(head: Head, items: Item[] = selection.takesBlock(height) ? [blockItem(head)] : []): PackedBlock {
    return pack({ ...refOf(head), ...(items.length > 0 && parts.length > 0 && { parts }) }, items);
  }
  function readBody(hash: string | undefined): Promise<{ head: Head; envelopes: Envelope[] }> {
    function open(reply: RpcBlock): { head: Head; envelopes: Envelope[] } {
      keep(BLOCK_PART, reply);
      return { head: headOf(reply), envelopes: (reply.block.data.txs ?? []).map(openEnvelope) };
    }
    return node.block({ height, hash }, options, open, meta && Number(meta.num_txs));
  }
  function readResults<Used>(txCount: number, use: (reply: RpcResults) => Used): Promise<Used> {
    return node.results(height, txCount, options, (reply) => {
      keep(RESULTS_PART, reply);
      return use(reply);
    });
  }

  if (meta && !needsMore(selection, meta)) return packed(meta);
  const { messageTypes, eventTypes } = selection;
  if (meta && !messageTypes && (eventTypes || Number(meta.num_txs) === 0)) {
    const results = await readResults(Number(meta.num_txs), (reply) =>
      !eventTypes || mentions(reply, eventTypes) ? reply : undefined,
    );
    if (!results) return packed(meta);
    const envelopes = results.txs_results?.length ? (await readBody(refOf(meta).hash)).envelopes : [];
    return packed(meta, itemsOf(meta, envelopes, results, selection));
  }
  const { head, envelopes } = await readBody(meta ? refOf(meta).hash : place.hash);
  const mayMatch = messageTypes
    ? envelopes.some(({ types }) => types?.some((type) => messageTypes.has(type)))
    : envelopes.length > 0 || selection.takesBlockEvents;
  return mayMatch
    ? readResults(envelopes.length, (results) => packed(head, itemsOf(head, envelopes, results, selection)))
    : packed(head);
}

/** A node may leave out of `events` what its `log` has. There, Go's JSON writes only some types as they are. */
function mentions(results: RpcResults, types: ReadonlySet<string>): boolean {
  if (eventListsOf(results).some((events) => events?.some(({ type }) => types.has(type)))) return true;
  const inLog = (log: string): boolean => [...types].some((type) => /[^\w.-]/.test(type) || log.includes(`"${type}"`));
  return (results.txs_results ?? []).some(({ log }) => log && inLog(log));
}
