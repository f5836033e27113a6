// What a handler has started and not awaited: contract calls, receipts, store reads, timers, and all that is chained to them.

import { setImmediate as nextTurn } from "node:timers/promises";
import { backgroundWork } from "./background-work.js";

export class PendingWork {
  /** Whether the handlers have ever asked the chain for anything. */
  usesChain = false;
  readonly #storeReads: () => Promise<void> | undefined;
  readonly #requests = new Set<Promise<unknown>>();
  readonly #unhandled = new Map<Promise<unknown>, unknown>();
  #listening = false;

  constructor(storeReads: () => Promise<void> | undefined) {
    this.#storeReads = storeReads;
  }

  track<Result>(request: Promise<Result>): Promise<Result> {
    this.usesChain = true;
    this.#listen(true);
    const tracked = request.finally(() => this.#requests.delete(request));
    this.#requests.add(request);
    return tracked;
  }

  /** Resolves when all of the work has ended. Rejects with the first rejection that no code has handled by then. */
  async finish(): Promise<void> {
    // A tick comes after every promise callback that is ready, and costs far less than a turn of the event loop.
    await new Promise(process.nextTick);
    for (let round = 0; ; ) {
      const [reads, background] = [this.#storeReads(), backgroundWork(round)];
      if (!reads && !background && !this.#listening) break;
      if (background) round++;
      await Promise.allSettled([reads, background, ...this.#requests]);
      // Node reports unhandled rejections before the next turn.
      await nextTurn();
      if (this.#requests.size === 0) this.#listen(false);
    }
    if (this.#unhandled.size === 0) return;
    const [reason] = this.#unhandled.values();
    this.#unhandled.clear();
    throw reason;
  }

  /** Without a listener, a request that fails for a block that was orphaned meanwhile would end the thread. */
  #listen(on: boolean): void {
    if (on === this.#listening) return;
    this.#listening = on;
    process[on ? "on" : "off"]("unhandledRejection", this.#onUnhandled);
    process[on ? "on" : "off"]("rejectionHandled", this.#onHandled);
  }

  readonly #onUnhandled = (reason: unknown, promise: Promise<unknown>): void =>
    void this.#unhandled.set(promise, reason);
  readonly #onHandled = (promise: Promise<unknown>): void => void this.#unhandled.delete(promise);
}
