import { resolve } from "node:path";
import { ChainloomError } from "../common/errors.js";
import { normalChainId } from "../project/checking/values.js";
import type { ChainManifest } from "../project/manifest.js";
import { stateFolder } from "../service/settings.js";
import { type Comparison, compareItems } from "../sync/verify/comparison.js";
import { setUpLogging } from "./logging.js";
import type { IndexingFlags } from "./node-flags.js";
import { endpoint, projectLoader } from "./open-project.js";

const MAX_LISTED_BLOCKS = 10;

export interface VerifyFlags extends IndexingFlags {
  chainId?: string;
  from?: number;
  to?: number;
  samples: number;
  full?: boolean;
  against?: string;
}

function listOf(heights: number[]): string {
  const more = heights.length - MAX_LISTED_BLOCKS;
  return (
    heights.slice(0, MAX_LISTED_BLOCKS).join(", ") + (more > 0 ? ` and ${more} more, up to ${heights.at(-1)}` : "")
  );
}

/** Empty if nothing was found. */
function describeFindings(
  { chainId }: ChainManifest,
  { from, to, blocks, missing, unindexed }: Comparison,
  isFull: boolean,
): string[] {
  const heights = [...missing.keys()];
  const lacked = [...missing.values()].reduce((sum, count) => sum + count, 0);
  const findings = [
    ...(lacked > 0
      ? [
          `Chain ${chainId} lacks ${lacked} of its events, in blocks ${listOf(heights)}. They are dropped from the cache.`,
        ]
      : []),
    ...(unindexed.length > 0
      ? [
          `Chain ${chainId}'s endpoint has no logs of any contract in blocks ${listOf(unindexed)}, whose receipts have some.`,
        ]
      : []),
  ];
  if (findings.length === 0) return [];
  if (!isFull && (lacked === 0 || blocks <= to - from)) {
    return [
      ...findings,
      "That was a sample. Run it again with --full, and --from and --to around these blocks, to find the first.",
    ];
  }
  const back = `chainloom reindex --chain-id ${chainId} --targetHeight ${heights[0] - 1}`;
  return [
    ...findings,
    `If a second run finds the same, replace the endpoint. Then run \`${back}\`, or without history \`chainloom reindex --wipe\`.`,
  ];
}

function chooseChains(chains: ChainManifest[], { chainId, from, to, against }: VerifyFlags): ChainManifest[] {
  const chosen = chains.filter((chain) => chainId === undefined || chain.chainId === normalChainId(chainId.trim()));
  const ids = chains.map((chain) => chain.chainId).join(", ");
  if (chosen.length === 0)
    throw new ChainloomError("bad-setting", `The project has no chain ${chainId}. Its chains are ${ids}.`);
  if (chosen.length > 1 && (from ?? to ?? against) !== undefined) {
    throw new ChainloomError(
      "bad-setting",
      `--from, --to and --against are about one chain. Add --chain-id with one of ${ids}.`,
    );
  }
  return chosen;
}

export async function verify(flags: VerifyFlags): Promise<void> {
  const logger = await setUpLogging({ logLevel: "warn" });
  const against = endpoint("--against", flags.against ?? "");
  const { chains } = await (await projectLoader(flags))();
  const findings: string[] = [];
  for (const chain of chooseChains(chains, flags)) {
    const folder = resolve(flags.cacheDir || stateFolder(chain.root, "cache"));
    const samples = flags.full ? undefined : flags.samples;
    const options = {
      from: flags.from,
      to: flags.to,
      samples,
      against,
      cache: { folder, maxBytes: Number.POSITIVE_INFINITY },
    };
    const result = await compareItems(chain, options, logger);
    const found = describeFindings(chain, result, samples === undefined);
    const reference = against.length > 0 ? "the other endpoint" : "their receipts";
    process.stdout.write(
      `Chain ${chain.chainId}: compared ${result.blocks} of blocks ${result.from} to ${result.to} with ${reference}. ` +
        `They hold ${result.items} of the project's events${found.length > 0 ? "" : ", and none is missing"}.\n`,
    );
    findings.push(...found);
  }
  if (findings.length > 0) throw new ChainloomError("events-missing", findings.join("\n"));
}
