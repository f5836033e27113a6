// V8 sizes its heaps by the machine's memory, and lets dead buffers pile up in proportion. A backfill makes hundreds of
// megabytes of garbage a second, so left alone it would hold several times the memory that it uses.

import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

const COLLECT_EVERY_BYTES = 4 * 2 ** 20;

let collect: ((options: { type: "minor" }) => void) | undefined;
let uncollectedBytes = 0;

/** For every thread of the process. */
export function keepHeapsSmall(): void {
  setFlagsFromString("--heap-growing-percent=60");
  setFlagsFromString("--expose-gc");
  collect = runInNewContext("gc");
  setFlagsFromString("--no-expose-gc");
}

/** To be called before so many bytes are parsed. The last reply is garbage by then, so collecting costs next to nothing. */
export function makeRoomFor(bytes: number): void {
  uncollectedBytes += bytes;
  if (uncollectedBytes < COLLECT_EVERY_BYTES) return;
  uncollectedBytes = 0;
  collect?.({ type: "minor" });
}
