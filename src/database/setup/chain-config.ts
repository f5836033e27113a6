// The part of a manifest that decides which events are handled. Endpoints and tuning are no part of it.

import type { ChainManifest, DataSource, Template } from "../../project/manifest.js";

export interface SourceConfig {
  /** Of a template. */
  name?: string;
  address?: string;
  startBlock?: number;
  endBlock?: number;
  /** Each handler with its filter, as text. */
  handlers: string[];
}

export interface ChainConfig {
  genesisHash: string;
  sources: SourceConfig[];
  templates: SourceConfig[];
  bypassBlocks: [from: number, to: number][];
}

export function chainConfig(manifest: ChainManifest, genesisHash: string): ChainConfig {
  const { dataSources, templates, bypassBlocks } = manifest;
  return { genesisHash, sources: dataSources.map(sourceConfig), templates: templates.map(sourceConfig), bypassBlocks };
}

function sourceConfig(source: DataSource | Template): SourceConfig {
  return {
    ...("name" in source ? { name: source.name } : { startBlock: source.startBlock }),
    address: source.address,
    endBlock: source.endBlock,
    handlers: source.handlers.map(({ key: _, name, kind, ...filter }) => `${name} (${kind} ${JSON.stringify(filter)})`),
  };
}

export function firstBlock({ sources }: ChainConfig): number {
  const starts = sources.map((source) => source.startBlock ?? 1);
  return starts.length > 0 ? Math.min(...starts) : 1;
}
