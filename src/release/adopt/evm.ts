// What `adopt` has to know of the schemas that SubQuery's Ethereum node writes.

import { readSourceOptions } from "../../mapping/source-options.js";
import type { ChainManifest, Template } from "../../project/manifest.js";

/** Whether a metadata table, by its keys, is this chain's. */
export function isMetadataOf({ chainId }: ChainManifest, metadata: Record<string, unknown>): boolean {
  return String(metadata.chain) === chainId;
}

/** The arguments of a dynamic source as a node stores them. Throws if a handler could not have passed them. */
export function storedArguments(template: Template, args: unknown): Record<string, unknown> {
  const options = readSourceOptions(template, args ?? {});
  if (options.abi !== undefined && !Object.hasOwn(template.assets, String(options.abi))) {
    throw new Error(`The template "${template.name}" has no asset named ${JSON.stringify(options.abi)}.`);
  }
  return options;
}
