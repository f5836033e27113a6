import { setMaxListeners } from "node:events";

/** Commits are atomic, so nothing is lost when a stop that hangs is cut short. */
const STOP_DEADLINE_MS = 5000;

/** Runs `work` until it ends, which it should do soon after its signal aborts on SIGTERM or SIGINT. */
export async function untilStopped(work: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const exitSoon = (delayMs: number): unknown => setTimeout(() => process.exit(), delayMs).unref();
  for (const name of ["SIGTERM", "SIGINT", "SIGHUP"] as const) {
    // A signal may come twice, from the terminal and from npm, so a second one does not force an exit.
    process.on(name, () => {
      stopping.abort();
      exitSoon(STOP_DEADLINE_MS);
    });
  }
  await work(stopping.signal);
  // Whatever user code has left open must not keep the process alive.
  exitSoon(0);
}
