// Keeps the values of variables out of what is printed, generated or published.

import { isSecretName } from "../../common/secrets.js";
import { mapText } from "../../project/reading/data.js";
import type { ProjectFiles } from "../../project/reading/files.js";
import { variablesIn } from "../../project/reading/variables.js";

export type Variable = [name: string, value: string];

/** Numbers, addresses and switches are what a manifest is made of, and no secret. */
const PUBLIC_VALUE = /^(\d{0,15}|0x[\da-f]{1,16}|0x[\da-f]{40}|true|false)$/i;
const MIN_SECRET_LENGTH = 4;

/** True unless the URL is plainly public: no login, no query, and only short words in its path. */
export function mayHoldKey(url: string): boolean {
  return !/^\w+:\/\/[\w.:[\]-]+(\/([a-z]{1,11}|v?\d{1,8})?)*$/.test(url);
}

/** Those of the manifests' variables, and of `others`, whose values may be secret. */
export function privateVariables(
  { chains, env, variablesByScript }: ProjectFiles,
  others: Record<string, string> = {},
): Variable[] {
  const used = chains.flatMap(({ data }) => variablesIn(data)).map(({ name }) => [name, env[name]]);
  return [...used, ...[...variablesByScript.values(), others].flatMap((variables) => Object.entries(variables))]
    .flatMap(([name = "", value = ""]): Variable[] => (value.length < MIN_SECRET_LENGTH ? [] : [[name, value]]))
    .filter(([name, value]) => !PUBLIC_VALUE.test(value) || (isSecretName(name) && !value.startsWith("0x")));
}

/** Writes `${NAME}` wherever a variable's value stands. Keys are left alone, but for those that are URLs. */
export function conceal(data: unknown, variables: Variable[]): unknown {
  if (variables.length === 0) return data;
  const names = new Map<string, string>();
  for (const [name, value] of variables) {
    // A script splits a list of URLs, and may encode a key for use in one.
    const forms = [value, encodeURIComponent(value), ...(value.includes("://") ? value.split(",") : [])];
    for (const form of forms.map((part) => part.trim()))
      if (form.length >= MIN_SECRET_LENGTH && !names.has(form)) names.set(form, name);
  }
  const forms = [...names.keys()].sort((a, b) => b.length - a.length);
  const pattern = new RegExp(forms.map((form) => form.replace(/[^\w]/g, "\\$&")).join("|"), "g");
  return mapText(data, (text, path, isKey) => {
    // A variable may well be "ethereum", which these settings contain in any case.
    const isFixed = isKey ? !text.includes("://") : path.at(-1) === "kind" || text.startsWith("@subql/");
    return isFixed ? text : text.replace(pattern, (form) => `\${${names.get(form)}}`);
  });
}
