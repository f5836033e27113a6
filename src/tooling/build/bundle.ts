import { realpathSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { type BuildFailure, build, formatMessages, type Message, type OutputFile } from "esbuild";
import { ChainloomError } from "../../common/errors.js";
import type { Entry } from "./entries.js";
import { CHAINLOOM_FOLDER } from "./packages.js";
import { shippedPackages, yamlImports } from "./plugins.js";

export const BUNDLE_HEADER = "// Built by chainloom build. Do not edit.";

export interface Bundles {
  /** By path, relative to the output folder. */
  files: Map<string, string>;
  /** The project's own files that went into them. */
  sources: string[];
  warnings: string[];
}

/** Bundles each entry into one CommonJS file with its source map inside, so that it can be published alone. */
export async function bundle(projectRoot: string, outputFolder: string, entries: Entry[]): Promise<Bundles> {
  const root = realpathSync(projectRoot);
  const outdir = join(root, relative(projectRoot, outputFolder));
  const result = await build({
    absWorkingDir: root,
    entryPoints: entries.map(({ source, name }) => ({ in: source, out: name })),
    outdir,
    bundle: true,
    platform: "node",
    format: "cjs",
    target: "node20",
    // Unused code can be left out of a package's ES modules, but not of its CommonJS.
    mainFields: ["module", "main"],
    banner: { js: BUNDLE_HEADER },
    sourcemap: "external",
    sourcesContent: false,
    metafile: true,
    write: false,
    logLevel: "silent",
    plugins: [shippedPackages, yamlImports],
  }).catch(explainFailure);

  const inputs = Object.keys(result.metafile.inputs);
  const files = new Map<string, string>();
  for (const map of result.outputFiles.filter((file) => file.path.endsWith(".js.map"))) {
    const code = result.outputFiles.find((file) => `${file.path}.map` === map.path);
    if (code) files.set(relative(outdir, code.path), portableCode(root, code, inputs) + inlineMap(root, map));
  }
  return {
    files,
    sources: inputs
      .filter((input) => !portableName(root, input).includes("node_modules/"))
      .map((input) => resolve(root, input)),
    warnings: await formatMessages(result.warnings, { kind: "warning" }),
  };
}

/** A package outside the project is named as if it were installed in it, since its real path tells of this machine. */
function portableName(root: string, input: string): string {
  const packages = input.indexOf("node_modules/");
  if (packages >= 0) return input.slice(packages);
  const inChainloom = between(CHAINLOOM_FOLDER, resolve(root, input));
  return inChainloom.startsWith("dist/") ? `node_modules/chainloom/${inChainloom}` : input;
}

/** esbuild names each input on a line of its own, so the source map still holds for the code around it. */
function portableCode(root: string, code: OutputFile, inputs: string[]): string {
  const names = new Map(inputs.map((input) => [input, portableName(root, input)]));
  return code.text.replace(/(?<=^\/\/ ).+$|(?<=^ {2}(?:async )?").+(?="\()/gm, (input) => names.get(input) ?? input);
}

function inlineMap(root: string, file: OutputFile): string {
  const folder = dirname(file.path);
  const map: { sources: string[] } = JSON.parse(file.text);
  map.sources = map.sources.map((source) => {
    const input = between(root, resolve(folder, decodeURI(source)));
    return between(folder, resolve(root, portableName(root, input)));
  });
  return `//# sourceMappingURL=data:application/json;base64,${Buffer.from(JSON.stringify(map)).toString("base64")}\n`;
}

function between(from: string, to: string): string {
  return relative(from, to).split(sep).join("/");
}

async function explainFailure(failure: BuildFailure): Promise<never> {
  if (!failure.errors) throw failure;
  const messages = await formatMessages(failure.errors.map(withNextStep), { kind: "error" });
  throw new ChainloomError("build-failed", `The handlers could not be bundled.\n\n${messages.join("").trimEnd()}`);
}

/** esbuild's own notes suggest options that a project cannot set. */
function withNextStep(message: Message): Message {
  const missing = /^Could not resolve "(.+)"$/.exec(message.text)?.[1];
  if (!missing) return message;
  const note = (text: string): Message => ({ ...message, notes: [{ text, location: null }] });
  if (!missing.startsWith(".")) return note("Install this package in the project, then build again.");
  return /\/types(\/|$)/.test(missing) ? note("Run `chainloom codegen`, then build again.") : message;
}
