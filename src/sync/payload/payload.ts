// The bytes that cross to the handlers' thread, and that the cache keeps: a JSON index, packed logs, and parts.

import { type LogBlock, readBlocks, sizeOfBlocks, writeBlocks } from "./log-codec.js";

/** What can be read of a block besides the logs that were asked for. `block` has full transactions. */
export type PartKind = "time" | "header" | "block" | "logs" | "transaction" | "receipt" | "call";

export interface PartName {
  kind: PartKind;
  /** A transaction's hash, or a call. Empty for the parts that a block has one of. */
  id: string;
}

export const TIME: PartName = { kind: "time", id: "" };
export const HEADER: PartName = { kind: "header", id: "" };
export const BLOCK: PartName = { kind: "block", id: "" };
export const LOGS: PartName = { kind: "logs", id: "" };

export interface Part extends PartName {
  height: number;
  /** JSON, parsed only if it is read. */
  bytes: Buffer;
}

export interface Payload<Meta> {
  meta: Meta;
  blocks: LogBlock[];
  parts: Part[];
}

type Index<Meta> = [meta: Meta, blockBytes: number, parts: [number, PartKind, string, number][]];

export function partKey({ kind, id }: PartName): string {
  return id ? `${kind} ${id}` : kind;
}

export function makePart(height: number, { kind, id }: PartName, value: unknown): Part {
  return { height, kind, id, bytes: Buffer.from(JSON.stringify(value ?? null)) };
}

export function partValue<Value>(part: Part): Value {
  return JSON.parse(part.bytes.toString());
}

export function sizeOfParts(parts: readonly Part[]): number {
  return parts.reduce((size, part) => size + part.id.length + part.bytes.length, 0);
}

/** The result owns its buffer. */
export function packPayload<Meta>({ meta, blocks, parts }: Payload<Meta>): Buffer {
  const blockBytes = sizeOfBlocks(blocks);
  const index: Index<Meta> = [meta, blockBytes, parts.map((p) => [p.height, p.kind, p.id, p.bytes.length])];
  const text = Buffer.from(JSON.stringify(index));
  let at = 4 + text.length + blockBytes;
  const packed = Buffer.allocUnsafeSlow(parts.reduce((size, part) => size + part.bytes.length, at));
  packed.writeUInt32LE(text.length);
  packed.set(text, 4);
  writeBlocks(blocks, packed, 4 + text.length);
  for (const { bytes } of parts) {
    packed.set(bytes, at);
    at += bytes.length;
  }
  return packed;
}

/** The result points into `packed`, and changes nothing in it. */
export function readPayload<Meta>(packed: Uint8Array): Payload<Meta> {
  const source = Buffer.from(packed.buffer, packed.byteOffset, packed.byteLength);
  let at = 4 + source.readUInt32LE();
  const [meta, blockBytes, listed]: Index<Meta> = JSON.parse(source.toString("utf8", 4, at));
  const take = (size: number): Buffer => {
    at += size;
    return source.subarray(at - size, at);
  };
  const blocks = readBlocks(take(blockBytes));
  return { meta, blocks, parts: listed.map(([height, kind, id, size]) => ({ height, kind, id, bytes: take(size) })) };
}
