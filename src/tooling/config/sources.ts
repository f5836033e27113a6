// Data sources as a manifest writes them, for manifests that are made from other manifests.

import type { FamilyTooling } from "../../chain/tooling.js";
import {
  entriesOf,
  fileAt,
  type Manifest,
  type ManifestTable,
  type Path,
  valueAt,
} from "../../project/reading/data.js";

/**
 * The data sources or templates of a resolved manifest, with only the keys that take effect. `name` says what to write for
 * each file that they refer to.
 */
export function writtenSources(
  manifest: Manifest,
  key: "dataSources" | "templates",
  tooling: FamilyTooling,
  name: (file: string) => string,
): ManifestTable[] {
  return entriesOf(valueAt(manifest.data, key)).map(([at, source]) => {
    const file = (...path: Path): ManifestTable => ({
      file: name(fileAt(manifest, [key, Number(at), ...path, "file"])),
    });
    const assets = entriesOf(valueAt(source, "assets")).map(([asset]) => [asset, file("assets", asset)]);
    const handlers = entriesOf(valueAt(source, "mapping", "handlers"));
    const processor = valueAt(source, "processor");
    return {
      ...(key === "templates" && pick(source, "name")),
      ...(processor
        ? { ...pick(source, "kind"), processor: { ...file("processor"), ...pick(processor, "options") } }
        : tooling.sourceSettings(source, key === "templates")),
      ...pick(source, "startBlock", "endBlock"),
      ...(assets.length > 0 && { assets: Object.fromEntries(assets) }),
      mapping: {
        ...file("mapping"),
        handlers: handlers.map(([, handler]) => pick(handler, "kind", "handler", "filter")),
      },
    };
  });
}

/** Those of the keys that have a value, in their usual spelling. */
export function pick(table: unknown, ...keys: string[]): ManifestTable {
  const entries = keys.map((key) => [key, valueAt(table, key)]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined && value !== null && value !== ""));
}
