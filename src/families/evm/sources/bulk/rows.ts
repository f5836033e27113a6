// Turns a bulk service's rows into what RPC would have given.

import type { BlockRef, PackedBlock, Part, PartName } from "../../../../chain/blocks.js";
import { toQuantity } from "../../../../common/quantity.js";
import { makePart } from "../../../../sync/payload/payload.js";
import { fieldsOf, HEADER_FIELDS, HEADER_GROUP, isTransactionGroup } from "../../sync/field-groups.js";
import { packLogs } from "../../sync/log-codec.js";
import type { RpcLog } from "../../sync/types.js";
import { cleanLogs } from "../logs/clean.js";
import type { BulkBlock, BulkQuery, Row } from "./types.js";

const ADDRESS = /^0x[\da-f]{40}$/i;
const HASH = /^0x[\da-f]{64}$/i;
/** A missing `to` may be a creation or a loss, which RPC can tell. */
const HEX_FIELDS: Partial<Record<string, RegExp>> = {
  from: ADDRESS,
  to: ADDRESS,
  miner: ADDRESS,
  parentHash: HASH,
  input: /^0x/,
};
const FEE_CAPS = ["maxFeePerGas", "maxPriorityFeePerGas"];
const TYPES_WITH_FEE_CAPS = [2, 3, 4];

function numberOf(value: unknown): number {
  return value === "0x" ? 0 : Number(value ?? Number.NaN);
}

export function refOfBlock({ header }: BulkBlock): BlockRef {
  const [height, seconds] = [numberOf(header.number), numberOf(header.timestamp)];
  const hash = String(header.hash).toLowerCase();
  if (!Number.isSafeInteger(height + seconds) || !HASH.test(hash))
    throw new Error("it sent a block without a number, a hash or a time");
  return { height, hash, timeMs: seconds * 1000 };
}

/** Undefined if the block has no log. */
export function packBulkLogs(block: BulkBlock, isWanted: (log: RpcLog) => boolean): PackedBlock | undefined {
  const { height, hash, timeMs } = refOfBlock(block);
  const blockNumber = toQuantity(height);
  const logs = block.logs.map(({ address, topics, data, transactionHash, transactionIndex, logIndex }) => {
    if (typeof transactionHash !== "string") throw new Error("it sent a log without its transaction's hash");
    const place = { transactionIndex: numberOf(transactionIndex), logIndex: numberOf(logIndex) };
    if (!Number.isSafeInteger(place.transactionIndex + place.logIndex))
      throw new Error("it sent a log without its place in the block");
    return { address, topics, data, transactionHash, blockNumber, blockHash: hash, ...place };
  });
  const cleaned = cleanLogs(logs, height, height);
  if (typeof cleaned === "string") throw new Error(cleaned);
  const [packed] = packLogs(cleaned.logs.filter(isWanted));
  if (!packed && logs.length > 0) throw new Error("it sent logs without the address or topics that were asked for");
  return packed && { ...packed, timeMs };
}

export function fieldsFor(kinds: readonly string[]): Pick<BulkQuery, "headerFields" | "transactionFields"> {
  return {
    headerFields: kinds.includes(HEADER_GROUP.kind) ? HEADER_FIELDS : [],
    transactionFields: kinds.filter(isTransactionGroup).flatMap((kind) => fieldsOf(kind) ?? []),
  };
}

/** Undefined for a JSON number that has lost digits, and for what is no number. */
function quantityOf(value: unknown): string | undefined {
  if (typeof value === "number") return Number.isSafeInteger(value) ? toQuantity(value) : undefined;
  if (value === "0x") return "0x0";
  return typeof value === "string" && /^(0x[\da-f]+|\d+)$/i.test(value) ? toQuantity(BigInt(value)) : undefined;
}

function mayLack({ type }: Row, field: string): boolean {
  return field === "baseFeePerGas" || (FEE_CAPS.includes(field) && !TYPES_WITH_FEE_CAPS.includes(numberOf(type)));
}

/** None if a field is missing or malformed, which leaves the part to RPC. */
function partOf(height: number, name: PartName, row: Row): Part[] {
  const group: Row = {};
  for (const field of fieldsOf(name.kind) ?? []) {
    const value = row[field] ?? undefined;
    if (value === undefined && mayLack(row, field)) continue;
    const form = HEX_FIELDS[field];
    const isHex = typeof value === "string" && form?.test(value);
    group[field] = form ? (isHex ? value.toLowerCase() : undefined) : quantityOf(value);
    if (group[field] === undefined) return [];
  }
  return [makePart(height, name, group)];
}

export function partsOf({ header, transactions }: BulkBlock, kinds: readonly string[]): Part[] {
  const height = numberOf(header.number);
  return kinds.flatMap((kind) => {
    if (kind === HEADER_GROUP.kind) return partOf(height, HEADER_GROUP, header);
    if (!isTransactionGroup(kind)) return [];
    return transactions.flatMap((row) => partOf(height, { kind, id: String(row.hash).toLowerCase() }, row));
  });
}
