// The bytes that cross to the handlers' thread, and that the cache keeps: a JSON index, packed blocks, and parts.

import type { HeldPart, PackedBlock, Part, PartName } from "../../chain/blocks.js";
import type { DataModel } from "../../chain/model.js";
import { readBlocks, sizeOfBlocks, writeBlocks } from "./blocks.js";

export const TIME: PartName = { kind: "time", id: "" };

export interface Payload<Meta> {
  meta: Meta;
  blocks: PackedBlock[];
  parts: Part[];
}

type Index<Meta> = [meta: Meta, blockBytes: number, parts: [number, string, string, number][]];

/** Finds a part, or the wider one that holds it. */
export function findPart<Found>(
  { widerKinds }: DataModel,
  name: PartName,
  find: (name: PartName) => Found | undefined,
): Found | undefined {
  const wider = widerKinds?.[name.kind];
  return find(name) ?? (wider === undefined ? undefined : find({ kind: wider, id: "" }));
}

export class ParsedPart implements HeldPart {
  readonly height: number;
  readonly kind: string;
  readonly id: string;
  readonly bytes: Buffer;
  #value: unknown;

  constructor({ height, kind, id, bytes }: Part) {
    this.height = height;
    this.kind = kind;
    this.id = id;
    this.bytes = bytes;
  }

  json<Value>(): Value {
    this.#value ??= partValue(this);
    return this.#value as Value;
  }

  release(): void {
    this.#value = undefined;
  }
}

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

/** With the parts that they have brought along. */
export function memoryOfBlocks(blocks: readonly PackedBlock[]): number {
  return blocks.reduce((size, { parts }) => size + (parts ? sizeOfParts(parts) : 0), sizeOfBlocks(blocks));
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
