// The rule by which any text that a chain can emit is stored. It is applied at `save`, so a commit changes nothing.

import { createHash } from "node:crypto";

/** A btree entry holds 2,704 bytes: an id and one long text, or an id and three texts as short as ids. */
export const SHORT_KEY_BYTES = 640;
export const LONG_KEY_BYTES = 2000;

const MAY_BE_UNSTORABLE = /[\0\ud800-\udfff]/;
const UNSTORABLE = /[\0\p{Surrogate}]/gu;

/** PostgreSQL's text cannot hold NUL or half of a surrogate pair. Each becomes U+FFFD. */
export function storableText(text: string): string {
  return MAY_BE_UNSTORABLE.test(text) ? text.replace(UNSTORABLE, "\ufffd") : text;
}

/** Text too long for an index keeps its start and ends in a digest of the whole, so distinct texts stay distinct. */
export function fitKey(text: string, mostBytes: number): string {
  if (text.length * 3 <= mostBytes || Buffer.byteLength(text) <= mostBytes) return text;
  const ending = `…${createHash("sha256").update(text).digest("hex")}`;
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(mostBytes - Buffer.byteLength(ending)));
  return text.slice(0, read) + ending;
}

const FIRST_SURROGATE = 0xd800;

/** The order of the UTF-8 bytes, which is PostgreSQL's under `collate "C"`. */
export function compareText(a: string, b: string): number {
  const shared = Math.min(a.length, b.length);
  for (let i = 0; i < shared; i++) {
    const [x, y] = [a.charCodeAt(i), b.charCodeAt(i)];
    if (x === y) continue;
    return x < FIRST_SURROGATE || y < FIRST_SURROGATE ? x - y : Buffer.compare(Buffer.from(a), Buffer.from(b));
  }
  return a.length - b.length;
}
