import {
  type Alias,
  type Document,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  type Node,
  parseDocument,
  type Scalar,
  visit,
  type YAMLMap,
} from "yaml";
import { ChainloomError } from "../../common/errors.js";
import { placeInText } from "../text-file.js";
import {
  type Entry,
  entriesOf,
  isTable,
  listOf,
  MAX_DEPTH,
  MAX_VALUES,
  type ManifestTable,
  tableOf,
  weightOf,
} from "./data.js";
import { VARIABLE } from "./variables.js";

/** Unicode's private use area stands in for the punctuation of a variable, which YAML would read as its own. */
const PRIVATE_USE = 0xe000;

const TOO_DEEP = `This is nested over ${MAX_DEPTH} levels deep, or an alias contains itself. Flatten it.`;

function maskVariables(text: string): string {
  return text.replace(VARIABLE, (variable) =>
    variable.replace(/[{}[\],:#]/g, (mark) => String.fromCharCode(PRIVATE_USE + mark.charCodeAt(0))),
  );
}

export function unmaskVariables(text: string): string {
  return text.replace(/[\ue023-\ue07d]/g, (mask) => String.fromCharCode(mask.charCodeAt(0) - PRIVATE_USE));
}

function refuse(file: string, text: string, offset: number | undefined, problem: string): never {
  throw new ChainloomError("bad-manifest", `${placeInText(file, text, offset ?? 0)}: ${problem}`);
}

/** The syntax tree of YAML or JSON, whose offsets are those of `text`. Its strings need `unmaskVariables`. */
export function parseYamlTree(text: string, file: string): Document.Parsed {
  // Text that was copied from a web page has no-break spaces, and the library takes no bare CR for a line end.
  const plain = maskVariables(text)
    .replaceAll("\u00a0", " ")
    .replace(/\r(?!\n)/g, "\n");
  // The library's own check for repeated keys takes quadratic time, and its excerpts could show a secret.
  const document = parseDocument(plain, { uniqueKeys: false, prettyErrors: false });
  const [error] = document.errors;
  if (error?.code === "MULTIPLE_DOCS") {
    refuse(file, text, error.pos[0], 'The file holds several YAML documents. Remove this "---", or split the file.');
  }
  if (error?.code === "RESOURCE_EXHAUSTION") refuse(file, text, error.pos[0], TOO_DEEP);
  if (error) {
    const cause = unmaskVariables(error.message).replace(/: .*/s, "");
    refuse(
      file,
      text,
      error.pos[0],
      `This is not valid YAML: ${cause}. Check the indentation, quotes and brackets here.`,
    );
  }
  return document;
}

/** Reads YAML or JSON whose top level is a mapping. */
export function parseYaml(text: string, file: string): ManifestTable {
  const document = parseYamlTree(text, file);
  const fail = (node: unknown, problem: string): never => refuse(file, text, offsetOf(node), problem);
  const targets = aliasTargets(document);
  let values = 0;

  function read(node: unknown, depth: number): unknown {
    values += weightOf(isScalar(node) ? node.source : "");
    if (values > MAX_VALUES) fail(node, `Its aliases expand to over ${MAX_VALUES} values. Use fewer of them.`);
    if (depth > MAX_DEPTH) fail(node, TOO_DEEP);
    if (isAlias(node)) {
      const problem = `There is no anchor &${node.source} above this alias. Define it, or put the text in quotes.`;
      return read(targets.get(node) ?? fail(node, problem), depth + 1);
    }
    if (isMap(node)) return readMap(node, depth);
    if (isSeq(node)) return listOf(node.items.map((item) => entry("", read(item, depth + 1), item)));
    return isScalar(node) ? readScalar(node) : null;
  }

  function entry(key: string, value: unknown, node: unknown): Entry {
    return [key, value, { file, text, offset: offsetOf(node) }];
  }

  function readMap(map: YAMLMap, depth: number): ManifestTable {
    const own = new Map<string, Entry>();
    let merged: Entry[] = [];
    for (const pair of map.items) {
      const key = String(read(pair.key, depth + 1));
      const value = read(pair.value, depth + 1);
      if (own.has(key)) fail(pair.key, "This key is given twice. Keep one.");
      if (key === "<<") merged = [...[value].flat().reverse().flatMap(entriesOf), ...merged];
      else own.set(key, entry(key, value, pair.key));
    }
    return tableOf([...merged, ...own.values()]);
  }

  const data = read(document.contents, 0);
  if (data === null) fail(document.contents, "The file is empty. Check that it was saved.");
  return isTable(data) ? data : fail(document.contents, 'Expected a mapping of settings, written as "name: value".');
}

function offsetOf(node: unknown): number | undefined {
  return (node as Node | null)?.range?.[0];
}

function aliasTargets(document: Document.Parsed): Map<Alias, Node | undefined> {
  const anchors = new Map<string, Node>();
  const targets = new Map<Alias, Node | undefined>();
  visit(document, {
    Node(_key, node, ancestors) {
      if (isAlias(node)) targets.set(node, anchors.get(node.source));
      else if (node.anchor) anchors.set(node.anchor, node);
      // A level of a mapping is two nodes: the mapping and a pair.
      return ancestors.length > 2 * MAX_DEPTH + 2 ? visit.SKIP : undefined;
    },
  });
  return targets;
}

function readScalar({ value, source = "", tag }: Scalar): unknown {
  // YAML takes a bare !null for a tag on an empty value, which would match everything.
  if (tag === "!null") return tag;
  if (typeof value === "string") return unmaskVariables(value);
  if (typeof value === "number") {
    // As a number, an address or a topic would lose its digits, and 1.000 would pass for 1 where 1000 was meant.
    const isExact = !/^0\w|^\d+\.000$/.test(source) && Math.abs(value) <= Number.MAX_SAFE_INTEGER;
    return isExact ? value : source;
  }
  return typeof value === "boolean" || value === null ? value : source;
}
