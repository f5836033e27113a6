// For each kind of value: how it is written into a response, and how a client's value is compared with it.

import { storedIdOf } from "../../database/cut-values.js";
import { sqlType } from "../../database/names.js";
import type { Layout } from "../../database/types.js";
import { type Field, isHexId, type ScalarType } from "../../project/model.js";
import { asText, type Json, literal, orNull, type SqlFragment, sql, trusted } from "./fragment.js";
import {
  type Encode,
  encodeBoolean,
  encodeBytes,
  encodeDate,
  encodeDecimal,
  encodeFloat,
  encodeInt,
  encodeJson,
  encodeList,
  encodeOneOf,
  encodeText,
} from "./operands.js";

export interface ValueKind {
  type: SqlFragment;
  /** Takes the value as `write` writes it, or as a filter gives it. */
  encode: Encode;
  /** The JSON of a value that is not null. If it is one piece of SQL, that is null for a null. */
  write(value: SqlFragment): Json;
  /** As PostgreSQL prints it with its default settings. */
  print(value: SqlFragment): SqlFragment;
  /** The kind of an SQL array's items. */
  item?: ValueKind;
}

/** An SQL expression, and what is known of its values. */
export interface Value {
  sql: SqlFragment;
  kind: ValueKind;
  nullable: boolean;
}

const cast = (value: SqlFragment): SqlFragment => sql`${value}::text`;
const bare = (value: SqlFragment): Json => [value];
const quoted = (value: SqlFragment): Json => ['"', value, '"'];
const converted = (value: SqlFragment): Json => [sql`to_json(${value})`];
/** A sum has as many decimal places as its longest term. */
const trimmed = (value: SqlFragment): SqlFragment => sql`trim_scale(${value})`;

function kind(type: string, encode: Encode, write: ValueKind["write"], print = cast): ValueKind {
  return { type: trusted(type), encode, write, print };
}

export const KINDS: Record<ScalarType | "Json" | "FloatAsText", ValueKind> = {
  String: kind("text", encodeText, converted),
  Int: kind("integer", encodeInt, bare),
  BigInt: kind("numeric", encodeDecimal, quoted),
  BigDecimal: kind(
    "numeric",
    encodeDecimal,
    (value) => quoted(trimmed(value)),
    (value) => cast(trimmed(value)),
  ),
  Float: kind("float8", encodeFloat, converted),
  FloatAsText: kind("float8", encodeFloat, quoted),
  Boolean: kind("boolean", encodeBoolean, (value) => [cast(value)]),
  Date: kind("timestamp", encodeDate, converted, (value) => sql`replace(to_json(${value}) #>> '{}', 'T', ' ')`),
  Bytes: kind(
    "bytea",
    (value) => `\\x${encodeBytes(value)}`,
    (value) => ['"\\\\x', sql`encode(${value}, 'hex')`, '"'],
    (value) => sql`(${literal("\\x")} || encode(${value}, 'hex'))`,
  ),
  Json: kind("jsonb", encodeJson, bare),
};

const HEX_ID: ValueKind = { ...KINDS.String, encode: (value) => encodeText(value).toLowerCase() };

export function kindOf(layout: Layout, field: Field): ValueKind {
  const { type, list } = field;
  const entity = layout.cutValues && layout.model.entities.find(({ fields }) => fields.includes(field));
  const storedId = entity && storedIdOf(layout.cutValues, entity, field);
  if (storedId) return { ...KINDS.String, encode: (value) => storedId(encodeText(value)) };
  if (isHexId(field) && !list) return HEX_ID;
  if (type.kind !== "enum") return type.kind === "json" || list ? KINDS.Json : KINDS[type.name];
  const values = layout.model.enums.find(({ name }) => name === type.name)?.values ?? [];
  const item = kind(sqlType(layout, { ...field, list: false }), encodeOneOf(values), quoted);
  return list ? listOf(item) : item;
}

export function listOf(item: ValueKind): ValueKind {
  return { ...kind(`${item.type.text}[]`, encodeList(item.encode), converted), item };
}

export function writeValue({ sql: value, kind, nullable }: Value): Json {
  const json = kind.write(value);
  if (!nullable) return json;
  const [only] = json;
  if (json.length === 1 && typeof only !== "string") return orNull(cast(only));
  return [sql`case when ${value} is null then 'null' else ${asText(json)} end`];
}
