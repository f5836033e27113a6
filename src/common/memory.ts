// V8 sizes its heaps by the machine's memory, and lets dead buffers pile up in proportion. A backfill makes hundreds of
// megabytes of garbage a second, so left alone it would hold several times the memory that it uses.

import { totalmem } from "node:os";
import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

const COLLECT_EVERY_BYTES = 2 ** 20;
const NURSERY_MB = 4;
/** A full collection is due after about this much garbage, but after no less and no more than these shares of the heap. */
const GARBAGE_BYTES = 48 * 2 ** 20;
const [MIN_PERCENT, MAX_PERCENT] = [40, 200];

/** The row caches of a schema's chains together take this share of memory. PostgreSQL may well need the rest. */
const CACHE_SHARE = 1 / 8;
const [MIN_CACHE_BYTES, MAX_CACHE_BYTES] = [128 * 2 ** 20, 1024 * 2 ** 20];

let collect: ((options: { type: "minor" }) => void) | undefined;
let uncollectedBytes = 0;

/** The size of the row cache of a loop that runs this share of a schema's chains. A container's limit counts as its memory. */
export function defaultCacheBytes(shareOfChains: number): number {
  const memory = Math.min(totalmem(), process.constrainedMemory() || totalmem());
  const room = Math.min(memory * CACHE_SHARE, MAX_CACHE_BYTES);
  // Other chains may run on other machines, so each loop gets a useful size if it fits.
  return Math.min(room, Math.max(room * shareOfChains, MIN_CACHE_BYTES));
}

export function keepHeapsSmall(): void {
  fitHeapGrowth();
  // Left to grow, a nursery reaches 128 MB, and gains no time for it. New threads get one of this size.
  setFlagsFromString(`--min-semi-space-size=${NURSERY_MB}`);
  setFlagsFromString("--semi-space-growth-factor=1");
  // So small a nursery is collected sooner than other threads can be woken to help.
  setFlagsFromString("--no-parallel-scavenge");
  setFlagsFromString("--expose-gc");
  collect = runInNewContext("gc");
  setFlagsFromString("--no-expose-gc");
}

/** Optimizing one function of PGlite takes V8 over 600 MB. Without that tier its statements take a third longer. */
export function keepWasmSmall(): void {
  setFlagsFromString("--no-wasm-dynamic-tiering");
  setFlagsFromString("--no-wasm-tier-up");
}

/** The setting holds for every thread of the process, so the one with the largest heap calls this as it grows. */
export function fitHeapGrowth(): void {
  const percent = Math.round((100 * GARBAGE_BYTES) / getHeapStatistics().used_heap_size);
  setFlagsFromString(`--heap-growing-percent=${Math.min(MAX_PERCENT, Math.max(MIN_PERCENT, percent))}`);
}

/** To be called before so many bytes are parsed. The last reply is garbage by then, so collecting costs next to nothing. */
export function makeRoomFor(bytes: number): void {
  uncollectedBytes += bytes;
  if (uncollectedBytes < COLLECT_EVERY_BYTES) return;
  uncollectedBytes = 0;
  collect?.({ type: "minor" });
}
