// The packages that a project may import without installing them.

import { existsSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Library } from "../../chain/tooling.js";
import type { ProjectFamily } from "../families.js";

export const CHAINLOOM_FOLDER = realpathSync(fileURLToPath(new URL("../../..", import.meta.url)));

/** The entry point of Chainloom that has what projects import from each of these. */
export function standInsFor(families: ProjectFamily[]): Map<string, string> {
  return new Map([
    ...families.flatMap(({ typesPackage, tooling: { entryPoint } }) =>
      [typesPackage, entryPoint].map((name): [string, string] => [name, entryPoint]),
    ),
    ...["chainloom", "@subql/types-core", "@subql/testing"].map((name): [string, string] => [name, "chainloom"]),
  ]);
}

export function entryPointFile(entryPoint: string): string {
  return createRequire(import.meta.url).resolve(entryPoint);
}

export function librariesFor(families: ProjectFamily[]): Library[] {
  return [...families.flatMap(({ tooling }) => tooling.libraries), { name: "tslib" }];
}

export function packageOf(importPath: string): string {
  return importPath.split("/", importPath.startsWith("@") ? 2 : 1).join("/");
}

/** The folder of a package, as Node would find it from `folder`. */
export function findPackage(name: string, folder: string): string | undefined {
  const candidate = join(folder, "node_modules", name);
  if (existsSync(candidate)) return realpathSync(candidate);
  return dirname(folder) === folder ? undefined : findPackage(name, dirname(folder));
}

/** The folder of Chainloom's own copy of a library. */
export function shippedPackage({ name, dependencyOf }: Library): string | undefined {
  const owner = dependencyOf ? findPackage(dependencyOf, CHAINLOOM_FOLDER) : CHAINLOOM_FOLDER;
  return owner && findPackage(name, owner);
}
