import type { Hint } from "./error.js";
import type { RpcMeaning } from "./types.js";

const AMOUNT = String.raw`(\d{1,3}(?:[,_]\d{3})+|\d+)(k\b)?(?!\w|\.\d| ?(?:[kmg]i?b|bytes|m?s|sec\w*)\b)`;
const AFTER_LIMIT_WORD = new RegExp(
  String.raw`\b(?:max\w*|limit\w*|cap\w*|up to|at most|than|exceed\w*|over|above|only|within)\b[^\d.;]{0,32}?\b${AMOUNT}`,
  "g",
);
const BEFORE_BLOCKS = new RegExp(String.raw`\b${AMOUNT}[ -]blocks?\b`, "g");
const BEFORE_RESULTS = new RegExp(String.raw`\b${AMOUNT} (?:results|logs|events|records|entries|items)\b`, "g");
const HEIGHT = String.raw`(0x[\da-f]+|\d+)`;
const SUGGESTED_RANGE = new RegExp(
  String.raw`\b(?:try|retry|work|works|suggest\w*|use)\b\D{0,40}?${HEIGHT} ?(?:, |,(?=0x)|-|\.\.|to) ?${HEIGHT}`,
);
const WAIT = /(?:(?:again|retry) (?:in|after)|retry.?after|backoff.?seconds)\W{0,3}([\d.]+) ?(ms|milli|m(?:in|\b))?/;

function smallestAmount(text: string, ...patterns: RegExp[]): number | undefined {
  const amounts = patterns
    .flatMap((pattern) => [...text.matchAll(pattern)])
    .map(([, digits, thousands]) => Number(digits.replace(/\D/g, "")) * (thousands ? 1000 : 1))
    .filter((amount) => amount > 0);
  return amounts.length > 0 ? Math.min(...amounts) : undefined;
}

function suggestedWidth(text: string, data: unknown): number | undefined {
  const stated = data as { from?: unknown; to?: unknown } | null | undefined;
  const [, from = stated?.from, to = stated?.to] = SUGGESTED_RANGE.exec(text) ?? [];
  const width = Number(to) - Number(from) + 1;
  return Number.isSafeInteger(width) && width > 0 ? width : undefined;
}

/** `Retry-After` is a number of seconds or a date. */
function statedWait(text: string, retryAfter: string | undefined): number | undefined {
  const [, amount, unit = ""] = WAIT.exec(text) ?? [];
  const unitMs = { ms: 1, milli: 1, m: 60_000, min: 60_000 }[unit] ?? 1000;
  const waits = [Number(retryAfter) * 1000, Date.parse(retryAfter ?? "") - Date.now(), Number(amount) * unitMs];
  const wait = waits.find(Number.isFinite);
  return wait !== undefined && wait > 0 ? wait : undefined;
}

/** `text` is the refusal in lower case. */
export function readHint(meaning: RpcMeaning, text: string, data: unknown, retryAfter: string | undefined): Hint {
  switch (meaning) {
    case "range-too-wide":
      return { blocks: suggestedWidth(text, data) ?? smallestAmount(text, AFTER_LIMIT_WORD, BEFORE_BLOCKS) };
    case "too-many-results":
      return {
        blocks: suggestedWidth(text, data),
        limit: smallestAmount(text, BEFORE_RESULTS) ?? smallestAmount(text, AFTER_LIMIT_WORD),
      };
    case "response-too-large":
      return { blocks: suggestedWidth(text, data) };
    case "too-many-addresses":
    case "batch-refused":
      return { limit: smallestAmount(text, AFTER_LIMIT_WORD) };
    case "execution-failed":
      return {};
    default:
      return { waitMs: statedWait(text, retryAfter) };
  }
}
