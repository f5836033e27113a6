import { setTimeout as sleep } from "node:timers/promises";

/** A lagging replica answers null for a block that the next one has, so a null is believed only after these waits. */
const RETRY_MS = [0, 0, 0, 20, 50, 150, 400, 800];

/** Asks until there is an answer, for a second or two. */
export async function retryUntilFound<Value>(
  ask: () => Promise<Value | null | undefined>,
  signal: AbortSignal | undefined,
  waits = RETRY_MS,
): Promise<Value | undefined> {
  let value = await ask();
  for (const waitMs of waits) {
    if (value) break;
    if (waitMs > 0) await sleep(waitMs, undefined, { signal });
    value = await ask();
  }
  return value ?? undefined;
}
