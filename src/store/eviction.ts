import type { Table } from "./table.js";

/** Evicting well below the limit leaves room for several batches. */
const FILL_AFTER_EVICTION = 0.75;

/** Drops rows from the tables that handlers read, if together they take more than `maxBytes`. */
export function evictToFit(tables: Table[], maxBytes: number): void {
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
