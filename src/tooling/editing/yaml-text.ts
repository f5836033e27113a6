// Edits YAML and JSON as text, so that every other byte stays as the user wrote it.

import {
  isCollection,
  isMap,
  isNode,
  isScalar,
  isSeq,
  type Node,
  type Pair,
  stringify,
  type YAMLMap,
  type YAMLSeq,
} from "yaml";
import { ChainloomError } from "../../common/errors.js";
import type { Path } from "../../project/reading/data.js";
import { parseYamlTree } from "../../project/reading/yaml.js";
import { folded } from "../../project/spelling.js";
import { placeInText } from "../../project/text-file.js";

export interface YamlText {
  file: string;
  text: string;
}

export function toYaml(value: unknown): string {
  return stringify(value, { lineWidth: 0, aliasDuplicateObjects: false });
}

function pairOf(map: YAMLMap, key: PropertyKey): Pair | undefined {
  const keyOf = (pair: Pair): string => String(isScalar(pair.key) ? pair.key.value : "");
  return (
    map.items.find((pair) => keyOf(pair) === key) ??
    map.items.find((pair) => folded(keyOf(pair)) === folded(String(key)))
  );
}

/** The node that is written at `path` itself, not one that an alias brings there. */
export function nodeAt({ text, file }: YamlText, path: Path): Node | undefined {
  let node: unknown = parseYamlTree(text, file).contents;
  for (const key of path)
    node = isMap(node) ? pairOf(node, key)?.value : isSeq(node) ? node.items[Number(key)] : undefined;
  return isNode(node) ? node : undefined;
}

function startOf(node: unknown): number {
  return (node as Node).range?.[0] ?? 0;
}

/** Where a value's own text ends, without the comments and blank lines that follow it. */
function endOf(node: unknown, text: string): number {
  const last: unknown = isCollection(node) && !node.flow ? node.items.at(-1) : undefined;
  if (last) return endOf(isMap(node) ? ((last as Pair).value ?? (last as Pair).key) : last, text);
  return text.slice(0, (node as Node).range?.[1]).trimEnd().length;
}

function indentAt(text: string, offset: number): string {
  return " ".repeat(offset - text.lastIndexOf("\n", offset - 1) - 1);
}

function splice(text: string, from: number, to: number, inserted: string): string {
  return text.slice(0, from) + inserted + text.slice(to);
}

/** Puts `block` on lines of its own, below the line that `offset` is in. */
function insertBelow(text: string, offset: number, block: string, indent: string): string {
  const lineEnd = `${text}\n`.indexOf("\n", offset);
  return splice(text, lineEnd, lineEnd, `\n${block.trimEnd().replace(/^(?=.)/gm, indent)}`);
}

/** Adds one item to a list, or one entry to a mapping, which is given as a collection of that one. */
function addTo(collection: YAMLMap | YAMLSeq, addition: object, text: string): string {
  if (!collection.flow)
    return insertBelow(text, endOf(collection, text), toYaml(addition), indentAt(text, startOf(collection)));
  const item = JSON.stringify(addition).slice(1, -1);
  const last = collection.items.at(-1);
  if (!last) return splice(text, startOf(collection) + 1, startOf(collection) + 1, item);
  const [first, final] = isMap(collection)
    ? [(last as Pair).key, (last as Pair).value ?? (last as Pair).key]
    : [last, last];
  const lead = /\n[ \t]*$/.exec(text.slice(0, startOf(first)))?.[0] ?? " ";
  return splice(text, endOf(final, text), endOf(final, text), `,${lead}${item}`);
}

/** Sets the value at `path`, and adds the keys that are missing on the way to it. */
export function setValue(source: YamlText, path: Path, value: unknown): string {
  const { text, file } = source;
  const node = nodeAt(source, path);
  const parent = nodeAt(source, path.slice(0, -1));
  const key = path[path.length - 1];
  if (!node && isMap(parent)) return addTo(parent, { [key]: value }, text);
  const parentIsEmpty = !parent || (isScalar(parent) && parent.value === null);
  if (!node && parentIsEmpty && path.length > 1) return setValue(source, path.slice(0, -1), { [key]: value });
  if (!node || !isCollection(parent)) {
    const problem = `${path.join(".")} cannot be changed through an alias. Write it out in full, and try again.`;
    throw new ChainloomError("cannot-edit", `${placeInText(file, text, parent ? startOf(parent) : 0)}: ${problem}`);
  }
  const [from, to] = [startOf(node), Math.max(startOf(node), endOf(node, text))];
  if (typeof value === "object" && !parent.flow) {
    const keyEnd = text.slice(0, from).trimEnd().length;
    return insertBelow(splice(text, keyEnd, to, ""), keyEnd, toYaml(value), `${indentAt(text, startOf(parent))}  `);
  }
  const isQuoted = parent.flow || /["']/.test(text[from]) || String(value).includes("\n");
  return splice(
    text,
    from,
    to,
    (text[from - 1] === ":" ? " " : "") + (isQuoted ? JSON.stringify(value) : toYaml(value).trim()),
  );
}

/** Appends to the list at `path`. `current` is what that list holds, for when it is not written there itself. */
export function appendItem(source: YamlText, path: Path, item: unknown, current: unknown[] = []): string {
  const list = nodeAt(source, path);
  const hasItems = isSeq(list) && list.items.length > 0;
  return hasItems ? addTo(list, [item], source.text) : setValue(source, path, [...current, item]);
}

/** Adds an entry to the mapping at `path`, below the entry `after`. `block` is its YAML, which may hold aliases. */
export function insertEntry(
  source: YamlText,
  path: Path,
  after: string,
  entry: { data: object; block: string },
): string {
  const map = nodeAt(source, path);
  if (!isMap(map)) return setValue(source, path, entry.data);
  if (map.flow) return addTo(map, entry.data, source.text);
  const end = endOf(pairOf(map, after)?.value ?? map, source.text);
  return insertBelow(source.text, end, `\n${entry.block}`, indentAt(source.text, startOf(map)));
}
