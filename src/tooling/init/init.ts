import { existsSync, readFileSync } from "node:fs";
import { basename, join, relative, resolve } from "node:path";
import type { Starter } from "../../chain/tooling.js";
import { ChainloomError } from "../../common/errors.js";
import { familyEntry, loadFamily } from "../../families/index.js";
import { loadProject } from "../../project/load.js";
import type { Manifest } from "../../project/reading/data.js";
import { shownPath } from "../../project/text-file.js";
import { CHAINLOOM_FOLDER } from "../build/packages.js";
import { Changes, type EditOutcome } from "../editing/changes.js";
import { endpointSetting, endpointVariable, manifestYaml, multiChainYaml, runnerOf } from "../editing/new-manifest.js";
import { addComposeService } from "../multi-chain/compose.js";
import { filesUnder } from "../output.js";
import { type ChainChoices, type ChosenChain, chooseChains } from "./chains.js";

export interface InitOptions extends ChainChoices {
  folder: string;
  /** "empty", or one of the family's. The default is its first. */
  template?: string;
  /** Lays out even one chain as a multi-chain project, so that more can join its data later. */
  multiChain?: boolean;
  author?: string;
}

const TEMPLATES = join(CHAINLOOM_FOLDER, "templates");
/** Windows has no user ids, and any user in a container can read its mounts. */
const IMAGE_USER_ID = 1000;
const EDITOR_LINE = "# yaml-language-server: $schema=./node_modules/chainloom/manifest.schema.json\n";

/** Makes a project in `folder`, which may exist but must have none of its files. */
export async function initProject(options: InitOptions): Promise<EditOutcome> {
  const root = resolve(options.folder);
  const name =
    basename(root)
      .toLowerCase()
      .replace(/[^a-z\d]+/g, "-")
      .replace(/^-|-$/g, "")
      .slice(0, 50) || "indexer";
  const chains = await chooseChains(options);
  const template = options.template ?? familyEntry(chains[0].family).templates[0];
  const starters: Starter[] = [];
  for (const chain of chains) starters.push(await starterOf(chain, template));
  const notes = starters.flatMap((starter) => starter.notes);
  const isMultiChain = chains.length > 1 || options.multiChain === true;
  const fileOf = ({ label }: ChosenChain): string => (isMultiChain ? `project-${label}.yaml` : "project.yaml");
  const [first] = chains;
  const values = {
    name,
    chain: first.label,
    chainid: first.chainId,
    manifest: fileOf(first),
    variable: endpointVariable(first.label),
    uid: String(process.getuid?.() ?? IMAGE_USER_ID),
    // `public` is not a project's to take.
    schema: name === "public" ? "indexer" : name,
  };
  const texts = new Map(["common", template].flatMap((folder) => readTemplate(folder, values)));
  texts.set(
    "package.json",
    packageJson(
      name,
      options.author,
      [...texts.keys()].some((path) => path.endsWith(".test.mjs")),
    ),
  );
  if (isMultiChain) texts.set("multichain.yaml", EDITOR_LINE + multiChainYaml(chains.map(fileOf)));
  else texts.set("docker-compose.yml", texts.get("docker-compose.yml")?.replace(/^ *- --multi-chain\n/m, "") ?? "");
  refuseExisting(root, [...texts.keys(), ...chains.map(fileOf), "project.ts", "project.yaml", "multichain.yaml"]);

  const changes = new Changes();
  for (const [path, text] of texts) changes.append(join(root, path), text, "\n");
  const manifests: Manifest[] = [];
  for (const [at, chain] of chains.entries()) {
    const manifest = writeManifest(join(root, fileOf(chain)), chain, starters[at], { name, root }, changes);
    if (manifests.length > 0) addComposeService(root, manifests, manifest, changes);
    manifests.push(manifest);
    if (!chain.endpoint && !chain.publicEndpoint)
      notes.push(`Set ${endpointVariable(chain.label)} in .env to the URL of an endpoint.`);
  }
  await changes.apply(async () => template === "empty" || loadProject([root], { endpointsOptional: true }));
  return { changed: changes.files, notes };
}

async function starterOf(chain: ChosenChain, template: string): Promise<Starter> {
  const { templates } = familyEntry(chain.family);
  if (template === "empty" || templates.includes(template)) {
    return (await loadFamily(chain.family, "tooling")).starter(chain, template);
  }
  const fix = `Use --template ${[...templates, "empty"].join(" or ")}, or add it later with "chainloom multi-chain:add".`;
  throw new ChainloomError("bad-setting", `The ${template} template has no handlers for ${chain.label}. ${fix}`);
}

/** A repository that was just made often has these. */
const APPENDED_TO = [".gitignore", "README.md"];

function refuseExisting(root: string, paths: string[]): void {
  const taken = paths.find((path) => !APPENDED_TO.includes(path) && existsSync(join(root, path)));
  if (!taken) return;
  throw new ChainloomError(
    "file-in-the-way",
    `${shownPath(join(root, taken))} already exists. Nothing was changed. Name a new folder.`,
  );
}

function readTemplate(template: string, values: Record<string, string>): [path: string, text: string][] {
  const folder = join(TEMPLATES, template);
  return filesUnder(folder).map((file) => [
    // npm leaves a .gitignore out of a package.
    relative(folder, file).replace(/^gitignore$/, ".gitignore"),
    readFileSync(file, "utf8")
      .replaceAll("\r\n", "\n")
      .replace(/__([a-z]+)__/g, (_, key: string) => values[key]),
  ]);
}

function packageJson(name: string, author: string | undefined, hasTest: boolean): string {
  const scripts = Object.fromEntries(
    ["start", "dev", "codegen", "build"].map((script) => [script, `chainloom ${script}`]),
  );
  if (hasTest) scripts.test = "node --test";
  // A link to the copy that is running. A version would fetch whatever has this name on the registry.
  const dependencies = { chainloom: `file:${CHAINLOOM_FOLDER}` };
  const content = {
    name,
    version: "0.1.0",
    private: true,
    author,
    scripts,
    dependencies,
    devDependencies: { typescript: "^5.9.0" },
  };
  return `${JSON.stringify(content, undefined, 2)}\n`;
}

function writeManifest(
  file: string,
  chain: ChosenChain,
  starter: Starter,
  project: { name: string; root: string },
  changes: Changes,
): Manifest {
  const { family, chainId, endpoint } = chain;
  const data = {
    specVersion: "1.0.0",
    name: project.name,
    version: "0.1.0",
    runner: runnerOf(family),
    schema: { file: "./schema.graphql" },
    api: { scalars: "standard" },
    network: { chainId, endpoint: endpointSetting(chain, endpoint, project.root, changes), ...starter.network },
    dataSources: starter.dataSources,
    ...(starter.templates && { templates: starter.templates }),
  };
  changes.write(file, EDITOR_LINE + manifestYaml(data, starter.comments));
  return { file, data };
}
