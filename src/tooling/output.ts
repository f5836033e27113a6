// Writes files. Generated ones share folders with the user's, and are told from them by their first line.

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

/** The files that differ from what is on disk. Leaving the others alone keeps watchers quiet. */
export function changedFiles(files: Files): Files {
  return new Map([...files].filter(([path, text]) => readIfPresent(path) !== text));
}

export function writeFiles(files: Files): void {
  for (const folder of new Set([...files.keys()].map(dirname))) mkdirSync(folder, { recursive: true });
  for (const [path, text] of files) writeWhole(path, text);
}

/** Writes by renaming, so that neither a reader nor a full disk meets half a file. */
export function writeWhole(path: string, content: string | Buffer, mode?: number): void {
  const partial = `${path}.${process.pid}.partial`;
  try {
    writeFileSync(partial, content, { mode });
    renameSync(partial, path);
  } catch (error) {
    rmSync(partial, { force: true });
    throw error;
  }
}

/** Removes those of `candidates` that begin with `header` and are no longer among `current`. */
export function removeStaleFiles(candidates: string[], current: Files, header: string): void {
  for (const path of candidates) {
    if (!current.has(path) && readIfPresent(path)?.startsWith(header)) rmSync(path, { force: true });
  }
}
