// The chains of a new project, from flags that pair up by position.

import type { NewChain } from "../../chain/tooling.js";
import { ChainloomError, messageOf } from "../../common/errors.js";
import { publicUrl } from "../../common/secrets.js";
import { FAMILIES } from "../../families/index.js";
import { endpointFlag } from "../editing/new-manifest.js";
import { findChain, identifyEndpoint, resolveStartBlock } from "../families.js";

export interface ChainChoices {
  /** Names or ids. Without any, the endpoints are asked, and without those it is Ethereum. */
  networks: string[];
  endpoints: string[];
  addresses: string[];
  startBlocks: number[];
}

export type ChosenChain = NewChain & { family: string };

export async function chooseChains(choices: ChainChoices): Promise<ChosenChain[]> {
  const { addresses } = choices;
  const endpoints = choices.endpoints.map((url) => (url ? endpointFlag(url) : undefined));
  const asked = choices.networks.length > 0 ? [] : await Promise.all(choices.endpoints.map(identify));
  const named = [...choices.networks, ...asked.map(({ chainId }) => chainId)];
  const networks = named.length > 0 ? named : [FAMILIES[0].name];
  for (const [flag, { length }] of Object.entries({
    endpoint: endpoints,
    address: addresses,
    "start-block": choices.startBlocks,
  })) {
    if (length === 0 || length === networks.length) continue;
    const problem = `There are ${length} of --${flag} for ${networks.length} of --network.`;
    throw new ChainloomError("bad-setting", `${problem} Give one for each chain, in the same order, or none.`);
  }
  const chains: ChosenChain[] = [];
  for (const [at, network] of networks.entries()) {
    const known = await findChain(network, asked.at(at)?.family ?? chains.at(0)?.family);
    if (!known)
      throw new ChainloomError("bad-setting", `No chain is known as "${network}". Give its id, such as 8453.`);
    if (chains.some(({ chainId }) => chainId === known.chainId)) {
      throw new ChainloomError("bad-setting", `Chain ${known.chainId} is named twice. Name it once.`);
    }
    const address = addresses[at] || undefined;
    const startBlock = await resolveStartBlock(choices.startBlocks[at], known.family, endpoints[at]);
    chains.push({ ...known, endpoint: endpoints[at], address, startBlock });
  }
  return chains;
}

async function identify(url: string): ReturnType<typeof identifyEndpoint> {
  try {
    return await identifyEndpoint(url);
  } catch (error) {
    const problem = `${publicUrl(url)} did not tell its chain id: ${messageOf(error)}.`;
    throw new ChainloomError("bad-setting", `${problem} Check the endpoint, or name the chain with --network.`);
  }
}
