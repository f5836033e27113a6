// Keeps the database's own collation out of answers. Text columns see to that themselves; these are the other places.

import type { Layout } from "../../database/types.js";
import { identifier, literal, type SqlFragment, sql } from "./fragment.js";
import { KINDS, type Value } from "./value-kinds.js";

/** For `ilike`: under a text column's own collation, only ASCII letters have a case. */
export function withCases({ caseCollation }: Layout, text: SqlFragment): SqlFragment {
  return caseCollation ? sql`(${text} collate ${identifier(caseCollation)})` : text;
}

export function lowerCase(layout: Layout, text: SqlFragment): SqlFragment {
  const lower = sql`lower(${withCases(layout, text)})`;
  return layout.caseCollation ? sql`(${lower} collate "C")` : lower;
}

/** A string of JSON, or what lies between two. */
const JSON_PIECES = literal(String.raw`(("(?:[^"\\]|\\.)*")|[^"]+)`);

/**
 * A value that sorts alike on every server. jsonb compares its strings by the database's collation, so unless that goes
 * by bytes, each is replaced by its bytes in hex, which every collation puts in one order.
 */
export function sortable({ byteOrder }: Layout, value: Value): Value {
  if (!byteOrder || value.kind !== KINDS.Json) return value;
  const inHex = sql`'"' || encode(convert_to(piece[2]::jsonb #>> '{}', 'UTF8'), 'hex') || '"'`;
  const rewritten = sql`(select string_agg(coalesce(${inHex}, piece[1]), '' order by place)::jsonb
    from regexp_matches(${value.sql}::text, ${JSON_PIECES}, 'g') with ordinality pieces (piece, place))`;
  return { ...value, sql: sql`(case when 'a' < 'B' then ${rewritten} else ${value.sql} end)` };
}
