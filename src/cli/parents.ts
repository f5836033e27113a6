// Loads the earlier versions that manifests name under `parent`. A manifest that names one vouches for its code.

import { ChainloomError } from "../common/errors.js";
import { unsafeModelChanges } from "../database/setup/model-differences.js";
import { loadProject } from "../project/load.js";
import type { ChainManifest, Project } from "../project/manifest.js";
import { joinParent } from "../project/parents.js";
import { stateFolder } from "../service/settings.js";

const MAX_VERSIONS = 100;

export async function withParents(project: Project, ipfsUrl: string | undefined): Promise<Project> {
  async function locate(reference: string): Promise<string> {
    if (!reference.startsWith("ipfs://")) return reference;
    const { fetchDeployment } = await import("../tooling/ipfs/deployment.js");
    return fetchDeployment(reference, { ipfsUrl, folder: stateFolder(project.root, "deployments") });
  }

  async function join(chain: ChainManifest, depth: number): Promise<ChainManifest> {
    if (!chain.parent) return chain;
    const { reference, untilBlock, place } = chain.parent;
    function refuse(problem: string): never {
      throw new ChainloomError("bad-manifest", `${place}: ${problem}`);
    }
    if (depth >= MAX_VERSIONS)
      refuse(`There are over ${MAX_VERSIONS} parents, or they form a circle. Name an earlier version.`);
    const { chains, model } = await loadProject([await locate(reference)], { endpointsOptional: true });
    const parent = chains.find(({ chainId, family }) => chainId === chain.chainId && family === chain.family);
    if (!parent) refuse(`The parent is not for chain ${chain.chainId}. Check the reference.`);
    const changes = unsafeModelChanges(model, project.model);
    if (changes.length > 0) {
      refuse(`The parent's rows do not fit the schema: ${changes.join("; ")}. Only add entities and optional fields.`);
    }
    return joinParent(chain, await join(parent, depth + 1), untilBlock);
  }

  const chains = await Promise.all(project.chains.map((chain) => join(chain, 0)));
  return { ...project, chains, ownChains: project.chains };
}
