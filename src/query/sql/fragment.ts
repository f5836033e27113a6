// Pieces of SQL. Text becomes SQL only by way of this file, and a client's values only as parameters.

import pg from "pg";
import { inSchema, quote } from "../../database/names.js";
import type { Layout } from "../../database/types.js";

export interface SqlFragment {
  readonly text: string;
}

export function sql(strings: TemplateStringsArray, ...pieces: (SqlFragment | number)[]): SqlFragment {
  let text = strings[0];
  for (const [i, piece] of pieces.entries()) text += (typeof piece === "number" ? piece : piece.text) + strings[i + 1];
  return { text };
}

/** For keywords, operators and the quoted names that `database/names.ts` makes. */
export function trusted(text: string): SqlFragment {
  return { text };
}

export const NOTHING = trusted("");

export function identifier(name: string): SqlFragment {
  return { text: quote(name) };
}

/** One of the tables that every schema has, such as `_chains`. */
export function bookkeeping(layout: Layout, name: string): SqlFragment {
  return { text: inSchema(layout, name) };
}

export function literal(value: string): SqlFragment {
  return { text: pg.escapeLiteral(value) };
}

export function join(pieces: SqlFragment[], separator = ", "): SqlFragment {
  return { text: pieces.map(({ text }) => text).join(separator) };
}

/** An undefined condition is one that was left out, and so is a combination of none. */
export function combine(operator: "and" | "or", conditions: (SqlFragment | undefined)[]): SqlFragment | undefined {
  const present = conditions.filter((condition) => condition !== undefined);
  return present.length > 1 ? sql`(${join(present, ` ${operator} `)})` : present[0];
}

/** JSON text in the making: strings are written as they are, and SQL gives the rest. A null adds nothing. */
export type Json = (string | SqlFragment)[];

export function isConstant(json: Json): boolean {
  return json.every((part) => typeof part === "string");
}

/** The most arguments that PostgreSQL lets a function have. */
const MAX_ARGUMENTS = 100;

function concat(pieces: SqlFragment[]): SqlFragment {
  if (pieces.length <= MAX_ARGUMENTS) return sql`concat(${join(pieces)})`;
  const groups: SqlFragment[] = [];
  for (let i = 0; i < pieces.length; i += MAX_ARGUMENTS) groups.push(concat(pieces.slice(i, i + MAX_ARGUMENTS)));
  return concat(groups);
}

/** Plain concatenation is quicker than `json_build_object`, and has no limit on the number or length of keys. */
export function asText(json: Json): SqlFragment {
  // A lone piece is a subquery that gives a whole object.
  if (json.length === 1 && typeof json[0] !== "string") return json[0];
  const merged: Json = [];
  for (const part of json) {
    const previous = merged.at(-1);
    if (typeof part === "string" && typeof previous === "string") merged[merged.length - 1] = previous + part;
    else merged.push(part);
  }
  return concat(merged.map((part) => (typeof part === "string" ? literal(part) : part)));
}

export function jsonList(items: Json[]): Json {
  return ["[", ...items.flatMap((item, i) => (i > 0 ? [",", ...item] : item)), "]"];
}

export function orNull(text: SqlFragment): Json {
  return [sql`coalesce(${text}, 'null')`];
}
