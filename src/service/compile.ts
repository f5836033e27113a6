import { log } from "../common/log.js";
import type { Project } from "../project/manifest.js";
import { buildProject } from "../tooling/build/build.js";
import { mappingFolders, typesFolderOf } from "../tooling/build/folders.js";
import { generateCode } from "../tooling/codegen/generate.js";

/** A parent's code is built already. */
function ownPart(project: Project): Project {
  return { ...project, chains: project.ownChains ?? project.chains };
}

/** Codegen, then build. Types are left to the editor and to `chainloom build`, since checking them takes seconds. */
export async function compileProject(project: Project): Promise<void> {
  const generated = await generateCode(ownPart(project));
  const built = await buildProject(ownPart(project), { typeCheck: false });
  for (const warning of [...generated.warnings, ...built.warnings]) log.warn(warning);
}

/** The folders that `compileProject` writes to. */
export function outputFolders(project: Project): string[] {
  return mappingFolders(ownPart(project)).flatMap((folders) => [folders.output, typesFolderOf(folders)]);
}
