// The part of a manifest that decides which events are handled. Endpoints and tuning are no part of it.

import type { SourceFingerprint } from "../../chain/manifest.js";
import { loadFamily } from "../../families/index.js";
import type { ChainManifest, Source } from "../../project/manifest.js";

interface SourceConfig extends SourceFingerprint {
  /** Of a template. */
  name?: string;
  startBlock?: number;
  endBlock?: number;
}

export interface ChainConfig {
  /** Absent in format 1, which had only the default. */
  family?: string;
  /** Absent until an endpoint of the chain has answered. */
  genesisHash?: string;
  /** Keys of `_metadata` that the endpoints have told, such as the chain's name. */
  metadata?: Record<string, string>;
  sources: (SourceConfig & { startBlock: number })[];
  templates: SourceConfig[];
  bypassBlocks: [from: number, to: number][];
  /** Only for the query service, so a change needs no reindex. */
  scalars?: ChainManifest["scalars"];
}

function processorLines({ custom, handlers }: Source): string[] {
  if (!custom) return [];
  const { options } = custom.written.processor as { options?: unknown };
  return [
    `the processor ${custom.written.kind} ${JSON.stringify([options, handlers.map((handler) => handler.custom)])}`,
  ];
}

export async function chainConfig(manifest: ChainManifest, genesisHash?: string): Promise<ChainConfig> {
  const { family, dataSources, templates, bypassBlocks, scalars } = manifest;
  const rules = await loadFamily(family, "manifest");
  // The config is hashed as text, so its keys keep their order.
  function configOf(source: Source): SourceConfig {
    const { address, ...rest } = rules.fingerprint(source);
    const handlers = [...rest.handlers, ...processorLines(source)];
    return { address, endBlock: source.endBlock, ...rest, handlers };
  }
  return {
    family,
    genesisHash,
    sources: dataSources.map((source) => ({ startBlock: source.startBlock, ...configOf(source) })),
    templates: templates.map((template) => ({
      name: template.version?.of ?? template.name,
      startBlock: template.version?.fromBlock || undefined,
      ...configOf(template),
    })),
    bypassBlocks,
    scalars,
  };
}

/**
 * A sentence for each change that would have made a difference to the blocks up to `height`.
 * `usedTemplates` are those from which handlers have created sources.
 */
export function unsafeConfigChanges(
  before: ChainConfig,
  after: ChainConfig,
  height: number,
  usedTemplates: string[],
): string[] {
  // Format 1 did not record versions, so their first appearance says nothing of the past.
  const withVersions = [...before.sources, ...before.templates].some(({ versions }) => versions);
  const [old, next] = [before, after].map((config) => describePast(config, height, usedTemplates, withVersions));
  const [oldLines, nextLines] = [new Set(old), new Set(next)];
  const changes = [
    ...[...oldLines].filter((line) => !nextLines.has(line)).map((line) => `was: ${line}`),
    ...[...nextLines].filter((line) => !oldLines.has(line)).map((line) => `now: ${line}`),
  ];
  if (changes.length > 0 || old.join("\n") === next.join("\n")) return changes;
  return ["the data sources are in another order or repeated, which changes the order of handler calls"];
}

function describePast(config: ChainConfig, height: number, usedTemplates: string[], withVersions: boolean): string[] {
  const blocks = (from: number, to = height): string => `blocks ${from} to ${Math.min(to, height)}`;
  const describe = (
    label: string,
    { address, startBlock = 1, endBlock, handlers, decoding, versions = [], wholeBlock }: SourceConfig,
  ): string[] => [
    `${label} ${address ?? "any address"}, ${blocks(startBlock, endBlock)}, with ${handlers.join(", ")}`,
    ...(wholeBlock ? [`${label} with wholeBlock`] : []),
    ...[...decoding, ...(withVersions ? versions : [])].map((line) => `by its ABI, ${line}`),
  ];
  return [
    ...config.sources.filter(({ startBlock }) => startBlock <= height).flatMap((source) => describe("source", source)),
    ...usedTemplates.flatMap((name) =>
      config.templates
        .filter((template) => template.name === name && (template.startBlock ?? 0) <= height)
        .flatMap((used) => describe(`template ${name},`, used)),
    ),
    ...config.bypassBlocks.filter(([from]) => from <= height).map(([from, to]) => `bypassed ${blocks(from, to)}`),
  ];
}
