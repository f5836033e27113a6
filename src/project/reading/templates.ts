// Data sources that are made from a template, with `template` and `values`.

import { choices } from "../spelling.js";
import {
  type Entry,
  entriesOf,
  entryOf,
  isTable,
  listOf,
  MAX_VALUES,
  type Manifest,
  type ManifestTable,
  mapText,
  type Path,
  refuseAt,
  tableOf,
  valueAt,
  weightOf,
  without,
  withValue,
} from "./data.js";
import { mergeTables } from "./merge.js";

const PLACEHOLDER = /<([A-Za-z_]\w*)>/g;

interface Definition {
  data: ManifestTable;
  placeholders: string[];
  size: number;
}

function defineFrom(template: unknown): Definition {
  const data = without(template, "name");
  const placeholders = new Set<string>();
  let size = 0;
  mapText(data, (text) => {
    size += weightOf(text);
    for (const [, name] of text.matchAll(PLACEHOLDER)) placeholders.add(name);
    return text;
  });
  return { data, placeholders: [...placeholders], size };
}

/** Writes out each use of a template. One that has placeholders is dropped then, since handlers cannot start it. */
export function expandTemplates(manifest: Manifest): Manifest {
  const templates = valueAt(manifest.data, "templates");
  const sources = valueAt(manifest.data, "dataSources");
  const listed = Array.isArray(templates) ? entriesOf(templates) : [];
  const definitions = new Map<string, Definition>();
  const nameOf = (template: unknown): string => String(valueAt(template, "name") ?? "");
  for (const [at, [, template]] of listed.entries()) {
    const name = nameOf(template);
    if (name && definitions.has(name)) {
      refuseAt(manifest, ["templates", at, "name"], `Two templates are called "${name}". Rename one of them.`);
    }
    definitions.set(name, defineFrom(template));
  }

  let size = 0;
  function expand([key, source, origin]: Entry): Entry[] {
    const name = valueAt(source, "template");
    if (name === undefined) return [[key, source, origin]];
    const path = ["dataSources", Number(key)];
    const definition = definitions.get(String(name));
    if (!definition) {
      const problem = `There is no template "${name}". ${choices(String(name), [...definitions.keys()])}`;
      refuseAt(manifest, [...path, "template"], problem);
    }
    const values = valueAt(source, "values") ?? {};
    const uses: unknown[] = Array.isArray(values) ? values : [values];
    size += uses.length * definition.size;
    if (size > MAX_VALUES) {
      refuseAt(manifest, path, `Templates expand to over ${MAX_VALUES} values. Start sources from a handler instead.`);
    }
    return uses.map((use, at) => {
      const filled = fill(definition, use, manifest, [...path, "values", ...(Array.isArray(values) ? [at] : [])]);
      return [key, mergeTables(filled, without(source, "template", "values")), origin];
    });
  }

  let { data } = manifest;
  if (Array.isArray(sources)) data = withValue(data, "dataSources", listOf(entriesOf(sources).flatMap(expand)));
  const startable = listed.filter(([, template]) => definitions.get(nameOf(template))?.placeholders.length === 0);
  if (listed.length > 0) data = withValue(data, "templates", listOf(startable));
  return { file: manifest.file, data };
}

function fill({ data, placeholders }: Definition, values: unknown, manifest: Manifest, path: Path): ManifestTable {
  if (!isTable(values)) refuseAt(manifest, path, "Expected a value for each placeholder, such as { address: 0x... }.");
  for (const name of Object.keys(values)) {
    if (placeholders.includes(name)) continue;
    refuseAt(manifest, [...path, name], `The template has no placeholder <${name}>. ${choices(name, placeholders)}`);
  }
  const missing = placeholders.find((name) => !Object.hasOwn(values, name));
  if (missing) refuseAt(manifest, path, `The template's <${missing}> has no value. Add "${missing}" under values.`);
  const fillText = (text: string): string => text.replace(PLACEHOLDER, (_, name: string) => String(values[name]));
  // A value that stands alone keeps its type, and a mistake in it is reported where the value is written.
  function fillEntry([key, value, origin]: Entry): Entry {
    const whole = placeholders.find((name) => value === `<${name}>`);
    const [, given, givenAt] = (whole && entryOf(values, whole)) || [];
    if (whole) return [fillText(key), given, givenAt];
    if (Array.isArray(value)) return [fillText(key), listOf(entriesOf(value).map(fillEntry)), origin];
    if (isTable(value)) return [fillText(key), tableOf(entriesOf(value).map(fillEntry)), origin];
    return [fillText(key), typeof value === "string" ? fillText(value) : value, origin];
  }
  return tableOf(entriesOf(data).map(fillEntry));
}
