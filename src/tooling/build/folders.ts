import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";
import { ChainloomError } from "../../common/errors.js";
import { mappingFilesOf, type Project } from "../../project/manifest.js";
import { CHAINLOOM_FOLDER } from "./packages.js";

/** A folder of handlers, and the folder that they are built into. */
export interface MappingFolders {
  source: string;
  output: string;
  /** The manifests' mapping files, relative to `output`. */
  bundles: string[];
}

/** `example/dist/index.js` is built from `example/src`. Most projects have one such pair. */
export function mappingFolders(project: Pick<Project, "root" | "chains">): MappingFolders[] {
  const byOutput = new Map<string, MappingFolders>();
  for (const file of mappingFilesOf(project.chains)) {
    const output = outputFolderOf(project.root, file);
    const folders = byOutput.get(output) ?? { source: sourceFolderOf(project.root, output), output, bundles: [] };
    folders.bundles.push(relative(output, file));
    byOutput.set(output, folders);
  }
  return [...byOutput.values()];
}

export function typesFolderOf(folders: MappingFolders): string {
  return join(folders.source, "types");
}

function outputFolderOf(root: string, mappingFile: string): string {
  const parts = relative(root, dirname(mappingFile)).split(sep);
  return parts.includes("dist") ? join(root, ...parts.slice(0, parts.lastIndexOf("dist") + 1)) : dirname(mappingFile);
}

function sourceFolderOf(root: string, output: string): string {
  const parent = output === root ? root : dirname(output);
  if (basename(output) === "src") {
    throw new ChainloomError(
      "bad-manifest",
      `mapping.file lies in ${output}, among the sources. It names the built file: write ./dist/index.js, which is built from ./src/index.ts.`,
    );
  }
  if (existsSync(parent) && realpathSync(parent) === CHAINLOOM_FOLDER) {
    throw new ChainloomError(
      "bad-manifest",
      `mapping.file lies in ${output}, beside Chainloom's own code. Give the handlers a folder of their own, as ./example/dist/index.js does.`,
    );
  }
  return join(parent, "src");
}
