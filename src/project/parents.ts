// A chain with a `parent` runs as one manifest, in which each version's sources end where the next one's begin.

import type { ChainManifest, Handler, Source, Template } from "./manifest.js";

/** The deployment that a reference names, without `ipfs://`. Undefined for a path. */
export function deploymentIn(reference: string): string | undefined {
  return /^(?:ipfs:\/\/)?((?:Qm\w{44}|b[a-z2-7]{50,})(?:\/.+)?)$/.exec(reference)?.[1];
}

export function joinParent(child: ChainManifest, parent: ChainManifest, untilBlock: number): ChainManifest {
  const ended = <Of extends Source>(source: Of): Of => ({
    ...source,
    endBlock: Math.min(source.endBlock ?? untilBlock, untilBlock - 1),
  });
  const versionOf = (template: Template): Template["version"] =>
    template.version ?? { of: template.name, fromBlock: 0 };
  const dataSources = [
    ...child.dataSources.map((source) => ({ ...source, startBlock: Math.max(source.startBlock, untilBlock) })),
    ...parent.dataSources.map(ended),
  ].filter(({ startBlock, endBlock = startBlock }) => startBlock <= endBlock);
  const templates = [
    ...child.templates.map((template) => ({ ...template, version: { of: template.name, fromBlock: untilBlock } })),
    ...parent.templates.map((template) => ({
      ...ended(template),
      name: `${template.name} (before block ${untilBlock})`,
      version: versionOf(template),
    })),
  ];
  const bypassBlocks = [
    ...parent.bypassBlocks.map(([from, to]): [number, number] => [from, Math.min(to, untilBlock - 1)]),
    ...child.bypassBlocks.map(([from, to]): [number, number] => [Math.max(from, untilBlock), to]),
  ].filter(([from, to]) => from <= to);

  let nextKey = 0;
  const withNewKeys = <Of extends Source>(source: Of): Of => ({
    ...source,
    handlers: source.handlers.map((handler): Handler => ({ ...handler, key: nextKey++ })),
  });
  return { ...child, bypassBlocks, dataSources: dataSources.map(withNewKeys), templates: templates.map(withNewKeys) };
}
