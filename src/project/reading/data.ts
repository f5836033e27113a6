// A manifest as plain data that remembers where each value was written, through merging and substitution.

import { dirname, resolve } from "node:path";
import { ChainloomError } from "../../common/errors.js";
import { publicUrl } from "../../common/secrets.js";
import { folded } from "../spelling.js";
import { placeInText, shownPath } from "../text-file.js";

export type ManifestTable = Record<string, unknown>;
export type Path = readonly PropertyKey[];

export interface FilePlace {
  file: string;
  text: string;
  /** Absent when a script computed the value. */
  offset?: number;
}

export type Entry = [key: string, value: unknown, origin: FilePlace | undefined];

/** A whole manifest, and the file that stands for it in messages. */
export interface Manifest {
  file: string;
  data: ManifestTable;
}

/** Far above real use, and low enough that aliases and templates cannot multiply into gigabytes. */
export const MAX_VALUES = 1_000_000;
export const MAX_DEPTH = 64;

/** How many values a text counts as, since a long one that is repeated costs as much as many short ones. */
export function weightOf(text = ""): number {
  return 1 + Math.floor(text.length / 100);
}

/** The keys of `network` that hold endpoints: SubQuery's and Envio's. */
export const ENDPOINT_KEYS = ["endpoint", "rpc_config"];
/** The keys of `network` that name bulk sources. Like endpoints, they are the operator's and may hold secrets. */
export const BULK_KEYS = ["hypersync", "portal"];

/** Whether a text at this path under `network` is a bulk source's token. */
export function isBulkToken(text: string, path: Path): boolean {
  const [key, inner] = path.map((each) => folded(String(each)));
  return inner === undefined
    ? key === "hypersync" && !text.includes("://")
    : BULK_KEYS.includes(key) && inner === "token";
}

const origins = new WeakMap<object, Map<string, FilePlace | undefined>>();

export function isTable(value: unknown): value is ManifestTable {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function entriesOf(container: unknown): Entry[] {
  if (typeof container !== "object" || container === null) return [];
  return Object.entries(container).map(([key, value]) => [key, value, origins.get(container)?.get(key)]);
}

/** A later entry replaces an earlier one with the same key. */
export function tableOf(entries: Entry[]): ManifestTable {
  const table = Object.fromEntries(entries.map(([key, value]) => [key, value]));
  origins.set(table, new Map(entries.map(([key, , origin]) => [key, origin])));
  return table;
}

export function listOf(entries: Entry[]): unknown[] {
  const list = entries.map(([, value]) => value);
  origins.set(list, new Map(entries.map(([, , origin], at) => [String(at), origin])));
  return list;
}

/** The entry of a key, however it is spelled: `chainID` and `chain_id` are `chainId`. */
export function entryOf(container: unknown, key: PropertyKey): Entry | undefined {
  if (typeof container !== "object" || container === null) return undefined;
  const name = String(key);
  if (Object.hasOwn(container, name))
    return [name, (container as ManifestTable)[name], origins.get(container)?.get(name)];
  return entriesOf(container).find(([other]) => folded(other) === folded(name));
}

export function valueAt(container: unknown, ...path: Path): unknown {
  return path.reduce((inner, key) => entryOf(inner, key)?.[1], container);
}

export function without(table: unknown, ...keys: string[]): ManifestTable {
  return tableOf(entriesOf(table).filter(([key]) => !keys.some((other) => folded(other) === folded(key))));
}

/** A copy in which `key` has another value, in the same position. */
export function withValue(table: ManifestTable, key: string, value: unknown): ManifestTable {
  const [name, , origin] = entryOf(table, key) ?? [key];
  return tableOf([...entriesOf(table), [name, value, origin]]);
}

/** A copy in which every string, keys included, has gone through `change`. */
export function mapText(
  value: unknown,
  change: (text: string, path: Path, isKey: boolean) => unknown,
  path: Path = [],
): unknown {
  if (typeof value === "string") return change(value, path, false);
  if (typeof value !== "object" || value === null) return value;
  const isList = Array.isArray(value);
  const entries = entriesOf(value).map(([key, inner, origin]): Entry => {
    const innerPath = [...path, isList ? Number(key) : key];
    return [isList ? key : String(change(key, innerPath, true)), mapText(inner, change, innerPath), origin];
  });
  return isList ? listOf(entries) : tableOf(entries);
}

/** Where the value at `path` was written or, if it is missing, the nearest one around it. */
function originAt({ file, data }: Manifest, path: Path): FilePlace {
  let nearest: FilePlace = { file, text: "" };
  let container: unknown = data;
  for (const key of path) {
    const [, value, origin] = entryOf(container, key) ?? [];
    if (origin && (origin.offset !== undefined || origin.file !== nearest.file)) nearest = origin;
    container = value;
  }
  return nearest;
}

function shownOrigin({ file, text, offset }: FilePlace): string {
  return offset === undefined ? shownPath(file) : placeInText(file, text, offset);
}

/** Such as `project.yaml:12:7: dataSources[0].startBlock`. */
export function placeAt(manifest: Manifest, path: Path): string {
  const steps = path.map((key, at) => {
    if (typeof key === "number") return `[${key}]`;
    // A key of the endpoint map is a URL, which may hold a secret.
    const isUrl = path[at - 1] === "endpoint" && !/^\w{1,12}$/.test(String(key));
    return isUrl ? `[${publicUrl(String(key))}]` : `${at === 0 ? "" : "."}${String(key)}`;
  });
  return shownOrigin(originAt(manifest, path)) + (steps.length > 0 ? `: ${steps.join("")}` : "");
}

export function refuseAt(manifest: Manifest, path: Path, problem: string): never {
  throw new ChainloomError("bad-manifest", `${placeAt(manifest, path)}: ${problem}`);
}

/** A path in a manifest is relative to the file that it is written in, and may have Windows's slashes. */
export function fileAt(manifest: Manifest, path: Path): string {
  const written = String(valueAt(manifest.data, ...path)).trim();
  return resolve(dirname(originAt(manifest, path).file), written.replaceAll("\\", "/"));
}
