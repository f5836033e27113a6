import { checkProject } from "../project/load.js";
import type { Project } from "../project/manifest.js";
import { findMultiChainManifest, type ProjectFiles, readProjectFiles } from "../project/reading/files.js";

/**
 * The project at `location`, with no need for endpoints. A chain that the folder's multi-chain manifest lists brings
 * its siblings, since they share one folder of generated code.
 */
export async function loadWholeProject(location = "."): Promise<Project> {
  return checkProject(await withSiblings(await readProjectFiles([location])), { endpointsOptional: true });
}

async function withSiblings(named: ProjectFiles): Promise<ProjectFiles> {
  const listing = named.multiChain ? undefined : findMultiChainManifest(named.root);
  if (!listing) return named;
  const whole = await readProjectFiles([listing]);
  return whole.chains.some(({ file }) => file === named.chains[0].file) ? whole : named;
}
