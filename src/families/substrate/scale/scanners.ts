// Finds the events and calls in a block's bytes, without decoding them.

import { FINALIZATION, INITIALIZATION } from "../items.js";
import type { LoadedRegistry } from "./registry.js";
import { advance, assertConsumed, inTurn, oneOf, readCount, type Skip, sequenceOf, skipCompact } from "./skip.js";
import { type ItemLayout, Skippers } from "./skippers.js";

/** `Phase`: while an extrinsic is applied, with its index; in finalization; in initialization. */
const [APPLYING, FINALIZING] = [0, 1];
const PHASE = oneOf("Phase", [4, 0, 0]);
const TOPICS = sequenceOf(32);

/** Of the event record that starts at `at`. */
export function phaseAt(bytes: Uint8Array, at: number): number {
  if (bytes[at] !== APPLYING) return bytes[at] === FINALIZING ? FINALIZATION : INITIALIZATION;
  return bytes[at + 1] + (bytes[at + 2] << 8) + (bytes[at + 3] << 16) + bytes[at + 4] * 2 ** 24;
}

/** Where the event itself begins in the record that starts at `at`. */
export function eventStart(bytes: Uint8Array, at: number): number {
  return at + (bytes[at] === APPLYING ? 5 : 1);
}

export function codeAt(bytes: Uint8Array, at: number): number {
  return bytes[at] * 256 + bytes[at + 1];
}

export class EventScanner {
  readonly layouts: Map<number, ItemLayout>;
  readonly successCode: number | undefined;
  readonly #record: Skip;

  constructor({ registry, metadata }: LoadedRegistry) {
    const { skip, layouts } = new Skippers(registry, metadata.version).items("events");
    this.layouts = layouts;
    const isSuccess = ({ module, method }: ItemLayout): boolean => module === "system" && method === "ExtrinsicSuccess";
    this.successCode = [...layouts].find(([, layout]) => isSuccess(layout))?.[0];
    this.#record = inTurn([PHASE, skip, TOPICS]);
  }

  /** Where each record of `System.Events` starts, and then where the last one ends. */
  bounds(events: Uint8Array): number[] {
    let at = skipCompact(events, 0);
    const bounds = [at];
    for (let left = readCount(events, 0); left > 0; left--) {
      at = advance(this.#record, events, at);
      bounds.push(at);
    }
    assertConsumed(events, at);
    return bounds;
  }
}

/** The top two bits of an extrinsic's first byte. */
const [SIGNED, GENERAL] = [0b10, 0b01];

export class CallScanner {
  readonly layouts: Map<number, ItemLayout>;
  readonly #call: Skip;
  readonly #signature: Skip;
  /** What precedes the call of a general extrinsic, by the version of its extensions. */
  readonly #extensions: Skip;

  constructor({ registry, metadata }: LoadedRegistry) {
    const skippers = new Skippers(registry, metadata.version);
    const { skip, layouts } = skippers.items("calls");
    this.layouts = layouts;
    this.#call = skip;
    const { extrinsic } = registry.metadata;
    const described = metadata.version >= 14;
    const extensions = described
      ? extrinsic.transactionExtensions.map(({ type }) => skippers.ofType(type))
      : Object.values(registry.getSignedExtensionTypes()).map((name) => skippers.ofName(name));
    const byVersion = [inTurn(extensions)];
    for (const [version, used] of metadata.version >= 16 ? extrinsic.transactionExtensionsByVersion : []) {
      byVersion[version.toNumber()] = inTurn(used.map((index) => extensions[index.toNumber()]));
    }
    // Version 14 gives these two as parameters of the extrinsic's type, which some chains wrap in a type of their own.
    const signer =
      described && !extrinsic.addressType.eq(extrinsic.signatureType)
        ? [skippers.ofType(extrinsic.addressType), skippers.ofType(extrinsic.signatureType)]
        : [skippers.ofName("Address"), skippers.ofName("ExtrinsicSignature")];
    this.#signature = inTurn([...signer, byVersion[0]]);
    this.#extensions = oneOf("The list of extension versions", byVersion);
  }

  /** Reads only as far as the call's name. */
  head(extrinsic: Uint8Array): { layout: ItemLayout; isSigned: boolean; callStart: number } {
    const at = skipCompact(extrinsic, 0);
    assertConsumed(extrinsic, at + readCount(extrinsic, 0));
    const kind = extrinsic[at] >> 6;
    const preamble = kind === SIGNED ? this.#signature : kind === GENERAL ? this.#extensions : 0;
    const callStart = advance(preamble, extrinsic, at + 1);
    const layout = this.layouts.get(codeAt(extrinsic, callStart));
    if (!layout)
      throw new Error(`the runtime has no call [${extrinsic.subarray(callStart, callStart + 2).join(", ")}]`);
    return { layout, isSigned: kind === SIGNED, callStart };
  }

  /** Throws unless the runtime accounts for every byte. */
  check(extrinsic: Uint8Array): void {
    assertConsumed(extrinsic, advance(this.#call, extrinsic, this.head(extrinsic).callStart));
  }
}
