// Full-text search.

import tsquery from "pg-tsquery";
import { literal, sql } from "./fragment.js";
import type { Input } from "./input.js";
import { encodeText } from "./operands.js";
import { BadInput } from "./refusal.js";
import { type Rows, where } from "./rows.js";
import type { Scope } from "./statement.js";

const MAX_SEARCH_LENGTH = 1000;

// By default the parser takes the start of "orders" and "android" for an operator.
const parser = new tsquery.Tsquery({
  or: /^\s*(?:[|,]|or\b)/i,
  and: /^(?!\s*(?:[|,]|or\b))(?:[\s&+:|,!-]|and\b)*/i,
});

type Term = NonNullable<ReturnType<typeof parser.parse>>;

/** The parser's own printing leaves in characters that PostgreSQL refuses, so each word is quoted here. */
function printTerm({ type, left, right, value, prefix, negated }: Term): string {
  const word = `'${(value || " ").replaceAll("<->", " ").replace(/['\\]/g, "$&$&")}'${prefix ? ":*" : ""}`;
  const term = left && right ? `(${printTerm(left)} ${type} ${printTerm(right)})` : word;
  return negated ? `!${term}` : term;
}

function encodeSearch(value: unknown): string {
  const text = encodeText(value);
  if (text.length > MAX_SEARCH_LENGTH) throw new BadInput(`It is longer than ${MAX_SEARCH_LENGTH} characters.`);
  const term = parser.parse(text);
  return term ? printTerm(term) : "";
}

export function matching({ statement }: Scope, rows: Rows, search: Input | undefined): Rows {
  const { fullText } = rows.table.entity;
  if (!search || !fullText) return where(rows, sql`false`);
  const words = statement.parameter(search, { type: sql`text`, encode: encodeSearch });
  return where(rows, sql`${rows.alias}._tsv @@ (select to_tsquery(${literal(fullText.language)}, ${words}))`);
}
