// The chains of a new project, from flags that pair up by position.

import { ChainloomError, messageOf } from "../../common/errors.js";
import { publicUrl } from "../../common/secrets.js";
import { askChainId } from "../../rpc/chain-id.js";
import { addressFlag, endpointFlag } from "../editing/new-manifest.js";
import { findFirstBlock, NO_OLD_STATE } from "../import-abi/first-block.js";
import { findChain, type KnownChain } from "../known-chains.js";

export interface ChainChoices {
  /** Names or ids. Without any, the endpoints are asked, and without those it is Ethereum. */
  networks: string[];
  endpoints: string[];
  addresses: string[];
  startBlocks: number[];
}

export interface NewChain extends KnownChain {
  endpoint?: string;
  address?: string;
  startBlock: number;
}

export async function chooseChains(choices: ChainChoices): Promise<{ chains: NewChain[]; notes: string[] }> {
  const endpoints = choices.endpoints.map((url) => (url ? endpointFlag(url) : undefined));
  const addresses = choices.addresses.map((address) => (address ? addressFlag(address) : undefined));
  const asked = choices.networks.length > 0 ? choices.networks : await Promise.all(choices.endpoints.map(chainIdOf));
  const networks = asked.length > 0 ? asked : ["ethereum"];
  for (const [flag, { length }] of Object.entries({
    endpoint: endpoints,
    address: addresses,
    "start-block": choices.startBlocks,
  })) {
    if (length === 0 || length === networks.length) continue;
    const problem = `There are ${length} of --${flag} for ${networks.length} of --network.`;
    throw new ChainloomError("bad-setting", `${problem} Give one for each chain, in the same order, or none.`);
  }
  const chains: NewChain[] = [];
  const notes: string[] = [];
  for (const [at, network] of networks.entries()) {
    const known = await findChain(network);
    if (!known)
      throw new ChainloomError("bad-setting", `No chain is known as "${network}". Give its id, such as 8453.`);
    if (chains.some(({ chainId }) => chainId === known.chainId)) {
      throw new ChainloomError("bad-setting", `Chain ${known.chainId} is named twice. Name it once.`);
    }
    const [endpoint, address] = [endpoints[at], addresses[at]];
    let startBlock: number | undefined = choices.startBlocks[at];
    // Only an endpoint that the user named is called.
    if (startBlock === undefined && endpoint && address) {
      startBlock = await findFirstBlock(known.chainId, [{ url: endpoint }], address);
      if (!startBlock) notes.push(NO_OLD_STATE);
    }
    chains.push({ ...known, endpoint, address, startBlock: startBlock ?? 1 });
  }
  return { chains, notes };
}

async function chainIdOf(url: string): Promise<string> {
  try {
    return await askChainId(url);
  } catch (error) {
    const problem = `${publicUrl(url)} did not tell its chain id: ${messageOf(error)}.`;
    throw new ChainloomError("bad-setting", `${problem} Check the endpoint, or name the chain with --network.`);
  }
}
