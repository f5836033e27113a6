// A project's folders of SQL and GraphQL.

import { existsSync, readdirSync, statSync } from "node:fs";
import { dirname, extname, join } from "node:path";
import type { SchemaRequest } from "../database/setup/prepare.js";
import { readText } from "../project/text-file.js";

/** File name to text, in alphabetical order. Editors' hidden files are left out. */
export function readFolder(folder: string, extension: string): Record<string, string> {
  if (!existsSync(folder)) return {};
  const names = readdirSync(folder).filter((name) => extname(name).toLowerCase() === extension && name[0] !== ".");
  const read = (name: string): string => readText(join(folder, name), "source file");
  return Object.fromEntries(names.sort().map((name) => [name, read(name)]));
}

export function readUserFiles(root: string): SchemaRequest["files"] {
  const [viewsFolder, queriesFolder] = [join(root, "sql", "views"), join(root, "graphql")];
  const texts = { views: readFolder(viewsFolder, ".sql"), namedQueries: readFolder(queriesFolder, ".graphql") };
  const paths = [
    ...[viewsFolder, queriesFolder].map(nearestExisting),
    ...Object.keys(texts.views).map((name) => join(viewsFolder, name)),
    ...Object.keys(texts.namedQueries).map((name) => join(queriesFolder, name)),
  ];
  return { texts, savedAt: Math.max(...paths.map((path) => statSync(path).mtimeMs)) };
}

/** A removal shows in the time of the folder above. */
function nearestExisting(path: string): string {
  return existsSync(path) ? path : nearestExisting(dirname(path));
}
