// What a copy asks of a chain: which block a time falls in, and which blocks are final.

import { ChainloomError, messageOf } from "../common/errors.js";
import { log } from "../common/log.js";
import type { ChainManifest } from "../project/manifest.js";
import { createChainSync } from "../sync/chain-sync.js";

const MAX_WAIT_MS = 120_000;

export interface Block {
  height: number;
  hash: string;
  timeMs: number;
}

export interface ChainBlocks {
  /** Empty if no endpoint has block 0. */
  genesisHash: string;
  /** Where a chain skips heights, the nearest block below. */
  at(height: number): Promise<Block>;
  finalHeight(): Promise<number>;
}

export type OpenChain = <Result>(
  manifest: ChainManifest,
  work: (blocks: ChainBlocks) => Promise<Result>,
) => Promise<Result>;

export function chainOpener(blockConfirmations?: number): OpenChain {
  return async (manifest, work) => {
    const { chainId, endpoints, file } = manifest;
    if (endpoints.length === 0) {
      throw new ChainloomError(
        "bad-manifest",
        `${file}: network.endpoint is empty, and chain ${chainId} has to be asked about its blocks.`,
      );
    }
    const options = { unfinalizedBlocks: false, needsTimes: false, blockConfirmations };
    const sync = createChainSync(manifest, options, log.child({ chain: chainId }));
    const signal = AbortSignal.timeout(MAX_WAIT_MS);
    try {
      const { genesisHash } = await sync.connect(signal);
      return await work({
        genesisHash,
        at: (height) => sync.blockAt(height, signal),
        finalHeight: () => sync.finalHeight(signal),
      });
    } catch (error) {
      if (!signal.aborted) throw error;
      const cause = sync.status().waitingFor ?? messageOf(error);
      throw new ChainloomError(
        "rpc-unreachable",
        `Chain ${chainId} did not answer in time (${cause}). Nothing was changed. Check network.endpoint in ${file}.`,
      );
    } finally {
      await sync.close();
    }
  };
}

/** The last height from `first` to `last` whose block is no later than `timeMs`, or else the one before `first`. */
export async function lastHeightAt(blocks: ChainBlocks, timeMs: number, first: number, last: number): Promise<number> {
  let [early, late] = [first - 1, last + 1];
  // It steps back in growing strides, since the block is mostly a recent one, and old ones may have been pruned.
  for (let stride = 1; late - early > 1; stride *= 2) {
    const height = Math.max(late - stride, Math.floor((early + late) / 2));
    if ((await blocks.at(height)).timeMs <= timeMs) early = height;
    else late = height;
  }
  return Math.min(early, last);
}
