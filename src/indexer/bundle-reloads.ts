// Blocks that run again get a bundle that is loaded afresh. What the last one opened, such as a connection or a timer,
// stays open until its thread ends. A new thread costs the row cache, so it is started only when needed.

import { subscribe } from "node:diagnostics_channel";

/** Node lists nothing that is `unref`ed, and does not announce timers, so a thread also ends after so many reloads. */
const MAX_RELOADS = 8;
/** What the loop itself keeps open. */
const OWN_RESOURCES = ["MessagePort", "Immediate"];

/** Diagnostics channels that report a new socket, process or thread, even one that is then `unref`ed. */
const OPENING_CHANNELS = ["net.client.socket", "udp.socket", "child_process", "worker_threads"];

export class BundleReloads {
  #afterUndo = 0;
  #afterConflict = 0;
  #hasOpened = false;

  constructor() {
    for (const name of OPENING_CHANNELS) {
      subscribe(name, () => {
        this.#hasOpened = true;
      });
    }
  }

  /** Counts a reload, and tells whether a new thread should take its place. */
  needsNewThread(isAfterUndo: boolean): boolean {
    const hasOpenResources =
      this.#hasOpened || process.getActiveResourcesInfo().some((type) => !OWN_RESOURCES.includes(type));
    if (isAfterUndo) return hasOpenResources || ++this.#afterUndo >= MAX_RELOADS;
    // A thread has to live through a few conflicts, or it would never come to lock its tables.
    return hasOpenResources && ++this.#afterConflict >= MAX_RELOADS;
  }
}
