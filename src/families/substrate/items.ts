// The events and calls that a filter has selected in a block, and their form in the cache and between threads.

import type { Selector } from "./manifest/types.js";
import type { ItemName } from "./scale/skippers.js";

/** Phases as numbers, in the order in which they are handled. Between these two lie the extrinsics' indexes. */
export const INITIALIZATION = -1;
export const FINALIZATION = 2 ** 30;

export function isExtrinsicPhase(phase: number): boolean {
  return phase !== INITIALIZATION && phase !== FINALIZATION;
}

export interface Item extends ItemName {
  kind: "event" | "call";
  /** The runtime that ran the block. See `runtimeIdOf`. */
  runtime: string;
  /** Among the block's events, or among its extrinsics. */
  index: number;
  /** An extrinsic's index, `INITIALIZATION` or `FINALIZATION`. */
  phase: number;
  /** Whether that extrinsic succeeded. */
  success: boolean;
  /** False for every event. */
  isSigned: boolean;
  /** An event record, or an extrinsic with its length. */
  bytes: Buffer;
  /** Where in `bytes` each field starts, and then where the last one ends. */
  bounds: number[];
}

export function runtimeIdOf({ specName, specVersion }: { specName: string; specVersion: number }): string {
  return `${specName}/${specVersion}`;
}

export function selectsName({ module, method }: Selector, name: ItemName): boolean {
  return (module ?? name.module) === name.module && (method ?? name.method) === name.method;
}

export function selects(selector: Selector, item: Item): boolean {
  const { kind, success = item.success, isSigned = item.isSigned } = selector;
  return kind === item.kind && selectsName(selector, item) && success === item.success && isSigned === item.isSigned;
}

const PHASE_ORDER = 2 ** 21;

/** The order of handlers: initialization events; each call, then its events; finalization events. */
export function positionOf({ kind, index, phase }: Item): number {
  return phase * PHASE_ORDER + (kind === "call" ? 0 : index + 1);
}

type Described = [
  kind: Item["kind"],
  module: string,
  method: string,
  index: number,
  phase: number,
  success: boolean,
  isSigned: boolean,
  bounds: number[],
  size: number,
];

/** The length of a JSON text, the text, which describes the items, and then their bytes. */
export function packItems(items: readonly Item[]): Buffer {
  if (items.length === 0) return Buffer.alloc(0);
  const described = items.map(
    ({ kind, module, method, index, phase, success, isSigned, bounds, bytes }): Described => [
      kind,
      module,
      method,
      index,
      phase,
      success,
      isSigned,
      bounds,
      bytes.length,
    ],
  );
  const text = Buffer.from(`....${JSON.stringify([items[0].runtime, described])}`);
  text.writeUInt32LE(text.length);
  return Buffer.concat([text, ...items.map(({ bytes }) => bytes)]);
}

export function unpackItems(packed: Buffer): Item[] {
  if (packed.length === 0) return [];
  let at = packed.readUInt32LE();
  const [runtime, described]: [string, Described[]] = JSON.parse(packed.toString("utf8", 4, at));
  return described.map(([kind, module, method, index, phase, success, isSigned, bounds, size]) => {
    at += size;
    const bytes = packed.subarray(at - size, at);
    return { kind, module, method, runtime, index, phase, success, isSigned, bounds, bytes };
  });
}
