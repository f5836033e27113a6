// Values are generated here from the metadata's shapes, and polkadot.js says how many of the bytes are one value.

import { expect, test } from "vitest";
import { crypto, getTypeDef, TypeDefInfo, TypeRegistry, util } from "../../../src/families/substrate/polkadot.js";
import { AccountId } from "../../../src/families/substrate/scale/address.js";
import { CallScanner, EventScanner } from "../../../src/families/substrate/scale/scanners.js";
import { advance, readCount } from "../../../src/families/substrate/scale/skip.js";
import { Skippers } from "../../../src/families/substrate/scale/skippers.js";
import { Encoder } from "../../../src/families/substrate/tooling/testing/encoder.js";
import { loadRuntime } from "./runtimes.js";

const { compactToU8a } = util;
const SEED = Number(process.env.SEED ?? 1);
const MAX_DEPTH = 6;
const TRAILER = Array(40).fill(0xff);

class Values {
  state = SEED;

  constructor(readonly registry) {}

  below(limit) {
    this.state = (Math.imul(this.state, 1664525) + 1013904223) >>> 0;
    return Math.floor((this.state / 2 ** 32) * limit);
  }

  bytes(length, limit = 256) {
    return Array.from({ length }, () => this.below(limit));
  }

  sized(bytes) {
    return [...compactToU8a(bytes.length), ...bytes];
  }

  compact(size) {
    const value = this.bytes(1 + this.below(size)).reduce((sum, byte) => sum * 256n + BigInt(byte), 0n);
    return [...compactToU8a(value)];
  }

  /** Maps and sets refuse repeated keys, so only plain lists have several items. */
  list(depth, most, item) {
    const length = depth > MAX_DEPTH ? 0 : this.below(most + 1);
    return [...compactToU8a(length), ...Array.from({ length }, item).flat()];
  }

  primitive(name) {
    if (/^bool$/i.test(name)) return this.bytes(1, 2);
    if (/^(str|text|bytes)$/i.test(name)) return this.sized(this.bytes(this.below(80), 128));
    return /^[iu]\d+$/i.test(name) ? this.bytes(name.slice(1) / 8) : undefined;
  }

  variant({ index, fields }, depth) {
    return [index.toNumber(), ...fields.flatMap(({ type }) => this.ofType(type, depth + 1))];
  }

  ofType(id, depth = 0, most = 3) {
    const { def, path } = this.registry.lookup.getSiType(id);
    const inner = (type, items = 3) => this.ofType(type, depth + 1, items);
    const name = String(path.at(-1));
    // polkadot.js checks these for more than their shape.
    if (name === "Era") return this.below(2) ? [0] : [5 + 16 * this.below(16), 0];
    if (name === "Vote" && !path[0].eq("pallet_society")) return [this.below(7)];
    if (name === "BitFlags") return inner(def.asComposite.fields[0].type).fill(0);
    if (def.isComposite) return def.asComposite.fields.flatMap(({ type }) => inner(type, /^BTree/.test(name) ? 1 : 3));
    if (def.isTuple) return def.asTuple.flatMap((type) => inner(type));
    if (def.isArray) return Array.from({ length: def.asArray.len.toNumber() }, () => inner(def.asArray.type)).flat();
    if (def.isSequence) return this.list(depth, most, () => inner(def.asSequence.type));
    if (def.isPrimitive) return this.primitive(def.asPrimitive.type);
    if (def.isHistoricMetaCompat) return this.ofName(def.asHistoricMetaCompat.toString(), depth);
    if (def.isCompact) {
      const size = inner(def.asCompact.type).length;
      return size === 0 ? [] : this.compact(size);
    }
    if (def.isBitSequence) {
      const bits = this.below(70);
      return [...compactToU8a(bits), ...this.bytes(Math.ceil(bits / 8))];
    }
    // polkadot.js reads an account index as a u32 even where the runtime has none.
    const variants = def.asVariant.variants.filter((each) => name !== "MultiAddress" || !each.name.eq("Index"));
    if (variants.length === 0) throw new RangeError("no value has this type");
    for (let tries = 0; ; tries++) {
      try {
        return this.variant(variants[depth > MAX_DEPTH ? tries : this.below(variants.length)], depth);
      } catch (error) {
        if (!(error instanceof RangeError) || tries + 1 >= variants.length) throw error;
      }
    }
  }

  ofName(name, depth) {
    const { info, type, sub, length } = getTypeDef(name);
    const parts = [sub ?? []].flat();
    const of = (part) => this.ofName(part.type, depth + 1);
    const any = (choices) => {
      const at = depth > MAX_DEPTH ? 0 : this.below(choices.length);
      return [choices[at].index ?? at, ...of(choices[at])];
    };
    const definition = info === TypeDefInfo.Plain && this.registry.getDefinition(type);
    if (definition && definition !== type) return this.ofName(definition, depth);
    if (info === TypeDefInfo.Struct || info === TypeDefInfo.Tuple) return parts.flatMap(of);
    if (info === TypeDefInfo.Vec) return this.list(depth, 3, () => of(sub));
    if (info === TypeDefInfo.BTreeMap) return this.list(depth, 1, () => parts.flatMap(of));
    if (info === TypeDefInfo.VecFixed) return Array.from({ length }, () => of(sub)).flat();
    if (info === TypeDefInfo.Option) return any([{ type: "Null" }, sub]);
    if (info === TypeDefInfo.Enum || info === TypeDefInfo.Result) return any(parts);
    if (info === TypeDefInfo.Compact) return this.compact(of(sub).length);
    if (type === "GenericCall") return [...this.registry.firstCallIndex, ...this.firstCallArgs(depth)];
    return this.primitive(type) ?? [...this.registry.createTypeUnsafe(name, []).toU8a()];
  }

  firstCallArgs(depth) {
    const { fields } = this.registry.findMetaCall(this.registry.firstCallIndex).meta;
    return fields.flatMap(({ type }) => this.ofType(type, depth + 1));
  }
}

test.each(["v11/substrate", "v13/kusama", "v14/polkadot", "v15/asset-hub-kusama", "v16/substrate"])(
  "the skipper ends where polkadot.js does, for every type of %s",
  async (name) => {
    const { registry, metadata } = await loadRuntime(name);
    const skippers = new Skippers(registry, metadata.version);
    const values = new Values(registry);
    const wrong = [];
    let compared = 0;
    let cases = 0;
    function compare(label, skip, typeName, make) {
      cases++;
      let value = [];
      let length = 0;
      try {
        value = make();
        length = registry.createTypeUnsafe(typeName, [Uint8Array.from([...value, ...TRAILER])]).toU8a().length;
      } catch {
        // A type that has no value, or that polkadot.js cannot read.
        return;
      }
      const end = advance(skip, Uint8Array.from([...value, ...TRAILER]), 0);
      if (end !== length || end !== value.length)
        wrong.push(`seed ${SEED}, ${label}: ${end}, not ${length} of ${value.length}`);
      compared++;
    }
    for (const { id, type } of registry.lookup.types) {
      // Before version 14, the only variants are the pallets' events and calls, which follow, and their errors.
      if (metadata.version < 14 && type.def.isVariant) continue;
      compare(`type ${id} ${type.path.join("::")}`, skippers.ofType(id), `Lookup${id}`, () => values.ofType(id));
    }
    for (const [kind, typeName] of [
      ["events", "Event"],
      ["calls", "Call"],
    ]) {
      const { skip, layouts } = skippers.items(kind);
      for (const [code, { module, method }] of layouts) {
        const index = Uint8Array.of(code >> 8, code & 255);
        const { fields } =
          kind === "calls" ? registry.findMetaCall(index).meta : new (registry.findMetaEvent(index))(registry).meta;
        compare(`${module}.${method}`, skip, typeName, () => [
          ...index,
          ...fields.flatMap(({ type }) => values.ofType(type, 1)),
        ]);
      }
    }
    expect(wrong).toEqual([]);
    expect(compared / cases).toBeGreaterThan(0.95);
  },
);

test.each([0, 2, 42, 63, 64, 1284])(
  "an address with the prefix %d is printed as polkadot.js prints it",
  (ss58Format) => {
    const registry = new TypeRegistry();
    registry.setChainProperties(registry.createType("ChainProperties", { ss58Format }));
    const values = new Values(registry);
    for (let zeros = 0; zeros <= 32; zeros++) {
      const key = Uint8Array.from(values.bytes(32)).fill(0, 0, zeros);
      expect(new AccountId(registry, key).toString()).toBe(crypto.encodeAddress(key, ss58Format));
    }
  },
);

test.each([0, 63, 64, 16_383, 16_384, 2 ** 30 - 1, 2 ** 30, 2 ** 40])("the count %d is read", (count) => {
  expect(readCount(compactToU8a(count), 0)).toBe(count);
});

test.each(["v13/polkadot", "v14/polkadot"])("bytes that are left over or missing are an error in %s", async (name) => {
  const runtime = await loadRuntime(name);
  const call = { module: "system", method: "remark", args: ["0x1234"], signer: `0x${"11".repeat(32)}` };
  const block = new Encoder(runtime).block({ calls: [call] });
  const [events, extrinsic] = [block.events, block.extrinsics[0]].map((hex) => Buffer.from(hex.slice(2), "hex"));
  const [eventScanner, callScanner] = [new EventScanner(runtime), new CallScanner(runtime)];
  expect(eventScanner.bounds(events)).toEqual([1, events.length]);
  expect(() => eventScanner.bounds(Buffer.concat([events, Buffer.of(0)]))).toThrow("1 bytes are left over");
  expect(() => eventScanner.bounds(events.subarray(0, -2))).toThrow("end in the middle");
  expect(callScanner.head(extrinsic)).toMatchObject({ layout: { module: "system", method: "remark" }, isSigned: true });
  const padded = Buffer.concat([compactToU8a(extrinsic.length - 1), extrinsic.subarray(2), Buffer.of(0)]);
  expect(() => callScanner.check(padded)).toThrow("1 bytes are left over");
});
