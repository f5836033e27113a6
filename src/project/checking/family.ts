import { FAMILIES, type FamilyEntry } from "../../families/index.js";
import { entriesOf, type Manifest, valueAt } from "../reading/data.js";

/** The family of the first `kind` that names one, or else of the runner. The manifest need not have been checked. */
export function writtenFamily({ data }: Manifest): FamilyEntry {
  const sources = ["dataSources", "templates"].flatMap((key) =>
    entriesOf(valueAt(data, key)).map(([, source]) => source),
  );
  for (const source of sources) {
    const kind = valueAt(source, "kind") ?? valueAt(source, "mapping", "handlers", 0, "kind");
    const family = FAMILIES.find(({ name }) => String(kind).trim().toLowerCase().startsWith(`${name}/`));
    if (family) return family;
  }
  return FAMILIES.find(({ runner }) => runner === valueAt(data, "runner", "node", "name")) ?? FAMILIES[0];
}
