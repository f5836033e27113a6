import camelCase from "lodash.camelcase";
import { addHeaderSecrets, addUrlSecrets } from "../../common/secrets.js";
import type { EndpointSettings, RangeSettings } from "../manifest.js";
import {
  BULK_KEYS,
  ENDPOINT_KEYS,
  type Entry,
  entriesOf,
  entryOf,
  isTable,
  listOf,
  type Manifest,
  type Path,
  refuseAt,
  tableOf,
  valueAt,
  without,
  withValue,
} from "../reading/data.js";
import { type EnvVariables, valueOfVariable, variablesIn } from "../reading/variables.js";
import { check, GAP } from "./check.js";
import { endpointShape } from "./shape.js";

const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;

/** Every way of writing endpoints, as a list of `{ url, ...options }`. */
function listed([key, value, origin]: Entry): Entry[] {
  if (value === null || value === undefined) return [];
  if (Array.isArray(value)) return entriesOf(value).flatMap(listed);
  if (!isTable(value)) return [[key, tableOf([["url", value, origin]]), origin]];
  const urls = entryOf(value, "urls");
  if (urls)
    return listed(urls).map(([, url]) => [
      key,
      tableOf([...entriesOf(without(value, "urls")), ...entriesOf(url)]),
      origin,
    ]);
  if (entryOf(value, "url")) return [[key, value, origin]];
  return entriesOf(value).map(([url, options, place]) => [
    key,
    tableOf([["url", url, place], ...entriesOf(options)]),
    place,
  ]);
}

/** Puts the endpoints in list form, and keeps those that pass `keep`. */
export function selectEndpoints(manifest: Manifest, keep: (endpoint: unknown) => boolean): Manifest {
  const written = valueAt(manifest.data, "network");
  if (!isTable(written)) return manifest;
  let network = written;
  for (const key of ENDPOINT_KEYS) {
    const entry = entryOf(written, key);
    if (entry) network = withValue(network, key, listOf(listed(entry).filter(([, endpoint]) => keep(endpoint))));
  }
  return { file: manifest.file, data: withValue(manifest.data, "network", network) };
}

/** Leaves out the bulk sources whose variables have no values. */
export function withoutUnsetBulk(manifest: Manifest, env: EnvVariables): Manifest {
  const network = valueAt(manifest.data, "network");
  const isUnset = (key: string): boolean =>
    variablesIn(valueAt(network, key)).some((use) => !valueOfVariable(use, env));
  const unset = BULK_KEYS.filter(isUnset);
  if (unset.length === 0) return manifest;
  return { file: manifest.file, data: withValue(manifest.data, "network", without(network, ...unset)) };
}

export function isFilledIn(endpoint: unknown, env: EnvVariables): boolean {
  const isSet = variablesIn(endpoint).every((variable) => valueOfVariable(variable, env) !== undefined);
  return isSet && valueAt(endpoint, "url") !== GAP;
}

/** Takes a manifest that has been through `selectEndpoints`. */
export function readEndpoints(manifest: Manifest): EndpointSettings[] {
  const endpoints = ENDPOINT_KEYS.flatMap((key) =>
    entriesOf(valueAt(manifest.data, "network", key)).flatMap(([at, endpoint]) =>
      // An optional endpoint is written ${NAME:-}.
      valueAt(endpoint, "url") === "" ? [] : readEndpoint(manifest, ["network", key, Number(at)]),
    ),
  );
  const byUrl = new Map<string, EndpointSettings>();
  for (const endpoint of endpoints) byUrl.set(endpoint.url, { ...byUrl.get(endpoint.url), ...endpoint });
  return [...byUrl.values()];
}

function readEndpoint(manifest: Manifest, path: Path): EndpointSettings[] {
  const { url: urls, sync: ownSync, unstable__sync_config, ...options } = check(endpointShape, manifest, path);
  for (const [name, value] of Object.entries(options.headers ?? {})) {
    if (HEADER_NAME.test(name) && /^[\t -~]*$/.test(value)) continue;
    refuseAt(
      manifest,
      [...path, "headers"],
      "A header has a line break or another character that HTTP forbids. Remove it.",
    );
  }
  const sync = ownSync ?? unstable__sync_config;
  // One variable may hold several URLs.
  return urls.split(/,\s*(?=(?:https?|wss?):\/\/)/i).map((written) => {
    const url = written.trim().replace(/^\w+:/, (scheme) => scheme.toLowerCase());
    if (url === GAP) refuseAt(manifest, path, `This is still marked ${GAP}. Fill in the URL of the chain's endpoint.`);
    if (!isEndpointUrl(url)) {
      refuseAt(manifest, path, "Expected a URL that starts with http://, https://, ws:// or wss://, with no spaces.");
    }
    return { url, ...options, ...(sync && { sync: camelCased(sync) }) };
  });
}

export function isEndpointUrl(url: string): boolean {
  return /^(https?|wss?):\/\/\S+$/.test(url) && URL.canParse(url);
}

function camelCased(settings: Record<string, number | undefined>): RangeSettings {
  return Object.fromEntries(Object.entries(settings).map(([name, value]) => [camelCase(name), value]));
}

export function registerSecrets({ url, headers = {} }: EndpointSettings): void {
  addUrlSecrets(url);
  for (const [name, value] of Object.entries(headers)) addHeaderSecrets(name, value);
}
