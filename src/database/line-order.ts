// Rows that come in the order of an index fill each of its pages in one visit, which costs PostgreSQL a third less.

const NEWLINE = 0x0a;
const MIN_BYTES = 64 * 1024;
/** A key is four bytes of a line and then the line's number, in the 53 bits that a double holds. */
const MAX_LINES = 2 ** 21;

/** The lines of COPY text, ordered by the first four bytes in which they differ. That is near enough, and quick. */
export function roughlyById(data: Uint8Array): Uint8Array {
  if (data.length < MIN_BYTES) return data;
  const text = Buffer.from(data.buffer, data.byteOffset, data.length);
  const starts = [0];
  for (let at = 0; at < text.length; starts.push(at)) at = text.indexOf(NEWLINE, at) + 1 || text.length;
  const count = starts.length - 1;
  if (count > MAX_LINES) return data;

  let shared = starts[1];
  for (let line = 1; line < count; line++) {
    let same = 0;
    while (same < shared && text[starts[line] + same] === text[same]) same++;
    shared = same;
  }
  const keys = new Float64Array(count);
  for (let line = 0; line < count; line++) {
    keys[line] = text.readUInt32BE(Math.min(starts[line] + shared, text.length - 4)) * MAX_LINES + line;
  }

  const ordered = Buffer.allocUnsafe(text.length);
  let at = 0;
  for (const key of keys.sort()) {
    const line = key % MAX_LINES;
    at += text.copy(ordered, at, starts[line], starts[line + 1]);
  }
  return ordered;
}
