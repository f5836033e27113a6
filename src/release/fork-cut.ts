// Where each chain of a fork is to stand, and why.

import { ChainloomError } from "../common/errors.js";
import { readChains } from "../database/commit-log.js";
import { rewindChain } from "../database/rewind.js";
import { chainConfig } from "../database/setup/chain-config.js";
import type { StoredChain } from "../database/setup/chains.js";
import { compareConfig } from "../database/setup/config-fit.js";
import { actionFor } from "../database/setup/plan.js";
import type { SchemaRequest } from "../database/setup/prepare.js";
import type { StoredProject } from "../database/setup/stored.js";
import type { Connection, Layout, Sql } from "../database/types.js";
import { firstHeight } from "../project/manifest.js";
import { type ChainBlocks, lastHeightAt, type OpenChain } from "./chain-blocks.js";
import { cutAtTime, isInOrderAt } from "./cut-at-time.js";

export interface CutOptions {
  /** The last block to keep, of `chainId` where there are several. */
  height?: number;
  chainId?: string;
  /** Blocks up to this time are kept, in Unix ms. */
  timeMs?: number;
  openChain: OpenChain;
}

interface ForkCut {
  /** By chain id, the last block that may be kept. */
  heights: Map<string, number>;
  /** Set if those are all the blocks up to one time, and none of them built on a later block. */
  exactTimeMs?: number;
  notes: string[];
}

type Chains = SchemaRequest["chains"];

function refuse(reason: string, advice: string): never {
  throw new ChainloomError("cannot-fork", `${reason} Nothing was changed. ${advice}`);
}

export async function chooseCut(
  sql: Sql,
  stored: StoredProject,
  chains: Chains,
  options: CutOptions,
): Promise<ForkCut> {
  const { layout } = stored;
  const isAsked = options.height !== undefined || options.timeMs !== undefined;
  const cut: ForkCut = isAsked ? await findAskedCut(sql, stored, chains, options) : { heights: new Map(), notes: [] };
  for (const chain of stored.chains) {
    const { chainId } = chain;
    const asked = cut.heights.get(chainId) ?? chain.height;
    const manifest = chains.find((each) => each.manifest.chainId === chainId)?.manifest;
    const compared = manifest && actionFor("config_modified", [manifest]) !== "ignore";
    const fit = compared ? await compareConfig(sql, layout, chain, await chainConfig(manifest)) : undefined;
    const height = Math.min(asked, fit?.fitsUpTo ?? asked);
    const why = `${manifest?.file} handles block ${height + 1} of chain ${chainId} differently (${fit?.firstChanges.join("; ")}).`;
    if (height < asked && isAsked) refuse(why, "Choose an earlier point, or none to get the latest that fits.");
    if (height < chain.height && layout.history === "off") {
      const reason = `"${layout.schema}" keeps no history, so it can be copied only as it is now, at block ${chain.height}.`;
      refuse(isAsked ? reason : `${why} ${reason}`, "To change earlier blocks, index into a new --db-schema.");
    }
    if (height < asked) cut.notes.push(why);
    cut.heights.set(chainId, height);
  }
  if (!isAsked && cut.notes.length === 0) {
    cut.notes.push(
      "Nothing in the project changes an indexed block. To run new handlers over some, give --targetHeight.",
    );
  }
  return cut;
}

async function findAskedCut(
  sql: Sql,
  { layout, chains }: StoredProject,
  project: Chains,
  options: CutOptions,
): Promise<ForkCut> {
  function ask<Result>({ chainId }: StoredChain, work: (blocks: ChainBlocks) => Promise<Result>): Promise<Result> {
    const manifest = project.find((each) => each.manifest.chainId === chainId)?.manifest;
    if (!manifest)
      refuse(
        `The time of chain ${chainId}'s blocks has to be asked of its endpoints.`,
        "Name the whole project with -f.",
      );
    return options.openChain(manifest, work);
  }
  const { height } = options;
  const named = height === undefined ? undefined : namedChain(layout, chains, height, options.chainId);
  if (named && height !== undefined && chains.length === 1)
    return { heights: new Map([[named.chainId, height]]), notes: [] };

  const timeMs = options.timeMs ?? (await ask(named as StoredChain, (blocks) => blocks.at(height as number))).timeMs;
  const cut: ForkCut = { heights: new Map(), notes: [`It holds the blocks up to ${new Date(timeMs).toISOString()}.`] };
  for (const chain of chains) {
    const first = firstHeight({ dataSources: chain.config.sources });
    cut.heights.set(chain.chainId, await ask(chain, (blocks) => lastHeightAt(blocks, timeMs, first, chain.height)));
  }
  // The next block of the named chain can have the same time.
  if (named && height !== undefined && height < (cut.heights.get(named.chainId) ?? 0))
    cut.heights.set(named.chainId, height);
  else if (await isInOrderAt(sql, layout, timeMs)) cut.exactTimeMs = timeMs;
  return cut;
}

function namedChain({ schema }: Layout, chains: StoredChain[], height: number, chainId?: string): StoredChain {
  const chain =
    chainId === undefined && chains.length === 1 ? chains[0] : chains.find((each) => each.chainId === chainId);
  if (!chain) {
    const ids = chains.map((each) => each.chainId).join(", ");
    refuse(`A height belongs to one chain of "${schema}".`, `Give --chain-id as one of ${ids}, or give --targetTime.`);
  }
  if (height > chain.height) {
    refuse(`Chain ${chain.chainId} is indexed only up to block ${chain.height}.`, "Choose an earlier --targetHeight.");
  }
  return chain;
}

/** Takes the copy's chains back. Returns a sentence for each that had to go further than the cut says. */
export async function applyCut(
  connection: Connection,
  layout: Layout,
  { heights, exactTimeMs }: ForkCut,
): Promise<string[]> {
  if (exactTimeMs !== undefined && (await cutAtTime(connection, layout, heights, exactTimeMs))) return [];
  const heightOf = async (chainId: string): Promise<number> =>
    (await readChains(connection, layout)).get(chainId)?.checkpoint.height ?? 0;
  for (const [chainId, height] of heights) {
    if (height < (await heightOf(chainId))) await rewindChain(connection, layout, chainId, height);
  }
  const cause = layout.multiChain
    ? "its later blocks were committed with or after blocks that are left out, and may have built on them"
    : "its later blocks were committed together with a tick of a cron handler";
  const notes: string[] = [];
  for (const [chainId, height] of heights) {
    const reached = await heightOf(chainId);
    if (reached < height) notes.push(`Chain ${chainId} goes back to block ${reached}, and not ${height}: ${cause}.`);
  }
  return notes;
}
