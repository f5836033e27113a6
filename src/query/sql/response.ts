// Reads the row that a statement gives.
//
// There is a column for each root field. It holds the field's JSON, or "!" and the reason why it failed. Every column
// is null if together they are too large.

import { GraphQLError } from "graphql";
import type { ApiSettings } from "../types.js";
import { OverLimit } from "./refusal.js";

/** JSON text holds no raw tab, so a tab can set a mark apart from it. */
const MARK = "\t";

/** Follows the JSON of a page that the limit has cut. */
export function cutMark(index: number): string {
  return `${MARK}${index}${MARK}`;
}

/** Takes the marks out, and adds their numbers to `cut`. */
export function withoutMarks(text: string, cut: Set<number>): string {
  if (!text.includes(MARK)) return text;
  return text.replace(/\t(\d+)\t/g, (_, index) => {
    cut.add(Number(index));
    return "";
  });
}

/** The paths of the pages whose marks were found, in the order of the query. */
export function cutPaths(cut: Set<number>, limitedPages: string[][]): string[][] {
  return [...cut].sort((a, b) => a - b).map((index) => limitedPages[index]);
}

/** The response's `extensions`. */
export function cutPagesNote(
  paths: string[][],
  { queryLimit }: Pick<ApiSettings, "queryLimit">,
): { truncated: object[] } {
  const message = `A page was cut down to ${queryLimit} rows (--query-limit). Get the rest with \`after\` or \`offset\`.`;
  return { truncated: paths.map((path) => ({ path, limit: queryLimit, message })) };
}

export function isFailure(column: string | null): boolean {
  return column === null || column[0] === "!";
}

export function failureOf(column: string | null, { maxResponseBytes }: ApiSettings): GraphQLError {
  if (column !== null) return new GraphQLError(column.slice(1), { extensions: { code: "HISTORY_UNAVAILABLE" } });
  return new OverLimit(
    `The response is larger than ${maxResponseBytes} bytes. Ask for fewer rows or fields, or raise --query-max-response-bytes.`,
  );
}
