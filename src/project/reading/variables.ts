// `${NAME}` and `${NAME:-default}`. They are replaced in parsed data, so a value can never add YAML of its own.

import { folded } from "../spelling.js";
import { type Manifest, type ManifestTable, mapText, type Path, refuseAt, valueAt } from "./data.js";

export type EnvVariables = Record<string, string | undefined>;

/** A doubled dollar sign keeps the rest as it is written. */
export const VARIABLE = /\$(\$?)\{([A-Za-z_]\w{0,255})(?::-([^}\n]{0,2048}))?\}/g;

export interface VariableUse {
  name: string;
  fallback?: string;
}

export function variablesIn(value: unknown): VariableUse[] {
  const uses: VariableUse[] = [];
  mapText(value, (text) => {
    for (const [, escaped, name, fallback] of text.matchAll(VARIABLE)) if (!escaped) uses.push({ name, fallback });
    return text;
  });
  return uses;
}

/** Those that a manifest's text uses, and those that it lists for handlers, which may be unset. */
export function variablesOf({ data }: Manifest): VariableUse[] {
  const listed = [valueAt(data, "env")].flat().filter((name) => typeof name === "string" && isVariableName(name));
  return [...variablesIn(data), ...listed.map((name) => ({ name: String(name), fallback: "" }))];
}

export function isVariableName(text: string): boolean {
  return /^[A-Za-z_]\w*$/.test(text);
}

/** As in a shell, the default also stands in for an empty value. */
export function valueOfVariable({ name, fallback }: VariableUse, env: EnvVariables): string | undefined {
  const value = Object.hasOwn(env, name) ? env[name] : undefined;
  return value || (fallback ?? value);
}

function lacksValue(use: VariableUse, env: EnvVariables): boolean {
  return use.fallback === undefined && !valueOfVariable(use, env);
}

/** An environment in which every variable that `data` needs has a value. */
export function withUnsetAs(data: unknown, env: EnvVariables, standIn: (name: string) => string): EnvVariables {
  const unset = variablesIn(data).filter((use) => lacksValue(use, env));
  return { ...env, ...Object.fromEntries(unset.map(({ name }) => [name, standIn(name)])) };
}

/** An endpoint without a URL is left out, and a job's arguments are passed on as they are. */
function mayBeEmpty(path: Path): boolean {
  const [section, , inner] = path.map((key) => folded(String(key)));
  return section === "jobs" ? inner === "args" : section === "network" && folded(String(path.at(-1))) === "url";
}

export function substituteVariables(manifest: Manifest, env: EnvVariables): Manifest {
  function substitute(text: string, path: Path): string {
    if (text.replace(VARIABLE, "").includes("${")) {
      refuseAt(manifest, path, `A variable is written \${NAME} or \${NAME:-default}. For plain text, write $\${NAME}.`);
    }
    const filled = text.replace(VARIABLE, (written, escaped: string, name: string, fallback?: string) => {
      if (escaped) return written.slice(1);
      const fix = `Set it in the environment or in .env, or give it a default: \${${name}:-value}`;
      return valueOfVariable({ name, fallback }, env) ?? refuseAt(manifest, path, `${name} is not set. ${fix}`);
    });
    // An empty setting counts as absent, so its default would apply in silence.
    const empty = filled === "" && !mayBeEmpty(path) && variablesIn(text).find((use) => lacksValue(use, env));
    if (!empty) return filled;
    const fix = `Give it a value or, if the setting is optional, write \${${empty.name}:-}`;
    return refuseAt(manifest, path, `${empty.name} is set but empty. ${fix}`);
  }
  return { file: manifest.file, data: mapText(manifest.data, substitute) as ManifestTable };
}
