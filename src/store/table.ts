// One entity's cache. It holds part of the table, or all of it, as it stands after every write so far.

import { type RowChanges, VERSION_SENT, WAS_ABSENT, WAS_STORED } from "../database/batch.js";
import type { HistoryMode } from "../database/types.js";
import { AppendedRows } from "./appended-rows.js";
import type { BatchBlock, BatchCounter } from "./batch-counter.js";
import { dropOldest } from "./eviction.js";
import { FieldIndex } from "./field-index.js";
import type { Slot } from "./id-table.js";
import { PendingWrites } from "./pending-writes.js";
import { ReadLog } from "./read-log.js";
import { RowRecords } from "./row-records.js";
import type { Row, RowShape } from "./row-shape.js";

/** Memory in an index for a row, and for a value, which takes some even if no row has it. */
const INDEXED_ROW_BYTES = 10;
const INDEXED_VALUE_BYTES = 140;
/** Past this many rows changed by others, loading them again is no better than starting over. */
const MAX_STALE_IDS = 200_000;

export interface TableOptions {
  /** With history on, a version is kept for each block, not only for each commit. */
  history: HistoryMode;
  /** Other chains write too, so what was read has to be checked at the commit. */
  tracksReads: boolean;
}

/** What one batch wrote. A batch uses `appended` or `cached`, never both. */
interface BatchWrites {
  appended: AppendedRows;
  cached: PendingWrites;
}

export class Table {
  readonly shape: RowShape;
  /** Other classes may read the records, but only this one writes them. */
  readonly records: RowRecords;
  /** Every row is cached, except those in `stale`. */
  complete = false;
  /** Ids that were dropped because they changed, and are worth loading together. */
  readonly stale = new Set<string>();
  /** Raised whenever something is dropped, after which a load that began earlier may be out of date. */
  generation = 0;
  /** What this batch has read. Undefined if that is not tracked. */
  readonly reads: ReadLog | undefined;
  readonly #batches: BatchCounter;
  readonly #history: boolean;
  readonly #sendsStoredVersions: boolean;
  readonly #indexes = new Map<number | undefined, FieldIndex>();
  #running: BatchWrites;
  /** The batches that are being committed, oldest first. */
  #sealed: (BatchWrites & { batch: number })[] = [];
  #isRead = false;
  /** Rows get no records until handlers do anything but add them. */
  #onlyAppends = true;

  constructor(shape: RowShape, batches: BatchCounter, { history, tracksReads }: TableOptions) {
    this.shape = shape;
    this.#batches = batches;
    this.#history = history !== "off";
    // Another chain may have overwritten a row, and the database may have raised its time.
    this.#sendsStoredVersions = history === "height" && !tracksReads;
    this.records = new RowRecords(shape);
    this.#running = this.#noWrites();
    this.reads = tracksReads ? new ReadLog() : undefined;
  }

  /** Handlers read this entity. Otherwise its rows are forgotten as soon as they are committed. */
  get isRead(): boolean {
    return this.#isRead;
  }

  /** Must be called before any row is read. */
  openForReading(): void {
    this.#isRead = true;
    if (this.#onlyAppends) this.#stopAppending();
  }

  get bytes(): number {
    let bytes = this.records.memory;
    for (const { size } of this.#indexes.values())
      bytes += size * INDEXED_VALUE_BYTES + this.records.size * INDEXED_ROW_BYTES;
    return bytes;
  }

  get pendingBytes(): number {
    const { appended, cached } = this.#running;
    return appended.bytes + cached.slots.length * this.#rowBytes() + cached.versionBytes;
  }

  /** The slot, or 0 if the database has to be asked for it. */
  find(id: string): Slot {
    const slot = this.records.find(id);
    return slot || !this.complete || (this.stale.size > 0 && this.stale.has(id)) ? slot : this.records.add(id);
  }

  has(id: string): boolean {
    return this.records.find(id) !== 0;
  }

  noteRead(slot: Slot): void {
    const records = this.records;
    const { batch } = this.#batches;
    if (records.readIn(slot) !== batch) {
      records.setReadIn(slot, batch);
      if (this.reads && records.writtenIn(slot) !== batch) records.packId(slot, this.reads.ids);
    }
  }

  write(id: string, row: Row | null, block: BatchBlock): void {
    const { appended, cached } = this.#running;
    if (this.#onlyAppends) {
      if (row && appended.add(id, row, block)) return;
      this.#stopAppending();
    }
    const records = this.records;
    const { batch, blocks } = this.#batches;
    const known = this.find(id);
    const slot = known || this.#add(id);
    if (records.writtenIn(slot) !== batch) {
      const flags =
        known && (records.hasRow(slot) ? WAS_STORED | this.#sendStoredVersion(slot, id, block) : WAS_ABSENT);
      cached.add(slot, flags, block);
      records.setWrittenIn(slot, batch);
    } else if (this.#history && records.writtenBy(slot) !== block.index) {
      cached.keepVersion(records.row(slot, id), blocks[records.writtenBy(slot)], block);
    }
    records.setWrittenBy(slot, block.index);
    if (this.#sendsStoredVersions) records.setStamp(slot, block.stamp < 2 ** 31 ? block.stamp : 0);
    this.#setRow(slot, row);
  }

  /** Caches a row from the database, unless the cache has that id already, which may be newer. */
  fill(id: string, row: Row | null): void {
    if (!this.has(id)) this.#setRow(this.#add(id), row);
  }

  /** Whether the row was written by a batch that is not known to be committed. */
  isUnsaved(id: string): boolean {
    const slot = this.records.find(id);
    return slot !== 0 && this.records.writtenIn(slot) > this.#batches.committed;
  }

  index(field?: number): FieldIndex {
    const index = this.#indexes.get(field) ?? new FieldIndex(field, this.records);
    this.#indexes.set(field, index);
    return index;
  }

  /** Ends the batch. Its rows stay cached, and the result valid, at least until `confirm`. */
  seal(): RowChanges | undefined {
    const { batch, blocks } = this.#batches;
    const { appended, cached } = this.#running;
    this.reads?.clear();
    const changes = appended.encode() ?? cached.encode(blocks);
    if (!changes) return undefined;
    this.#sealed.push({ batch, appended, cached });
    this.#running = this.#noWrites();
    return changes;
  }

  /** Frees the oldest sealed batch, if the batch counter says that it is committed. */
  confirm(): void {
    if (this.#sealed[0]?.batch !== this.#batches.committed) return;
    const [{ appended, cached }] = this.#sealed.splice(0, 1);
    if (!this.isRead) for (const slot of cached.slots) this.#drop(slot);
    if (this.#running.appended.blocks.length + this.#running.cached.slots.length > 0) return;
    // The running batch, still empty, reuses the committed one's memory.
    appended.clear();
    cached.clear();
    this.#running = { appended, cached };
  }

  /** Forgets every write that is not in the database. The batch counter must already be past their batches. */
  discard(): void {
    const written = [...this.#sealed, this.#running].flatMap(({ cached }) => cached.slots);
    this.#sealed = [];
    this.#running = this.#noWrites();
    this.reads?.clear();
    if (written.length > 0) this.invalidate(this.isRead ? written.map((slot) => this.records.idOf(slot)) : undefined);
  }

  /** Drops the rows that another writer changed, or all without `ids`. An uncommitted write is newer, and stays. */
  invalidate(ids: string[] | undefined): void {
    if (!ids || this.stale.size + ids.length > MAX_STALE_IDS) {
      this.#indexes.clear();
      for (const slot of this.records.slots()) this.#drop(slot);
      this.#loseCompleteness();
    } else {
      for (const id of ids) {
        const slot = this.records.find(id);
        if (slot ? this.#drop(slot) : this.complete) this.stale.add(id);
      }
    }
    this.#forgetLookups();
  }

  hasRead(id: string): boolean {
    const slot = this.records.find(id);
    return slot !== 0 && this.records.readIn(slot) > 0;
  }

  /** Frees about this much memory: that of the rows that were read longest ago, with their entries in the indexes. */
  evict(bytes: number): void {
    dropOldest(this.records, [...this.#indexes.values()], bytes / this.bytes, this.#batches);
    this.#loseCompleteness();
    this.generation++;
  }

  /** Sending a version that this process wrote is cheaper than a search for it. Returns `VERSION_SENT`, or 0. */
  #sendStoredVersion(slot: Slot, id: string, block: BatchBlock): number {
    const stamp = this.records.stamp(slot);
    if (stamp === 0) return 0;
    this.#running.cached.keepVersion(this.records.row(slot, id), { cells: `\t${stamp}` }, block);
    return VERSION_SENT;
  }

  #rowBytes(): number {
    return this.records.memory / Math.max(1, this.records.size);
  }

  #noWrites(): BatchWrites {
    return { appended: new AppendedRows(this.shape), cached: new PendingWrites(this.shape, this.records) };
  }

  #stopAppending(): void {
    this.#onlyAppends = false;
    for (const sealed of this.#sealed) {
      sealed.cached.slots = sealed.appended.decode().map((row) => {
        const slot = this.records.find(String(row[0])) || this.#add(String(row[0]));
        this.records.setWrittenIn(slot, sealed.batch);
        this.#setRow(slot, row);
        return slot;
      });
      // No later batch will append, so the memory can go once the commit has read it.
      sealed.appended = new AppendedRows(this.shape);
    }
    const { appended } = this.#running;
    this.#running.appended = new AppendedRows(this.shape);
    for (const [i, row] of appended.decode().entries())
      this.write(String(row[0]), row, this.#batches.blocks[appended.blocks[i]]);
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
    if (this.stale.size > 0) this.stale.delete(id);
    return this.records.add(id);
  }

  /** Removes the row from the cache. False, with the row left in place, if it is not committed yet. */
  #drop(slot: Slot): boolean {
    if (this.records.writtenIn(slot) > this.#batches.committed) return false;
    if (this.#indexes.size > 0) this.#setRow(slot, null);
    this.records.remove(slot);
    return true;
  }

  #setRow(slot: Slot, row: Row | null): void {
    if (this.#indexes.size > 0) for (const index of this.#indexes.values()) index.move(slot, row);
    this.records.setRow(slot, row);
  }
}
