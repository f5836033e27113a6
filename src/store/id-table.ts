// A hash table from ids to records of bytes. A `Map` of objects costs several reads from main memory for each row, and
// the garbage collector a visit to each object. Here an id lies beside its record, and the collector sees neither.

import { randomInt } from "node:crypto";
import type { ByteList } from "./byte-list.js";

/** Where a record is: its page and its offset. It is never 0. */
export type Slot = number;

const OFFSET_BITS = 15;
const ALIGNMENT = 8;
const PAGE_BYTES = ALIGNMENT << OFFSET_BITS;
/** A record begins with its id's length in bytes, which is inverted while the record is free. */
const LENGTH_BYTES = 4;
const FIRST_ENTRIES = 64;
/** Anyone can choose ids, by way of a chain, and must not be able to make them collide. */
const SEED = randomInt(2 ** 31);

interface Page {
  bytes: Buffer;
  view: DataView;
  used: number;
}

function createPage(size: number): Page {
  const bytes = Buffer.alloc(size);
  return { bytes, view: new DataView(bytes.buffer, bytes.byteOffset, size), used: 0 };
}

/** The id last asked about, in UTF-8 and followed by zeros. A row is mostly read and then written. */
const key = { id: "", length: 0, hash: 0, page: createPage(0) };

function encodeKey(id: string): void {
  if (3 * id.length + 4 > key.page.bytes.length) key.page = createPage(6 * id.length + 4);
  else if (id === key.id) return;
  const { bytes, view } = key.page;
  // Most ids are short and ASCII, for which a loop is faster than a call of native code.
  let length = 0;
  for (; length < id.length; length++) {
    const code = id.charCodeAt(length);
    if (code >= 0x80) break;
    view.setUint8(length, code);
  }
  if (length < id.length) length = bytes.write(id) | 0;
  view.setInt32(length, 0);
  let hash = SEED;
  for (let at = 0; at <= length; at += 4) {
    hash = Math.imul(hash ^ view.getInt32(at, true), 0x9e3779b1);
    hash = Math.imul(hash ^ (hash >>> 15), 0x85ebca6b);
  }
  key.id = id;
  key.length = length;
  key.hash = hash ^ (hash >>> 16);
}

export class IdTable {
  size = 0;
  /** Of the records in use. */
  bytes = 0;
  readonly #idOffset: number;
  /** Pairs of a hash and a slot, probed in line. */
  #entries = new Int32Array(2 * FIRST_ENTRIES);
  readonly #pages = [createPage(0)];
  #lastPage = 0;
  readonly #free = new Map<number, Slot[]>();

  /** Each record has so many bytes for the caller, which begin as zeros. */
  constructor(contentBytes: number) {
    this.#idOffset = LENGTH_BYTES + ((contentBytes + 3) & ~3);
  }

  /** 0 if the id is not here. */
  find(id: string): Slot {
    encodeKey(id);
    const entries = this.#entries;
    const mask = entries.length - 2;
    for (let at = key.hash & mask; ; at = (at + 2) & mask) {
      const slot = entries[at + 1];
      if (slot === 0 || (entries[at] === key.hash && this.#holdsKey(slot))) return slot;
    }
  }

  /** For an id that is not here. */
  add(id: string): Slot {
    encodeKey(id);
    if (++this.size * 3 > this.#entries.length) this.#grow();
    const slot = this.#allocate(this.#recordBytes(key.length));
    const [view, start] = [this.viewOf(slot), startOf(slot)];
    view.setInt32(start, key.length, true);
    for (let at = LENGTH_BYTES; at < this.#idOffset; at += 4) view.setInt32(start + at, 0);
    for (let at = 0; at <= key.length; at += 4) view.setInt32(start + this.#idOffset + at, key.page.view.getInt32(at));
    this.#enter(key.hash, slot);
    return slot;
  }

  remove(slot: Slot): void {
    encodeKey(this.idOf(slot));
    const entries = this.#entries;
    const mask = entries.length - 2;
    let gap = key.hash & mask;
    while (entries[gap + 1] !== slot) gap = (gap + 2) & mask;
    // Entries that had to pass the gap move up, or a search would end there.
    for (let at = (gap + 2) & mask; entries[at + 1] !== 0; at = (at + 2) & mask) {
      if (((at - (entries[at] & mask)) & mask) < ((at - gap) & mask)) continue;
      entries[gap] = entries[at];
      entries[gap + 1] = entries[at + 1];
      gap = at;
    }
    entries[gap + 1] = 0;

    const bytes = this.#recordBytes(key.length);
    this.viewOf(slot).setInt32(startOf(slot), ~key.length, true);
    const free = this.#free.get(bytes);
    if (free) free.push(slot);
    else this.#free.set(bytes, [slot]);
    this.bytes -= bytes;
    this.size--;
  }

  /** Keeps the memory for the next ids. */
  clear(): void {
    this.#entries.fill(0);
    this.#free.clear();
    for (const page of this.#pages) page.used = 0;
    this.size = this.bytes = this.#lastPage = 0;
  }

  /** Records may be removed meanwhile. */
  *slots(): Iterable<Slot> {
    for (const [number, { view, used }] of this.#pages.entries()) {
      for (let start = 0; start < used; ) {
        const length = view.getInt32(start, true);
        if (length >= 0) yield slotAt(number, start);
        start += this.#recordBytes(length < 0 ? ~length : length);
      }
    }
  }

  /** The caller's bytes lie in this view, from `contentOf(slot)` on. */
  viewOf(slot: Slot): DataView {
    return this.#pages[slot >>> OFFSET_BITS].view;
  }

  idOf(slot: Slot): string {
    const start = startOf(slot) + this.#idOffset;
    return this.#pages[slot >>> OFFSET_BITS].bytes.toString("utf8", start, start + this.#lengthOf(slot));
  }

  /** By their bytes. The zeros after an id put it before the longer ones that begin with it. */
  protected compareIdBytes(a: Slot, b: Slot): number {
    const [viewA, viewB] = [this.viewOf(a), this.viewOf(b)];
    for (let at = this.#idOffset, end = at + this.#lengthOf(a); at <= end; at += 4) {
      const order = viewA.getUint32(startOf(a) + at) - viewB.getUint32(startOf(b) + at);
      if (order !== 0) return order;
    }
    return 0;
  }

  /** Adds the id and a NUL. */
  packId(slot: Slot, packed: ByteList): void {
    packed.addWords(this.viewOf(slot), startOf(slot) + this.#idOffset, this.#lengthOf(slot) + 1);
  }

  #lengthOf(slot: Slot): number {
    return this.viewOf(slot).getInt32(startOf(slot), true);
  }

  #holdsKey(slot: Slot): boolean {
    if (this.#lengthOf(slot) !== key.length) return false;
    const [view, start] = [this.viewOf(slot), startOf(slot) + this.#idOffset];
    const wanted = key.page.view;
    for (let at = 0; at < key.length; at += 4) {
      if (view.getInt32(start + at, true) !== wanted.getInt32(at, true)) return false;
    }
    return true;
  }

  #recordBytes(idBytes: number): number {
    return (this.#idOffset + idBytes + ALIGNMENT) & -ALIGNMENT;
  }

  #allocate(bytes: number): Slot {
    this.bytes += bytes;
    const reused = this.#free.size > 0 ? this.#free.get(bytes)?.pop() : undefined;
    if (reused) return reused;
    let page = this.#pages[this.#lastPage];
    while (page.used >= PAGE_BYTES || page.used + bytes > page.bytes.length) {
      page = this.#pages[++this.#lastPage] ??= createPage(Math.max(PAGE_BYTES, bytes));
    }
    page.used += bytes;
    return slotAt(this.#lastPage, page.used - bytes);
  }

  #enter(hash: number, slot: Slot): void {
    const entries = this.#entries;
    const mask = entries.length - 2;
    let at = hash & mask;
    while (entries[at + 1] !== 0) at = (at + 2) & mask;
    entries[at] = hash;
    entries[at + 1] = slot;
  }

  #grow(): void {
    const old = this.#entries;
    this.#entries = new Int32Array(2 * old.length);
    for (let at = 0; at < old.length; at += 2) if (old[at + 1] !== 0) this.#enter(old[at], old[at + 1]);
  }
}

function slotAt(page: number, start: number): Slot {
  return (page << OFFSET_BITS) | (start / ALIGNMENT);
}

function startOf(slot: Slot): number {
  return (slot & ((1 << OFFSET_BITS) - 1)) * ALIGNMENT;
}

export function contentOf(slot: Slot): number {
  return startOf(slot) + LENGTH_BYTES;
}
