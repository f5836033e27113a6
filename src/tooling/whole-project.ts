import { basename } from "node:path";
import { codeOf } from "../common/errors.js";
import { checkProject, loadProject } from "../project/load.js";
import type { Project } from "../project/manifest.js";
import { findManifest, readProjectFiles } from "../project/reading/files.js";

const OPTIONS = { endpointsOptional: true };

/**
 * The project at `location`, with no need for endpoints. A chain that the folder's multi-chain manifest lists brings
 * its siblings, since they share one folder of generated code.
 */
export async function loadWholeProject(location = "."): Promise<Project> {
  const project = await loadProject([location], OPTIONS);
  if (project.multiChainFile || !hasMultiChainManifest(project.root)) return project;
  const files = await readProjectFiles([project.root]);
  return files.chains.some(({ file }) => file === project.chains[0].file) ? checkProject(files, OPTIONS) : project;
}

function hasMultiChainManifest(folder: string): boolean {
  try {
    return /multichain/i.test(basename(findManifest(folder)));
  } catch (error) {
    if (codeOf(error) === "no-project") return false;
    throw error;
  }
}
