// A manifest for a new chain, with a sibling's handlers and none of its addresses or heights.

import { basename, dirname } from "node:path";
import { ChainloomError } from "../../common/errors.js";
import { loadFamily } from "../../families/index.js";
import { GAP } from "../../project/checking/check.js";
import { writtenFamily } from "../../project/checking/family.js";
import { resolveManifest } from "../../project/load.js";
import { fileAt, type Manifest, type ManifestTable, type Path } from "../../project/reading/data.js";
import type { ProjectFiles } from "../../project/reading/files.js";
import { withUnsetAs } from "../../project/reading/variables.js";
import { pick, writtenSources } from "../config/sources.js";
import { type Changes, pathFrom } from "../editing/changes.js";
import { endpointSetting, endpointVariable, manifestYaml, runnerOf } from "../editing/new-manifest.js";
import { findChain, identifyEndpoint, resolveStartBlock } from "../families.js";

export interface ChainFlags {
  chainId?: string;
  endpoint?: string;
  /** Stand in for the sibling's contracts, in order. */
  address?: string[];
  startBlock?: number;
}

/** `project-base.yaml` is `base`. */
export function labelOf(file: string): string {
  const stem = basename(file).replace(/\.\w+$/, "");
  return (stem.replace(/^project[-_.]|[-_.]project$/i, "") || stem).toLowerCase().replace(/[^a-z\d]+/g, "-");
}

/** A manifest that may still have gaps, with its variables and templates filled in. */
export function resolveWithGaps(manifest: Manifest, { env }: ProjectFiles): Manifest {
  return resolveManifest(
    manifest,
    withUnsetAs(manifest.data, env, () => GAP),
    "none",
  );
}

/** An endpoint that does not answer leaves the id as a gap. */
async function chainAt(endpoint: string | undefined): ReturnType<typeof findChain> {
  const found = endpoint && (await identifyEndpoint(endpoint).catch(() => undefined));
  return found ? { ...found, label: found.chainId } : undefined;
}

/** Adds the manifest to `changes`, and returns it with what the user has yet to do. */
export async function generateManifest(
  file: string,
  project: ProjectFiles,
  flags: ChainFlags,
  changes: Changes,
): Promise<{ manifest: Manifest; notes: string[] }> {
  if (!/\.(ya?ml|json)$/i.test(file)) {
    throw new ChainloomError(
      "bad-setting",
      `${file} does not exist, and only YAML is generated. End its name in .yaml.`,
    );
  }
  if (project.chains.length === 0) {
    const fix = 'Write it, or make a project with "chainloom init".';
    throw new ChainloomError("bad-setting", `${file} does not exist, and there is no chain to model it on. ${fix}`);
  }
  const label = labelOf(file);
  const first = resolveWithGaps(project.chains[0], project);
  const named = await findChain(flags.chainId ?? label, writtenFamily(first).name);
  if (flags.chainId !== undefined && !named) {
    throw new ChainloomError(
      "bad-setting",
      `"${flags.chainId}" is not a chain's id or name. Write a number, such as 8453.`,
    );
  }
  const chain = named ?? (await chainAt(flags.endpoint));
  const family = chain?.family ?? writtenFamily(first).name;
  const tooling = await loadFamily(family, "tooling");
  // Another family's handlers are of no use, so the first chain of its family begins with no sources.
  const kin = project.chains.find((other) => writtenFamily(other).name === family);
  const sibling = kin ? resolveWithGaps(kin, project) : first;
  const startBlock = (await resolveStartBlock(flags.startBlock, family, flags.endpoint)) ?? 1;
  const nameFile = (target: string): string => pathFrom(dirname(file), target);
  const sourcesOf = (key: "dataSources" | "templates"): ManifestTable[] =>
    (kin ? writtenSources(sibling, key, tooling, nameFile) : []).map(({ startBlock: _, endBlock: __, ...source }) => ({
      ...(key === "dataSources" && { kind: source.kind, startBlock }),
      ...source,
    }));
  const copies = sourcesOf("dataSources");
  const sources = [...copies, ...sourcesOf("templates")];
  if (flags.address?.length && !tooling.adaptSources) {
    throw new ChainloomError("bad-setting", `The sources of ${family} chains have no address. Leave out --address.`);
  }
  const adapted = tooling.adaptSources?.(sources, flags.address ?? []) ?? sources;
  const [dataSources, templates] = [adapted.slice(0, copies.length), adapted.slice(copies.length)];
  const endpoint = endpointSetting({ ...chain, label }, flags.endpoint, project.root, changes);
  const data = {
    specVersion: "1.0.0",
    name: label,
    ...pick(sibling.data, "version", "runner", "api"),
    ...(!kin && { runner: runnerOf(family) }),
    schema: { file: nameFile(fileAt(sibling, ["schema", "file"])) },
    network: { chainId: chain?.chainId ?? GAP, endpoint, ...(kin && tooling.networkSettings?.(sibling, nameFile)) },
    dataSources,
    ...(templates.length > 0 && { templates }),
    ...pick(sibling.data, "reindex", "immuneTables", "env"),
  };

  const comments: [Path, string][] = [];
  const notes: string[] = [];
  if (JSON.stringify(data).includes(`"${GAP}"`)) notes.push(`Fill in the values marked ${GAP} in ${basename(file)}.`);
  if (flags.startBlock === undefined) {
    const note = `${GAP}: the block that the contract was deployed in, to skip those before it.`;
    comments.push(...dataSources.map((_, at): [Path, string] => [["dataSources", at, "startBlock"], note]));
  }
  if (!flags.endpoint && !chain?.publicEndpoint) {
    comments.push([["network", "endpoint"], `${GAP}: set this variable, in the environment or in .env.`]);
    notes.push(`Set ${endpointVariable(label)} to the URL of the chain's endpoint.`);
  }
  changes.write(file, /\.json$/i.test(file) ? `${JSON.stringify(data, undefined, 2)}\n` : manifestYaml(data, comments));
  return { manifest: { file, data }, notes };
}
