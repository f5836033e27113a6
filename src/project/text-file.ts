import { readdirSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, isAbsolute, relative } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { ChainloomError, codeOf, messageOf } from "../common/errors.js";

const MEGABYTE = 2 ** 20;

/** The largest file of each kind, in megabytes. Compilers' artifacts carry bytecode and syntax trees. */
const SIZE_LIMITS = { manifest: 2, schema: 2, ABI: 64, "environment file": 1, "source file": 16, bundle: 128 };

/** A path as messages show it: relative, when it is inside the current folder. */
export function shownPath(file: string): string {
  const near = isAbsolute(file) ? relative(process.cwd(), file) : file;
  return near === "" || near.startsWith("..") ? file : near;
}

/** `file:line:column` of an offset in the file's text. */
export function placeInText(file: string, text: string, offset: number): string {
  const lines = text.slice(0, offset).split(/\r\n?|\n/);
  return `${shownPath(file)}:${lines.length}:${lines[lines.length - 1].length + 1}`;
}

/** The first of `wanted` that `folder` has, as it is spelled there: letter case may differ. */
export function findInFolder(folder: string, ...wanted: string[]): string | undefined {
  const names = statSync(folder, { throwIfNoEntry: false })?.isDirectory() ? readdirSync(folder) : [];
  const find = (name: string): string | undefined =>
    names.includes(name) ? name : names.find((other) => other.toLowerCase() === name.toLowerCase());
  return wanted.map(find).find(Boolean);
}

/** Reads a file that the user wrote. `namedAt` is the place that refers to it, for messages. */
export function readText(file: string, kind: keyof typeof SIZE_LIMITS, namedAt?: string): string {
  const refuse = (problem: string): ChainloomError =>
    new ChainloomError("bad-file", `${namedAt ? `${namedAt}: ` : ""}The ${kind} ${shownPath(file)} ${problem}`);
  try {
    const stats = statSync(file);
    if (!stats.isFile()) throw refuse("is not a file. Name the file itself.");
    if (stats.size > SIZE_LIMITS[kind] * MEGABYTE) {
      throw refuse(`is larger than the limit of ${SIZE_LIMITS[kind]} MB. Check that it is the right file.`);
    }
    return legacyHookDecode(readFileSync(file));
  } catch (error) {
    if (error instanceof ChainloomError) throw error;
    if (codeOf(error) !== "ENOENT") throw refuse(`cannot be read: ${messageOf(error)}.`);
    const twin = findInFolder(dirname(file), basename(file));
    throw refuse(`does not exist. ${twin ? `Mind the letter case: there is a ${twin}.` : "Check the path."}`);
  }
}
