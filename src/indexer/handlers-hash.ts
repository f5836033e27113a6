// Tells whether the mapping files on disk are still those that a node was started with.

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { ChainloomError } from "../common/errors.js";
import { type ChainManifest, mappingFilesOf } from "../project/manifest.js";
import type { IndexedChain } from "./types.js";

/** The code of an error after which the project is to be read again. */
export const PROJECT_REBUILT = "project-rebuilt";

/** Undefined if a file cannot be read, which loading it reports. */
export function hashHandlers(manifest: ChainManifest): string | undefined {
  const hash = createHash("sha256");
  try {
    for (const file of mappingFilesOf([manifest])) hash.update(readFileSync(file));
  } catch {
    return undefined;
  }
  return hash.digest("hex").slice(0, 12);
}

/** A build writes the manifest too, so new handlers never run under the one in memory. */
export function requireSameHandlers(chains: IndexedChain[]): void {
  if (chains.every(({ manifest, handlersHash }) => !handlersHash || handlersHash === hashHandlers(manifest))) return;
  throw new ChainloomError(PROJECT_REBUILT, "The project has been built anew.");
}
