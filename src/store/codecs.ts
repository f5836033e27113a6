// The codec of a field: a scalar's, or one for enums, lists and JSON.

import { BigDecimal, isBigDecimal } from "../common/decimal.js";
import { storedIdOf } from "../database/cut-values.js";
import type { CutValues } from "../database/types.js";
import { type Entity, type Field, isHexId, type Model, type Property } from "../project/model.js";
import { byText, type Codec, HEX_ID, isBigNumber, SCALARS, type StoredValue } from "./scalars.js";
import { compareText, storableText } from "./text.js";

const MAX_JSON_DEPTH = 200;

export function codecOf(model: Model, entity: Entity, field: Field, cutValues?: CutValues): Codec {
  const { type, list } = field;
  if (type.kind === "json") return jsonCodec(model, field);
  const item = type.kind === "enum" ? enumCodec(model, type.name) : isHexId(field) ? HEX_ID : SCALARS[type.name];
  if (list) return listCodec(item, field);
  const storedId = item === SCALARS.String && storedIdOf(cutValues, entity, field);
  if (!storedId) return item;
  return {
    ...item,
    encode(value) {
      const id = item.encode(value) as string | undefined;
      return id && storedId(id);
    },
  };
}

function enumCodec(model: Model, name: string): Codec {
  const values = model.enums.find((each) => each.name === name)?.values ?? [];
  return {
    expected: `one of ${values.join(", ")}`,
    storedAs: "string",
    encode: (value) => values.find((each) => each === value),
    fromText: (text) => text,
    compare: (a, b) => values.indexOf(a as string) - values.indexOf(b as string),
  };
}

/** A list is stored as JSON text, in which a BigInt is a decimal string and a date an ISO one. */
function listCodec(item: Codec, { type, nullableItems }: Property): Codec {
  function toJson(value: unknown): unknown {
    if (value === null || value === undefined) return nullableItems ? null : undefined;
    const stored = item.encode(value);
    if (stored === undefined) return undefined;
    return typeof stored === "bigint" ? String(stored) : (item.decode?.(stored) ?? stored);
  }
  function fromJson(value: unknown): unknown {
    const stored = value === null ? undefined : item.encode(value);
    return stored === undefined ? null : (item.decode?.(stored) ?? stored);
  }
  return {
    expected: `a list in which each item is ${item.expected}`,
    storedAs: "string",
    encode(value) {
      const items = Array.isArray(value) ? Array.from(value, toJson) : [undefined];
      return items.includes(undefined) ? undefined : JSON.stringify(items);
    },
    decode: (text) => (JSON.parse(text as string) as unknown[]).map(fromJson),
    ...(type.kind === "enum" && {
      toSql: (text) => `{${(text as string).slice(1, -1)}}`,
      fromSql: (text) => `[${text.slice(1, -1)}]`,
    }),
    fromText: (text) => text,
    compare: byText,
  };
}

/** Any JSON is taken, as projects store what other services sent them. The declared types guide the way back. */
function jsonCodec(model: Model, field: Field): Codec {
  const types = new Map(model.jsonTypes.map(({ name, properties }) => [name, properties]));
  function revive(value: unknown, property: Property): unknown {
    const { type } = property;
    if (Array.isArray(value)) return value.map((item) => revive(item, property));
    if (type.kind === "scalar" && type.name === "BigDecimal") {
      const text = SCALARS.BigDecimal.encode(value);
      if (text !== undefined) return new BigDecimal(text as string);
    }
    if (typeof value === "string" && type.kind === "scalar") {
      if (type.name === "BigInt" && /^-?\d+n$/.test(value)) return BigInt(value.slice(0, -1));
      if (type.name === "Date") return new Date(value);
    }
    if (type.kind !== "json" || typeof value !== "object" || value === null) return value;
    const object = value as Record<string, unknown>;
    for (const inner of types.get(type.name) ?? []) {
      if (Object.hasOwn(object, inner.name)) object[inner.name] = revive(object[inner.name], inner);
    }
    return object;
  }
  return {
    expected: `${field.list ? "a list" : "a value"} that JSON can hold, nested at most ${MAX_JSON_DEPTH} deep`,
    storedAs: "string",
    encode(value) {
      if (field.list && !Array.isArray(value)) return undefined;
      const state = { tooDeep: false };
      const text = JSON.stringify(storableJson(value, MAX_JSON_DEPTH, state));
      return state.tooDeep ? undefined : text;
    },
    decode: (text: StoredValue) => revive(JSON.parse(text as string), field),
    fromText: (text) => text,
    compare: byText,
  };
}

/** Keys go in jsonb's order, so that a value reads the same from the cache as from the database. */
function storableJson(value: unknown, depthLeft: number, state: { tooDeep: boolean }): unknown {
  if (typeof value === "string") return storableText(value);
  if (typeof value !== "object" || value === null) return typeof value === "bigint" ? `${value}n` : value;
  if (isBigDecimal(value)) return value.toString();
  if (isBigNumber(value)) return `${value}n`;
  state.tooDeep ||= depthLeft === 0;
  if (state.tooDeep) return null;
  const inner = (item: unknown): unknown => storableJson(item, depthLeft - 1, state);
  if ("toJSON" in value && typeof value.toJSON === "function") return inner(value.toJSON());
  if (Array.isArray(value)) return value.map(inner);
  const entries = Object.entries(value).map(([key, item]) => [storableText(key), inner(item)] as const);
  return Object.fromEntries(
    entries.sort(([a], [b]) => Buffer.byteLength(a) - Buffer.byteLength(b) || compareText(a, b)),
  );
}
