// What `createDynamicDatasource` was called with, as it is stored.

import { inspect } from "node:util";
import type { ChainManifest, DynamicSource, Template } from "../project/manifest.js";
import { plainArgs } from "../project/processor.js";
import type { MappingFamily } from "./types.js";

/** The newest first. There are several only with a parent. */
export function versionsOf({ templates }: ChainManifest, templateName: string): Template[] {
  const versions = templates.filter(({ name, version }) => (version?.of ?? name) === templateName);
  if (versions.length > 0) return versions.filter(({ version }, at) => version || at === 0);
  const names = templates.map(({ name }) => name).join(", ") || "none";
  throw new Error(`There is no template named ${inspect(templateName)}. The manifest's templates are: ${names}.`);
}

/** Throws if the template is unknown, or its arguments do not fit. A processor's arguments are not its family's to judge. */
export function readDynamicSource(
  manifest: ChainManifest,
  rules: MappingFamily["rules"],
  { templateName, args, startBlock }: Omit<DynamicSource, "args"> & { args?: unknown },
): DynamicSource {
  const versions = versionsOf(manifest, templateName);
  const template = versions.find(({ version }) => (version?.fromBlock ?? 0) <= startBlock) ?? versions[0];
  return { templateName, args: template.custom ? plainArgs(args) : rules.readSourceArgs(template, args), startBlock };
}
