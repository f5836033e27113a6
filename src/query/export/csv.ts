// RFC 4180, with a header. A null is an empty cell, and an empty text is "".

import { appendFile, writeFile } from "node:fs/promises";
import { isNumber, scalarOf } from "../../project/api/aggregates.js";
import type { Field } from "../../project/model.js";
import { sql } from "../sql/fragment.js";
import { standardKind } from "../sql/standard-scalars.js";
import type { Format } from "./types.js";

/** Spreadsheets also run the full-width signs. Text that has the apostrophe already gets another, so it can be undone. */
const FORMULA = /^'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])/;

const quoted = (text: string): string => `"${text.replaceAll('"', '""')}"`;
const defused = (text: string): string => quoted(FORMULA.test(text) ? `'${text}` : text);

function cellWriter(field: Field): (text: string) => string {
  if (isNumber(field) || scalarOf(field) === "Boolean") return String;
  // JSON can only begin with a minus if it is a number.
  return field.list || field.type.kind === "json" ? quoted : defused;
}

export const CSV: Format = {
  select: ({ sql: value, kind }) => (kind.item ? sql`to_json(${value})::text` : standardKind(kind).print(value)),

  async create(path, columns) {
    const writers = columns.map(({ field }) => cellWriter(field));
    const line = (row: (string | null)[]): string =>
      `${row.map((text, i) => (text === null ? "" : writers[i](text))).join()}\r\n`;
    await writeFile(path, `${columns.map(({ name }) => quoted(name)).join()}\r\n`);
    return { write: (rows) => appendFile(path, rows.map(line).join("")), finish: async () => {} };
  },
};
