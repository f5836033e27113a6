import { createKeccak } from "hash-wasm";

const hasher = await createKeccak(256);

const ADDRESS_DIGITS = 40;
const ADDRESS_LENGTH = 2 + ADDRESS_DIGITS;
const CACHE_BITS = 18;
const CACHE_SLOTS = 1 << CACHE_BITS;
const LOWER_CASE_BIT = 0x20;
const LETTER_A = 0x61;
const PREFIX = Buffer.from("0x");

/**
 * Each address has one slot, and takes it from whichever held it. That bounds the cache with no bookkeeping, and as
 * bytes it is no work for the garbage collector.
 */
const checksummed = Buffer.alloc(CACHE_SLOTS * ADDRESS_LENGTH);
const digits = new Uint8Array(ADDRESS_DIGITS);

export function keccakOf(text: string): string {
  return `0x${hasher.init().update(text).digest("hex")}`;
}

/** The EIP-55 form of the address whose digits, in any case, end `text`. The result keeps no hold on `text`. */
export function checksumAddress(text: string): string {
  const start = text.length - ADDRESS_DIGITS;
  let hash = 0;
  for (let at = 0; at < ADDRESS_DIGITS; at++) {
    const digit = text.charCodeAt(start + at) | LOWER_CASE_BIT;
    digits[at] = digit;
    hash = (hash * 31 + digit) | 0;
  }
  const slot = (Math.imul(hash, 0x9e3779b1) >>> (32 - CACHE_BITS)) * ADDRESS_LENGTH;
  let same = 0;
  while (same < ADDRESS_DIGITS && (checksummed[slot + 2 + same] | LOWER_CASE_BIT) === digits[same]) same++;
  if (same < ADDRESS_DIGITS) storeChecksum(slot);
  return checksummed.toString("latin1", slot, slot + ADDRESS_LENGTH);
}

function storeChecksum(slot: number): void {
  const hash = hasher.init().update(digits).digest("binary");
  checksummed.set(PREFIX, slot);
  for (let at = 0; at < ADDRESS_DIGITS; at++) {
    const upperCase = hash[at >> 1] & (at % 2 === 0 ? 0x80 : 0x08) && digits[at] >= LETTER_A;
    checksummed[slot + 2 + at] = upperCase ? digits[at] - LOWER_CASE_BIT : digits[at];
  }
}
