import type { BatchCounter } from "./batch-counter.js";
import type { FieldIndex } from "./field-index.js";
import type { Slot } from "./id-table.js";
import type { RowRecords } from "./row-records.js";

interface Evictable {
  readonly isRead: boolean;
  readonly bytes: number;
  evict(bytes: number): void;
}

/** Evicting well below the limit leaves room for several batches. */
const FILL_AFTER_EVICTION = 0.75;

/** Drops rows from the tables that handlers read, if together they take more than `maxBytes`. */
export function evictToFit(tables: Evictable[], maxBytes: number): void {
  const read = tables.filter(({ isRead }) => isRead);
  const bytes = read.reduce((sum, table) => sum + table.bytes, 0);
  if (bytes <= maxBytes) return;
  let excess = bytes - maxBytes * FILL_AFTER_EVICTION;
  // The largest go first, so that small tables stay whole.
  for (const table of read.sort((a, b) => b.bytes - a.bytes)) {
    if (excess <= 0) break;
    const before = table.bytes;
    table.evict(Math.min(excess, before / 2));
    excess -= before - table.bytes;
  }
}

/** Drops this share of the records' memory: the committed rows that were read longest ago. */
export function dropOldest(
  records: RowRecords,
  indexes: FieldIndex[],
  share: number,
  { batch, committed }: BatchCounter,
): void {
  const kept = records.memory * (1 - share);
  const dropped = new Set<Slot>();
  for (const age of [8, 2, 0]) {
    const readBy = Math.max(0, batch - age);
    // A value's rows go together, since its lookup needs all of them.
    for (const slots of [indexes[0]?.allSlots() ?? [], records.slots()]) {
      for (const slot of slots) {
        if (records.memory <= kept) break;
        if (dropped.has(slot) || records.readIn(slot) > readBy || records.writtenIn(slot) > committed) continue;
        records.remove(slot);
        if (indexes.length > 0) dropped.add(slot);
      }
    }
  }
  for (const index of indexes) index.forget(dropped);
}
