// Adds a chain's node to the project's compose file.

import { join, posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { Document, isMap, isNode, isScalar, type Node, Pair, visit, YAMLMap } from "yaml";
import { entriesOf, isTable, type Manifest, type ManifestTable, valueAt } from "../../project/reading/data.js";
import { variablesOf } from "../../project/reading/variables.js";
import { parseYaml, unmaskVariables } from "../../project/reading/yaml.js";
import { shownPath } from "../../project/text-file.js";
import { type Changes, pathFrom } from "../editing/changes.js";
import { appendItem, insertEntry, nodeAt, setValue, type YamlText } from "../editing/yaml-text.js";
import { labelOf } from "./generate.js";
import { asMember, cloneService, manifestPathOf } from "./service.js";

const COMPOSE_NAMES = ["docker-compose.yml", "docker-compose.yaml", "compose.yaml", "compose.yml"];

interface NodeService {
  name: string;
  data: ManifestTable;
  manifest: Manifest;
  /** Where the container has the project, and its manifest. */
  folder: string;
  path: string;
}

/** Returns what the user has to know, if anything. */
export function addComposeService(
  root: string,
  siblings: Manifest[],
  chain: Manifest,
  changes: Changes,
): string | undefined {
  const file = COMPOSE_NAMES.map((name) => join(root, name)).find((path) => changes.read(path) !== "");
  if (!file) return "The project has no docker-compose.yml, so no service was added.";
  const services = valueAt(parseYaml(changes.read(file), file), "services");
  const nodes = entriesOf(services).flatMap(([name, data]) => asNode(name, data, root, [...siblings, chain]) ?? []);
  if (nodes.some(({ manifest }) => manifest === chain)) return undefined;
  const last = nodes.at(-1);
  if (!last) return `No service in ${shownPath(file)} runs a chain of this project with -f, so none was added.`;

  const source = (): YamlText => ({ file, text: changes.read(file) });
  for (const node of nodes) {
    for (const [key, value] of Object.entries(asMember(node.data, node.path))) {
      changes.write(file, changeValue(source(), ["services", node.name, key], node.data[key], value));
    }
  }
  const name = nameFor(last, chain, Object.keys(services as ManifestTable));
  const path = posix.join(last.folder, inProject(root, chain));
  const data = cloneService(
    last.data,
    { service: last.name, path: last.path, variables: variableNamesOf(last.manifest) },
    { service: name, path, variables: variableNamesOf(chain) },
  );
  const written = rewrite(nodeAt(source(), ["services", last.name]), asMember(last.data, last.path), data);
  const block = unmaskVariables(
    new Document({ [name]: written }).toString({ lineWidth: 0, verifyAliasOrder: false, flowCollectionPadding: false }),
  );
  changes.write(file, insertEntry(source(), ["services"], last.name, { data: { [name]: data }, block }));
  return undefined;
}

function inProject(root: string, { file }: Manifest): string {
  return posix.normalize(pathFrom(root, file));
}

function variableNamesOf(manifest: Manifest): string[] {
  return [...new Set(variablesOf(manifest).map(({ name }) => name))];
}

function asNode(name: string, data: unknown, root: string, manifests: Manifest[]): NodeService | undefined {
  const given = manifestPathOf(data);
  if (!given || !isTable(data)) return undefined;
  const stem = (path: string): string => `/${path.replace(/\.(ya?ml|json|ts)$/i, "")}`;
  // A folder stands for its project.yaml, but no longer will once it has a multi-chain manifest.
  const isFolder = stem(given) === `/${given}`;
  const wanted = isFolder ? stem(posix.join(given, "project")) : stem(given);
  const manifest = manifests.find((candidate) => wanted.endsWith(stem(inProject(root, candidate))));
  if (!manifest) return undefined;
  const folder = isFolder ? given : stem(given).slice(1, 1 - stem(inProject(root, manifest)).length);
  return { name, data, manifest, folder, path: isFolder ? posix.join(given, inProject(root, manifest)) : given };
}

function nameFor(sibling: NodeService, chain: Manifest, taken: string[]): string {
  const suffix = `-${labelOf(sibling.manifest.file)}`;
  // A lone project.yaml does not say which chain `init` named its service after.
  const unlabelled = sibling.name.startsWith("node-") ? "node" : sibling.name;
  const prefix = sibling.name.endsWith(suffix) ? sibling.name.slice(0, -suffix.length) : unlabelled;
  const wanted = `${prefix}-${labelOf(chain.file)}`;
  let name = wanted;
  for (let count = 2; taken.includes(name); count++) name = `${wanted}-${count}`;
  return name;
}

/** Changes as little as it can: a list item by item, where the list is written out. */
function changeValue(source: YamlText, path: string[], before: unknown, after: unknown): string {
  if (isDeepStrictEqual(before, after)) return source.text;
  const isGrownList = Array.isArray(before) && Array.isArray(after) && after.length >= before.length;
  if (!isGrownList || !nodeAt(source, [...path, 0])) return setValue(source, path, after);
  return after.reduce((text: string, item, at) => {
    if (at >= before.length) return appendItem({ ...source, text }, path, item);
    return String(before[at]) === item ? text : setValue({ ...source, text }, [...path, at], item);
  }, source.text);
}

/** `after`, written as the sibling writes it wherever the two agree, so that aliases and merge keys carry over. */
function rewrite(node: unknown, before: unknown, after: unknown): unknown {
  if (isNode(node) && isDeepStrictEqual(before, after)) return withoutAnchors(node);
  if (!isMap(node) || !isTable(before) || !isTable(after)) return after;
  const own = new Map(node.items.map(({ key, value }) => [isScalar(key) ? String(key.value) : "", value]));
  const inherited = Object.keys(before).filter((key) => !own.has(key));
  const merge = inherited.every((key) => key in after) ? own.get("<<") : undefined;
  const document = new Document();
  const map = new YAMLMap();
  if (isNode(merge)) map.add(new Pair(document.createNode("<<"), withoutAnchors(merge)));
  for (const [key, value] of Object.entries(after)) {
    if (merge && inherited.includes(key) && isDeepStrictEqual(before[key], value)) continue;
    map.add(document.createPair(key, rewrite(own.get(key), before[key], value)));
  }
  return map;
}

function withoutAnchors(node: Node): Node {
  const copy = node.clone() as Node;
  visit(copy, {
    Value(_, inner) {
      inner.anchor = undefined;
    },
  });
  return Object.assign(copy, { comment: undefined, spaceBefore: false });
}
