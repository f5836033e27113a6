// The rule by which any text that a chain can emit is stored. It is applied at `save`, so a commit changes nothing.

const UNSTORABLE = /[\0\p{Surrogate}]/gu;

/** PostgreSQL's text cannot hold NUL or half of a surrogate pair. Each becomes U+FFFD. */
export function storableText(text: string): string {
  return text.isWellFormed() && !text.includes("\0") ? text : text.replace(UNSTORABLE, "\ufffd");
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
