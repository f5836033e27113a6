// A node's service in a compose file, as plain data.

import { posix } from "node:path";
import { entriesOf, type ManifestTable, mapText, valueAt, without } from "../../project/reading/data.js";
import { folded } from "../../project/spelling.js";

const MANIFEST_FLAGS = ["f", "subquery", "file"];
const ENDPOINT_SETTING = /^(subqlnode)?(primary)?networkendpoint(config)?$|^(subqlnode)?(d|networkdictionary)$/;
/** Two services cannot share these. */
const OWN_KEYS = ["ports", "container_name", "hostname"];

/** A flag with its value, or any other word. */
interface Argument {
  name?: string;
  value?: string;
  words: string[];
}

function argumentsOf(service: unknown): Argument[] {
  const command = valueAt(service, "command") ?? [];
  const words = Array.isArray(command)
    ? command.map(String)
    : (String(command).match(/(?:\$\{.*?\}|"[^"]*"|'[^']*'|\S)+/g) ?? []);
  const found: Argument[] = [];
  for (const word of words) {
    const [, name, value] = /^--?([\w-]+)(?:=(.*))?$/s.exec(word) ?? [];
    const last = found.at(-1);
    if (!name && last?.name && last.value === undefined)
      Object.assign(last, { value: word, words: [...last.words, word] });
    else found.push({ name: name && folded(name), value, words: [word] });
  }
  return found;
}

function withArguments(service: ManifestTable, list: Argument[]): ManifestTable {
  const words = list.flatMap((argument) => argument.words);
  return { ...service, command: typeof service.command === "string" ? words.join(" ") : words };
}

function environmentOf(service: unknown): [name: string, value: unknown][] {
  const environment = valueAt(service, "environment");
  return entriesOf(environment).map(([name, value]) => {
    if (!Array.isArray(environment)) return [name, value];
    const [, listedName, listedValue] = /^([^=]*)(?:=(.*))?$/s.exec(String(value)) ?? [];
    return [listedName, listedValue ?? null];
  });
}

function withEnvironment(service: ManifestTable, variables: [string, unknown][]): ManifestTable {
  if (variables.length === 0) return without(service, "environment");
  const listed = variables.map(([name, value]) => (value === null ? name : `${name}=${value}`));
  return { ...service, environment: Array.isArray(service.environment) ? listed : Object.fromEntries(variables) };
}

/** A setting's value, from the command or from its variable. */
function settingOf(service: unknown, ...names: string[]): string | undefined {
  const flag = argumentsOf(service).find(({ name }) => names.includes(name ?? ""));
  if (flag) return (flag.value ?? "true").replace(/^(["'])(.*)\1$/, "$2");
  const variable = environmentOf(service).find(([name]) =>
    names.some((wanted) => folded(name) === `subqlnode${wanted}`),
  );
  return variable && String(variable[1]);
}

export function manifestPathOf(service: unknown): string | undefined {
  return settingOf(service, ...MANIFEST_FLAGS);
}

function withManifestPath(service: ManifestTable, path: string): ManifestTable {
  const list = argumentsOf(service);
  const at = list.findIndex(({ name }) => MANIFEST_FLAGS.includes(name ?? ""));
  if (at < 0) {
    const variables = environmentOf(service);
    return withEnvironment(
      service,
      variables.map(([name, value]) => [name, name === "SUBQL_NODE_SUBQUERY" ? path : value]),
    );
  }
  const [flag, separateValue] = list[at].words;
  const word = typeof service.command === "string" && /\s/.test(path) ? JSON.stringify(path) : path;
  return withArguments(
    service,
    list.with(at, { words: separateValue ? [flag, word] : [`${flag.split("=")[0]}=${word}`] }),
  );
}

/** The service as one of several chains, running the manifest at `path`. */
export function asMember(service: ManifestTable, path: string): ManifestTable {
  const placed = manifestPathOf(service) === path ? service : withManifestPath(service, path);
  if (/^(true|1|yes|on)$/i.test(settingOf(placed, "multichain") ?? "")) return placed;
  const others = argumentsOf(placed).filter(({ name }) => name !== "multichain");
  return withArguments(placed, [...others, { words: ["--multi-chain"] }]);
}

interface Identity {
  service: string;
  /** The manifest's path in the container. */
  path: string;
  /** The variables that the manifest uses. */
  variables: string[];
}

/** A sibling's service, without its endpoints and other settings that two services cannot share. */
export function cloneService(service: ManifestTable, from: Identity, to: Identity): ManifestTable {
  const oldName = posix.basename(from.path);
  const renamed = mapText(without(asMember(service, from.path), ...OWN_KEYS), (text, [key]) => {
    if (key === "healthcheck")
      return text.replace(/(?<=:\/\/)[\w.-]+/g, (host) => (isService(host, from) ? to.service : host));
    return key === "volumes" ? text.replaceAll(oldName, posix.basename(to.path)) : text;
  }) as ManifestTable;
  const list = argumentsOf(renamed).filter(({ name }) => !ENDPOINT_SETTING.test(name ?? ""));
  const isSiblings = (name: string): boolean =>
    ENDPOINT_SETTING.test(folded(name)) || (from.variables.includes(name) && !to.variables.includes(name));
  const kept = environmentOf(renamed).filter(([name]) => !isSiblings(name));
  const added = to.variables.filter((name) => !kept.some(([other]) => other === name));
  const variables = [...kept, ...added.map((name): [string, string] => [name, `\${${name}:-}`])];
  return withManifestPath(withEnvironment(withArguments(renamed, list), variables), to.path);
}

/** Health checks are often copied from one node to the next with the first one's name left in. */
function isService(host: string, { service }: Identity): boolean {
  return host === service || !/^(localhost|.*\..*)$/.test(host);
}
