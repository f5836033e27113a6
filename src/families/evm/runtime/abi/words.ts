// The types that fit one ABI word. Bits outside a type's width are ignored, as the EVM ignores them.

import { loadViemUtils } from "../libraries.js";
import { BigNumber } from "./big-number.js";
import { checksumAddress } from "./keccak.js";

/** Readers take 66 characters: any two, then the word's 64 lower-case digits. */
export interface WordType {
  ethers(word: string): unknown;
  viem(word: string): unknown;
}

export const WORD_DIGITS = 64;
export const WORD_END = 2 + WORD_DIGITS;
/** Both libraries give integers of up to this width as numbers. */
const NUMBER_BITS = 48;
const DIGIT_0 = 0x30;
const DIGIT_8 = 0x38;

function sameInBoth(read: (word: string) => unknown): WordType {
  return { ethers: read, viem: read };
}

/** Where the first byte that is not zero begins, or else the last byte. */
function skipZeroBytes(word: string, start: number): number {
  let at = start;
  while (at < WORD_END - 2 && word.charCodeAt(at) === DIGIT_0 && word.charCodeAt(at + 1) === DIGIT_0) at += 2;
  return at;
}

function integerType(signed: boolean, bits: number): WordType {
  const start = WORD_END - bits / 4;
  const isNegative = (word: string): boolean => signed && word.charCodeAt(start) >= DIGIT_8;
  if (bits <= NUMBER_BITS) {
    return sameInBoth((word) => Number.parseInt(word.slice(start), 16) - (isNegative(word) ? 2 ** bits : 0));
  }
  const toHex = (word: string): string => `0x${word.slice(skipZeroBytes(word, start))}`;
  const toBigInt = (word: string): bigint => {
    const value = BigInt(toHex(word));
    return isNegative(word) ? BigInt.asIntN(bits, value) : value;
  };
  return {
    ethers: (word) => (isNegative(word) ? BigNumber.of(toBigInt(word)) : new BigNumber(toHex(word))),
    viem: toBigInt,
  };
}

function bytesType(size: number): WordType {
  return sameInBoth((word) => `0x${word.slice(2, 2 + size * 2)}`);
}

/** Neither library reads these, and a number would round them, so they are given as exact decimal text. */
function fixedType(signed: boolean, bits: number, decimals: number): WordType {
  const integer = integerType(signed, bits);
  return sameInBoth((word) => loadViemUtils().formatUnits(BigInt(String(integer.viem(word))), decimals));
}

const ZERO_DIGITS = "0".repeat(WORD_DIGITS);

export function wordTypeOf(type: string): WordType | undefined {
  if (type === "address") return sameInBoth(checksumAddress);
  if (type === "bool") return sameInBoth((word) => !word.endsWith(ZERO_DIGITS));
  if (type === "function") return bytesType(24);
  const bytes = /^bytes(\d+)$/.exec(type);
  if (bytes) return bytesType(Number(bytes[1]));
  const fixed = /^(u?)fixed(\d+)x(\d+)$/.exec(type);
  if (fixed) return fixedType(fixed[1] === "", Number(fixed[2]), Number(fixed[3]));
  const integer = /^(u?)int(\d*)$/.exec(type);
  return integer ? integerType(integer[1] === "", Number(integer[2] || 256)) : undefined;
}
