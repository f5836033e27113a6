// How a text, such as an id or a call, is made from the values of an event.

/** Fixed text, and places among an event's values. */
export type Pattern = (string | number)[];

export type ValueAt = (place: number) => string | undefined;

/** A shorter value, or one of zeros, may be in a text by chance, so it counts only between separators. */
const DISTINCTIVE = /^(?!\W*(0x)?0*\W*$).{12}/s;

/** `text`, with each of an event's first `places` values replaced by its place. */
export function patternOf(text: string, places: number, valueAt: ValueAt): Pattern {
  const values = Array.from({ length: places }, (_, place) => valueAt(place) ?? "");
  const longestFirst = [...values.keys()].sort((a, b) => values[b].length - values[a].length);
  let pattern: Pattern = [text];
  for (const place of longestFirst) {
    const value = values[place];
    if (!value || !text.includes(value)) continue;
    pattern = pattern.flatMap((part) =>
      typeof part === "number" ? part : splitAt(part, value).flatMap((piece, at) => (at > 0 ? [place, piece] : piece)),
    );
  }
  return pattern;
}

function splitAt(text: string, value: string): string[] {
  if (DISTINCTIVE.test(value)) return text.split(value);
  const at = text.lastIndexOf(value);
  const isSeparated = at >= 0 && !/[\da-z]/i.test((text[at - 1] ?? "") + (text[at + value.length] ?? ""));
  return isSeparated ? [text.slice(0, at), text.slice(at + value.length)] : [text];
}

/** Undefined if the event lacks a value that the pattern needs. */
export function fillPattern(pattern: Pattern, valueAt: ValueAt): string | undefined {
  let text = "";
  for (const part of pattern) {
    const piece = typeof part === "number" ? valueAt(part) : part;
    if (piece === undefined) return undefined;
    text += piece;
  }
  return text;
}
