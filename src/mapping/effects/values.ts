// Inputs and answers of effects as text: JSON, in which `{"$bigint": "1"}` and its like stand for what JSON lacks.

import { BigDecimal, isBigDecimal } from "../../common/decimal.js";
import { ChainloomError } from "../../common/errors.js";

const MAX_DEPTH = 500;
const MAX_LENGTH = 16 * 2 ** 20;

const DECODERS: Record<string, (text: string) => unknown> = {
  $bigint: BigInt,
  $bytes: (hex) => Buffer.from(hex, "hex"),
  $date: (time) => new Date(Number(time)),
  $decimal: (text) => new BigDecimal(text),
  $number: Number,
  $undefined: () => undefined,
};

/** With `sorted`, objects that differ only in the order of their keys get one text. `what` names the value in errors. */
export function encodeValue(root: unknown, what: string, sorted: boolean): string {
  function refuse(problem: string): never {
    throw new ChainloomError("bad-effect", `${what} ${problem}`);
  }
  function plain(value: unknown, depth: number): unknown {
    if (depth > MAX_DEPTH)
      refuse(`contains itself, or is nested more than ${MAX_DEPTH} deep. Keep only what is needed.`);
    if (value === undefined) return { $undefined: "" };
    if (typeof value === "bigint") return { $bigint: String(value) };
    if (typeof value === "number") return Number.isFinite(value) ? value : { $number: String(value) };
    if (value === null || typeof value === "string" || typeof value === "boolean") return value;
    if (Array.isArray(value)) return Array.from(value, (item) => plain(item, depth + 1));
    if (value instanceof Date) return { $date: String(value.getTime()) };
    if (value instanceof Uint8Array) return { $bytes: Buffer.from(value).toString("hex") };
    if (isBigDecimal(value)) return { $decimal: value.toString() };
    const prototype = Object.getPrototypeOf(value);
    if (prototype && Object.getPrototypeOf(prototype)) {
      refuse(`holds a ${prototype.constructor?.name}. Use JSON's types, bigint, BigDecimal, Date or Uint8Array.`);
    }
    const entries = Object.entries(value).filter(([, item]) => item !== undefined);
    if (sorted) entries.sort(([a], [b]) => (a < b ? -1 : 1));
    // A key of the data's own gets a second `$`, so that it cannot pass for a tag.
    return Object.fromEntries(entries.map(([key, item]) => [key.replace(/^\$/, "$$$$"), plain(item, depth + 1)]));
  }
  const text = JSON.stringify(plain(root, 0));
  return text.length > MAX_LENGTH ? refuse("is over 16 MB as JSON. Keep only what is needed.") : text;
}

export function decodeValue(text: string): unknown {
  return revive(JSON.parse(text));
}

function revive(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(revive);
  const entries = Object.entries(value);
  const [tag = "", text] = entries[0] ?? [];
  if (Object.hasOwn(DECODERS, tag)) return DECODERS[tag](text);
  return Object.fromEntries(entries.map(([key, item]) => [key.replace(/^\$\$/, "$$"), revive(item)]));
}
