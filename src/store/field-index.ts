import type { Row } from "./row-shape.js";
import type { Kept } from "./scalars.js";

/** The cached rows of an entity by the value of one field, each value's in the order of their ids. */
export class FieldIndex {
  /** Values for which the cache holds every row. */
  readonly loaded = new Set<Kept | null>();
  /** Values with too many rows to load. */
  readonly crowded = new Set<Kept | null>();
  readonly #field: number | undefined;
  readonly #compareIds: (a: Row, b: Row) => number;
  readonly #buckets = new Map<Kept | null, Row[]>();

  constructor(field: number | undefined, compareIds: (a: Row, b: Row) => number, rows: Row[]) {
    this.#field = field;
    this.#compareIds = compareIds;
    for (const row of rows) this.#bucket(row).push(row);
    for (const bucket of this.#buckets.values()) bucket.sort(compareIds);
  }

  rows(value: Kept | null): readonly Row[] {
    return this.#buckets.get(value) ?? [];
  }

  replace(old: Row | null, row: Row | null): void {
    if (old) {
      const bucket = this.#bucket(old);
      const at = this.#position(bucket, old);
      if (row && this.#valueOf(row) === this.#valueOf(old)) {
        bucket[at] = row;
        return;
      }
      bucket.splice(at, 1);
      if (bucket.length === 0) this.#buckets.delete(this.#valueOf(old));
    }
    if (row) {
      const bucket = this.#bucket(row);
      bucket.splice(this.#position(bucket, row), 0, row);
    }
  }

  #valueOf(row: Row): Kept | null {
    return this.#field === undefined ? null : row[this.#field];
  }

  #bucket(row: Row): Row[] {
    const value = this.#valueOf(row);
    let bucket = this.#buckets.get(value);
    if (!bucket) {
      bucket = [];
      this.#buckets.set(value, bucket);
    }
    return bucket;
  }

  #position(bucket: Row[], row: Row): number {
    return sortedPosition(bucket, row, this.#compareIds);
  }
}

/** The first place in `rows` whose row is not before `row`. */
export function sortedPosition(rows: Row[], row: Row, compare: (a: Row, b: Row) => number): number {
  let [low, high] = [0, rows.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (compare(rows[middle], row) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}
