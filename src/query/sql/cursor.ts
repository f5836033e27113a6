// A cursor holds a row's keys. Paging compares keys with it, in a form that an index can serve.

import { createHash } from "node:crypto";
import type { ApiTable } from "../../project/api/catalog.js";
import { combine, join, type SqlFragment, sql, trusted } from "./fragment.js";
import type { Input } from "./input.js";
import type { Key } from "./order.js";
import { BadInput } from "./refusal.js";
import type { Statement } from "./statement.js";
import { encodeFromToken, readToken } from "./tokens.js";

/** A value for each key; undefined for a null. */
export type Position = (SqlFragment | undefined)[];

const NOT_A_CURSOR = "It is not a cursor of this list under this ordering. Take one from `edges` or `pageInfo`.";

/** Tells the cursors of one table and list of keys from all others. Directions may differ, as a position has none. */
export function cursorPurpose(table: ApiTable, keys: Key[]): string {
  const description = [table.entity.table, ...keys.map(({ name }) => name)].join();
  return createHash("sha256").update(description).digest("hex").slice(0, 6);
}

export function positionOf(statement: Statement, cursor: Input, purpose: string, keys: Key[]): Position {
  statement.countValues(String(cursor.value).length);
  const [madeFor, ...values] = readToken(cursor.value);
  const misfit = values.length !== keys.length || keys.some(({ nullable }, i) => !nullable && values[i] === null);
  if (madeFor !== purpose || misfit) throw new BadInput(`${cursor.label}: ${NOT_A_CURSOR}`);
  return keys.map(({ kind: { type, encode } }, i) =>
    values[i] === null
      ? undefined
      : statement.parameter(cursor, { type, encode: encodeFromToken(i, encode, NOT_A_CURSOR) }),
  );
}

function compareRows(keys: Key[], position: Position, orEqual: boolean): SqlFragment {
  const operator = trusted((keys[0].descending ? "<" : ">") + (orEqual ? "=" : ""));
  const values = keys.flatMap((_, i) => position[i] ?? []);
  return sql`(${join(keys.map((key) => key.sql))}) ${operator} (${join(values)})`;
}

function keyByKey([key, ...keys]: Key[], [value, ...values]: Position, orEqual: boolean): SqlFragment | undefined {
  if (!key) return orEqual ? sql`true` : undefined;
  const isNull = sql`${key.sql} is null`;
  const later = value
    ? [compareRows([key], [value], false), key.nullable && !key.nullsFirst ? isNull : undefined]
    : [key.nullsFirst ? sql`${key.sql} is not null` : undefined];
  const rest = keyByKey(keys, values, orEqual);
  const same = value ? sql`${key.sql} = ${value}` : isNull;
  return combine("or", [...later, rest && combine("and", [same, rest])]);
}

/** Holds for the rows that come after `position` in the order of `keys`. */
export function beyond(keys: Key[], position: Position, orEqual = false): SqlFragment {
  // Leading keys that go one way, with no nulls still to come, compare as one row: a bound for an index scan.
  const firstOdd = keys.findIndex(
    (key, i) => key.descending !== keys[0].descending || !position[i] || (key.nullable && !key.nullsFirst),
  );
  if (firstOdd === -1) return compareRows(keys, position, orEqual);
  const exact = keyByKey(keys, position, orEqual) ?? sql`false`;
  return firstOdd === 0 ? exact : sql`(${compareRows(keys.slice(0, firstOdd), position, true)} and ${exact})`;
}
