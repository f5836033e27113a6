import type { FamilyTooling, KnownChain } from "../chain/tooling.js";
import { FAMILIES, type FamilyEntry, familyEntry, loadFamily } from "../families/index.js";
import type { ChainManifest } from "../project/manifest.js";

export interface ProjectFamily extends FamilyEntry {
  tooling: FamilyTooling;
  chains: ChainManifest[];
}

/** The families of these chains, each with its own. */
export function familiesOf(chains: ChainManifest[]): Promise<ProjectFamily[]> {
  return Promise.all(
    [...new Set(chains.map(({ family }) => family))].map(async (name) => ({
      ...familyEntry(name),
      tooling: await loadFamily(name, "tooling"),
      chains: chains.filter(({ family }) => family === name),
    })),
  );
}

/** Where several families know the name, as with a parachain that has an EVM, `preferred` wins, and then the first. */
export async function findChain(
  nameOrId: string,
  preferred?: string,
): Promise<(KnownChain & { family: string }) | undefined> {
  for (const { name: family } of new Set([familyEntry(preferred), ...FAMILIES])) {
    const chain = await (await loadFamily(family, "tooling")).findChain(nameOrId);
    if (chain) return { ...chain, family };
  }
  return undefined;
}

/** Asks in each family's way in turn. Throws the first failure. */
export async function identifyEndpoint(url: string): Promise<{ family: string; chainId: string }> {
  const failures: unknown[] = [];
  for (const { name: family } of FAMILIES) {
    try {
      return { family, chainId: await (await loadFamily(family, "tooling")).askChainId(url) };
    } catch (error) {
      failures.push(error);
    }
  }
  throw failures[0];
}
