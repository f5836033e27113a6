// Where each adopted chain is to stand. SubQuery keeps no record by which its newest blocks could be undone one by one
// here, so those that were not final are left out, and indexed again.

import type { HistoryMode } from "../../database/types.js";
import { firstHeight } from "../../project/manifest.js";
import { type Block, type ChainBlocks, lastHeightAt, type OpenChain } from "../chain-blocks.js";
import { refuse, type Source, type SourceChain } from "./source-chains.js";

/** SubQuery forgets its unfinalized blocks at a restart, and beyond the newest 200. */
const MAX_FORGOTTEN_BLOCKS = 1000;

export interface AdoptedChain extends SourceChain {
  /** The last block that is kept, if any is. */
  kept?: Block;
}

interface FinalCut {
  chains: AdoptedChain[];
  /** The height or time as of which rows are copied. Absent where all are. */
  point?: number;
  notes: string[];
}

/** `limit` is the last height or time, as the history is, that the rows allow. */
export async function chooseFinalCut(
  schema: string,
  { history, chains }: Source,
  limit: number | undefined,
  openChain: OpenChain,
): Promise<FinalCut> {
  const notes: string[] = [];
  const limits = limit === undefined ? [] : [limit];
  const heights: number[] = [];
  for (const chain of chains) {
    await openChain(chain.manifest, async (blocks) => {
      const height = await lastSoundHeight(schema, history, chain, blocks);
      heights.push(height);
      if (history === "height") limits.push(height);
      if (height === chain.height) return;
      notes.push(
        `SubQuery had chain ${chain.manifest.chainId} up to block ${chain.height}, but did not know those after ${height} to be final.`,
      );
      // An orphaned block can have the same time as its parent.
      if (history === "time") limits.push((await blocks.at(Math.max(height, 0))).timeMs - 1);
    });
  }
  const point = limits.length > 0 ? Math.min(...limits) : undefined;
  const adopted: AdoptedChain[] = [];
  for (const [at, chain] of chains.entries()) {
    const first = firstHeight(chain.manifest);
    await openChain(chain.manifest, async (blocks) => {
      let height = heights[at];
      if (point !== undefined) height = history === "time" ? await lastHeightAt(blocks, point, first, height) : point;
      const block = height < first ? undefined : await blocks.at(height);
      adopted.push({
        ...chain,
        height: Math.max(height, first - 1),
        genesisHash: blocks.genesisHash || undefined,
        kept: block,
        sources: chain.sources.filter(({ startBlock }) => startBlock <= height),
      });
    });
  }
  if (history === "time" && point !== undefined)
    notes.push(`It holds the blocks up to ${new Date(point).toISOString()}.`);
  return { chains: adopted, point, notes };
}

async function lastSoundHeight(
  schema: string,
  history: HistoryMode,
  chain: SourceChain,
  blocks: ChainBlocks,
): Promise<number> {
  const { manifest, genesisHash, verifiedHeight } = chain;
  if (genesisHash && blocks.genesisHash && genesisHash !== blocks.genesisHash) {
    refuse(schema, [
      `Chain ${manifest.chainId} was indexed from a network whose genesis hash is ${genesisHash}, but that of ` +
        `network.endpoint in ${manifest.file} is ${blocks.genesisHash}. Correct the endpoint.`,
    ]);
  }
  const unfinalized = chain.unfinalized.filter(({ height }) => height <= chain.height);
  if (history === "off") {
    const newest = unfinalized.at(-1);
    if (!newest || (await blocks.at(newest.height)).hash === newest.hash) return chain.height;
    refuse(schema, [
      `Block ${newest.height} of chain ${manifest.chainId} has been orphaned, and without history its rows cannot be taken back. Index it anew.`,
    ]);
  }
  const final = await blocks.finalHeight();
  const oldest = unfinalized.at(0);
  if (!oldest) return Math.min(chain.height, final);
  const height = Math.min(oldest.height - 1, verifiedHeight ?? final, final);
  const isRooted =
    !oldest.parentHash || height < oldest.height - 1 || (await blocks.at(height)).hash === oldest.parentHash;
  return isRooted ? height : Math.max(0, height - MAX_FORGOTTEN_BLOCKS);
}
