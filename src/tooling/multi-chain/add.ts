import { existsSync } from "node:fs";
import { basename, dirname, join, posix, relative, resolve } from "node:path";
import { ChainloomError } from "../../common/errors.js";
import { fileAt, type Manifest, refuseAt, valueAt } from "../../project/reading/data.js";
import {
  findMultiChainManifest,
  isScript,
  memberFiles,
  type ProjectFiles,
  readManifest,
  readProjectFiles,
  sourceOf,
  writtenChainId,
} from "../../project/reading/files.js";
import { shownPath } from "../../project/text-file.js";
import { Changes, type EditOutcome, pathFrom } from "../editing/changes.js";
import { multiChainYaml } from "../editing/new-manifest.js";
import { appendToArray, setSchemaFile } from "../editing/script-text.js";
import { appendItem, setValue } from "../editing/yaml-text.js";
import { addComposeService } from "./compose.js";
import { type ChainFlags, generateManifest, resolveWithGaps } from "./generate.js";

const READING = { skipMissingMembers: true };

/** Makes a chain a member of the project at `location`. Manifests are not checked in full, since they may have gaps. */
export async function addChain(location: string, chainPath: string, flags: ChainFlags): Promise<EditOutcome> {
  const project = await openForAdding(location);
  const file = sourceOf(chainFileOf(chainPath, project.root));
  const siblings = project.chains.filter((chain) => chain.file !== file);
  const changes = new Changes();
  const { manifest, notes } = existsSync(file)
    ? { manifest: await readChainManifest(project, file), notes: [] as string[] }
    : await generateManifest(file, project, flags, changes);
  refuseSameChain(manifest, siblings, project, flags);

  const schemaOf = (chain: Manifest): string => fileAt(resolveWithGaps(chain, project), ["schema", "file"]);
  const schema = schemaOf(siblings[0] ?? manifest);
  if (!valueAt(manifest.data, "schema", "file") || schemaOf(manifest) !== schema) pointAtSchema(file, schema, changes);
  const multiChainFile = listChain(project, file, changes);
  if (!project.multiChain) {
    notes.push(
      "The project had one chain. What it has indexed is kept, and the new chain joins it in the same schema.",
    );
  }
  const composeNote = addComposeService(project.root, siblings, manifest, changes);

  await changes.apply(async () => {
    const added = (await readProjectFiles([multiChainFile], READING)).chains.find((chain) => chain.file === file);
    if (added && schemaOf(added) === schema) return;
    const fix = `List ${shownPath(file)} in ${shownPath(multiChainFile)} and point it at ${shownPath(schema)} by hand.`;
    throw new ChainloomError("cannot-edit", `The manifests are written in a way that cannot be edited. ${fix}`);
  });
  const changed = changes.files;
  return { changed, notes: composeNote && changed.length > 0 ? [...notes, composeNote] : notes };
}

/** A project of one chain has no multi-chain manifest yet, even if `-f` already names it. */
async function openForAdding(location: string): Promise<ProjectFiles> {
  const isYetToBe = !existsSync(location) && /^(subquery-)?multichain\.yaml$/.test(basename(location));
  const project = await readProjectFiles([isYetToBe ? dirname(location) : location], READING);
  const listing = project.multiChain ? undefined : findMultiChainManifest(project.root);
  return listing ? readProjectFiles([listing], READING) : project;
}

/** Relative to the current folder, unless that leads out of the project unasked, perhaps to a namesake in another. */
function chainFileOf(path: string, root: string): string {
  const file = resolve(path);
  return path.startsWith("..") || !relative(root, file).startsWith("..") ? file : resolve(root, path);
}

async function readChainManifest(project: ProjectFiles, file: string): Promise<Manifest> {
  const manifest = await readManifest(project, file);
  if (valueAt(manifest.data, "network") === undefined) {
    refuseAt(manifest, [], "This is not a chain's manifest: it has no network. Name another file, or a new one.");
  }
  return manifest;
}

function refuseSameChain(manifest: Manifest, siblings: Manifest[], { env }: ProjectFiles, flags: ChainFlags): void {
  const chainId = writtenChainId(manifest, env);
  const twin = siblings.find((sibling) => chainId && writtenChainId(sibling, env) === chainId);
  if (twin) {
    const problem = `Chain ${chainId} is already in the project, as ${shownPath(twin.file)}. Nothing was changed.`;
    throw new ChainloomError("bad-manifest", `${problem} Add the data sources there, or use another chain id.`);
  }
  if (/^\d+$/.test(flags.chainId ?? "") && flags.chainId !== chainId) {
    refuseAt(
      manifest,
      ["network", "chainId"],
      `This is not ${flags.chainId}. Flags only fill in a new file, so edit it here.`,
    );
  }
}

function pointAtSchema(file: string, schema: string, changes: Changes): void {
  const text = changes.read(file);
  const path = pathFrom(dirname(file), schema);
  changes.write(
    file,
    isScript(file) ? setSchemaFile(text, file, path) : setValue({ file, text }, ["schema", "file"], path),
  );
}

/** Returns the multi-chain manifest, which is made if the project has none. */
function listChain({ root, multiChain, chains }: ProjectFiles, chainFile: string, changes: Changes): string {
  const file = multiChain?.file ?? join(root, "multichain.yaml");
  const entryFor = (member: string): string => posix.normalize(pathFrom(dirname(file), member));
  const members = multiChain ? memberFiles(multiChain) : chains.map((chain) => chain.file);
  const text = changes.read(file);
  const entry = entryFor(chainFile);
  if (!multiChain) changes.write(file, multiChainYaml([...new Set([...members, chainFile])].map(entryFor)));
  else if (members.includes(chainFile)) return file;
  else if (isScript(file)) changes.write(file, appendToArray(text, file, "projects", JSON.stringify(entry)));
  else changes.write(file, appendItem({ file, text }, ["projects"], entry, members.map(entryFor)));
  return file;
}
