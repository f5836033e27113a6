// One entity's cache. It holds part of the table, or all of it, as it stands after every write so far.

import { type Reads, type RowChanges, WAS_ABSENT, WAS_STORED } from "../database/batch.js";
import { AppendedRows } from "./appended-rows.js";
import { FieldIndex } from "./field-index.js";
import { PendingWrites } from "./pending-writes.js";
import type { Row, RowShape } from "./row-shape.js";
import type { Kept } from "./scalars.js";
import { type Clock, type Mark, Slot } from "./slot.js";

/** Memory for a slot, its row's array and its entry in the map; and for each value beyond its text. */
const SLOT_BYTES = 140;
const VALUE_BYTES = 20;
/** Past this many rows changed by others, loading them again is no better than starting over. */
const MOST_STALE = 200_000;

export interface TableOptions {
  /** Keep a version for each block, not only for each commit. */
  history: boolean;
  /** Other chains write too, so what was read has to be checked at the commit. */
  tracksReads: boolean;
}

export class Table {
  readonly shape: RowShape;
  /** Every row is cached, except those in `stale`. */
  complete = false;
  /** Ids that were dropped because they changed, and are worth loading together. */
  readonly stale = new Set<string>();
  /** Raised whenever something is dropped, after which a load that began earlier may be out of date. */
  generation = 0;
  readonly #clock: Clock;
  readonly #options: TableOptions;
  readonly #indexes = new Map<number, FieldIndex>();
  #slots = new Map<string, Slot>();
  #pending: PendingWrites;
  #uncommitted: { batch: number; slots: Slot[] }[] = [];
  #reads: Reads | undefined;
  #textBytes = 100;
  #isRead = false;
  /** In place of slots, until handlers do anything but add rows: this batch's, and those of the one being committed. */
  #appended: AppendedRows | undefined;
  #appendedUncommitted: { batch: number; rows: AppendedRows }[] = [];

  constructor(shape: RowShape, clock: Clock, options: TableOptions) {
    this.shape = shape;
    this.#clock = clock;
    this.#options = options;
    this.#pending = new PendingWrites(shape);
    this.#appended = new AppendedRows(shape);
  }

  /** Handlers read this entity. Otherwise its rows are forgotten as soon as they are committed. */
  get isRead(): boolean {
    return this.#isRead;
  }

  /** Before any read. */
  openForReading(): void {
    this.#isRead = true;
    if (this.#appended) this.#stopAppending(this.#appended);
  }

  get rowBytes(): number {
    return SLOT_BYTES + VALUE_BYTES * this.shape.codecs.length + this.#textBytes;
  }

  get bytes(): number {
    let bytes = this.#slots.size * this.rowBytes;
    // A value that was looked up takes memory even if no row has it.
    for (const { loaded, crowded } of this.#indexes.values()) bytes += (loaded.size + crowded.size) * SLOT_BYTES;
    return bytes;
  }

  get pendingBytes(): number {
    return this.#appended?.bytes ?? this.#pending.slots.length * this.rowBytes + this.#pending.versionBytes;
  }

  /** The slot, if the database need not be asked for it. */
  find(id: string): Slot | undefined {
    const slot = this.#slots.get(id);
    return slot || !this.complete || this.stale.has(id) ? slot : this.#add(id);
  }

  has(id: string): boolean {
    return this.#slots.has(id);
  }

  read(slot: Slot): Row | null {
    const { batch } = this.#clock;
    if (slot.readIn !== batch) {
      slot.readIn = batch;
      if (this.#options.tracksReads && slot.writtenBy?.batch !== batch) this.reads?.ids.push(slot.id);
    }
    return slot.row;
  }

  /** This batch's reads, to add to. Undefined if they are not tracked. */
  get reads(): Reads | undefined {
    if (this.#options.tracksReads) this.#reads ??= { ids: [], values: {} };
    return this.#reads;
  }

  write(id: string, row: Row | null, mark: Mark): void {
    if (this.#appended) {
      if (row && this.#appended.add(id, row, mark)) return;
      this.#stopAppending(this.#appended);
    }
    const known = this.find(id);
    const slot = known ?? this.#add(id);
    const { writtenBy } = slot;
    if (writtenBy?.batch !== mark.batch) {
      this.#pending.add(slot, known ? (known.row ? WAS_STORED : WAS_ABSENT) : 0, mark);
    } else if (writtenBy !== mark && this.#options.history) this.#pending.keepVersion(slot, writtenBy, mark);
    slot.writtenBy = mark;
    if (row && slot.row && this.#indexes.size === 0) {
      // The new array then dies young, which is far cheaper than outliving the old one.
      for (let i = 1; i < row.length; i++) slot.row[i] = row[i];
      return;
    }
    // One copy of the id serves the map, the slot and the row.
    if (typeof row?.[0] === "string") row[0] = slot.id;
    this.#setRow(slot, row);
  }

  /** Takes in what the database gave, unless the cache knows better. */
  fill(id: string, row: Row | null): void {
    if (!this.#slots.has(id)) this.#setRow(this.#add(id), row);
  }

  /** Written, and perhaps not yet in the database. */
  isUnsaved(id: string): boolean {
    return (this.#slots.get(id)?.writtenBy?.batch ?? 0) > this.#clock.committed;
  }

  noteSize(textBytes: number, rows: number): void {
    if (rows > 0) this.#textBytes += ((textBytes / rows - this.#textBytes) * rows) / Math.max(rows, this.#slots.size);
  }

  rows(): Row[] {
    const rows: Row[] = [];
    for (const { row } of this.#slots.values()) if (row) rows.push(row);
    return rows;
  }

  readonly compareIds = (a: Row, b: Row): number => this.shape.codecs[0].compare(a[0] as Kept, b[0] as Kept);

  index(field: number): FieldIndex {
    const index = this.#indexes.get(field) ?? new FieldIndex(field, this.compareIds, this.rows());
    this.#indexes.set(field, index);
    return index;
  }

  /** Ends the batch. Its rows stay cached at least until `confirm`. */
  seal(): RowChanges | undefined {
    if (this.#appended) {
      const rows = this.#appended;
      this.#appendedUncommitted.push({ batch: this.#clock.batch, rows });
      this.#appended = new AppendedRows(this.shape);
      return rows.encode();
    }
    const { slots } = this.#pending;
    const changes = slots.length > 0 ? this.#pending.encode() : undefined;
    if (changes) this.#uncommitted.push({ batch: this.#clock.batch, slots });
    if (changes) this.noteSize(changes.updates.length + changes.rows.length, slots.length);
    this.#pending = new PendingWrites(this.shape);
    this.#reads = undefined;
    return changes;
  }

  /** What this batch has read so far. */
  peekReads(): Reads | undefined {
    return this.#reads;
  }

  /** The oldest sealed batch is in the database, and the clock says so. */
  confirm(): void {
    this.#appendedUncommitted = this.#appendedUncommitted.filter(({ batch }) => batch > this.#clock.committed);
    if (this.#uncommitted[0]?.batch !== this.#clock.committed) return;
    const [{ slots }] = this.#uncommitted.splice(0, 1);
    if (this.isRead) return;
    this.complete = false;
    for (const { id, writtenBy } of slots) if (writtenBy?.batch === this.#clock.committed) this.#slots.delete(id);
  }

  /** Forgets every write that is not in the database. The clock must already count them as over. */
  discard(): void {
    const written = this.#uncommitted.flatMap(({ slots }) => slots).concat(this.#pending.slots);
    this.#uncommitted = [];
    this.#appendedUncommitted = [];
    this.#appended &&= new AppendedRows(this.shape);
    this.#pending = new PendingWrites(this.shape);
    this.#reads = undefined;
    if (written.length > 0) this.invalidate(this.isRead ? written.map(({ id }) => id) : undefined);
  }

  /** Someone else changed these rows, or any rows. An unsaved write of our own comes later, and so stands. */
  invalidate(ids: string[] | undefined): void {
    const tooMany = !ids || this.stale.size + ids.length > MOST_STALE;
    for (const id of tooMany ? this.#slots.keys() : ids) {
      const dropped = this.#drop(id);
      if (!tooMany && (dropped || (this.complete && !this.#slots.has(id)))) this.stale.add(id);
    }
    if (tooMany) this.#loseCompleteness();
    this.#forgetLookups();
  }

  hasRead(id: string): boolean {
    return (this.#slots.get(id)?.readIn ?? 0) > 0;
  }

  /** Frees about this much memory, from the rows that were read longest ago. */
  evict(bytes: number): void {
    let left = Math.ceil(bytes / this.rowBytes);
    this.#indexes.clear();
    for (const age of [8, 2, 0]) {
      for (const { id, readIn } of this.#slots.values()) {
        if (left <= 0) break;
        if (readIn <= Math.max(0, this.#clock.batch - age) && this.#drop(id)) left--;
      }
    }
    this.#loseCompleteness();
    this.#forgetLookups();
  }

  #stopAppending(current: AppendedRows): void {
    this.#appended = undefined;
    for (const { batch, rows } of this.#appendedUncommitted.splice(0)) {
      const slots = rows.decode().map(({ id, row, mark }) => Object.assign(this.#add(id), { row, writtenBy: mark }));
      this.#uncommitted.push({ batch, slots });
    }
    for (const { id, row, mark } of current.decode()) this.write(id, row, mark);
  }

  #loseCompleteness(): void {
    this.complete = false;
    this.stale.clear();
  }

  #forgetLookups(): void {
    this.generation++;
    for (const index of this.#indexes.values()) index.loaded.clear();
  }

  #add(id: string): Slot {
    const slot = new Slot(id, null);
    this.#slots.set(id, slot);
    if (this.stale.size > 0) this.stale.delete(id);
    return slot;
  }

  #drop(id: string): boolean {
    const slot = this.#slots.get(id);
    if (!slot || this.isUnsaved(id)) return false;
    this.#setRow(slot, null);
    return this.#slots.delete(id);
  }

  #setRow(slot: Slot, row: Row | null): void {
    if (this.#indexes.size > 0) for (const index of this.#indexes.values()) index.replace(slot.row, row);
    slot.row = row;
  }
}
