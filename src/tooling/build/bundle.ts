import { realpathSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { type BuildFailure, build, formatMessages, type Message } from "esbuild";
import type { BundleEntry } from "../../chain/tooling.js";
import { ChainloomError } from "../../common/errors.js";
import type { ProjectFamily } from "../families.js";
import { shippedPackages, yamlImports } from "./plugins.js";
import { inlineMap, portableCode, portableName } from "./portable.js";

export const BUNDLE_HEADER = "// Built by chainloom build. Do not edit.";

export interface Bundles {
  /** By path, relative to the output folder. */
  files: Map<string, string>;
  /** The project's own files that went into them. */
  sources: string[];
  warnings: string[];
}

/** Bundles each entry into one CommonJS file with its source map inside, so that it can be published alone. */
export async function bundle(
  projectRoot: string,
  outputFolder: string,
  entries: BundleEntry[],
  families: ProjectFamily[],
): Promise<Bundles> {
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
    plugins: [shippedPackages(families), yamlImports],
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
