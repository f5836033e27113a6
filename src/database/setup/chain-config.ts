// The part of a manifest that decides which events are handled. Endpoints and tuning are no part of it.

import { choosesVersion } from "../../project/event-versions.js";
import type { ChainManifest, DataSource, Template } from "../../project/manifest.js";
import { describeDecoding } from "./decoding.js";

interface SourceConfig {
  /** Of a template. */
  name?: string;
  address?: string;
  startBlock?: number;
  endBlock?: number;
  /** Each handler with its filter, as text. */
  handlers: string[];
  /** How the ABI decodes what they get, as text. */
  decoding: string[];
  /** Which of the ABI's versions of an event each handler has chosen. Like `wholeBlock`, absent unless in use. */
  versions?: string[];
  wholeBlock?: true;
}

export interface ChainConfig {
  /** Absent until an endpoint of the chain has answered. */
  genesisHash?: string;
  sources: (SourceConfig & { startBlock: number })[];
  templates: SourceConfig[];
  bypassBlocks: [from: number, to: number][];
  /** Only for the query service, so a change needs no reindex. */
  scalars?: ChainManifest["scalars"];
}

export function chainConfig(manifest: ChainManifest, genesisHash?: string): ChainConfig {
  const { dataSources, templates, bypassBlocks, scalars } = manifest;
  return {
    genesisHash,
    sources: dataSources.map((source) => ({ startBlock: source.startBlock, ...sourceConfig(source) })),
    templates: templates.map((template) => ({
      name: template.name,
      ...sourceConfig(template),
      ...(template.wholeBlock && { wholeBlock: true }),
    })),
    bypassBlocks,
    scalars,
  };
}

function sourceConfig(source: DataSource | Template): SourceConfig {
  const versions = source.handlers
    .filter(choosesVersion)
    .map(({ name, version }) => `${name} takes the version that indexes parameters [${version}]`);
  return {
    address: source.address,
    endBlock: source.endBlock,
    handlers: source.handlers.map(
      ({ key: _, name, kind, ...filter }) => `${name} (${kind} ${JSON.stringify({ ...filter, version: undefined })})`,
    ),
    decoding: describeDecoding(source),
    ...(versions.length > 0 && { versions }),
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
        .filter((template) => template.name === name)
        .flatMap((used) => describe(`template ${name},`, used)),
    ),
    ...config.bypassBlocks.filter(([from]) => from <= height).map(([from, to]) => `bypassed ${blocks(from, to)}`),
  ];
}
