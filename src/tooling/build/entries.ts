import { existsSync, readFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import type { BundleEntry } from "../../chain/tooling.js";
import { ChainloomError, messageOf } from "../../common/errors.js";
import { readText } from "../../project/text-file.js";
import { filesUnder } from "../output.js";
import type { MappingFolders } from "./folders.js";

const SOURCE_EXTENSIONS = [".ts", ".js"];
const OTHER_TEST_RUNNER = /["'](vitest|node:test|@jest\/globals|chainloom\/testing)["']/;

/** What to bundle: the mapping files, what `package.json` exports, and the cases of `chainloom test`. */
export function findEntries(folders: MappingFolders, ofFamilies: BundleEntry[]): BundleEntry[] {
  const exported = exportedEntries(dirname(folders.source));
  const mappings = folders.bundles
    .map((bundle) => bundle.replace(/\.js$/, ""))
    .filter((name) => !exported.some((entry) => entry.name === name))
    .map((name) => mappingEntry(folders, name));
  const more = ofFamilies.filter(({ name }) => !exported.some((entry) => entry.name === name));
  return [...mappings, ...exported, ...more, ...testEntries(folders.source)];
}

function mappingEntry(folders: MappingFolders, name: string): BundleEntry {
  const source = SOURCE_EXTENSIONS.map((extension) => join(folders.source, name + extension)).find(existsSync);
  if (source) return { source, name };
  throw new ChainloomError(
    "build-failed",
    `${join(folders.source, name)}.ts does not exist. Create it and export the handlers from it, or correct mapping.file, which names the .js file that is built from it.`,
  );
}

function exportedEntries(folder: string): BundleEntry[] {
  const file = join(folder, "package.json");
  const exports = existsSync(file) ? readExports(file) : undefined;
  if (typeof exports !== "object" || exports === null) return [];
  // Keys such as "." and conditions such as "types" are Node's meaning of `exports`, and name nothing to build.
  return Object.entries(exports).flatMap(([name, path]) =>
    /^\w[\w-]*$/.test(name) && typeof path === "string" && /(?<!\.d)\.ts$/.test(path)
      ? [{ name, source: resolve(folder, path) }]
      : [],
  );
}

function readExports(file: string): unknown {
  try {
    return JSON.parse(readText(file, "manifest")).exports;
  } catch (error) {
    throw new ChainloomError("build-failed", `${file} is not valid JSON: ${messageOf(error)}`);
  }
}

/** `folder` is that of the sources, or of what is built from them. */
export function testFilesOf(folder: string): string[] {
  return ["test", "tests"].flatMap((name) => filesUnder(join(folder, name)));
}

function testEntries(sourceFolder: string): BundleEntry[] {
  return testFilesOf(sourceFolder)
    .filter((file) => file.endsWith(".test.ts") && !OTHER_TEST_RUNNER.test(readFileSync(file, "utf8")))
    .map((source) => ({ source, name: relative(sourceFolder, source).replace(/\.ts$/, "") }));
}
