// Finds a project's manifests and reads each with the files that it extends and the overlays.

import { existsSync, statSync } from "node:fs";
import { dirname, extname, join, resolve } from "node:path";
import { ChainloomError } from "../../common/errors.js";
import { GAP } from "../checking/check.js";
import { normalChainId } from "../checking/values.js";
import { findInFolder, readText, shownPath } from "../text-file.js";
import {
  ENDPOINT_KEYS,
  entryOf,
  fileAt,
  type Manifest,
  type ManifestTable,
  placeAt,
  refuseAt,
  valueAt,
  without,
} from "./data.js";
import { readFileEnv } from "./env-file.js";
import { mergeTables, withTemplatesListed } from "./merge.js";
import { type EnvVariables, substituteVariables, valueOfVariable, variablesIn } from "./variables.js";
import { parseYaml } from "./yaml.js";

const EXTENSIONS = [".ts", ".yaml", ".yml", ".json"];
const MULTI_CHAIN_NAMES = ["multichain", "subquery-multichain"];
const CHAIN_KEYS = ["network", "dataSources", "templates", "reindex", "immuneTables", "jobs"];
const MAX_FILES = 1000;
/** SubQuery's header for the YAML that it makes from a script, and ours. */
const GENERATED = /^#[ /]*Auto-generated/;

export interface ReadOptions {
  /** The shell's variables: `process.env` unless given. */
  env?: EnvVariables;
  /** Further files like `.env`. A later one outranks an earlier one. */
  envFiles?: string[];
  /** For the command that generates them. */
  skipMissingMembers?: boolean;
}

/** A project's manifests, merged, but neither substituted nor checked. */
export interface ProjectFiles {
  root: string;
  multiChain?: Manifest;
  chains: Manifest[];
  /** The variables of `.env` and `envFiles`. */
  fileEnv: Record<string, string>;
  /** What `${NAME}` sees: the shell outranks the files. */
  env: EnvVariables;
  /** The variables that scripts asked for. */
  scriptVariables: EnvVariables;
  /** The same by script, since each may load a `.env` file of its own. */
  variablesByScript: Map<string, EnvVariables>;
  /** Every manifest that was read. */
  files: string[];
}

export function isScript(file: string): boolean {
  return /\.[cm]?[jt]s$/i.test(file);
}

function findNamed(folder: string, stems: string[], extensions = EXTENSIONS): string | undefined {
  const found = findInFolder(folder, ...stems.flatMap((stem) => extensions.map((extension) => stem + extension)));
  return found && join(folder, found);
}

export function findMultiChainManifest(folder: string): string | undefined {
  return findNamed(folder, MULTI_CHAIN_NAMES);
}

/** The manifest that a path means: the file itself, or a folder's multi-chain manifest, or else its only chain's. */
export function findManifest(path: string): string {
  const absolute = resolve(path);
  if (!statSync(absolute, { throwIfNoEntry: false })?.isDirectory()) return absolute;
  const found = findMultiChainManifest(absolute) ?? findNamed(absolute, ["project"]);
  if (found) return found;
  throw new ChainloomError(
    "no-project",
    `${absolute} has no project.yaml, project.ts or multichain.yaml. ` +
      'Name the manifest with -f, or make a project with "chainloom init".',
  );
}

/** Generated YAML may be missing or stale, so the script beside it is read in its place. */
export function sourceOf(file: string): string {
  const script = `${file.slice(0, file.length - extname(file).length)}.ts`;
  if (!/\.ya?ml$/i.test(file) || !existsSync(script)) return file;
  return !existsSync(file) || GENERATED.test(readText(file, "manifest")) ? script : file;
}

export function memberFiles(multiChain: Manifest): string[] {
  const members = valueAt(multiChain.data, "projects");
  if (!Array.isArray(members)) refuseAt(multiChain, ["projects"], "Expected a list of the chains' manifests.");
  return members.map((member, at) => {
    if (typeof member !== "string") refuseAt(multiChain, ["projects", at], "Expected the path of a chain's manifest.");
    return sourceOf(fileAt(multiChain, ["projects", at]));
  });
}

/** The manifest's folder, unless a multi-chain manifest one level up lists it: its chains share one `.env`. */
function rootOf(file: string): string {
  const folder = dirname(file);
  try {
    const above = findNamed(dirname(folder), MULTI_CHAIN_NAMES, EXTENSIONS.slice(1));
    const members = above ? memberFiles({ file: above, data: parseYaml(readText(above, "manifest"), above) }) : [];
    return members.includes(file) ? dirname(folder) : folder;
  } catch {
    // A folder that cannot be listed, or a broken file of some other project, is no reason to stop this one.
    return folder;
  }
}

/** The folder whose `.env` applies to `path`, a folder or a manifest, whether or not a project is there. */
export function folderOfProject(path: string): string {
  const absolute = resolve(path);
  const isFolder = statSync(absolute, { throwIfNoEntry: false })?.isDirectory();
  return rootOf(isFolder ? join(absolute, "project.yaml") : absolute);
}

/** The first path is a folder or a manifest. The others are overlays. */
export async function readProjectFiles(paths: string[], options: ReadOptions = {}): Promise<ProjectFiles> {
  const [path = ".", ...overlayPaths] = paths;
  const file = sourceOf(findManifest(path));
  const project = await openProject(rootOf(file), options);
  const main = await readManifest(project, file);
  if (entryOf(main.data, "projects")) await readMembers(project, main, options);
  else project.chains.push(main);
  for (const overlayPath of overlayPaths) applyOverlay(project, await readManifest(project, resolve(overlayPath)));
  return project;
}

async function readMembers(
  project: ProjectFiles,
  written: Manifest,
  { skipMissingMembers }: ReadOptions,
): Promise<void> {
  const misplaced = CHAIN_KEYS.find((key) => entryOf(written.data, key));
  if (misplaced) {
    const fix = 'Move it to the chains\' manifests, or to a file that each of them names under "extends".';
    refuseAt(written, [misplaced], `A node reads only its own chain's manifest, so it would miss this. ${fix}`);
  }
  project.multiChain = substituteVariables(written, project.env);
  for (const [at, member] of memberFiles(project.multiChain).entries()) {
    const path = ["projects", at];
    if (project.chains.some(({ file }) => file === member))
      refuseAt(written, path, "This is listed twice. Remove one.");
    if (skipMissingMembers && !existsSync(member)) continue;
    const chain = await readManifest(project, member, placeAt(written, path));
    if (entryOf(chain.data, "projects")) {
      refuseAt(written, path, "This is a multi-chain manifest itself. List its chains here instead.");
    }
    project.chains.push(chain);
  }
}

/** A project with its variables, and no manifest read yet. */
async function openProject(root: string, { env = process.env, envFiles = [] }: ReadOptions): Promise<ProjectFiles> {
  const fileEnv = await readFileEnv(root, envFiles);
  // Compose passes a variable that is not set as an empty one, which must not hide the value in `.env`.
  const shell = Object.entries(env).filter(([name, value]) => value || !(name in fileEnv));
  return {
    root,
    chains: [],
    fileEnv,
    env: { ...fileEnv, ...Object.fromEntries(shell) },
    scriptVariables: {},
    variablesByScript: new Map(),
    files: [],
  };
}

/** One manifest, merged over those that it `extends`. */
export async function readManifest(
  project: ProjectFiles,
  file: string,
  namedAt?: string,
  extenders: string[] = [],
): Promise<Manifest> {
  const own = { file, data: withTemplatesListed(await readData(project, file, namedAt)) };
  if (project.files.push(file) > MAX_FILES)
    refuseAt(own, [], `The project reads over ${MAX_FILES} manifests. Use fewer.`);
  const bases = valueAt(own.data, "extends") ?? [];
  const paths = Array.isArray(bases) ? bases.map((_, at) => ["extends", at]) : [["extends"]];
  let data: ManifestTable = {};
  for (const path of paths) {
    const base = fileAt(own, path);
    const chain = [...extenders, file];
    if (chain.includes(base)) refuseAt(own, path, `${shownPath(base)} would extend itself. Remove this entry.`);
    data = mergeTables(data, (await readManifest(project, base, placeAt(own, path), chain)).data);
  }
  return { file, data: mergeTables(data, without(own.data, "extends")) };
}

async function readData(project: ProjectFiles, file: string, namedAt?: string): Promise<ManifestTable> {
  const text = readText(file, "manifest", namedAt);
  if (!isScript(file)) return parseYaml(text, file);
  const { runScript } = await import("./script.js");
  // For a script, as in SubQuery, `.env` outranks the shell.
  const { data, variables } = await runScript(file, text, { ...project.env, ...project.fileEnv });
  Object.assign(project.scriptVariables, variables);
  project.variablesByScript.set(file, variables);
  return data;
}

/** The chain id as it can be known before the manifest is checked. */
export function writtenChainId({ data }: Manifest, env: EnvVariables): string | undefined {
  const written = valueAt(data, "network", "chainId") ?? valueAt(data, "network", "genesisHash");
  const [variable] = variablesIn(written);
  const id = String((variable ? valueOfVariable(variable, env) : written) ?? "").trim();
  return id && id !== GAP ? normalChainId(id) : undefined;
}

/** Among several chains, an overlay that names a chain id is for that chain alone. */
function applyOverlay(project: ProjectFiles, overlay: Manifest): void {
  let targets = project.chains;
  if (targets.length > 1) {
    const chainId = writtenChainId(overlay, project.env);
    if (chainId) targets = targets.filter((chain) => writtenChainId(chain, project.env) === chainId);
    if (targets.length === 0)
      refuseAt(overlay, ["network", "chainId"], "No chain of the project has this id. Correct it.");
    if (!chainId && ENDPOINT_KEYS.some((key) => valueAt(overlay.data, "network", key))) {
      refuseAt(
        overlay,
        ["network"],
        "An endpoint serves one chain, and the project has several. Add its chainId here.",
      );
    }
  }
  for (const chain of targets) chain.data = mergeTables(chain.data, overlay.data);
}
