import { ChainloomError, messageOf } from "../../common/errors.js";
import { listChains, listFiles, listRuns, removeRun } from "./folder.js";

export interface CachedChain {
  chainId: string;
  files: number;
  bytes: number;
  /** The lowest and the highest. There can be gaps between them. */
  heights: { from: number; to: number } | undefined;
  /** The hosts of the endpoints that gave its ranges. */
  hosts: Set<string>;
}

async function summarize(folder: string): Promise<CachedChain[]> {
  const chains: CachedChain[] = [];
  for (const { chainId, path } of await listChains(folder)) {
    const chain: CachedChain = { chainId, files: 0, bytes: 0, heights: undefined, hosts: new Set() };
    for (const { name, bytes } of await listFiles(path)) {
      chain.files++;
      chain.bytes += bytes;
      if (!name) continue;
      for (const host of name.hosts) chain.hosts.add(host);
      const { from, to } = chain.heights ?? name;
      chain.heights = { from: Math.min(from, name.from), to: Math.max(to, name.to) };
    }
    chains.push(chain);
  }
  return chains;
}

function explain(verb: string, folder: string): (error: unknown) => never {
  return (error) => {
    const message = `The cache in ${folder} cannot be ${verb} (${messageOf(error)}). Check the folder's permissions.`;
    throw new ChainloomError("cache-unusable", message);
  };
}

export function summarizeCache(folder: string): Promise<CachedChain[]> {
  return summarize(folder).catch(explain("read", folder));
}

/** Returns what was removed. Safe while a node runs. */
export async function clearCache(folder: string): Promise<CachedChain[]> {
  const chains = await summarizeCache(folder);
  for (const { path } of await listChains(folder)) {
    for (const run of await listRuns(path)) await removeRun(run).catch(explain("cleared", folder));
  }
  return chains;
}
