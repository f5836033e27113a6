// The project's tsconfig.json, restated for checking code that esbuild bundles.

import { existsSync, readdirSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { parseTsconfig, type TsConfigJsonResolved } from "get-tsconfig";
import { ChainloomError, messageOf } from "../../common/errors.js";
import type { ProjectFamily } from "../families.js";
import { filesUnder } from "../output.js";
import { type MappingFolders, typesFolderOf } from "./folders.js";
import { entryPointFile, findPackage, librariesFor, packageOf, shippedPackage, standInsFor } from "./packages.js";

interface Settings {
  root: string;
  folders: MappingFolders;
  entries: string[];
  version: { major: number; minor: number };
  families: ProjectFamily[];
  /** Files to read in place of libraries' types. */
  overrides: Paths;
}

type Paths = Record<string, string[]>;

/** The options that say how strict to be. The rest concern output, and newer compilers refuse many of the old ones. */
const CHECKING_OPTION =
  /^(strict|no(Implicit|Unused|Unchecked|Fallthrough|PropertyAccess)|allow(Un|Js|ImportingTs)|checkJs|exactOptional|useUnknownIn|experimentalDecorators|lib$)/;

export function checkingConfig(settings: Settings): object {
  const { root, folders, entries } = settings;
  const { folder, config } = readTsconfig(root, folders.source);
  const options = config.compilerOptions ?? {};
  const absolute = (paths: string[] = []): string[] => paths.map((path) => resolve(folder, path));
  const types = typesFolderOf(folders);
  const ownRoots = [...absolute(options.typeRoots), ...typeFoldersAbove(folders.source)];
  const included =
    options.types ?? (options.typeRoots ? absolute(options.typeRoots) : ownRoots).flatMap(typePackagesIn);
  return {
    compilerOptions: {
      ...checkingOptions(options),
      ...moduleOptions(settings),
      target: "esnext",
      useDefineForClassFields: false,
      esModuleInterop: true,
      resolveJsonModule: true,
      skipLibCheck: true,
      noEmit: true,
      incremental: true,
      tsBuildInfoFile: "build-info.json",
      types: [...new Set(["node", ...included])],
      typeRoots: [...ownRoots, shippedPackage({ name: "@types" })].filter((root) => root !== undefined),
      paths: { ...shippedPaths(settings), ...projectPaths(folder, options) },
    },
    files: [...entries, ...absolute(config.files), ...[join(types, "runtime.d.ts")].filter(existsSync)],
    include:
      config.include || config.files
        ? absolute(config.include)
        : [folders.source, ...declarationFilesBeside(folders.source)],
    // Generated files are checked when something imports them, and tests when they are entries.
    exclude: [
      ...absolute(config.exclude),
      ...absolute(["**/*.test.ts", "**/*.spec.ts"]),
      ...settings.families.flatMap(({ tooling }) => tooling.codegen.folders.map((name) => join(types, name))),
    ],
  };
}

/** The declaration files that a project keeps beside its source folder, or in a folder of types there. */
export function declarationFilesBeside(source: string): string[] {
  const root = dirname(source);
  const entries = existsSync(root) ? readdirSync(root, { withFileTypes: true }) : [];
  const files = entries.flatMap((entry) => {
    const path = join(root, entry.name);
    return entry.isFile()
      ? [path]
      : entry.isDirectory() && /^(@?types|typings)$/.test(entry.name)
        ? filesUnder(path)
        : [];
  });
  return files.filter((file) => file.endsWith(".d.ts"));
}

/** What `strict` implies has been spelled out on reading, some of it in words that older compilers do not know. */
function checkingOptions(options: Record<string, unknown>): object {
  const isImplied = (name: string): boolean => /^(strict.|useUnknownIn)/.test(name) && options[name] === options.strict;
  return Object.fromEntries(Object.entries(options).filter(([name]) => CHECKING_OPTION.test(name) && !isImplied(name)));
}

function readTsconfig(root: string, source: string): { folder: string; config: TsConfigJsonResolved } {
  const file = [source, dirname(source), root].map((folder) => join(folder, "tsconfig.json")).find(existsSync);
  if (!file) return { folder: root, config: { compilerOptions: { strict: false, allowJs: true } } };
  try {
    return { folder: dirname(file), config: parseTsconfig(file) };
  } catch (error) {
    throw new ChainloomError("build-failed", `${file} could not be read: ${messageOf(error)}`);
  }
}

function moduleOptions({ version: { major, minor } }: Settings): object {
  const knowsBundlers = major > 5 || (major === 5 && minor >= 4);
  return knowsBundlers
    ? { module: "preserve", moduleResolution: "bundler" }
    : { module: "commonjs", moduleResolution: "node", baseUrl: "." };
}

function typeFoldersAbove(folder: string): string[] {
  const here = [join(folder, "node_modules/@types")].filter(existsSync);
  return dirname(folder) === folder ? here : [...here, ...typeFoldersAbove(dirname(folder))];
}

/** Without `types`, SubQuery's compiler takes in every installed package of types. A deprecated one may be empty. */
function typePackagesIn(root: string): string[] {
  return existsSync(root) ? readdirSync(root).filter((name) => existsSync(join(root, name, "index.d.ts"))) : [];
}

function projectPaths(folder: string, options: { baseUrl?: string; paths?: Paths }): Paths {
  const base = resolve(folder, options.baseUrl ?? ".");
  const paths = { ...(options.baseUrl === undefined ? {} : { "*": ["*"] }), ...options.paths };
  return Object.fromEntries(
    Object.entries(paths).map(([pattern, targets]) => [pattern, targets.map((target) => resolve(base, target))]),
  );
}

/** The same fallbacks as the bundler has. */
function shippedPaths({ folders, families, overrides }: Settings): Paths {
  const isMissing = (name: string): boolean => !findPackage(packageOf(name), folders.source);
  const paths: Paths = {};
  for (const [name, entryPoint] of standInsFor(families)) {
    if (!isMissing(name)) continue;
    paths[name] = [entryPointFile(entryPoint).replace(/\.js$/, ".d.ts")];
    if (name !== entryPoint) paths[`${name}/*`] = paths[name];
  }
  for (const library of librariesFor(families)) {
    const { name, file, typesFrom } = library;
    const owner = typesFrom && findPackage(typesFrom, folders.source);
    const shipped = isMissing(name) && (file?.replace(/\.js$/, ".d.ts") ?? shippedPackage(library));
    if (owner) paths[`${name}/*`] = [join(owner, "node_modules", name, "*"), join(dirname(owner), "*")];
    else if (shipped) Object.assign(paths, { [name]: [shipped], [`${name}/*`]: [join(shipped, "*")] });
  }
  return { ...paths, ...overrides };
}
