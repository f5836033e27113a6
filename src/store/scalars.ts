// How each scalar is checked, kept in the cache, handed to handlers, and written for PostgreSQL.

import { BigDecimal, isBigDecimal } from "../common/decimal.js";
import type { ScalarType } from "../project/model.js";
import { compareText, storableText } from "./text.js";

/** A value in the cache. It is a primitive, so it needs no copying. */
export type StoredValue = string | number | bigint | boolean;

export interface Codec {
  /** What a value must be, for error messages. */
  expected: string;
  /** The JavaScript type of the stored value. */
  storedAs: "string" | "number" | "bigint" | "boolean";
  /** Turns a handler's value, never null or undefined, into the stored one. Undefined if it is not of this type. */
  encode(value: unknown): StoredValue | undefined;
  /** Turns a stored value into what handlers get. Absent where the two are the same. */
  decode?(stored: StoredValue): unknown;
  /** The text that PostgreSQL reads. Absent where that is `String(stored)`. */
  toSql?(stored: StoredValue): string;
  /** The inverse of `toSql`, and present where that is. */
  fromSql?(text: string): StoredValue;
  /** Parses what the database's `columnText` gives. */
  fromText(text: string): StoredValue;
  compare(a: StoredValue, b: StoredValue): number;
}

const INT_LIMIT = 2 ** 31;
const MIN_DATE = Date.UTC(-4712, 0, 1);
const WHOLE_NUMBER = /^(-?\d+|0x[\da-f]+)$/i;
const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d{1,4})?$/i;
/** On each side of the point. The API takes no longer value, and a cursor has to hold it. */
const MAX_DECIMAL_DIGITS = 1000;
const HEX_BYTES = /^0x[\da-f]*$/;

const same = (text: string): string => text;
const ascending = (a: StoredValue, b: StoredValue): number => (a < b ? -1 : a > b ? 1 : 0);
export const byText = (a: StoredValue, b: StoredValue): number => compareText(a as string, b as string);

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

function encodeText(value: unknown): string | undefined {
  if (typeof value === "string") return storableText(value);
  return isNumeric(value) || typeof value === "boolean" ? String(value) : undefined;
}

function encodeInt(value: unknown): number | undefined {
  if (typeof value === "number" && (value | 0) === value) return value | 0;
  const number = toNumber(value) ?? Number.NaN;
  // As PostgreSQL rounds.
  const rounded = Math.sign(number) * Math.round(Math.abs(number));
  return rounded >= -INT_LIMIT && rounded < INT_LIMIT ? rounded | 0 : undefined;
}

function encodeBigInt(value: unknown): bigint | undefined {
  if (typeof value === "bigint") return value;
  if (typeof value === "number") return Number.isInteger(value) ? BigInt(value) : undefined;
  const text = Array.isArray(value) ? "" : String(value);
  return WHOLE_NUMBER.test(text) ? BigInt(text) : undefined;
}

/** Equal numbers get the same text, which is also PostgreSQL's: no exponent, and no zeros at the end. */
function encodeDecimal(value: unknown): string | undefined {
  if (!isBigDecimal(value) && (Array.isArray(value) || !DECIMAL.test(String(value)))) return undefined;
  const number = isBigDecimal(value) ? value : new BigDecimal(String(value));
  const fits = number.e !== null && number.e < MAX_DECIMAL_DIGITS && Number(number.dp()) <= MAX_DECIMAL_DIGITS;
  return fits ? number.toFixed() : undefined;
}

function encodeFloat(value: unknown): number | undefined {
  const number = toNumber(value);
  // Negative zero would read back as zero.
  return number === 0 ? 0 : number;
}

function encodeDate(value: unknown): number | undefined {
  const readable = value instanceof Date || typeof value === "string" || typeof value === "number";
  const time = readable ? new Date(value).getTime() : Number.NaN;
  return time >= MIN_DATE ? time : undefined;
}

function dateToSql(time: StoredValue): string {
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

function encodeBytes(value: unknown): string | undefined {
  if (value instanceof Uint8Array) return `0x${Buffer.from(value).toString("hex")}`;
  const hex = typeof value === "string" ? value.toLowerCase() : "";
  return hex.length % 2 === 0 && HEX_BYTES.test(hex) ? hex : undefined;
}

/** PostgreSQL puts NaN after every number. */
function compareFloats(a: StoredValue, b: StoredValue): number {
  return ascending(a, b) || Number(Number.isNaN(a)) - Number(Number.isNaN(b));
}

export const SCALARS: Record<ScalarType, Codec> = {
  String: { expected: "a string", storedAs: "string", encode: encodeText, fromText: same, compare: byText },
  Int: {
    expected: "a number from -2147483648 to 2147483647 (declare the field BigInt for more)",
    storedAs: "number",
    encode: encodeInt,
    fromText: Number,
    compare: ascending,
  },
  BigInt: {
    expected: "a whole number",
    storedAs: "bigint",
    encode: encodeBigInt,
    fromText: BigInt,
    compare: ascending,
  },
  BigDecimal: {
    expected: `a finite number of at most ${MAX_DECIMAL_DIGITS} digits on each side of the point (round it with decimalPlaces)`,
    storedAs: "string",
    encode: encodeDecimal,
    decode: (text) => new BigDecimal(text as string),
    fromText: same,
    compare: (a, b) => Math.sign(Number(a) - Number(b)) || Number(new BigDecimal(a as string).comparedTo(b as string)),
  },
  Float: { expected: "a number", storedAs: "number", encode: encodeFloat, fromText: Number, compare: compareFloats },
  Boolean: {
    expected: "true or false",
    storedAs: "boolean",
    encode: (value) => (typeof value === "boolean" ? value : undefined),
    fromText: (text) => text === "true",
    compare: ascending,
  },
  Date: {
    expected: "a valid Date (declare the field BigInt for a time that can be out of range)",
    storedAs: "number",
    encode: encodeDate,
    decode: (time) => new Date(time as number),
    toSql: dateToSql,
    fromSql: dateFromSql,
    fromText: Number,
    compare: ascending,
  },
  Bytes: {
    expected: 'whole bytes in hex, beginning "0x"',
    storedAs: "string",
    encode: encodeBytes,
    toSql: (hex) => `\\x${(hex as string).slice(2)}`,
    fromSql: (text) => `0x${text.slice(2)}`,
    fromText: same,
    compare: ascending,
  },
};

export const HEX_ID: Codec = { ...SCALARS.String, expected: SCALARS.Bytes.expected, encode: encodeBytes };
