import type { EventRecord, Extrinsic } from "@polkadot/types/interfaces";
import type { CodecClass, RegisteredTypes, Registry } from "@polkadot/types/types";
import { runtimeIdOf } from "../items.js";
import { createRegistry, type LoadedRegistry, type RuntimeDescription } from "../scale/registry.js";
import { CallScanner, EventScanner } from "../scale/scanners.js";
import { once } from "./lazy.js";

/** Turns one runtime's bytes into polkadot.js values. */
export class Decoder {
  readonly id: string;
  readonly description: RuntimeDescription;
  readonly loaded: LoadedRegistry;
  readonly registry: Registry;
  readonly events = once(() => new EventScanner(this.loaded));
  readonly #calls = once(() => new CallScanner(this.loaded));
  readonly #classes = new Map<string, CodecClass>();

  constructor(description: RuntimeDescription, chainTypes: RegisteredTypes) {
    this.id = runtimeIdOf(description.version);
    this.description = description;
    this.loaded = createRegistry(description, chainTypes);
    this.registry = this.loaded.registry;
  }

  classOf(name: string): CodecClass {
    const type = this.#classes.get(name) ?? this.registry.createClassUnsafe(name);
    this.#classes.set(name, type);
    return type;
  }

  record(bytes: Uint8Array): EventRecord {
    return new (this.classOf("EventRecord"))(this.registry, plain(bytes)) as EventRecord;
  }

  /** polkadot.js would not notice bytes that are left over. */
  extrinsic(bytes: Uint8Array): Extrinsic {
    this.#calls().check(bytes);
    return new (this.classOf("Extrinsic"))(this.registry, plain(bytes)) as Extrinsic;
  }
}

/** polkadot.js takes a Buffer for a list of numbers in places, and copies it in others. */
function plain(bytes: Uint8Array): Uint8Array {
  return new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length);
}
