// `config export` and `config env`.

import { isSecretName, publicUrl } from "../../common/secrets.js";
import { checkProject, resolveManifest } from "../../project/load.js";
import { entriesOf, isBulkToken, type ManifestTable, mapText, type Path } from "../../project/reading/data.js";
import { type ProjectFiles, type ReadOptions, readProjectFiles } from "../../project/reading/files.js";
import { valueOfVariable, variablesOf, withUnsetAs } from "../../project/reading/variables.js";
import { folded } from "../../project/spelling.js";
import { shownPath } from "../../project/text-file.js";
import { toYaml } from "../editing/yaml-text.js";
import { conceal, mayHoldKey, privateVariables, type Variable } from "./conceal.js";

interface ShowOptions extends ReadOptions {
  /** Shows secrets too. */
  unsafe?: boolean;
}

const MASK = "***";

/** Each chain's manifest as it takes effect: merged, with variables and templates filled in. */
export async function exportConfig(paths: string[], options: ShowOptions): Promise<string> {
  const files = await readProjectFiles(paths, options);
  await checkProject(files, { endpointsOptional: true });
  const variables = privateVariables(files);
  const documents = files.chains.map((written) => {
    const env = withUnsetAs(written.data, files.env, (name) => `\${${name}}`);
    const { data } = resolveManifest(written, env, "all");
    return `# ${shownPath(written.file)}\n${toYaml(options.unsafe ? data : withoutSecrets(data, variables))}`;
  });
  return documents.join("---\n");
}

function withoutSecrets(data: ManifestTable, variables: Variable[]): ManifestTable {
  // In the network's settings a URL keeps its host, which tells what is in use.
  const notUrls = variables.filter(([, value]) => !value.includes("://"));
  const sections = entriesOf(data).map(([key, value]) =>
    folded(key) === "network"
      ? [key, conceal(mapText(value, maskEndpoint), notUrls)]
      : [key, conceal(mapText(value, maskBySecretKey), variables)],
  );
  return Object.fromEntries(sections);
}

function maskEndpoint(text: string, path: Path, isKey: boolean): string {
  const isHeaderValue = folded(String(path.at(-2))) === "headers" && !isKey;
  return isHeaderValue || (!isKey && isBulkToken(text, path)) ? MASK : maskUrls(text);
}

function maskBySecretKey(text: string, path: Path, isKey: boolean): string {
  return !isKey && isSecretName(String(path.at(-1))) && !text.startsWith("0x") ? MASK : text;
}

function maskUrls(text: string): string {
  return text.replace(/\w+:\/\/[^\s,]+/g, (url) =>
    url.replace(/\/$/, "") === publicUrl(url) ? url : `${publicUrl(url)}/${MASK}`,
  );
}

/** The variables that the manifests use, in the form of a `.env` file. */
export async function listVariables(paths: string[], options: ShowOptions): Promise<string> {
  const files = await readProjectFiles(paths, options);
  const uses = files.chains.flatMap(variablesOf);
  const names = new Set([...uses.map(({ name }) => name), ...Object.keys(files.scriptVariables)]);
  const lines = [...names].sort().map((name) => {
    const ofName = uses.filter((use) => use.name === name);
    const fallback = ofName.find((use) => use.fallback)?.fallback ?? "";
    const isRequired = ofName.some((use) => use.fallback === undefined);
    const real = files.scriptVariables[name] ?? valueOfVariable({ name, fallback }, files.env) ?? "";
    const isSecret = isSecretName(name) || (fallback.includes("://") && mayHoldKey(fallback));
    // Left empty, the variable still gets its default.
    const value = options.unsafe ? real : isSecret ? "" : fallback;
    return `# ${describe(name, isRequired, files)}\n${name}=${/[\s#"]/.test(value) ? `'${value}'` : value}\n`;
  });
  return lines.join("") || "# The manifests use no variables.\n";
}

function describe(name: string, isRequired: boolean, { env, fileEnv, scriptVariables }: ProjectFiles): string {
  const value = scriptVariables[name] ?? env[name];
  const state = !value ? "not set" : value === fileEnv[name] || !env[name] ? "set in a file" : "set in the environment";
  return `${isRequired ? "Required" : "Optional"}, ${state}`;
}
