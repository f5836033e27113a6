// Finds out when a project's sources have changed.

import { EventEmitter, once } from "node:events";
import type { Stats } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { watch } from "chokidar";
import { messageOf } from "../common/errors.js";
import { log } from "../common/log.js";
import { sourceOf } from "../project/reading/files.js";

const POLL_MS = 150;
const SOURCE_FILE = /^\.env|^[^.].*\.([cm]?[jt]s|json|ya?ml|graphql|sql)$/i;

export interface SourceWatcher {
  /** Resolves with the files that have changed since the last call, once there are any. */
  changes(signal: AbortSignal): Promise<string[]>;
  close(): Promise<void>;
}

/** What lies in the `outputs` folders does not count, nor does YAML that was generated from a script. */
export async function watchSources(root: string, outputs: () => string[]): Promise<SourceWatcher> {
  const isOutput = (path: string): boolean => outputs().some((folder) => join(path, "/").startsWith(join(folder, "/")));
  function ignored(path: string, stats?: Stats): boolean {
    if (path === root || !stats) return false;
    const name = basename(path);
    return (
      isOutput(path) || (stats.isFile() ? !SOURCE_FILE.test(name) : name === "node_modules" || name.startsWith("."))
    );
  }
  const changed = new Set<string>();
  const events = new EventEmitter();
  // Polling also works on a container's volume and a network drive.
  const watcher = watch(root, { ignored, ignoreInitial: true, usePolling: true, interval: POLL_MS })
    .on("error", (error) => log.debug(`A file cannot be watched: ${messageOf(error)}`))
    .on("all", (event, path) => {
      if (event.endsWith("Dir")) return;
      changed.add(path);
      events.emit("change");
    });
  await new Promise<void>((resolve) => watcher.once("ready", resolve));
  return {
    async changes(signal) {
      for (;;) {
        if (changed.size === 0) await once(events, "change", { signal });
        // Files that were saved together are noticed within one round of polling.
        await sleep(POLL_MS, undefined, { signal });
        const sources = [...changed].filter((path) => !isOutput(path) && sourceOf(path) === path);
        changed.clear();
        if (sources.length > 0) return sources;
      }
    },
    close: () => watcher.close(),
  };
}
