// Turns a client's value into the text of a parameter. Whatever PostgreSQL would reject is refused here, because an
// error there would fail every field of the request.

import { arrayText } from "../../database/reader-statements.js";
import { BadInput, shown } from "./refusal.js";

export type Encode = (value: unknown) => string;

function refuse(value: unknown, wanted: string): never {
  throw new BadInput(`${shown(value)} is not ${wanted}.`);
}

export function encodeText(value: unknown): string {
  if (typeof value !== "string") refuse(value, "text");
  if (value.includes("\0")) throw new BadInput(`${shown(value)} has a NUL character, which stored text cannot hold.`);
  return value;
}

export function encodeInt(value: unknown): string {
  if (typeof value !== "number" || (value | 0) !== value) refuse(value, "a 32-bit integer");
  return String(value);
}

const DECIMAL = /^[+-]?(\d{1,1000}(\.\d{0,1000})?|\.\d{1,1000})(e[+-]?\d{1,3})?$/i;

export function encodeDecimal(value: unknown): string {
  const text = typeof value === "string" || typeof value === "number" ? String(value).trim() : "";
  if (!DECIMAL.test(text)) refuse(value, 'a decimal number such as "1000000"');
  return text;
}

export function encodeFloat(value: unknown): string {
  if (value === "NaN" || value === "Infinity" || value === "-Infinity") return value;
  return String(Number(encodeDecimal(value)));
}

export function encodeBoolean(value: unknown): string {
  if (typeof value !== "boolean") refuse(value, "true or false");
  return String(value);
}

/** As hex digits, without a prefix. */
export function encodeBytes(value: unknown): string {
  const digits = typeof value === "string" ? /^[0\\]x([0-9a-f]*)$/i.exec(value)?.[1] : undefined;
  if (digits === undefined || digits.length % 2 === 1) refuse(value, 'whole bytes in hex, such as "0x00ff"');
  return digits;
}

const DATE = /^([+-]?\d{4,6})[-/](\d\d?)[-/](\d\d?)(?:[T ](\d\d?):(\d\d)(?::(\d\d)(\.\d{1,9})?)?)?/.source;
const ZONE = / ?(?:Z|UTC|([+-])([01]\d|2[0-3])(?::?([0-5]\d))?)?( BC)?$/.source;
const DATE_TIME = new RegExp(DATE + ZONE, "i");
const EARLIEST_YEAR = -4712;

/** Also takes `20240131`, and what a JavaScript date prints, which names its zone. */
function inIsoForm(text: string): string {
  if (text.includes(" GMT")) return new Date(text).toJSON() ?? text;
  return text.replace(/^(\d{4})(\d\d)(\d\d)$/, "$1-$2-$3");
}

/** In UTC. `Date.parse` will not do: it takes a time without a zone as local, and drops microseconds. */
export function encodeDate(value: unknown): string {
  const wanted = 'a date such as "2024-01-31" or "2024-01-31T12:00:00Z"';
  const match = typeof value === "string" ? DATE_TIME.exec(inIsoForm(value.trim())) : null;
  if (!match) refuse(value, wanted);
  const [year, month, day, hour, minute, second] = match.slice(1, 7).map((digits) => Number(digits ?? 0));
  const [fraction = "", sign, zoneHours = "0", zoneMinutes = "0", beforeChrist] = match.slice(7);
  const date = new Date(0);
  date.setUTCFullYear(beforeChrist ? 1 - year : year, month - 1, day);
  if (date.getUTCMonth() !== month - 1 || hour > 24 || minute > 59 || second > 60) refuse(value, wanted);
  const offset = (sign === "-" ? -1 : 1) * (Number(zoneHours) * 60 + Number(zoneMinutes));
  date.setUTCHours(hour, minute - offset, second);
  const utcYear = date.getUTCFullYear();
  if (!(utcYear >= EARLIEST_YEAR)) refuse(value, wanted);
  const digits = String(utcYear > 0 ? utcYear : 1 - utcYear).padStart(4, "0");
  return `${digits}${date.toISOString().slice(-20, -5)}${fraction}${utcYear > 0 ? "" : " BC"}`;
}

/** `JSON.stringify` escapes just the characters that jsonb refuses in these ways: NUL, and half a surrogate pair. */
const UNSTORABLE = /^\\u(0000|d[89a-f])/;

export function encodeJson(value: unknown): string {
  const text = JSON.stringify(value);
  if (text.match(/\\(u.{4}|.)/g)?.some((sequence) => UNSTORABLE.test(sequence))) {
    throw new BadInput(`${shown(value)} has a NUL or half a Unicode character, which stored JSON cannot hold.`);
  }
  return text;
}

export function encodeOneOf(values: string[]): Encode {
  return (value) => values.find((known) => known === value) ?? refuse(value, "a value of the enum");
}

export function encodeList(encode: Encode): Encode {
  const element = (item: unknown): string | null => (item === null ? null : encode(item));
  return (value) => (Array.isArray(value) ? arrayText(value.map(element)) : refuse(value, "a list"));
}
