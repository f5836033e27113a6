import { folded } from "../spelling.js";
import {
  ENDPOINT_KEYS,
  type Entry,
  entriesOf,
  entryOf,
  isTable,
  listOf,
  type ManifestTable,
  tableOf,
  valueAt,
  without,
  withValue,
} from "./data.js";

/** Mappings are merged key by key and templates name by name. Anything else, endpoints included, is replaced. */
export function mergeTables(base: ManifestTable, overlay: ManifestTable): ManifestTable {
  const isReplacingEndpoints = ENDPOINT_KEYS.some((key) => entryOf(overlay, key));
  const kept = isReplacingEndpoints ? without(base, ...ENDPOINT_KEYS) : base;
  const keys = new Map(Object.keys(kept).map((key) => [folded(key), key]));
  const changes = entriesOf(overlay).map(([written, value, origin]): Entry => {
    const key = Object.hasOwn(kept, written) ? written : keys.get(folded(written));
    return key === undefined ? [written, value, origin] : [key, mergeValues(key, kept[key], value), origin];
  });
  return tableOf([...entriesOf(kept), ...changes]);
}

function mergeValues(key: string, base: unknown, overlay: unknown): unknown {
  if (folded(key) === "templates" && Array.isArray(base) && Array.isArray(overlay)) {
    const replaced = new Set(overlay.map((template) => valueAt(template, "name")));
    const kept = entriesOf(base).filter(([, template]) => !replaced.has(valueAt(template, "name")));
    return listOf([...kept, ...entriesOf(overlay)]);
  }
  return isTable(base) && isTable(overlay) ? mergeTables(base, overlay) : overlay;
}

/** Templates may be written as a mapping from name to definition. */
export function withTemplatesListed(data: ManifestTable): ManifestTable {
  const templates = valueAt(data, "templates");
  if (!isTable(templates)) return data;
  const named = entriesOf(templates).map(
    ([name, definition, origin]): Entry => [name, tableOf([["name", name, origin], ...entriesOf(definition)]), origin],
  );
  return withValue(data, "templates", listOf(named));
}
