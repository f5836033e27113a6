// How long a value can be in a B-tree index, whose entries hold 2,704 bytes. Each of our indexes ends in the id.

import type { Entity, Field } from "../project/model.js";

/** An entry holds an id and one long value, or an id and three values as short as ids. */
export const SHORT_KEY_BYTES = 640;
export const LONG_KEY_BYTES = 2000;
/** What the columns of a wider index share, and what each spends on its header and padding. */
const ENTRY_BYTES = 2600;
const COLUMN_BYTES = 10;

const UNBOUNDED_TYPES = ["String", "Bytes", "BigInt", "BigDecimal"];

/** The most bytes that fit the field's indexes. Undefined if it is in none, or is of a type that always fits. */
export function maxKeyBytes({ indexes }: Entity, { name, relation, type, list }: Field): number | undefined {
  if (!list && type.kind !== "json" && !(type.kind === "scalar" && UNBOUNDED_TYPES.includes(type.name)))
    return undefined;
  const own = indexes.filter(({ fields, method }) => method === "btree" && (name === "id" || fields.includes(name)));
  if (own.length === 0 && name !== "id") return undefined;
  const width = Math.max(1, ...own.map(({ fields }) => fields.length));
  if (width === 1 && name !== "id" && !relation) return LONG_KEY_BYTES;
  return Math.min(SHORT_KEY_BYTES, Math.floor(ENTRY_BYTES / (width + 1)) - COLUMN_BYTES);
}
