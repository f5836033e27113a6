// Turns a published deployment into a project on disk. Nothing of it is run here, and it chooses no path on this machine.

import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { CID } from "multiformats/cid";
import { loadFamily } from "../../families/index.js";
import { writtenFamily } from "../../project/checking/family.js";
import { deploymentIn } from "../../project/parents.js";
import {
  BULK_KEYS,
  entriesOf,
  type Manifest,
  mapText,
  type Path,
  refuseAt,
  valueAt,
} from "../../project/reading/data.js";
import { parseYaml } from "../../project/reading/yaml.js";
import { folded } from "../../project/spelling.js";
import { pick } from "../config/sources.js";
import { multiChainYaml } from "../editing/new-manifest.js";
import { toYaml } from "../editing/yaml-text.js";
import { writeWhole } from "../output.js";
import { badDeployment, IpfsReader } from "./reader.js";

export interface FetchOptions {
  /** The URL of an IPFS node's API, or a CAR file. Not needed for a deployment that was fetched before. */
  ipfsUrl?: string;
  /** Each deployment gets a folder in here, named by its CID. */
  folder: string;
}

/** The SQL and named queries that a deployment may bring. */
export const EXTRA_FILE = /^(sql\/[\w$-]+\/[^./\\:\0][^/\\:\0]*\.sql|graphql\/[^./\\:\0][^/\\:\0]*\.graphql)$/i;
const MEMBER_NAME = /^\w[\w .-]*\.ya?ml$/i;
const MULTI_CHAIN_NAME = /^(subquery-)?multichain\.ya?ml$/i;
const MAX_MANIFEST_BYTES = 2 * 2 ** 20;
const KEPT_KEYS = [
  "specVersion",
  "parent",
  "runner",
  "schema",
  "dataSources",
  "templates",
  "reindex",
  "immuneTables",
  "env",
];

/**
 * Fetches `ipfs://<cid>`, or one member of a directory as `ipfs://<cid>/<manifest>`, and returns the path of a local
 * manifest: a multi-chain one for a whole directory. It has no endpoints.
 */
export async function fetchDeployment(reference: string, { ipfsUrl, folder }: FetchOptions): Promise<string> {
  const [, id = "", member] = /^ipfs:\/\/([^/]*)(?:\/(.+))?\/?$/i.exec(reference.trim()) ?? [];
  const cid = parseCid(id);
  if (!cid) throw badDeployment(`"${reference}" is not a deployment. Write ipfs://<cid>, as publish printed it.`);
  const root = resolve(folder, String(cid));
  const reader = new IpfsReader(ipfsUrl, resolve(folder, "blocks"));
  const listing = await reader.list(cid);
  if (!listing && member)
    throw badDeployment(`${cid} is one chain's deployment, not a directory. Leave out "/${member}".`);
  if (!listing) return saveChain(reader, cid, join(root, "project.yaml"));

  const members = [...listing].filter(([name]) => MEMBER_NAME.test(name) && !MULTI_CHAIN_NAME.test(name));
  const names = members.map(([name]) => name);
  if (names.length === 0) throw badDeployment(`The directory ${cid} holds no manifest. Check the CID.`);
  if (member && !MULTI_CHAIN_NAME.test(member)) {
    const found = members.find(([name]) => name === member);
    if (!found) throw badDeployment(`The directory ${cid} has no "${member}". Use one of: ${names.join(", ")}.`);
    return saveChain(reader, found[1], join(root, member));
  }
  for (const [name, chain] of members) await saveChain(reader, chain, join(root, name));
  return save(join(root, "multichain.yaml"), multiChainYaml(names));
}

function parseCid(text: string): CID | undefined {
  try {
    return CID.parse(text);
  } catch {
    return undefined;
  }
}

/** Nodes of several chains may fetch one deployment at the same moment. */
function save(file: string, content: string | Buffer): string {
  // A file that is written again would pass for a newer project than the one in the database.
  if (existsSync(file) && readFileSync(file).equals(Buffer.from(content))) return file;
  mkdirSync(dirname(file), { recursive: true });
  writeWhole(file, content);
  return file;
}

async function saveChain(reader: IpfsReader, cid: CID, file: string): Promise<string> {
  const content = await reader.read(cid);
  if (content.length > MAX_MANIFEST_BYTES) throw badDeployment(`${cid} is too large to be a manifest. Check the CID.`);
  const manifest: Manifest = { file: `ipfs://${cid}`, data: parseYaml(content.toString(), `ipfs://${cid}`) };
  const { data } = manifest;
  if (!valueAt(data, "dataSources"))
    refuseAt(manifest, [], "This is not a chain's deployment: it has no dataSources. Check the CID.");

  const parent = valueAt(data, "parent", "reference");
  if (parent !== undefined && !deploymentIn(String(parent)))
    refuseAt(manifest, ["parent", "reference"], "A deployment can only name its parent by CID. Publish it again.");

  const wanted = new Map<string, CID>();
  function cidAt(path: Path): CID {
    const written = String(valueAt(data, ...path));
    const found = written.startsWith("ipfs://") ? parseCid(written.slice("ipfs://".length)) : undefined;
    return found ?? refuseAt(manifest, path, "A deployment can only refer to files as ipfs://<cid>. Publish it again.");
  }
  const { networkKeys = {} } = (await loadFamily(writtenFamily(manifest).name, "manifest")).shape;
  const network = pick(
    valueAt(data, "network"),
    "chainId",
    "genesisHash",
    "bypassBlocks",
    "finalityDepth",
    // Whoever runs a deployment chooses where its data comes from.
    ...Object.keys(networkKeys).filter((key) => !BULK_KEYS.includes(key)),
  );
  const local = mapText({ ...pick(data, ...KEPT_KEYS), network }, (text, path, isKey) => {
    // Variables and placeholders could spell out a path, or a key that holds one.
    if (/\$\{|<\w+>/.test(text) && path[0] !== "runner")
      refuseAt(manifest, path, "A deployment cannot have a variable here. Publish it again.");
    if (isKey || folded(String(path.at(-1))) !== "file") return text;
    const target = cidAt(path);
    const name = `files/${target}.${path[0] === "schema" ? "graphql" : folded(String(path.at(-2))) === "mapping" ? "js" : "json"}`;
    wanted.set(name, target);
    return `./${name}`;
  });
  for (const [name] of entriesOf(valueAt(data, "files"))) {
    if (!EXTRA_FILE.test(name))
      refuseAt(manifest, ["files", name], "Only files under sql/ and graphql/ can be part of a deployment.");
    wanted.set(name, cidAt(["files", name]));
  }
  for (const [name, target] of wanted) save(join(dirname(file), name), await reader.read(target));
  return save(file, toYaml({ ...(local as object), ...pick(data, "jobs") }));
}
