// How the fields of RPC objects become those of handler arguments.

import { checksumAddress } from "../abi/keccak.js";

export type FieldFormat = (raw: unknown) => unknown;

/** A missing number is zero. */
export function toBigInt(raw: unknown): bigint {
  return raw && raw !== "0x" ? BigInt(raw as string) : 0n;
}

export function toOptionalBigInt(raw: unknown): bigint | undefined {
  return raw ? toBigInt(raw) : undefined;
}

export function toNumber(raw: unknown): number {
  return Number(toBigInt(raw));
}

/** Null where there is none. An address in a chain's own notation is passed on as it is. */
export function toAddress(raw: unknown): unknown {
  if (!raw || raw === "0x") return null;
  return typeof raw === "string" && raw.length === 42 && raw.startsWith("0x") ? checksumAddress(raw) : raw;
}

export function formatsOf(...groups: [format: FieldFormat, fields: string][]): Map<string, FieldFormat> {
  return new Map(groups.flatMap(([format, fields]) => fields.split(" ").map((field) => [field, format] as const)));
}

/** RPC objects are shared between handlers and between runs of a block, so handlers get copies of their parts. */
export function formatField(formats: Map<string, FieldFormat>, source: Record<string, unknown>, key: string): unknown {
  const raw = source[key];
  const format = formats.get(key);
  if (format) return format(raw);
  return typeof raw === "object" ? structuredClone(raw) : raw;
}

/** Makes a `toJSON` like SubQuery's, which gives JSON text and leaves out the fields that lead in circles. */
export function jsonWithout(...omitted: string[]): (this: object) => string {
  return function toJSON(this: object): string {
    const fields = Object.entries(this).filter(([key]) => key !== "toJSON" && !omitted.includes(key));
    return JSON.stringify(Object.fromEntries(fields), (_, value) => (typeof value === "bigint" ? `${value}n` : value));
  };
}
