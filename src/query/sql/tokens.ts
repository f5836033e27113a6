// Cursors and node ids: a JSON list in base64, whose first item says what it is for.

import { asText, type Json, jsonList, type Sql, sql } from "./fragment.js";
import { type Value, writeValue } from "./value-kinds.js";

/** The token as text, without quotes. */
export function writeToken(purpose: string, values: Value[]): Sql {
  const list: Json = jsonList([[JSON.stringify(purpose)], ...values.map(writeValue)]);
  return sql`replace(encode(convert_to(${asText(list)}, 'utf8'), 'base64'), chr(10), '')`;
}

/** Empty for anything that is not a token. */
export function readToken(token: unknown): unknown[] {
  try {
    const list: unknown = JSON.parse(Buffer.from(String(token), "base64").toString());
    return Array.isArray(list) ? list : [];
  } catch {
    return [];
  }
}
