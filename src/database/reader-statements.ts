import { LRUCache } from "lru-cache";
import { ALWAYS_TAILORED } from "./reader-types.js";

const MAX_STATEMENTS = 200;
/** PostgreSQL's memory for a statement grows with its text. */
const MAX_TEXT = 1_000_000;

let count = 0;

/** PostgreSQL plans this many runs of a statement for their values. Then it may keep one plan for all values. */
const TAILORED_RUNS = 5;
const SLOW_MS = 20;
const SLOWDOWN = 4;
/** Enough tailored runs that the next try of the generic plan is a small part of the time spent. */
const TAILORED_RUNS_PER_SLOW_MS = 10;

/**
 * One plan for all values may suit some of them badly: to find the first ids in a narrow range of blocks, it would walk
 * through all ids. A statement that turns slow in this way is planned for its values again, for a while.
 */
export class PreparedStatement {
  readonly name = `chainloom_${++count}`;
  #runs = 0;
  #firstRunsMs = 0;
  #wasSlow = false;
  #tailoredRunsLeft: number;

  constructor(text: string) {
    this.#tailoredRunsLeft = text.includes(ALWAYS_TAILORED) ? Number.POSITIVE_INFINITY : 0;
  }

  get needsTailoredPlan(): boolean {
    return this.#tailoredRunsLeft > 0;
  }

  noteRun(ms: number): void {
    if (this.#runs++ < TAILORED_RUNS) this.#firstRunsMs += ms;
    else if (this.needsTailoredPlan) this.#tailoredRunsLeft--;
    else {
      const isSlow = ms > SLOW_MS + (SLOWDOWN * this.#firstRunsMs) / TAILORED_RUNS;
      // Once may be chance.
      if (isSlow && this.#wasSlow) this.#tailoredRunsLeft = ms * TAILORED_RUNS_PER_SLOW_MS;
      this.#wasSlow = isSlow;
    }
  }
}

/** One session's prepared statements, by their text. The names of those that were pushed out go into `dropped`. */
export function statementCache(dropped: string[]): LRUCache<string, PreparedStatement> {
  return new LRUCache<string, PreparedStatement>({
    max: MAX_STATEMENTS,
    maxSize: MAX_TEXT,
    sizeCalculation: (_statement, text) => Math.min(text.length, MAX_TEXT),
    dispose: ({ name }) => void dropped.push(name),
  });
}

/** A parameter as PostgreSQL reads it. */
export function parameterText(value: unknown): string | null {
  if (typeof value === "string") return value;
  if (value === null || value === undefined) return null;
  if (typeof value !== "object") return String(value);
  if (value instanceof Date) return value.toISOString();
  if (value instanceof Uint8Array) return `\\x${Buffer.from(value).toString("hex")}`;
  return Array.isArray(value) ? arrayText(value.map(parameterText)) : JSON.stringify(value);
}

export function arrayText(items: (string | null)[]): string {
  const quoted = items.map((item) => (item === null ? "NULL" : `"${item.replace(/["\\]/g, "\\$&")}"`));
  return `{${quoted.join(",")}}`;
}
