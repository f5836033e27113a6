// A packed block holds its header, the selected items and their transactions. All else is in two parts, which are the
// node's own replies and are fetched only for handlers that read them.

import type { BlockRef, PackedBlock, PartName } from "../../../chain/blocks.js";
import type { DataModel } from "../../../chain/model.js";
import type { CosmosSource } from "../manifest/types.js";
import type { Head, Item, ItemEvent, Tx } from "./items.js";
import { engineHash } from "./replies.js";
import { covers, type Filter, Selection, selectorOf, unite } from "./selection.js";

export const BLOCK_PART: PartName = { kind: "block", id: "" };
export const RESULTS_PART: PartName = { kind: "results", id: "" };

type PackedItem = [kind: Item["kind"], position: number, tx: number, message: number, event?: ItemEvent];

const NO_BYTES = Buffer.alloc(0);

export function refOf({ block_id, header }: Head): Required<BlockRef> {
  return { height: Number(header.height), hash: engineHash(block_id.hash), timeMs: Date.parse(header.time) };
}

export function pack<Block extends BlockRef>(block: Block, items: readonly Item[]): Block & PackedBlock {
  if (items.length === 0) return { ...block, count: 0, bytes: NO_BYTES };
  const txs: Tx[] = [];
  const packed = items.map(({ kind, position, tx, message, event }): PackedItem => {
    if (tx && tx.idx !== txs.at(-1)?.idx) txs.push(tx);
    const at = tx ? txs.length - 1 : -1;
    return event ? [kind, position, at, message, event] : [kind, position, at, message];
  });
  const { block_id, header } = items[0].head;
  return { ...block, count: items.length, bytes: Buffer.from(JSON.stringify([{ block_id, header }, txs, packed])) };
}

function unpack({ count, bytes }: PackedBlock): Item[] {
  if (count === 0) return [];
  const [head, txs, packed] = JSON.parse(bytes.toString()) as [Head, Tx[], PackedItem[]];
  return packed.map(([kind, position, at, message, event]) => {
    return { kind, position, head, tx: at < 0 ? undefined : txs[at], message, event };
  });
}

export function messageTypeOf({ tx, message }: Item): string | undefined {
  return message < 0 ? undefined : tx?.types[message];
}

function testOf(filter: Filter): (item: Item) => boolean {
  const selection = new Selection(filter);
  return (item) =>
    item.kind === "block"
      ? selection.takesBlock(Number(item.head.header.height))
      : selection.takes(item.kind, !item.tx?.code, messageTypeOf(item), item.event?.type);
}

const testsByHandler = new WeakMap<object, (item: Item) => boolean>();

export const model: DataModel<CosmosSource, Filter, Item> = {
  filtersOf: ({ handlers }) => (handlers.length > 0 ? [unite([handlers.map(selectorOf)])] : []),
  unite,
  subtract(wanted, held) {
    const rest = wanted.filter((narrow) => !held.some((wide) => covers(wide, narrow)));
    return rest.length === 0 ? [] : [rest.length === wanted.length ? wanted : rest];
  },
  // A block is an item like any other, since its header comes with whatever else is read of it.
  heightsOf: () => undefined,
  unpack,
  matches(handler, item) {
    const test = testsByHandler.get(handler) ?? testOf([selectorOf(handler)]);
    testsByHandler.set(handler, test);
    return test(item);
  },
  items: {
    pack,
    selectorOf: testOf,
    merge(kept, added) {
      const positions = new Set(kept.map(({ position }) => position));
      return [...kept, ...added.filter(({ position }) => !positions.has(position))].sort(
        (a, b) => a.position - b.position,
      );
    },
    positionOf: ({ position }) => position,
    combine: (filters) => (filters.length > 1 ? [unite(filters)] : [...filters]),
  },
};
