// Puts a project into SubQuery's deployment format, and writes it as a CAR file or gives it to an IPFS node.

import { mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join, posix, resolve } from "node:path";
import * as carWriter from "@ipld/car/buffer-writer";
import type { CID } from "multiformats/cid";
import { stringify } from "yaml";
import { ChainloomError } from "../../common/errors.js";
import { loadFamily } from "../../families/index.js";
import { checkProject, resolveManifest } from "../../project/load.js";
import {
  assetsOf,
  type ChainManifest,
  mappingFilesOf,
  type Parent,
  type Project,
  sourcesOf,
} from "../../project/manifest.js";
import { type Manifest, type ManifestTable, valueAt } from "../../project/reading/data.js";
import {
  findMultiChainManifest,
  type ProjectFiles,
  type ReadOptions,
  readProjectFiles,
} from "../../project/reading/files.js";
import { readText, shownPath } from "../../project/text-file.js";
import { buildProject } from "../build/build.js";
import { generateCode } from "../codegen/generate.js";
import { conceal, privateVariables } from "../config/conceal.js";
import { pick, writtenSources } from "../config/sources.js";
import { pathFrom } from "../editing/changes.js";
import { multiChainYaml, runnerOf } from "../editing/new-manifest.js";
import { filesUnder } from "../output.js";
import { loadWholeProject } from "../whole-project.js";
import { EXTRA_FILE } from "./deployment.js";
import { callKubo } from "./kubo.js";
import { leakCheck } from "./leaks.js";
import { BlockSet } from "./unixfs.js";

export interface PublishOptions extends ReadOptions {
  /** The URL of an IPFS node's API. */
  ipfs?: string;
  /** The CAR file. Without `ipfs`, it is `deployment.car` in the project unless given. */
  output?: string;
  typeCheck?: boolean;
}

export interface Published {
  /** Of the directory, or of the only chain's manifest. */
  cid: string;
  members: { name: string; chainId: string; cid: string }[];
  carFile?: string;
  warnings: string[];
}

/** Stores a text, unless it holds a secret. `name` is for that message. */
type AddText = (text: string, name: string) => Promise<CID>;

export async function publish(paths: string[], options: PublishOptions): Promise<Published> {
  const files = await readProjectFiles(paths, options);
  const project = await checkProject(files, { endpointsOptional: true });
  // One member alone would generate code without its siblings' ABIs.
  const isMember = !project.multiChainFile && findMultiChainManifest(project.root) !== undefined;
  await generateCode(isMember ? await loadWholeProject(project.chains[0].file) : project);
  const { warnings } = await buildProject(project, { typeCheck: options.typeCheck });

  const store = new BlockSet();
  const refuseLeak = leakCheck(files, project);
  // A manifest names its files in text and does not link to them, so each must be pinned as a root of its own.
  const roots = new Map<string, CID>();
  const addText: AddText = async (text, name) => {
    refuseLeak(text, name);
    const cid = await store.addFile(Buffer.from(text));
    roots.set(String(cid), cid);
    return cid;
  };
  const members: { chain: ChainManifest; name: string; text: string; cid: CID }[] = [];
  for (const [at, chain] of project.chains.entries()) {
    const deployment = await deploymentOf(chain, resolveManifest(files.chains[at], files.env, "none"), files, addText);
    const text = stringify(deployment, {
      sortMapEntries: true,
      lineWidth: 0,
      aliasDuplicateObjects: false,
      compat: "yaml-1.1",
    });
    members.push({ chain, name: memberName(chain, project), text, cid: await addText(text, shownPath(chain.file)) });
  }
  const entries = new Map(members.map(({ name, text }) => [name, Buffer.from(text)]));
  if (project.multiChainFile) {
    const name = /^multichain\./i.test(basename(project.multiChainFile))
      ? "multichain.yaml"
      : "subquery-multichain.yaml";
    const text = multiChainYaml([...entries.keys()]);
    await addText(text, name);
    entries.set(name, Buffer.from(text));
  }
  const cid = project.multiChainFile ? await store.addFolder(entries) : members[0].cid;
  roots.delete(String(cid));
  const car = toCar([cid, ...roots.values()], store);

  if (options.ipfs) await upload(options.ipfs, car, [String(cid), ...roots.keys()]);
  const carFile = options.output
    ? resolve(options.output)
    : options.ipfs
      ? undefined
      : join(project.root, "deployment.car");
  if (carFile) {
    mkdirSync(dirname(carFile), { recursive: true });
    writeFileSync(carFile, car);
  }
  for (const { chain, cid } of members) {
    writeFileSync(join(dirname(chain.file), `.${stemOf(chain.file)}-cid`), String(cid));
  }
  return {
    cid: String(cid),
    members: members.map(({ chain, name, cid }) => ({ name, chainId: chain.chainId, cid: String(cid) })),
    carFile,
    warnings,
  };
}

function stemOf(file: string): string {
  return basename(file).replace(/\.\w+$/, "");
}

/** The directory is flat, so manifests from several folders may need telling apart. */
function memberName(chain: ChainManifest, { chains }: Project): string {
  const nameOf = ({ file }: ChainManifest): string => stemOf(file).replace(/^\W|[^\w .-]/g, "_");
  const isShared = chains.some(
    (other) => other !== chain && nameOf(other).toLowerCase() === nameOf(chain).toLowerCase(),
  );
  return `${nameOf(chain)}${isShared ? `-${chain.chainId}` : ""}.yaml`;
}

function publishedParent({ reference, untilBlock, place }: Parent): ManifestTable {
  if (reference.startsWith("ipfs://")) return { reference: reference.slice("ipfs://".length), untilBlock };
  throw new ChainloomError(
    "bad-manifest",
    `${place}: A deployment cannot name a path. Publish the parent, and write its CID here.`,
  );
}

async function deploymentOf(
  chain: ChainManifest,
  manifest: Manifest,
  files: ProjectFiles,
  addText: AddText,
): Promise<ManifestTable> {
  const tooling = await loadFamily(chain.family, "tooling");
  const texts = tooling.publishedFiles(chain);
  const extras = ["sql", "graphql"]
    .flatMap((folder) => filesUnder(join(chain.root, folder)))
    .map((file) => [posix.normalize(pathFrom(chain.root, file)), file])
    .filter(([name]) => EXTRA_FILE.test(name));
  const urls: Record<string, string> = {};
  for (const file of new Set([
    chain.schemaFile,
    ...mappingFilesOf([chain]),
    ...assetsOf([chain]).map(({ file }) => file),
    ...sourcesOf([chain]).flatMap(({ custom }) => (custom ? [custom.file, ...Object.values(custom.assets)] : [])),
    ...texts.keys(),
    ...extras.map(([, file]) => file),
  ])) {
    urls[file] = `ipfs://${await addText(texts.get(file) ?? readText(file, "bundle"), shownPath(file))}`;
  }
  const reference = (file: string): string => urls[file];
  const templates = writtenSources(manifest, "templates", tooling, reference);
  const bypassBlocks = chain.bypassBlocks.map(([from, to]) => (from === to ? from : `${from}-${to}`));
  return {
    specVersion: "1.0.0",
    runner: valueAt(manifest.data, "runner") ?? runnerOf(chain.family),
    schema: { file: reference(chain.schemaFile) },
    network: {
      ...pick(chain, "chainId", "finalityDepth"),
      ...tooling.networkSettings?.(manifest, reference),
      ...(bypassBlocks.length > 0 && { bypassBlocks }),
    },
    dataSources: writtenSources(manifest, "dataSources", tooling, reference).map((source, at) => ({
      ...source,
      ...pick(chain.dataSources[at], "startBlock", "endBlock"),
    })),
    ...(templates.length > 0 && { templates }),
    ...(chain.parent && { parent: publishedParent(chain.parent) }),
    // SubQuery ignores the rest.
    ...pick(manifest.data, "reindex", "immuneTables"),
    ...(chain.variables && { env: chain.variables }),
    ...(chain.scalars && { api: { scalars: chain.scalars } }),
    ...(conceal(pick(manifest.data, "jobs"), privateVariables(files)) as ManifestTable),
    ...(extras.length > 0 && { files: Object.fromEntries(extras.map(([name, file]) => [name, reference(file)])) }),
  };
}

function toCar(roots: CID[], { blocks }: BlockSet): Uint8Array {
  const size = [...blocks.values()].reduce(
    (sum, block) => sum + carWriter.blockLength(block),
    carWriter.headerLength({ roots }),
  );
  const writer = carWriter.createWriter(new ArrayBuffer(size), { roots });
  for (const block of blocks.values()) writer.write(block);
  return writer.close();
}

async function upload(url: string, car: Uint8Array, roots: string[]): Promise<void> {
  const body = new FormData();
  body.set("file", new Blob([new Uint8Array(car)]), "deployment.car");
  const answer = await callKubo(url, {
    command: "dag/import",
    parameters: { "pin-roots": "true" },
    body,
    maxBytes: 2 ** 22,
  });
  // Kubo answers 200 before it has pinned anything, and then gives a line for each root.
  const pinned = answer
    .toString()
    .split("\n")
    .filter((line) => /"PinErrorMsg":\s*""/.test(line));
  const missing = roots.find((root) => !pinned.some((line) => line.includes(root)));
  if (missing) {
    throw new ChainloomError(
      "ipfs-refused",
      `The IPFS node did not pin ${missing}. Check its log and free space, and publish again.`,
    );
  }
}
