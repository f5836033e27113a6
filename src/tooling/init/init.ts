import { existsSync, readFileSync } from "node:fs";
import { basename, join, relative, resolve } from "node:path";
import { ChainloomError } from "../../common/errors.js";
import { loadProject } from "../../project/load.js";
import type { Manifest, Path } from "../../project/reading/data.js";
import { shownPath } from "../../project/text-file.js";
import { CHAINLOOM_FOLDER } from "../build/packages.js";
import { Changes, type Outcome } from "../editing/changes.js";
import { endpointSetting, endpointVariable, manifestYaml, multiChainYaml, RUNNER } from "../editing/new-manifest.js";
import { addComposeService } from "../multi-chain/compose.js";
import { filesUnder } from "../output.js";
import { type ChainChoices, chooseChains, type NewChain } from "./chains.js";

export interface InitOptions extends ChainChoices {
  folder: string;
  template: "erc20" | "empty";
  /** Lays out even one chain as a multi-chain project, so that more can join its data later. */
  multiChain?: boolean;
  author?: string;
}

const TEMPLATES = join(CHAINLOOM_FOLDER, "templates");
/** Windows has no user ids, and any user in a container can read its mounts. */
const IMAGE_USER_ID = 1000;
const EDITOR_LINE = "# yaml-language-server: $schema=./node_modules/chainloom/manifest.schema.json\n";

/** Makes a project in `folder`, which may exist but must have none of its files. */
export async function initProject(options: InitOptions): Promise<Outcome> {
  const root = resolve(options.folder);
  const name =
    basename(root)
      .toLowerCase()
      .replace(/[^a-z\d]+/g, "-")
      .replace(/^-|-$/g, "")
      .slice(0, 50) || "indexer";
  const { chains, notes } = await chooseChains(options);
  const isMultiChain = chains.length > 1 || options.multiChain === true;
  const fileOf = ({ label }: NewChain): string => (isMultiChain ? `project-${label}.yaml` : "project.yaml");
  const [first] = chains;
  const values = {
    name,
    chain: first.label,
    manifest: fileOf(first),
    variable: endpointVariable(first.label),
    uid: String(process.getuid?.() ?? IMAGE_USER_ID),
    // `public` is not a project's to take.
    schema: name === "public" ? "indexer" : name,
  };
  const texts = new Map(["common", options.template].flatMap((template) => readTemplate(template, values)));
  texts.set("package.json", packageJson(name, options.author));
  if (isMultiChain) texts.set("multichain.yaml", EDITOR_LINE + multiChainYaml(chains.map(fileOf)));
  else texts.set("docker-compose.yml", texts.get("docker-compose.yml")?.replace(/^ *- --multi-chain\n/m, "") ?? "");
  refuseExisting(root, [...texts.keys(), ...chains.map(fileOf), "project.ts", "project.yaml", "multichain.yaml"]);

  const changes = new Changes();
  for (const [path, text] of texts) changes.append(join(root, path), text, "\n");
  const manifests: Manifest[] = [];
  for (const chain of chains) {
    const manifest = writeManifest(join(root, fileOf(chain)), chain, { name, root, options }, changes);
    if (manifests.length > 0) addComposeService(root, manifests, manifest, changes);
    manifests.push(manifest);
    if (!chain.endpoint && !chain.publicEndpoint)
      notes.push(`Set ${endpointVariable(chain.label)} in .env to the URL of an endpoint.`);
  }
  await changes.apply(async () => options.template === "empty" || loadProject([root], { endpointsOptional: true }));
  return { changed: changes.files, notes };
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

function packageJson(name: string, author: string | undefined): string {
  const scripts = Object.fromEntries(
    ["start", "dev", "codegen", "build"].map((script) => [script, `chainloom ${script}`]),
  );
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
  chain: NewChain,
  project: { name: string; root: string; options: InitOptions },
  changes: Changes,
): Manifest {
  const { chainId, endpoint, address, startBlock } = chain;
  const source = {
    kind: "ethereum/Runtime",
    startBlock,
    options: { abi: "erc20", ...(address && { address }) },
    assets: { erc20: { file: "./abis/erc20-events.json" } },
    mapping: {
      file: "./dist/index.js",
      handlers: [
        {
          kind: "ethereum/LogHandler",
          handler: "handleTransfer",
          filter: { topics: ["Transfer(address indexed from, address indexed to, uint256 value)"] },
        },
      ],
    },
  };
  const data = {
    specVersion: "1.0.0",
    name: project.name,
    version: "0.1.0",
    runner: RUNNER,
    schema: { file: "./schema.graphql" },
    api: { scalars: "standard" },
    network: { chainId, endpoint: endpointSetting(chain, endpoint, project.root, changes) },
    dataSources: project.options.template === "empty" ? [] : [source],
  };
  const note: [Path, string] = [
    ["dataSources", 0, "options", "abi"],
    "Every token matches until an address is given here.",
  ];
  changes.write(file, EDITOR_LINE + manifestYaml(data, address ? [] : [note]));
  return { file, data };
}
