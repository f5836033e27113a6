// What the commit must know of the values that a batch gives to one entity's indexed fields.

import type { RowChanges, UniqueWrites } from "../database/batch.js";
import { maxKeyBytes } from "../database/key-limits.js";
import type { Row, RowShape } from "./row-shape.js";

/** A character of a list's JSON takes fewer bytes than this in jsonb. */
const MAX_LIST_EXPANSION = 8;
/** Between these, a number is short enough for the widest index. */
const MAX_SHORT_NUMBER = 10n ** 100n;
const MIN_SHORT_NUMBER = -MAX_SHORT_NUMBER;

interface Key {
  field: number;
  maxBytes: number;
  /** Bytes in the database for each byte of the cached text. */
  expansion: number;
}

interface UniqueIndex {
  positions: number[];
  writes: UniqueWrites;
  /** Spares the commit the writes that leave a row's key as it was. */
  lastKeys: Map<string, string | null>;
}

export class KeyWrites {
  readonly #shape: RowShape;
  readonly #keys: Key[];
  readonly #longFields = new Set<string>();
  #unique: UniqueIndex[] = [];

  constructor(shape: RowShape) {
    const { entity } = shape;
    this.#shape = shape;
    this.#keys = entity.fields.flatMap((each, field) => {
      const maxBytes = maxKeyBytes(entity, each);
      const isJson = each.list || each.type.kind === "json";
      const expansion = isJson ? MAX_LIST_EXPANSION : each.type.name === "Bytes" ? 0.5 : 1;
      return maxBytes ? { field, maxBytes, expansion } : [];
    });
    this.clear();
  }

  /** `block` is the writer's index in `Batch.blocks`. A null row is a removal. */
  add(id: string, row: Row | null, block: number): void {
    if (row)
      for (const key of this.#keys)
        if (isLong(row, key)) this.#longFields.add(this.#shape.entity.fields[key.field].name);
    for (const { positions, writes, lastKeys } of this.#unique) {
      const values = positions.map((field) => this.#shape.toSql(field, row?.[field] ?? null));
      const key = values.includes(null) ? null : values.join("\0");
      if (lastKeys.get(id) === key) continue;
      lastKeys.set(id, key);
      writes.ids.push(id);
      writes.keys.push(key);
      writes.blocks.push(block);
    }
  }

  /** Ends the batch. */
  seal(): Pick<RowChanges, "longFields" | "unique"> {
    const sealed = { longFields: [...this.#longFields], unique: this.#unique.map(({ writes }) => writes) };
    this.clear();
    return sealed;
  }

  clear(): void {
    const { entity } = this.#shape;
    this.#longFields.clear();
    this.#unique = entity.indexes
      .filter(({ unique }) => unique)
      .map(({ fields }) => ({
        positions: fields.map((name) => entity.fields.findIndex((field) => field.name === name)),
        writes: { fields, ids: [], keys: [], blocks: [] },
        lastKeys: new Map(),
      }));
  }
}

/** Whether the value may be too long for its indexes. It errs towards true. */
function isLong(row: Row, { field, maxBytes, expansion }: Key): boolean {
  const value = row[field];
  if (typeof value === "bigint") {
    return (value > MAX_SHORT_NUMBER || value < MIN_SHORT_NUMBER) && String(value).length > maxBytes;
  }
  if (typeof value !== "string" || 3 * value.length * expansion <= maxBytes) return false;
  return Buffer.byteLength(value) * expansion > maxBytes;
}
