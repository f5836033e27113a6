import { join, resolve } from "node:path";
import type { Project } from "../../project/manifest.js";
import { familiesOf, type ProjectFamily } from "../families.js";
import { changedFiles, removeStaleFiles, writeFiles } from "../output.js";
import { BUNDLE_HEADER, bundle } from "./bundle.js";
import { findEntries, testFilesOf } from "./entries.js";
import { type MappingFolders, mappingFolders } from "./folders.js";
import { findPackage } from "./packages.js";

export interface BuildOptions {
  /** Types are checked when the project has TypeScript installed, unless this is false. */
  typeCheck?: boolean;
  /** A folder to build into, relative to the project's, in place of the one that `mapping.file` names. */
  output?: string;
}

export interface BuildResult {
  files: string[];
  typeChecked: boolean;
  warnings: string[];
}

/** Bundles the project's handlers and tests. After an error, the earlier bundles are still in place. */
export async function buildProject(project: Project, options: BuildOptions = {}): Promise<BuildResult> {
  const families = await familiesOf(project.chains);
  const built = await Promise.all(
    mappingFolders(project).map((folders) => prepare(project.root, folders, families, options)),
  );
  const files = new Map(built.flatMap((part) => part.files));
  writeFiles(changedFiles(files));
  // A deleted test would otherwise still run. Other bundles may be those of a manifest that was not opened.
  const tests = built.flatMap((part) => testFilesOf(part.output));
  removeStaleFiles(tests, files, BUNDLE_HEADER);
  return {
    files: [...files.keys()],
    typeChecked: built.every((part) => part.typeChecked),
    warnings: built.flatMap((part) => part.warnings),
  };
}

interface Prepared extends Omit<BuildResult, "files"> {
  output: string;
  files: [path: string, text: string][];
}

async function prepare(
  root: string,
  folders: MappingFolders,
  families: ProjectFamily[],
  options: BuildOptions,
): Promise<Prepared> {
  const output = resolve(root, options.output ?? folders.output);
  const own = families.flatMap(({ tooling, chains }) => tooling.entries?.(chains) ?? []);
  const entries = findEntries(folders, own);
  const { files, sources, warnings } = await bundle(root, output, entries, families);
  const typescript = options.typeCheck === false ? undefined : findPackage("typescript", folders.source);
  if (typescript) {
    const { checkTypes } = await import("./type-check.js");
    const check = { root, folders, families, sources, typescript, entries: entries.map((entry) => entry.source) };
    warnings.push(...(await checkTypes(check)));
  }
  return {
    output,
    files: [...files].map(([name, text]) => [join(output, name), text]),
    typeChecked: typescript !== undefined,
    warnings,
  };
}
