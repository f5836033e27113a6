import type { FamilyTooling, KnownChain } from "../chain/tooling.js";
import { ChainloomError, messageOf } from "../common/errors.js";
import { publicUrl } from "../common/secrets.js";
import { FAMILIES, type FamilyEntry, familyEntry, loadFamily } from "../families/index.js";
import { type ChainManifest, type DataSource, sourcesOf } from "../project/manifest.js";
import { valueAt } from "../project/reading/data.js";

export interface ProjectFamily extends FamilyEntry {
  tooling: FamilyTooling;
  chains: ChainManifest[];
}

/** The families of these chains, each with its own. */
export async function familiesOf(given: ChainManifest[]): Promise<ProjectFamily[]> {
  const chains = [...given, ...(await Promise.all(given.map(abisOfProcessors))).flat()];
  return Promise.all(
    [...new Set(chains.map(({ family }) => family))].map(async (name) => ({
      ...familyEntry(name),
      tooling: await loadFamily(name, "tooling"),
      chains: chains.filter(({ family }) => family === name),
    })),
  );
}

/** A processor such as Ethermint's names an ABI, whose types its handlers import. So it counts as an EVM chain's. */
async function abisOfProcessors(chain: ChainManifest): Promise<ChainManifest[]> {
  const { name: family } = familyEntry();
  const dataSources: DataSource[] = [];
  for (const { custom, mappingFile } of sourcesOf([chain])) {
    const name = String(valueAt(custom?.written, "processor", "options", "abi"));
    if (!custom || !Object.hasOwn(custom.assets, name)) continue;
    // Another machine's ABI, such as ink!'s, gets no types.
    const asset = await (await loadFamily(family, "manifest"))
      .readAsset?.(custom.assets[name], chain.file)
      .catch(() => {});
    if (asset) dataSources.push({ assets: { [name]: asset }, mappingFile, handlers: [], startBlock: 1 });
  }
  return dataSources.length > 0 ? [{ ...chain, family, dataSources, templates: [] }] : [];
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

/** A negative `--start-block` counts back from the chain's newest block. */
export async function resolveStartBlock(
  given: number | undefined,
  family: string,
  endpoint: string | undefined,
): Promise<number | undefined> {
  if (given === undefined || given >= 0) return given;
  const { askHeight } = await loadFamily(family, "tooling");
  if (!endpoint) {
    const problem = "A negative --start-block needs an --endpoint to ask for the head.";
    throw new ChainloomError("bad-setting", `${problem} Give a height instead.`);
  }
  try {
    return Math.max(1, (await askHeight(endpoint)) + given);
  } catch (error) {
    const problem = `${publicUrl(endpoint)} did not tell its newest block: ${messageOf(error)}.`;
    throw new ChainloomError("bad-setting", `${problem} Check the endpoint, or give --start-block a height.`);
  }
}
