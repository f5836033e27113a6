import { LRUCache } from "lru-cache";

const MOST_STATEMENTS = 200;
/** PostgreSQL's memory for a statement grows with its text. */
const MOST_TEXT = 1_000_000;

let count = 0;

export function newStatementName(): string {
  return `chainloom_${++count}`;
}

/** One session's prepared statements, text to name. The names of those that were pushed out go into `dropped`. */
export function statementCache(dropped: string[]): LRUCache<string, string> {
  return new LRUCache<string, string>({
    max: MOST_STATEMENTS,
    maxSize: MOST_TEXT,
    sizeCalculation: (_name, text) => Math.min(text.length, MOST_TEXT),
    dispose: (name) => void dropped.push(name),
  });
}

/** A parameter as PostgreSQL reads it. */
export function parameterText(value: unknown): string | null {
  if (typeof value === "string") return value;
  if (value === null || value === undefined) return null;
  if (typeof value !== "object") return String(value);
  if (value instanceof Date) return value.toISOString();
  if (value instanceof Uint8Array) return `\\x${Buffer.from(value).toString("hex")}`;
  if (!Array.isArray(value)) return JSON.stringify(value);
  const items = value
    .map(parameterText)
    .map((item) => (item === null ? "NULL" : `"${item.replace(/["\\]/g, "\\$&")}"`));
  return `{${items.join(",")}}`;
}
