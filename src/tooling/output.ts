// Generated files share folders with the user's, and are told from them by their first line.

import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

/** Text by path. */
export type Files = Map<string, string>;

export function filesUnder(folder: string): string[] {
  if (!existsSync(folder)) return [];
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .sort();
}

export function readIfPresent(path: string): string | undefined {
  return existsSync(path) ? readFileSync(path, "utf8") : undefined;
}

/** An unchanged file is left alone, so that watchers stay quiet. A running node never reads half of one. */
export function writeChangedFiles(files: Files): void {
  for (const [path, text] of files) {
    if (readIfPresent(path) === text) continue;
    const partial = `${path}.${process.pid}.partial`;
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(partial, text);
    renameSync(partial, path);
  }
}

/** Removes those of `candidates` that begin with `header` and are no longer among `current`. */
export function removeStaleFiles(candidates: string[], current: Files, header: string): void {
  for (const path of candidates) {
    if (!current.has(path) && readIfPresent(path)?.startsWith(header)) rmSync(path, { force: true });
  }
}
