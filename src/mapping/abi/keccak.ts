import { createKeccak } from "hash-wasm";

const hasher = await createKeccak(256);

const ADDRESS_DIGITS = 40;
const CACHE_SLOTS = 1 << 17;
const LOWER_CASE_BIT = 0x20;
const LETTER_A = 0x61;

/** Each address has one slot, and takes it from whichever held it. That bounds the cache with no bookkeeping. */
const checksummed: string[] = new Array(CACHE_SLOTS).fill("");
const scratch = Buffer.from(`0x${"0".repeat(ADDRESS_DIGITS)}`, "latin1");
const scratchDigits = scratch.subarray(2);

export function keccakOf(text: string): string {
  return `0x${hasher.init().update(text).digest("hex")}`;
}

/** The EIP-55 form of the address whose digits, in any case, end `text`. The result keeps no hold on `text`. */
export function checksumAddress(text: string): string {
  const start = text.length - ADDRESS_DIGITS;
  const slot = slotOf(text);
  const cached = checksummed[slot];
  if (cached.toLowerCase().slice(2) === text.slice(start)) return cached;
  const address = computeChecksum(text, start);
  checksummed[slot] = address;
  return address;
}

function slotOf(text: string): number {
  let hash = 0;
  for (let at = text.length - 8; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x9e3779b1);
  return (hash >>> 15) % CACHE_SLOTS;
}

function computeChecksum(text: string, start: number): string {
  for (let at = 0; at < ADDRESS_DIGITS; at++) scratchDigits[at] = text.charCodeAt(start + at) | LOWER_CASE_BIT;
  const hash = hasher.init().update(scratchDigits).digest("binary");
  for (let at = 0; at < ADDRESS_DIGITS; at++) {
    const upperCase = hash[at >> 1] & (at % 2 === 0 ? 0x80 : 0x08);
    if (upperCase && scratchDigits[at] >= LETTER_A) scratchDigits[at] -= LOWER_CASE_BIT;
  }
  return scratch.toString("latin1");
}
