// Finds out when a project's sources have changed. Polling also works on a container's volume and a network drive.

import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { sourceOf } from "../project/reading/files.js";

const POLL_MS = 150;
const SOURCE_FILE = /^\.env|^[^.].*\.([cm]?[jt]s|json|ya?ml|graphql|sql)$/i;

/** Each source file, to its time and size. YAML that was generated from a script is none. */
export type Snapshot = Map<string, string>;

export function takeSnapshot(root: string, outputs: string[], snapshot: Snapshot = new Map()): Snapshot {
  for (const entry of readdirSync(root, { withFileTypes: true })) {
    const path = join(root, entry.name);
    if (outputs.includes(path)) continue;
    try {
      if (entry.isDirectory()) {
        if (entry.name !== "node_modules" && !entry.name.startsWith(".")) takeSnapshot(path, outputs, snapshot);
      } else if (SOURCE_FILE.test(entry.name) && sourceOf(path) === path) {
        const { mtimeMs, size } = statSync(path);
        snapshot.set(path, `${mtimeMs} ${size}`);
      }
    } catch {
      // It has just been removed, or cannot be read, and so is no source.
    }
  }
  return snapshot;
}

/** Resolves with the files that differ from `before`, once there are any. What lies in `outputs` does not count. */
export async function waitForChange(
  root: string,
  outputs: string[],
  before: Snapshot,
  signal: AbortSignal,
): Promise<string[]> {
  const isOutput = (path: string): boolean => outputs.some((folder) => path.startsWith(join(folder, "/")));
  for (;;) {
    await sleep(POLL_MS, undefined, { signal });
    const now = takeSnapshot(root, outputs);
    const paths = [...new Set([...before.keys(), ...now.keys()])];
    const changed = paths.filter((path) => before.get(path) !== now.get(path) && !isOutput(path));
    if (changed.length > 0) return changed;
  }
}
