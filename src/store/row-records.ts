// Cached rows, as records of an `IdTable`. Numbers lie in the record, and texts stay strings, in a list beside it.

import { contentOf, IdTable, type Slot } from "./id-table.js";
import type { Row, RowShape } from "./row-shape.js";
import { byText, type StoredValue } from "./scalars.js";

/** The offsets of a record's 32-bit numbers. */
const READ_IN = 0;
const WRITTEN_IN = 4;
const WRITTEN_BY = 8;
const STAMP = 12;
/** Where its places in the list begin. */
const LISTED_AT = 16;
/** A byte for each field says how its value is held. The id's says whether there is a row. */
const FORMS = 20;
const [NULL, LISTED, INT, FLOAT, FALSE, TRUE, INT_64, INT_128] = [0, 1, 2, 3, 4, 5, 6, 7];

/** Memory for a row's entry in the hash table, for a place in the list, and for a string beyond its text. */
const ENTRY_BYTES = 18;
const PLACE_BYTES = 10;
const STRING_BYTES = 20;

export class RowRecords extends IdTable {
  readonly #shape: RowShape;
  /** For each field, its offset in the record and among the row's places in the list. */
  readonly #offsets: number[];
  readonly #places: number[];
  readonly #placesPerRow: number;
  readonly #list: (StoredValue | null)[] = [];
  readonly #freePlaces: number[] = [];
  #listedBytes = 0;
  /** A handler mostly reads a row and then replaces it, upon which history wants the same row. */
  #lastSlot = 0;
  #lastRow: Row = [];

  constructor(shape: RowShape) {
    const [offsets, places] = [[0], [0]];
    let [offset, place] = [FORMS + shape.codecs.length, 0];
    for (const { storedAs } of shape.codecs.slice(1)) {
      offsets.push(offset);
      places.push(place);
      offset += { string: 0, boolean: 0, number: 8, bigint: 16 }[storedAs];
      if (storedAs === "string" || storedAs === "bigint") place++;
    }
    super(offset);
    this.#shape = shape;
    this.#offsets = offsets;
    this.#places = places;
    this.#placesPerRow = place;
  }

  get memory(): number {
    return this.bytes + this.#listedBytes + this.size * (ENTRY_BYTES + this.#placesPerRow * PLACE_BYTES);
  }

  /** The new record says that there is no such row. */
  override add(id: string): Slot {
    const slot = super.add(id);
    const listedAt = this.#freePlaces.pop() ?? this.#list.length;
    while (this.#list.length < listedAt + this.#placesPerRow) this.#list.push(null);
    this.#setNumber(slot, LISTED_AT, listedAt);
    return slot;
  }

  override remove(slot: Slot): void {
    this.setRow(slot, null);
    this.#freePlaces.push(this.#number(slot, LISTED_AT));
    super.remove(slot);
  }

  /** The last batch that read the row, or 0. */
  readIn(slot: Slot): number {
    return this.#number(slot, READ_IN);
  }

  setReadIn(slot: Slot, batch: number): void {
    this.#setNumber(slot, READ_IN, batch);
  }

  /** The last batch that wrote the row, or 0. */
  writtenIn(slot: Slot): number {
    return this.#number(slot, WRITTEN_IN);
  }

  setWrittenIn(slot: Slot, batch: number): void {
    this.#setNumber(slot, WRITTEN_IN, batch);
  }

  /** The last block that wrote the row, as an index among that batch's blocks. */
  writtenBy(slot: Slot): number {
    return this.#number(slot, WRITTEN_BY);
  }

  setWrittenBy(slot: Slot, index: number): void {
    this.#setNumber(slot, WRITTEN_BY, index);
  }

  /** The stamp of the block that wrote the row, or 0 if that is not known. */
  stamp(slot: Slot): number {
    return this.#number(slot, STAMP);
  }

  setStamp(slot: Slot, stamp: number): void {
    this.#setNumber(slot, STAMP, stamp);
  }

  hasRow(slot: Slot): boolean {
    return this.viewOf(slot).getUint8(contentOf(slot) + FORMS) !== NULL;
  }

  /** Null if there is no such row. The array must not be changed. */
  row(slot: Slot, id?: string): Row | null {
    if (slot === this.#lastSlot) return this.#lastRow;
    if (!this.hasRow(slot)) return null;
    const [view, start] = [this.viewOf(slot), contentOf(slot)];
    const row = this.#shape.blankRow(id ?? this.idOf(slot));
    for (let field = 1; field < row.length; field++) row[field] = this.#valueAt(view, start, field);
    this.#lastSlot = slot;
    this.#lastRow = row;
    return row;
  }

  value(slot: Slot, field: number): StoredValue | null {
    if (field === 0) return this.#shape.codecs[0].fromText(this.idOf(slot));
    return this.#valueAt(this.viewOf(slot), contentOf(slot), field);
  }

  readonly compareIds = (a: Slot, b: Slot): number => {
    const { compare } = this.#shape.codecs[0];
    return compare === byText
      ? this.compareIdBytes(a, b)
      : compare(this.value(a, 0) as StoredValue, this.value(b, 0) as StoredValue);
  };

  setRow(slot: Slot, row: Row | null): void {
    this.#lastSlot = 0;
    const [view, start] = [this.viewOf(slot), contentOf(slot)];
    const listedAt = view.getInt32(start + LISTED_AT, true);
    view.setUint8(start + FORMS, row ? TRUE : NULL);
    for (let field = 1; field < this.#offsets.length; field++) {
      const value = row ? row[field] : null;
      const form = writeValue(view, start + this.#offsets[field], value);
      if (form === LISTED || view.getUint8(start + FORMS + field) === LISTED)
        this.#setListed(listedAt + this.#places[field], form === LISTED ? value : null);
      view.setUint8(start + FORMS + field, form);
    }
  }

  #number(slot: Slot, offset: number): number {
    return this.viewOf(slot).getInt32(contentOf(slot) + offset, true);
  }

  #setNumber(slot: Slot, offset: number, value: number): void {
    this.viewOf(slot).setInt32(contentOf(slot) + offset, value, true);
  }

  #valueAt(view: DataView, start: number, field: number): StoredValue | null {
    const form = view.getUint8(start + FORMS + field);
    if (form === LISTED) return this.#list[view.getInt32(start + LISTED_AT, true) + this.#places[field]];
    return form === NULL ? null : readValue(view, start + this.#offsets[field], form);
  }

  #setListed(place: number, value: StoredValue | null): void {
    const old = this.#list[place];
    if (old === value) return;
    this.#listedBytes += memoryOf(value) - memoryOf(old);
    this.#list[place] = value;
  }
}

function memoryOf(listed: StoredValue | null): number {
  return listed === null ? 0 : STRING_BYTES + (typeof listed === "string" ? listed.length : 32);
}

function readValue(view: DataView, at: number, form: number): StoredValue {
  if (form === INT) return view.getInt32(at, true);
  if (form === INT_64) return view.getBigInt64(at, true);
  if (form === INT_128) return (view.getBigInt64(at + 8, true) << 64n) | view.getBigUint64(at, true);
  return form === FLOAT ? view.getFloat64(at, true) : form === TRUE;
}

/** Returns the form in which the value is held. */
function writeValue(view: DataView, at: number, value: StoredValue | null): number {
  if (typeof value === "string") return LISTED;
  if (typeof value === "number") {
    if ((value | 0) === value) view.setInt32(at, value, true);
    else view.setFloat64(at, value, true);
    return (value | 0) === value ? INT : FLOAT;
  }
  if (typeof value !== "bigint") return value === null ? NULL : value ? TRUE : FALSE;
  view.setBigInt64(at, value, true);
  if (BigInt.asIntN(64, value) === value) return INT_64;
  const high = value >> 64n;
  view.setBigInt64(at + 8, high, true);
  return BigInt.asIntN(64, high) === high ? INT_128 : LISTED;
}
