import { keccak } from "../../../../common/keccak.js";

const ADDRESS_DIGITS = 40;
const ADDRESS_WORDS = ADDRESS_DIGITS / 4;
const CACHE_BITS = 18;
/** A word that ends in `0x`, and then the digits. */
const SLOT_WORDS = 1 + ADDRESS_WORDS;
const LOWER_CASE_BIT = 0x20;
const LOWER_CASE_BITS = 0x20202020;
const LETTER_A = 0x61;

/**
 * A direct-mapped cache: an address evicts the one in its slot. That bounds the cache with no bookkeeping, and as
 * bytes it is no work for the garbage collector.
 */
const cacheWords = new Int32Array(SLOT_WORDS << CACHE_BITS);
const cacheBytes = Buffer.from(cacheWords.buffer);
/** The digits of the address being looked up, which are read four at a time. */
const digitWords = new Int32Array(ADDRESS_WORDS);
const digits = Buffer.from(digitWords.buffer);

/** The EIP-55 form of the address whose digits, in any case, end `text`. The result is no slice of `text`, which would keep that alive. */
export function checksumAddress(text: string): string {
  digits.write(text.slice(-ADDRESS_DIGITS), "latin1");
  let hash = 0;
  for (let at = 0; at < ADDRESS_WORDS; at++) {
    digitWords[at] |= LOWER_CASE_BITS;
    hash = Math.imul(hash ^ digitWords[at] ^ (hash >>> 15), 0x9e3779b1);
  }
  const slot = (hash >>> (32 - CACHE_BITS)) * SLOT_WORDS;
  let same = 0;
  while (same < ADDRESS_WORDS && (cacheWords[slot + 1 + same] | LOWER_CASE_BITS) === digitWords[same]) same++;
  const start = 4 * (slot + 1);
  if (same < ADDRESS_WORDS) storeChecksum(start);
  return cacheBytes.toString("latin1", start - 2, start + ADDRESS_DIGITS);
}

function storeChecksum(start: number): void {
  const hash = keccak(digits);
  cacheBytes.write("0x", start - 2, "latin1");
  for (let at = 0; at < ADDRESS_DIGITS; at++) {
    const upperCase = hash[at >> 1] & (at % 2 === 0 ? 0x80 : 0x08) && digits[at] >= LETTER_A;
    cacheBytes[start + at] = upperCase ? digits[at] - LOWER_CASE_BIT : digits[at];
  }
}
