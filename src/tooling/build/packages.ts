// The packages that a project may import without installing them.

import { existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const CHAINLOOM_FOLDER = realpathSync(fileURLToPath(new URL("../../..", import.meta.url)));

/** Chainloom's entry point has what projects import from these. */
export const SUBQUERY_PACKAGES = ["@subql/types-ethereum", "@subql/types-core", "@subql/testing"];

/** Chainloom has copies of these. A scope stands for all of its packages. */
export const SHIPPED_LIBRARIES = ["ethers", "@ethersproject", "viem", "tslib"];

/** The folder of a package, as Node would find it from `folder`. */
export function findPackage(name: string, folder: string): string | undefined {
  const candidate = join(folder, "node_modules", name);
  if (existsSync(candidate)) return realpathSync(candidate);
  return dirname(folder) === folder ? undefined : findPackage(name, dirname(folder));
}

/** The folder of Chainloom's own copy of a library. */
export function shippedPackage(name: string): string | undefined {
  // They are dependencies of ethers, and not every package manager shows them to Chainloom.
  const owner = name.startsWith("@ethersproject") ? shippedPackage("ethers") : CHAINLOOM_FOLDER;
  return owner && findPackage(name, owner);
}
