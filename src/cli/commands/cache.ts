import { resolve } from "node:path";
import type { Command } from "commander";
import type { CachedChain } from "../../sync/cache/summary.js";
import { addLocation } from "../location-flags.js";

interface CacheFlags {
  file?: string;
  cacheDir?: string;
}

async function cacheFolder(location: string | undefined, { file, cacheDir }: CacheFlags): Promise<string> {
  if (cacheDir) return resolve(cacheDir);
  const [{ readProjectFiles }, { stateFolder }] = await Promise.all([
    import("../../project/reading/files.js"),
    import("../../service/settings.js"),
  ]);
  return stateFolder((await readProjectFiles([file ?? location ?? "."])).root, "cache");
}

function megabytes(chains: CachedChain[]): string {
  return `${(chains.reduce((sum, chain) => sum + chain.bytes, 0) / 2 ** 20).toFixed(1)} MB`;
}

function describe(chain: CachedChain): string {
  const heights = chain.heights ? `blocks ${chain.heights.from} to ${chain.heights.to}` : "no blocks";
  const hosts = chain.hosts.size > 0 ? `, from ${[...chain.hosts].join(", ").replace(/_(\d+)\b/g, ":$1")}` : "";
  return `  chain ${chain.chainId}: ${heights}, ${chain.files} files, ${megabytes([chain])}${hosts}\n`;
}

export function registerCache(program: Command): void {
  const cache = program.command("cache").description("show or clear the chain data that is kept on disk");
  function add(name: string, description: string, act: (folder: string) => Promise<string>): void {
    addLocation(cache.command(name))
      .description(description)
      .option("--cache-dir <folder>", "where it is kept (default: .chainloom/cache in the project)")
      .action(async (location: string | undefined, flags: CacheFlags) => {
        process.stdout.write(await act(await cacheFolder(location, flags)));
      });
  }

  add("show", "list the cached chains and their sizes", async (folder) => {
    const chains = await (await import("../../sync/cache/summary.js")).summarizeCache(folder);
    if (chains.length === 0) return `The cache in ${folder} is empty.\n`;
    return `The cache in ${folder} holds ${megabytes(chains)}:\n${chains.map(describe).join("")}`;
  });
  add("clear", "remove the cached data, so that it is fetched again", async (folder) => {
    const chains = await (await import("../../sync/cache/summary.js")).clearCache(folder);
    return `Removed ${megabytes(chains)} from the cache in ${folder}.\n`;
  });
}
