import { ChainloomError } from "../common/errors.js";
import { addSecret, secretsIn } from "../common/secrets.js";
import { checkApiNames } from "./api-names.js";
import { readChain } from "./checking/chain.js";
import { isFilledIn, readEndpoints, registerSecrets, selectEndpoints, withoutUnsetBulk } from "./checking/endpoints.js";
import type { Asset, ChainManifest, EndpointSettings, Project } from "./manifest.js";
import type { Model } from "./model.js";
import { type Manifest, placeAt, refuseAt, valueAt } from "./reading/data.js";
import { type ProjectFiles, type ReadOptions, readProjectFiles, writtenChainId } from "./reading/files.js";
import { expandTemplates } from "./reading/templates.js";
import { type EnvVariables, substituteVariables, valueOfVariable, variablesIn } from "./reading/variables.js";
import { parseSchema } from "./schema.js";
import { folded, typoFor } from "./spelling.js";
import { readText, shownPath } from "./text-file.js";

export interface LoadOptions extends ReadOptions {
  /** Replace the manifest's: a list for a project of one chain, or lists by chain id. An empty list replaces nothing. */
  endpoints?: EndpointSettings[] | Record<string, EndpointSettings[]>;
  /** For commands that call no endpoint: one whose variables are not set is left out, and a chain may have none. */
  endpointsOptional?: boolean;
}

/**
 * Reads and checks a project. The first path is a folder, a chain's manifest or a multi-chain manifest, and the
 * current folder if there is none. Further paths are overlays, which are merged over it in order.
 */
export async function loadProject(paths: string[], options: LoadOptions = {}): Promise<Project> {
  return checkProject(await readProjectFiles(paths, options), options);
}

export async function checkProject(files: ProjectFiles, options: LoadOptions): Promise<Project> {
  const { root, multiChain } = files;
  const chains = await checkChains(files, options);
  const model = parseSchema(schemaTextOf(chains[0], files.chains[0]), chains[0].schemaFile);
  refuseApiClashes(model, chains[0].schemaFile);
  for (const [at, chain] of chains.entries()) chain.immuneTables = immuneTablesOf(chain, files.chains[at], model);
  return {
    root,
    ...(multiChain && { multiChainFile: multiChain.file }),
    chains,
    model,
    env: handlerEnv(files, chains),
  };
}

/** Listed variables are masked from now on, whatever their names. */
function handlerEnv({ fileEnv, env }: ProjectFiles, chains: ChainManifest[]): Record<string, string> {
  const given = { ...fileEnv };
  for (const name of chains.flatMap(({ variables = [] }) => variables)) {
    const value = valueOfVariable({ name }, env);
    if (value === undefined) continue;
    given[name] = value;
    secretsIn(value, "SECRET").forEach(addSecret);
  }
  return given;
}

export async function checkChains(files: ProjectFiles, options: LoadOptions): Promise<ChainManifest[]> {
  const { root, env, multiChain } = files;
  if (multiChain && files.chains.length === 0) {
    refuseAt(multiChain, ["projects"], 'It lists no chain. Add one with "chainloom multi-chain:add".');
  }
  const assets = new Map<string, Asset>();
  const chains: ChainManifest[] = [];
  for (const written of files.chains) {
    const [filledIn] = variablesIn(valueAt(written.data, "env"));
    if (filledIn) refuseAt(written, ["env"], `This lists names, not values. Write ${filledIn.name} alone.`);
    const replacements = replacementsFor(written, files, options);
    const kept = replacements ? "none" : options.endpointsOptional ? "set" : "all";
    const manifest = resolveManifest(written, env, kept, !options.endpointsOptional);
    const endpoints = replacements ?? readEndpoints(manifest);
    endpoints.forEach(registerSecrets);
    const chain = await readChain(manifest, { root, endpoints, assets });
    if (endpoints.length === 0 && !options.endpointsOptional) {
      const fix = "Add the URL of an RPC endpoint here, or pass it with --network-endpoint.";
      refuseAt(manifest, ["network", "endpoint"], `Chain ${chain.chainId} has no endpoint. ${fix}`);
    }
    checkAgainstSiblings(chain, manifest, chains);
    chains.push(chain);
  }
  return chains;
}

/** Fills in variables and templates. `endpoints` says which are kept: "set" are those whose variables have values. */
export function resolveManifest(
  written: Manifest,
  env: EnvVariables,
  endpoints: "all" | "set" | "none",
  needsBulk = endpoints === "all",
): Manifest {
  const wanted = needsBulk ? written : withoutUnsetBulk(written, env);
  const keep = (endpoint: unknown): boolean => (endpoints === "set" ? isFilledIn(endpoint, env) : endpoints === "all");
  return expandTemplates(substituteVariables(selectEndpoints(wanted, keep), env));
}

function replacementsFor(
  manifest: Manifest,
  { chains, env }: ProjectFiles,
  { endpoints = [] }: LoadOptions,
): EndpointSettings[] | undefined {
  const replacements = Array.isArray(endpoints) ? endpoints : endpoints[writtenChainId(manifest, env) ?? ""];
  if (!replacements?.length) return undefined;
  if (Array.isArray(endpoints) && chains.length > 1) {
    const fix =
      "Name one chain's manifest with -f, or set network.endpoint in each manifest, or in an overlay for each " +
      "chain: a further -f file with its network.chainId and network.endpoint.";
    throw new ChainloomError(
      "bad-setting",
      `An endpoint serves one chain, and the project has ${chains.length}. ${fix}`,
    );
  }
  return replacements;
}

function schemaTextOf({ schemaFile }: ChainManifest, manifest: Manifest): string {
  return readText(schemaFile, "schema", placeAt(manifest, ["schema", "file"]));
}

function checkAgainstSiblings(chain: ChainManifest, manifest: Manifest, siblings: ChainManifest[]): void {
  const twin = siblings.find(({ chainId }) => chainId === chain.chainId);
  if (twin) {
    const fix = "Correct the id, or put both sets of data sources in one manifest.";
    refuseAt(manifest, ["network", "chainId"], `${shownPath(twin.file)} is for chain ${chain.chainId} too. ${fix}`);
  }
  const dissenter = siblings.find(({ scalars }) => scalars && chain.scalars && scalars !== chain.scalars);
  if (dissenter) {
    const fix = "The chains of a project share one API: give both the same value.";
    refuseAt(manifest, ["api", "scalars"], `${shownPath(dissenter.file)} has ${dissenter.scalars} here. ${fix}`);
  }
  const [first] = siblings;
  if (first && first.schemaFile !== chain.schemaFile) {
    refuseAt(
      manifest,
      ["schema", "file"],
      `This is ${shownPath(chain.schemaFile)}, but ${shownPath(first.file)} uses ${shownPath(first.schemaFile)}. ` +
        "The chains of a project share one schema: point both at the same file.",
    );
  }
}

/** A name that is no entity's is a table of the user's own SQL, unless it is a typo that would cost an entity its rows. */
function immuneTablesOf({ immuneTables }: ChainManifest, manifest: Manifest, { entities }: Model): string[] {
  const names = entities.flatMap(({ name, table }) => [name, table]);
  return immuneTables.map((written, at) => {
    const entity = entities.find(({ name, table }) => [name, table].some((known) => folded(known) === folded(written)));
    const meant = entity ? undefined : typoFor(written, names);
    if (meant) refuseAt(manifest, ["immuneTables", at], `There is no such entity or table. Did you mean "${meant}"?`);
    return entity?.table ?? written;
  });
}

function refuseApiClashes(model: Model, schemaFile: string): void {
  try {
    checkApiNames(model);
  } catch (error) {
    if (!(error instanceof ChainloomError)) throw error;
    throw new ChainloomError(error.code, `${shownPath(schemaFile)}: ${error.message}`);
  }
}
