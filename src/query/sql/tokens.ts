// Cursors and node ids: a JSON list in base64, whose first item says what it is for.

import { asText, type Json, jsonList, type SqlFragment, sql } from "./fragment.js";
import type { Encode } from "./operands.js";
import { BadInput } from "./refusal.js";
import { type Value, writeValue } from "./value-kinds.js";

/** The token as text, without quotes. */
export function writeToken(purpose: string, values: Value[]): SqlFragment {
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

/** Makes a parameter of one of a token's values. `refusal` is the message for a token that has no such value. */
export function encodeFromToken(index: number, encode: Encode, refusal: string): Encode {
  return (token) => {
    try {
      return encode(readToken(token)[index + 1] ?? null);
    } catch (error) {
      throw error instanceof BadInput ? new BadInput(refusal) : error;
    }
  };
}
