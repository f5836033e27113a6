// Encodes made-up events, extrinsics and storage with polkadot.js.

import type { Extrinsic } from "@polkadot/types/interfaces";
import { choices } from "../../../../project/spelling.js";
import { FINALIZATION, INITIALIZATION } from "../../items.js";
import { unwrapStorageSi, util } from "../../polkadot.js";
import { toHex } from "../../protocol.js";
import type { LoadedRegistry } from "../../scale/registry.js";
import { expand } from "../../scale/registry.js";
import { EventScanner } from "../../scale/scanners.js";
import type { ItemName } from "../../scale/skippers.js";
import type { StorageMock, SubstrateBlockSpec, SubstrateCallSpec, SubstrateEventSpec } from "./specs.js";

const NO_TOPICS = Uint8Array.of(0);

function phaseBytes(phase: number): Uint8Array {
  if (phase === INITIALIZATION || phase === FINALIZATION) return Uint8Array.of(phase === INITIALIZATION ? 2 : 1);
  return util.u8aConcat([0], util.bnToU8a(phase, { bitLength: 32 }));
}

function find<Member>(
  sections: Record<string, Record<string, Member>>,
  { module, method }: ItemName,
  kind: string,
): Member {
  if (!Object.hasOwn(sections, module))
    throw new Error(`The runtime has no ${kind}s in "${module}". ${choices(module, Object.keys(sections))}`);
  if (Object.hasOwn(sections[module], method)) return sections[module][method];
  throw new Error(`The runtime has no ${kind} ${module}.${method}. ${choices(method, Object.keys(sections[module]))}`);
}

export class Encoder {
  readonly #loaded: LoadedRegistry;
  readonly #expanded: ReturnType<typeof expand>;
  readonly #eventCodes: Record<string, Record<string, Uint8Array>> = {};

  constructor(loaded: LoadedRegistry) {
    this.#loaded = loaded;
    this.#expanded = expand(loaded);
    for (const [code, { module, method }] of new EventScanner(loaded).layouts) {
      this.#eventCodes[module] ??= {};
      this.#eventCodes[module][method] = Uint8Array.of(code >> 8, code & 255);
    }
  }

  /** The value of `System.Events`, and the body's extrinsics. */
  block({ initialization = [], calls = [], finalization = [] }: SubstrateBlockSpec): {
    events: string;
    extrinsics: string[];
  } {
    const records = [
      ...initialization.map((event) => this.#record(INITIALIZATION, event)),
      ...calls.flatMap(({ events = [], success = true }, index) =>
        [...events, { module: "system", method: success ? "ExtrinsicSuccess" : "ExtrinsicFailed" }].map((event) =>
          this.#record(index, event),
        ),
      ),
      ...finalization.map((event) => this.#record(FINALIZATION, event)),
    ];
    const events = toHex(util.u8aConcat(util.compactToU8a(records.length), ...records));
    return { events, extrinsics: calls.map((call) => this.#extrinsic(call)) };
  }

  storage({ args = [], value, ...name }: StorageMock): [key: string, value: string] {
    const { registry } = this.#loaded;
    const entry = find(this.#expanded.query, name, "storage item");
    const type = registry.createLookupType(unwrapStorageSi(entry.meta.type));
    return [toHex(util.compactStripLength(entry(...args))[1]), toHex(registry.createTypeUnsafe(type, [value]).toU8a())];
  }

  #record(phase: number, { data = [], ...name }: SubstrateEventSpec): Uint8Array {
    const { registry } = this.#loaded;
    const code = find(this.#eventCodes, name, "event");
    const fields = new (registry.findMetaEvent(code))(registry, data);
    return util.u8aConcat(phaseBytes(phase), code, fields.toU8a(), NO_TOPICS);
  }

  #extrinsic({ args = [], signer, ...name }: SubstrateCallSpec): string {
    const { registry } = this.#loaded;
    const call = find(this.#expanded.tx, name, "call")(...args);
    if (!signer) return registry.createTypeUnsafe<Extrinsic>("Extrinsic", [call]).toHex();
    const address = registry.createTypeUnsafe("Address", [signer]);
    const blanks = ["ExtrinsicSignature", ...Object.values(registry.getSignedExtensionTypes())].map((type) =>
      registry.createTypeUnsafe(type, []).toU8a(),
    );
    // A signature of zeros counts as none.
    blanks[0].fill(1, 1);
    return toHex(util.compactAddLength(util.u8aConcat([0x84], address.toU8a(), ...blanks, call.toU8a())));
  }
}
