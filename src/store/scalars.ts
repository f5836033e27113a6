// How each scalar is checked, kept in the cache, handed to handlers, and written for PostgreSQL.

import type { ScalarType } from "../project/model.js";
import { compareText, storableText } from "./text.js";

/** A value in the cache. It is a primitive, so it needs no copying. */
export type Kept = string | number | bigint | boolean;

export interface Codec {
  /** What a value must be, for error messages. */
  expected: string;
  /** The type of the kept value. */
  keptAs: "string" | "number" | "bigint" | "boolean";
  /** Undefined if the value is none of this type. It is not called with null or undefined. */
  keep(value: unknown): Kept | undefined;
  /** Absent where handlers get the kept value itself. */
  give?(kept: Kept): unknown;
  /** Absent where PostgreSQL reads `String(kept)`. */
  toSql?(kept: Kept): string;
  /** The inverse of `toSql`, and present where that is. */
  fromSql?(text: string): Kept;
  /** From the database's `columnText`. */
  fromText(text: string): Kept;
  compare(a: Kept, b: Kept): number;
}

const INT_LIMIT = 2 ** 31;
const EARLIEST_DATE = Date.UTC(-4712, 0, 1);
const WHOLE_NUMBER = /^(-?\d+|0x[\da-f]+)$/i;
const HEX_BYTES = /^0x[\da-f]*$/;

const same = (text: string): string => text;
const ascending = (a: Kept, b: Kept): number => (a < b ? -1 : a > b ? 1 : 0);
export const byText = (a: Kept, b: Kept): number => compareText(a as string, b as string);

export function isBigNumber(value: unknown): boolean {
  return (value as { _isBigNumber?: boolean })._isBigNumber === true;
}

function isNumeric(value: unknown): boolean {
  return typeof value === "number" || typeof value === "bigint" || isBigNumber(value);
}

function toNumber(value: unknown): number | undefined {
  if (typeof value === "number") return value;
  // Decimal libraries' values, too, print as numbers.
  const text = Array.isArray(value) ? "" : String(value).trim();
  return text === "" || Number.isNaN(Number(text)) ? undefined : Number(text);
}

function keepText(value: unknown): string | undefined {
  if (typeof value === "string") return storableText(value);
  return isNumeric(value) || typeof value === "boolean" ? String(value) : undefined;
}

function keepInt(value: unknown): number | undefined {
  if (typeof value === "number" && (value | 0) === value) return value | 0;
  const number = toNumber(value) ?? Number.NaN;
  // As PostgreSQL rounds.
  const rounded = Math.sign(number) * Math.round(Math.abs(number));
  return rounded >= -INT_LIMIT && rounded < INT_LIMIT ? rounded | 0 : undefined;
}

function keepBigInt(value: unknown): bigint | undefined {
  if (typeof value === "bigint") return value;
  if (typeof value === "number") return Number.isInteger(value) ? BigInt(value) : undefined;
  const text = Array.isArray(value) ? "" : String(value);
  return WHOLE_NUMBER.test(text) ? BigInt(text) : undefined;
}

function keepFloat(value: unknown): number | undefined {
  const number = toNumber(value);
  // Negative zero would read back as zero.
  return number === 0 ? 0 : number;
}

function keepDate(value: unknown): number | undefined {
  const readable = value instanceof Date || typeof value === "string" || typeof value === "number";
  const time = readable ? new Date(value).getTime() : Number.NaN;
  return time >= EARLIEST_DATE ? time : undefined;
}

function dateToSql(time: Kept): string {
  const date = new Date(time as number);
  const year = date.getUTCFullYear();
  const rest = date.toISOString().slice(-20, -1);
  return String(year > 0 ? year : 1 - year).padStart(4, "0") + rest + (year > 0 ? "" : " BC");
}

function dateFromSql(text: string): number {
  const [year, rest, era] = text.split(/(-\S+)/);
  // A leap year stands in until the real one is set.
  return new Date(`2000${rest}Z`).setUTCFullYear(era ? 1 - Number(year) : Number(year));
}

function keepBytes(value: unknown): string | undefined {
  if (value instanceof Uint8Array) return `0x${Buffer.from(value).toString("hex")}`;
  const hex = typeof value === "string" ? value.toLowerCase() : "";
  return hex.length % 2 === 0 && HEX_BYTES.test(hex) ? hex : undefined;
}

/** PostgreSQL puts NaN after every number. */
function compareFloats(a: Kept, b: Kept): number {
  return ascending(a, b) || Number(Number.isNaN(a)) - Number(Number.isNaN(b));
}

export const SCALARS: Record<ScalarType, Codec> = {
  String: { expected: "a string", keptAs: "string", keep: keepText, fromText: same, compare: byText },
  Int: {
    expected: "a number from -2147483648 to 2147483647 (declare the field BigInt for more)",
    keptAs: "number",
    keep: keepInt,
    fromText: Number,
    compare: ascending,
  },
  BigInt: { expected: "a whole number", keptAs: "bigint", keep: keepBigInt, fromText: BigInt, compare: ascending },
  Float: { expected: "a number", keptAs: "number", keep: keepFloat, fromText: Number, compare: compareFloats },
  Boolean: {
    expected: "true or false",
    keptAs: "boolean",
    keep: (value) => (typeof value === "boolean" ? value : undefined),
    fromText: (text) => text === "true",
    compare: ascending,
  },
  Date: {
    expected: "a valid Date (declare the field BigInt for a time that can be out of range)",
    keptAs: "number",
    keep: keepDate,
    give: (time) => new Date(time as number),
    toSql: dateToSql,
    fromSql: dateFromSql,
    fromText: Number,
    compare: ascending,
  },
  Bytes: {
    expected: 'whole bytes in hex, beginning "0x"',
    keptAs: "string",
    keep: keepBytes,
    toSql: (hex) => `\\x${(hex as string).slice(2)}`,
    fromSql: (text) => `0x${text.slice(2)}`,
    fromText: same,
    compare: ascending,
  },
};
