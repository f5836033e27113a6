// Compiles a runtime's types into skips: from the metadata itself, or before version 14 from polkadot.js's definitions.

import type { SiLookupTypeId, SiVariant } from "@polkadot/types/interfaces";
import type { Registry, TypeDef } from "@polkadot/types/types";
import { getTypeDef, TypeDefInfo, util } from "../polkadot.js";
import { arrayOf, bitsIn, inTurn, oneOf, reference, type Skip, sequenceOf, skipCompact } from "./skip.js";

/** An event or a call, by polkadot.js's names. */
export interface ItemName {
  module: string;
  method: string;
}

export interface ItemLayout extends ItemName {
  fields: Skip[];
}

/** A runtime's events or its calls. An item's `code` is its first two bytes: the pallet's index × 256 + the variant's. */
export interface Items {
  skip: Skip;
  layouts: Map<number, ItemLayout>;
}

const BYTES = sequenceOf(1);
const BUILT_IN: Record<string, Skip> = { bool: 1, char: 4, null: 0, str: BYTES, text: BYTES, bytes: BYTES };

function builtIn(name: string): Skip | undefined {
  const bits = /^[iu](8|16|32|64|128|256)$/i.exec(name)?.[1];
  return bits
    ? Number(bits) / 8
    : Object.hasOwn(BUILT_IN, name.toLowerCase())
      ? BUILT_IN[name.toLowerCase()]
      : undefined;
}

/** For a type that polkadot.js has code for in place of a definition, and for an unknown one, which fails when met. */
function byDecoding(registry: Registry, name: string): Skip {
  return (bytes, at) => {
    const value = registry.createTypeUnsafe(name, [bytes.subarray(at)]);
    return at + (value.initialU8aLength || value.encodedLength);
  };
}

/** The skips do not refer to the registry, but for `byDecoding`, so that they can outlive it. */
export class Skippers {
  readonly #registry: Registry;
  readonly #metadataVersion: number;
  readonly #known = new Map<number | string, Skip>();

  constructor(registry: Registry, metadataVersion: number) {
    this.#registry = registry;
    this.#metadataVersion = metadataVersion;
  }

  ofType(type: SiLookupTypeId | number): Skip {
    const id = typeof type === "number" ? type : type.toNumber();
    return this.#once(id, () => this.#compileType(id));
  }

  ofName(name: string): Skip {
    return this.#once(name, () => {
      try {
        return this.#compileDefinition(getTypeDef(name));
      } catch {
        return byDecoding(this.#registry, name);
      }
    });
  }

  items(kind: "events" | "calls"): Items {
    const layouts = new Map<number, ItemLayout>();
    const pallets: Skip[] = [];
    const skip = oneOf(`The runtime's list of ${kind}`, pallets);
    if (kind === "calls") this.#known.set("GenericCall", skip);
    const having = this.#registry.metadata.pallets.filter((pallet) => pallet[kind].isSome);
    for (const [position, pallet] of having.entries()) {
      const index = this.#metadataVersion >= 12 ? pallet.index.toNumber() : position;
      const { type } = pallet[kind].unwrap();
      const module = util.stringCamelCase(pallet.name);
      pallets[index] = this.ofType(type);
      for (const variant of this.#registry.lookup.getSiType(type).def.asVariant.variants) {
        const method = kind === "calls" ? util.stringCamelCase(variant.name) : variant.name.toString();
        const fields = variant.fields.map((field) => this.ofType(field.type));
        layouts.set(index * 256 + variant.index.toNumber(), { module, method, fields });
      }
    }
    return { skip, layouts };
  }

  #once(key: number | string, compile: () => Skip): Skip {
    const known = this.#known.get(key);
    if (known !== undefined) return known;
    const target: { skip: Skip } = { skip: 0 };
    this.#known.set(key, reference(target));
    target.skip = compile();
    this.#known.set(key, target.skip);
    return target.skip;
  }

  #compileType(id: number): Skip {
    const { def, path } = this.#registry.lookup.getSiType(id);
    switch (def.type) {
      case "Composite":
        return inTurn(def.asComposite.fields.map((field) => this.ofType(field.type)));
      case "Variant":
        return oneOf(path.join("::"), this.#variants(def.asVariant.variants));
      case "Sequence":
        return sequenceOf(this.ofType(def.asSequence.type));
      case "Array":
        return arrayOf(this.ofType(def.asArray.type), def.asArray.len.toNumber());
      case "Tuple":
        return inTurn(def.asTuple.map((type) => this.ofType(type)));
      case "Primitive":
        return this.ofName(def.asPrimitive.type);
      case "Compact":
        return this.ofType(def.asCompact.type) === 0 ? 0 : skipCompact;
      case "BitSequence": {
        // Early versions of scale-info list the two the other way round. The order is the one without a size.
        const { bitStoreType, bitOrderType } = def.asBitSequence;
        return bitsIn(Number(this.ofType(bitStoreType)) || Number(this.ofType(bitOrderType)));
      }
      default:
        return this.ofName(def.asHistoricMetaCompat.toString());
    }
  }

  #variants(variants: SiVariant[]): Skip[] {
    const byIndex: Skip[] = [];
    for (const { index, fields } of variants) {
      byIndex[index.toNumber()] = inTurn(fields.map((field) => this.ofType(field.type)));
    }
    return byIndex;
  }

  #compileDefinition({ info, type, sub, length = 0 }: TypeDef): Skip {
    const parts = sub ? [sub].flat() : [];
    const skips = (): Skip[] => parts.map((part) => this.ofName(part.type));
    switch (info) {
      case TypeDefInfo.Compact:
        return skipCompact;
      case TypeDefInfo.Struct:
      case TypeDefInfo.Tuple:
        return inTurn(skips());
      case TypeDefInfo.Vec:
      case TypeDefInfo.BTreeSet:
      case TypeDefInfo.BTreeMap:
      case TypeDefInfo.HashMap:
        return sequenceOf(inTurn(skips()));
      case TypeDefInfo.VecFixed:
        return arrayOf(skips()[0], length);
      case TypeDefInfo.Option:
        return oneOf(type, [0, skips()[0]]);
      case TypeDefInfo.Result:
        return oneOf(type, skips());
      case TypeDefInfo.Int:
      case TypeDefInfo.UInt:
        return length / 8;
      case TypeDefInfo.Enum: {
        const byIndex: Skip[] = [];
        for (const [at, part] of parts.entries()) byIndex[part.index ?? at] = this.ofName(part.type);
        return oneOf("An enum", byIndex);
      }
      case TypeDefInfo.Plain:
        return this.#compilePlain(type);
      default:
        return byDecoding(this.#registry, type);
    }
  }

  #compilePlain(name: string): Skip {
    const definition = this.#registry.getDefinition(name);
    if (definition && definition !== name) return this.ofName(definition);
    if (name === "GenericCall") return this.items("calls").skip;
    if (name === "GenericAccountId" || name === "GenericAccountId32") return 32;
    return builtIn(name) ?? byDecoding(this.#registry, name);
  }
}
