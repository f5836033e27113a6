// An indexed value, as it is written in a filter, turned into the word that a log holds.

import type { AbiParameter } from "viem";
import { hashSignature, isLoggedAsHash, readSignature, SignatureError } from "./signatures.js";

export const WORD_DIGITS = 64;

export type Parameter = AbiParameter & { indexed?: boolean };

export function fail(problem: string): never {
  throw new SignatureError(problem);
}

export function wordOf(written: string, parameter: Parameter | undefined): string {
  if (!parameter) return untypedWord(written);
  const { type, name } = parameter;
  const refuse = (problem: string): never => fail(`${name || "The parameter"} is of type ${type}, ${problem}`);
  if (isLoggedAsHash(parameter)) {
    if (hexDigits(written)?.length === WORD_DIGITS || /^[\w$]+\(.*\)$/.test(written)) return untypedWord(written);
    const example = type === "string" ? `: ${hashSignature(written)}` : ".";
    return refuse(`of which a log holds only the Keccak-256 hash. Write that${example}`);
  }
  const size = Number(/^bytes(\d+)$/.exec(type)?.[1]) * 2;
  if (size < WORD_DIGITS) {
    const digits = written.replace(/^0x/i, "").toLowerCase();
    const fits = new RegExp(`^([\\da-f]{${size}}(0{${WORD_DIGITS - size}})?|0+)$`).test(digits);
    if (fits) return `0x${digits.padEnd(WORD_DIGITS, "0")}`;
    return refuse(`which a log pads on the right. Write just its ${size} hex digits.`);
  }
  if (type === "bool" && /^(true|false)$/i.test(written)) return padded(/true/i.test(written) ? "1" : "0");
  const [, unsigned, width] = /^(u?)int(\d+)$/.exec(type) ?? [];
  const bits = Number(width ?? { address: 160, bool: 1 }[type] ?? 256);
  const isDecimal = width !== undefined && /^-?\d+$/.test(written) && written.length !== WORD_DIGITS;
  const signed = unsigned === "";
  const word = isDecimal ? undefined : BigInt(untypedWord(written));
  const value = word === undefined ? BigInt(written) : signed ? BigInt.asIntN(256, word) : word;
  if (value !== (signed ? BigInt.asIntN(bits, value) : BigInt.asUintN(bits, value))) {
    refuse("and cannot have this value. Write the value alone, with no padding.");
  }
  return padded(BigInt.asUintN(256, value).toString(16));
}

/** A short number is an indexed integer. */
function untypedWord(written: string): string {
  const digits = /^\d{1,39}$/.test(written) ? BigInt(written).toString(16) : hexDigits(written);
  return digits === undefined ? hashSignature(readSignature(written, "event").text) : padded(digits);
}

/** Without `0x`, hex must have the length of a word or an address. */
export function hexDigits(topic: string): string | undefined {
  const [, prefixed, bare] = /^(?:0x([\da-f]+)|([\da-f]{64}|[\da-f]{40}))$/i.exec(topic) ?? [];
  return (prefixed ?? bare)?.toLowerCase();
}

export function padded(digits: string): string {
  const word = digits.replace(/^0+/, "").padStart(WORD_DIGITS, "0");
  return word.length > WORD_DIGITS ? fail(`A topic has at most ${WORD_DIGITS} hex digits.`) : `0x${word}`;
}
