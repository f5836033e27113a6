// Dates and bytes as most clients expect them. Only responses differ: cursors keep the stored form, and input takes both.

import type { Layout } from "../../database/types.js";
import { type SqlFragment, sql } from "./fragment.js";
import { KINDS, type Value, type ValueKind } from "./value-kinds.js";

/** As JavaScript's `toISOString`, which gives a year outside 1 to 9999 a sign, except that microseconds are kept. */
function isoDate(value: SqlFragment): SqlFragment {
  const isAd = sql`${value} >= '0001-01-01'`;
  const longYear = sql`to_char(extract(year from ${value}) + (not ${isAd})::int, 'SG000000')`;
  const year = sql`case when ${isAd} and ${value} < '10000-01-01' then to_char(${value}, 'YYYY') else ${longYear} end`;
  return sql`(${year} || replace(to_char(${value}, '-MM-DD"T"HH24:MI:SS.US"Z"'), '000Z', 'Z'))`;
}

function printedAs(kind: ValueKind, print: ValueKind["print"]): [ValueKind, ValueKind] {
  return [kind, { ...kind, print, write: (value) => ['"', print(value), '"'] }];
}

const STANDARD_KINDS = new Map([
  printedAs(KINDS.Date, isoDate),
  printedAs(KINDS.Bytes, (value) => sql`('0x' || encode(${value}, 'hex'))`),
]);

export function standardKind(kind: ValueKind): ValueKind {
  return STANDARD_KINDS.get(kind) ?? kind;
}

/** `value`, with the kind in which a response shows it. */
export function forResponse({ standardScalars }: Layout, value: Value): Value {
  return standardScalars ? { ...value, kind: standardKind(value.kind) } : value;
}
