// The globals `api` and `unsafeApi`: ethers v5 providers whose calls go through Chainloom's own RPC layer.

import type { BigNumberish, providers, utils } from "ethers";
import { messageOf } from "../../common/errors.js";
import type { ChainBlock } from "../../sync/types.js";
import { loadEthers } from "../libraries.js";
import type { ChainAccess } from "./globals.js";
import { isRevert, revertDataOf } from "./reverts.js";

type Later<Value> = Value | Promise<Value>;

/** Their answers depend on when they are asked, so the same blocks would not give the same rows twice. */
const UNPINNED_METHODS = `getBlock getBlockWithTransactions getBlockNumber getTransaction getTransactionReceipt getLogs
  getGasPrice getFeeData estimateGas sendTransaction waitForTransaction resolveName lookupAddress`.split(/\s+/);
const EVENT_METHODS = "on once off emit listenerCount listeners removeAllListeners".split(" ");

export function createApi(access: ChainAccess): providers.Provider {
  const { BigNumber, providers, utils } = loadEthers();
  let warned = false;

  function pinned(blockTag: unknown): ChainBlock {
    if (blockTag !== undefined && blockTag !== null && !warned) {
      warned = true;
      access.logger.warn('"api" ignores the block tag that a handler gave it. To read an earlier block, use "client".');
    }
    return access.block();
  }

  async function readAccount(
    method: string,
    blockTag: unknown,
    address: Later<string>,
    ...rest: unknown[]
  ): Promise<string> {
    const block = pinned(blockTag);
    return (await access.chain.request(
      method,
      [utils.getAddress(await address).toLowerCase(), ...rest],
      block,
    )) as string;
  }

  const methods = {
    _isProvider: true,
    getNetwork: async () => networkOf(access),
    getBalance: async (address: Later<string>, blockTag?: unknown) =>
      BigNumber.from(await readAccount("eth_getBalance", blockTag, address)),
    getTransactionCount: async (address: Later<string>, blockTag?: unknown) =>
      Number(await readAccount("eth_getTransactionCount", blockTag, address)),
    getCode: (address: Later<string>, blockTag?: unknown) => readAccount("eth_getCode", blockTag, address),
    getStorageAt: async (address: Later<string>, position: Later<BigNumberish>, blockTag?: unknown) =>
      readAccount("eth_getStorageAt", blockTag, address, utils.hexValue(BigNumber.from(await position))),
    call: async (transaction: utils.Deferrable<providers.TransactionRequest>, blockTag?: unknown) => {
      const block = pinned(blockTag);
      return call(access, await utils.resolveProperties(await transaction), block);
    },
  };
  const api = Object.assign(Object.create(providers.Provider.prototype), methods);
  for (const name of UNPINNED_METHODS) api[name] = async (): Promise<never> => refuse(name);
  for (const name of EVENT_METHODS) api[name] = (): never => refuse(name);
  return api;
}

function refuse(method: string): never {
  throw new Error(`api.${method} is not supported, since "api" is pinned to one block. Use "client" or "unsafeApi".`);
}

async function call(
  access: ChainAccess,
  transaction: providers.TransactionRequest,
  block: ChainBlock,
): Promise<unknown> {
  const { logger, providers, utils } = loadEthers();
  const request = providers.JsonRpcProvider.hexlifyTransaction(transaction, { from: true, ccipReadEnabled: true });
  try {
    return await access.chain.request("eth_call", [request], block);
  } catch (error) {
    if (!isRevert(error)) throw error;
    const data = revertDataOf(error);
    // An ethers provider returns the data, and the contract, which knows its errors, throws. Whole words would pass
    // for a result.
    if (data === "0x" || (data && data.length % 64 === 10)) return data;
    const details = { data: data ?? "0x", transaction, error };
    throw logger.makeError(`call reverted: ${messageOf(error)}`, utils.Logger.errors.CALL_EXCEPTION, details);
  }
}

export function createUnsafeApi(access: ChainAccess): providers.JsonRpcProvider {
  const { providers } = loadEthers();
  class UnsafeApi extends providers.StaticJsonRpcProvider {
    override async send(method: string, params: unknown[] = []): Promise<unknown> {
      try {
        return await access.chain.request(method, params);
      } catch (error) {
        // This is where ethers looks for what a call reverted with.
        throw Object.assign(new Error(messageOf(error)), { data: revertDataOf(error) });
      }
    }
  }
  // The address is never used, and the endpoints' own may hold keys.
  return new UnsafeApi("chainloom:", networkOf(access));
}

function networkOf({ chainId }: ChainAccess): providers.Network {
  return loadEthers().providers.getNetwork(Number(chainId));
}
