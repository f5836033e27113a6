import type { Slot } from "./id-table.js";
import type { Range } from "./range.js";
import type { RowRecords } from "./row-records.js";
import type { Row } from "./row-shape.js";
import type { StoredValue } from "./scalars.js";

/** The cached rows of an entity by the value of one field, each value's in the order of their ids. */
export class FieldIndex {
  /** Values for which the cache holds every row. */
  readonly loaded = new Set<StoredValue | null>();
  /** Values with too many rows to load. */
  readonly crowded = new Set<StoredValue | null>();
  /** Without a field, every row is under the value null. */
  readonly #field: number | undefined;
  readonly #records: RowRecords;
  readonly #buckets = new Map<StoredValue | null, Slot[]>();
  /** The values but null, in order. Kept from the first lookup of a range on. */
  #sorted: { values: StoredValue[]; compare: Range["compare"] } | undefined;

  constructor(field: number | undefined, records: RowRecords) {
    this.#field = field;
    this.#records = records;
    for (const slot of records.slots()) if (records.hasRow(slot)) this.#bucket(this.#valueOf(slot)).push(slot);
    for (const bucket of this.#buckets.values()) bucket.sort(records.compareIds);
  }

  /** The number of the index's entries, by which its memory is estimated. */
  get size(): number {
    return this.#buckets.size + this.loaded.size + this.crowded.size;
  }

  slots(value: StoredValue | null): readonly Slot[] {
    return this.#buckets.get(value) ?? [];
  }

  /** Value by value, beginning with the one that has been here longest. */
  *allSlots(): Generator<Slot> {
    for (const bucket of this.#buckets.values()) yield* bucket;
  }

  /** Takes out rows that have left the cache. Only the values that keep all their rows, and have some, stay loaded. */
  forget(dropped: Set<Slot>): void {
    for (const [value, bucket] of this.#buckets) {
      if (!bucket.some((slot) => dropped.has(slot))) continue;
      this.loaded.delete(value);
      const rest = bucket.filter((slot) => !dropped.has(slot));
      if (rest.length > 0) this.#buckets.set(value, rest);
      else this.#buckets.delete(value);
    }
    for (const value of this.loaded) if (!this.#buckets.has(value)) this.loaded.delete(value);
    this.crowded.clear();
    if (this.#sorted) this.#sorted.values = this.#sorted.values.filter((value) => this.#buckets.has(value));
  }

  /** The rows of each value in the range, in the order of the values. */
  *within(range: Range, descending: boolean): Generator<readonly Slot[]> {
    const { compare } = range;
    this.#sorted ??= { values: [...this.#buckets.keys()].filter((value) => value !== null).sort(compare), compare };
    const { values } = this.#sorted;
    const from = firstWhere(values, (value) => range.place(value) >= 0);
    const to = firstWhere(values, (value) => range.place(value) > 0);
    for (let i = from; i < to; i++) yield this.slots(values[descending ? from + to - 1 - i : i]);
  }

  /** Files the slot under the value in `row`. Must be called before the slot is given that row. */
  move(slot: Slot, row: Row | null): void {
    const from = this.#records.hasRow(slot) ? this.#valueOf(slot) : undefined;
    const to = row ? (this.#field === undefined ? null : row[this.#field]) : undefined;
    if (from === to) return;
    if (from !== undefined) {
      const bucket = this.#bucket(from);
      bucket.splice(sortedPosition(bucket, slot, this.#records.compareIds), 1);
      if (bucket.length === 0) {
        this.#buckets.delete(from);
        if (from !== null)
          this.#sorted?.values.splice(sortedPosition(this.#sorted.values, from, this.#sorted.compare), 1);
      }
    }
    if (to !== undefined) {
      const bucket = this.#bucket(to);
      bucket.splice(sortedPosition(bucket, slot, this.#records.compareIds), 0, slot);
    }
  }

  #valueOf(slot: Slot): StoredValue | null {
    return this.#field === undefined ? null : this.#records.value(slot, this.#field);
  }

  #bucket(value: StoredValue | null): Slot[] {
    let bucket = this.#buckets.get(value);
    if (!bucket) {
      bucket = [];
      this.#buckets.set(value, bucket);
      if (value !== null)
        this.#sorted?.values.splice(sortedPosition(this.#sorted.values, value, this.#sorted.compare), 0, value);
    }
    return bucket;
  }
}

/** The first place in `items` that is not before `item`. */
export function sortedPosition<Item>(items: Item[], item: Item, compare: (a: Item, b: Item) => number): number {
  return firstWhere(items, (each) => compare(each, item) >= 0);
}

/** `holds` must be false up to some place, and true from there on. */
function firstWhere<Item>(items: Item[], holds: (item: Item) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (holds(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}
