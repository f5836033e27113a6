// Encodes the ordinary forms of one-word values. Whatever gives undefined is left for ethers to accept or refuse.

import { canonicalType } from "../../../manifest/signatures.js";
import { checksumAddress } from "../../abi/keccak.js";
import { WORD_DIGITS } from "../../abi/words.js";

/** Gives a word's 64 digits. */
export type WordEncoder = (value: unknown) => string | undefined;

const WORD_BITS = 256;
const ADDRESS = /^0x[0-9a-fA-F]{40}$/;
const HEX = /^0x[0-9a-fA-F]*$/;
const INTEGER = /^-?(\d+|0x[0-9a-fA-F]+)$/;

export function isHexBytes(value: unknown): value is string {
  return typeof value === "string" && value.length % 2 === 0 && HEX.test(value);
}

/** In lower case, or with the right checksum. */
export function isPlainAddress(value: unknown): value is string {
  if (typeof value !== "string" || !ADDRESS.test(value)) return false;
  return value === value.toLowerCase() || value === checksumAddress(value);
}

/** Undefined for a type that is not one word. */
export function encoderOf(type: string): WordEncoder | undefined {
  if (canonicalType(type) !== type) return undefined;
  if (type === "address") return (value) => (isPlainAddress(value) ? toWord(value.slice(2).toLowerCase()) : undefined);
  if (type === "bool") return (value) => (typeof value === "boolean" ? toWord(value ? "1" : "0") : undefined);
  const [, family, size] = /^(u?int|bytes)(\d+)$/.exec(type) ?? [];
  if (!family) return undefined;
  return family === "bytes" ? bytesEncoder(Number(size)) : integerEncoder(family === "int", BigInt(size));
}

function bytesEncoder(size: number): WordEncoder {
  return (value) =>
    isHexBytes(value) && value.length === 2 + size * 2
      ? value.slice(2).toLowerCase().padEnd(WORD_DIGITS, "0")
      : undefined;
}

function integerEncoder(signed: boolean, bits: bigint): WordEncoder {
  const end = 1n << (signed ? bits - 1n : bits);
  const least = signed ? -end : 0n;
  return (value) => {
    const integer = integerOf(value);
    if (integer === undefined || integer < least || integer >= end) return undefined;
    return toWord(BigInt.asUintN(WORD_BITS, integer).toString(16));
  };
}

function integerOf(value: unknown): bigint | undefined {
  if (typeof value === "bigint") return value;
  if (typeof value === "number") {
    // ethers refuses the largest safe integer too.
    return Number.isInteger(value) && Math.abs(value) < Number.MAX_SAFE_INTEGER ? BigInt(value) : undefined;
  }
  const bigNumber = value as { _isBigNumber?: unknown; _hex?: unknown } | null | undefined;
  const text = bigNumber?._isBigNumber ? bigNumber._hex : value;
  if (typeof text !== "string" || !INTEGER.test(text)) return undefined;
  return text[0] === "-" ? -BigInt(text.slice(1)) : BigInt(text);
}

function toWord(digits: string): string {
  return digits.padStart(WORD_DIGITS, "0");
}
