// The global `client`: a viem client for which the block being handled is the latest one.

import type { PublicClient } from "viem";
import { messageOf } from "../../../../common/errors.js";
import { toQuantity } from "../../../../common/quantity.js";
import { loadViem } from "../libraries.js";
import type { ProviderContext } from "./access.js";
import { isMulticall, MULTICALL, multicall } from "./multicall.js";
import { isRevert, revertDataOf } from "./reverts.js";

const EXECUTION_REVERTED = 3;

/** The methods that read state, with the position of the block among their parameters. */
const BLOCK_POSITIONS = new Map([
  ["eth_call", 1],
  ["eth_getBalance", 1],
  ["eth_getCode", 1],
  ["eth_getTransactionCount", 1],
  ["eth_getStorageAt", 2],
  ["eth_getProof", 2],
]);
const BY_HASH = new Set(["eth_getBlockByHash", "eth_getTransactionByHash", "eth_getTransactionReceipt"]);

export function createClient(access: ProviderContext): PublicClient {
  const { createPublicClient, custom } = loadViem();
  const chain = {
    id: Number(access.chainId),
    name: `Chain ${access.chainId}`,
    nativeCurrency: { name: "Native token", symbol: "", decimals: 18 },
    rpcUrls: { default: { http: [] } },
    contracts: { multicall3: { address: MULTICALL } } as const,
  };
  async function request({ method, params = [] }: { method: string; params?: unknown[] }): Promise<unknown> {
    try {
      const [first] = params;
      if (method !== "eth_call" || !isMulticall(first)) return await pinnedRequest(access, method, params);
      return await multicall(first, (transaction) => pinnedRequest(access, method, params.with(0, transaction)));
    } catch (error) {
      if (!isRevert(error)) throw error;
      throw Object.assign(new Error(messageOf(error)), { code: EXECUTION_REVERTED, data: revertDataOf(error) });
    }
  }
  // Off-chain lookups would let any contract choose a URL for the indexer to fetch.
  return createPublicClient({
    chain,
    transport: custom({ request }, { retryCount: 0 }),
    cacheTime: 0,
    ccipRead: false,
  });
}

function pinnedRequest(
  { chain, chainId, block: current }: ProviderContext,
  method: string,
  params: unknown[],
): unknown {
  if (method === "eth_chainId") return toQuantity(Number(chainId));
  if (BY_HASH.has(method)) return chain.request(method, params);
  const block = current();
  if (method === "eth_blockNumber") return toQuantity(block.height);
  if (method === "eth_getBlockByNumber") {
    const height = heightOf(params[0], block.height);
    if (height === block.height) return chain.request("eth_getBlockByHash", [block.hash, params[1]]);
    return chain.request(method, params.with(0, toQuantity(height)));
  }
  const position = BLOCK_POSITIONS.get(method);
  if (position === undefined) {
    throw new Error(`"client" is pinned to one block, and so does not send ${method}. Use "unsafeApi.send".`);
  }
  const height = heightOf(params[position], block.height);
  const [before, after] = [params.slice(0, position), params.slice(position + 1)];
  if (height === block.height && after.length === 0) return chain.request(method, before, block);
  return chain.request(method, [...before, toQuantity(height), ...after]);
}

function heightOf(tag: unknown, current: number): number {
  if (tag === undefined || tag === "latest") return current;
  const height = tag === "earliest" ? 0 : Number(tag);
  if (height <= current) return height;
  throw new Error(
    `"client" reads block ${current} and earlier ones by number, but was asked for ${JSON.stringify(tag)}.`,
  );
}
