// Runs a `project.ts`, with its own copy of the environment and with the packages that SubQuery's manifests import.

import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { compileFunction } from "node:vm";
import { parse } from "dotenv";
import { type BuildFailure, build } from "esbuild";
import { ChainloomError, codeOf, messageOf } from "../../common/errors.js";
import { FAMILIES, loadFamily } from "../../families/index.js";
import { readText, shownPath } from "../text-file.js";
import { type Entry, isTable, listOf, MAX_DEPTH, type ManifestTable, tableOf } from "./data.js";
import type { EnvVariables } from "./variables.js";

export interface ScriptResult {
  data: ManifestTable;
  /** The variables that the script asked for or loaded from a file, as it saw them. */
  variables: EnvVariables;
}

export async function runScript(file: string, text: string, startingEnv: EnvVariables): Promise<ScriptResult> {
  const code = await compile(file, text);
  const variables: EnvVariables = {};
  const env = new Proxy(
    { ...startingEnv },
    {
      get(values, name: string) {
        if (typeof name === "string") variables[name] = values[name];
        return values[name];
      },
    },
  );
  const module: { exports: { default?: unknown } } = { exports: {} };
  const scope = {
    module,
    exports: module.exports,
    require: requireFor(file, env, variables, await standInsFor(code)),
    process: Object.create(process, { env: { value: env } }),
    __filename: file,
    __dirname: dirname(file),
  };
  let data: unknown;
  try {
    compileFunction(code, Object.keys(scope), { filename: file })(...Object.values(scope));
    data = toData(await (module.exports.default ?? module.exports), file, text);
  } catch (error) {
    const cause = messageOf(error).split("\n")[0];
    const fix = codeOf(error) === "MODULE_NOT_FOUND" ? " Install the project's packages." : "";
    throw new ChainloomError("bad-manifest", `${shownPath(file)} failed when it was run: ${cause}.${fix}`);
  }
  if (isTable(data) && Object.keys(data).length > 0) return { data, variables };
  throw new ChainloomError(
    "bad-manifest",
    `${shownPath(file)} exports no manifest. End it with: export default project;`,
  );
}

async function compile(file: string, contents: string): Promise<string> {
  try {
    const { outputFiles } = await build({
      stdin: { contents, loader: "ts", sourcefile: file, resolveDir: dirname(file) },
      absWorkingDir: dirname(file),
      bundle: true,
      packages: "external",
      platform: "node",
      format: "cjs",
      define: { "import.meta.url": JSON.stringify(pathToFileURL(file)), "import.meta.dirname": "__dirname" },
      write: false,
      logLevel: "silent",
    });
    return outputFiles[0].text;
  } catch (error) {
    const [first] = (error as Partial<BuildFailure>).errors ?? [];
    if (!first?.location) throw error;
    const { line, column } = first.location;
    const place = `${shownPath(resolve(dirname(file), first.location.file))}:${line}:${column + 1}`;
    throw new ChainloomError("bad-manifest", `${place}: ${first.text}. Correct it and try again.`);
  }
}

/** What the script gets in place of the `@subql/types-*` packages that it imports. */
async function standInsFor(code: string): Promise<Map<string, object>> {
  const standIns = new Map<string, object>([["@subql/types-core", {}]]);
  for (const { name, typesPackage } of FAMILIES) {
    if (code.includes(`"${typesPackage}"`))
      standIns.set(typesPackage, (await loadFamily(name, "manifest")).scriptExports);
  }
  return standIns;
}

function requireFor(
  file: string,
  env: EnvVariables,
  variables: EnvVariables,
  standIns: Map<string, object>,
): (name: string) => unknown {
  function config({ path = ".env", override = false }: { path?: string | string[]; override?: boolean } = {}): object {
    const files = [path].flat().map((name) => resolve(dirname(file), name));
    const contents = files.filter((name) => existsSync(name)).map((name) => parse(readText(name, "environment file")));
    const parsed: Record<string, string> = Object.assign({}, ...(override ? contents : contents.reverse()));
    for (const [name, value] of Object.entries(parsed)) {
      if (override || !(name in env)) env[name] = value;
      variables[name] = env[name];
    }
    return { parsed };
  }
  const fromProject = createRequire(file);
  return (name) => {
    if (standIns.has(name)) return standIns.get(name);
    if (name === "dotenv") return { config, parse };
    if (name === "dotenv/config") return config();
    if (name === "process" || name === "node:process") return { ...process, env };
    try {
      return fromProject(name);
    } catch (error) {
      // Chainloom's own libraries serve a project whose packages are not installed.
      if (codeOf(error) === "MODULE_NOT_FOUND") return createRequire(import.meta.url)(name);
      throw error;
    }
  };
}

/** Values have no place in a script, so each is put at the next spot where its key is written, if there is one. */
function toData(exported: unknown, file: string, text: string): unknown {
  const start = Math.max(text.search(/specVersion/), 0);
  function find(key: string, value: unknown, from: number): number | undefined {
    const spots = [typeof value === "string" && value.length > 8 ? value : undefined, `${key}:`, `"${key}"`];
    return spots.map((spot) => (spot ? text.indexOf(spot, from) : -1)).find((offset) => offset >= 0);
  }
  function convert(value: unknown, depth: number, from: number): unknown {
    if (depth > MAX_DEPTH) throw new Error("the manifest contains itself");
    if (typeof value === "bigint" || value instanceof URL) return String(value);
    if (typeof value !== "object" || value === null) return typeof value === "function" ? undefined : value;
    const isList = Array.isArray(value);
    const pairs = value instanceof Map || isList ? [...value.entries()] : Object.entries(value);
    let next = from;
    const entries = pairs.flatMap(([key, inner]): Entry[] => {
      if (inner === undefined && !isList) return [];
      // An item of a list is found by its first key.
      const [marker, marked] = isList && isTable(inner) ? (Object.entries(inner)[0] ?? []) : [key, inner];
      const offset = isList ? find(String(marker), marked, next) : find(key, undefined, depth === 0 ? 0 : from);
      const converted = convert(inner ?? null, depth + 1, offset ?? from);
      if (offset !== undefined) next = offset + 1;
      return [[String(key), converted, { file, text, offset }]];
    });
    return isList ? listOf(entries) : tableOf(entries);
  }
  return convert(exported, 0, start);
}
