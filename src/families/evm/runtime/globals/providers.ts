// The globals `api` and `unsafeApi`: ethers v5 providers whose calls go through Chainloom's own RPC layer.

import type { BigNumberish, providers, utils } from "ethers";
import type { BlockAccess } from "../../../../chain/blocks.js";
import { messageOf } from "../../../../common/errors.js";
import { loadEthers } from "../libraries.js";
import type { ProviderContext } from "./access.js";
import { isHexBytes } from "./contracts/arguments.js";
import { CONNECTOR_KEY, createConnector } from "./contracts/connector.js";
import { isRevert, revertDataOf } from "./reverts.js";

type Later<Value> = Value | Promise<Value>;

/** These methods' answers depend on when they are asked, so the same blocks would not give the same rows twice. */
const UNPINNED_METHODS = `getBlock getBlockWithTransactions getBlockNumber getTransaction getTransactionReceipt getLogs
  getGasPrice getFeeData estimateGas sendTransaction waitForTransaction resolveName lookupAddress`.split(/\s+/);
const EVENT_METHODS = "on once off emit listenerCount listeners addListener removeListener removeAllListeners".split(
  " ",
);

/** ethers knows a provider by `_isProvider`, so the library is loaded only by the methods that use it. */
export function createApi(access: ProviderContext): object {
  let warned = false;

  function pinned(blockTag: unknown): BlockAccess {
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
    const account = loadEthers().utils.getAddress(await address);
    return (await access.chain.request(method, [account.toLowerCase(), ...rest], block)) as string;
  }

  const api: Record<string, unknown> = {
    _isProvider: true,
    getNetwork: async () => networkOf(access),
    getBalance: async (address: Later<string>, blockTag?: unknown) =>
      loadEthers().BigNumber.from(await readAccount("eth_getBalance", blockTag, address)),
    getTransactionCount: async (address: Later<string>, blockTag?: unknown) =>
      Number(await readAccount("eth_getTransactionCount", blockTag, address)),
    getCode: (address: Later<string>, blockTag?: unknown) => readAccount("eth_getCode", blockTag, address),
    getStorageAt: async (address: Later<string>, position: Later<BigNumberish>, blockTag?: unknown) => {
      const { BigNumber, utils } = loadEthers();
      const slot = utils.hexZeroPad(BigNumber.from(await position).toHexString(), 32);
      return readAccount("eth_getStorageAt", blockTag, address, slot);
    },
    call: async (transaction: utils.Deferrable<providers.TransactionRequest>, blockTag?: unknown) => {
      const block = pinned(blockTag);
      if (isPlainCall(transaction)) {
        const request = { to: transaction.to.toLowerCase(), data: transaction.data.toLowerCase() };
        return call(access, transaction, request, block);
      }
      const { providers, utils } = loadEthers();
      const resolved = await utils.resolveProperties(await transaction);
      const request = providers.JsonRpcProvider.hexlifyTransaction(resolved, { from: true, ccipReadEnabled: true });
      return call(access, resolved, request, block);
    },
  };
  for (const name of UNPINNED_METHODS) api[name] = async (): Promise<never> => refuse(name);
  for (const name of EVENT_METHODS) api[name] = (): never => refuse(name);
  return Object.defineProperty(api, Symbol.for(CONNECTOR_KEY), { value: createConnector });
}

function isPlainCall(transaction: unknown): transaction is { to: string; data: string } {
  const { to, data, ...rest } = (transaction ?? {}) as Record<string, unknown>;
  return isHexBytes(to) && isHexBytes(data) && Object.keys(rest).length === 0;
}

function refuse(method: string): never {
  throw new Error(`api.${method} is not supported, since "api" is pinned to one block. Use "client" or "unsafeApi".`);
}

async function call(
  access: ProviderContext,
  transaction: providers.TransactionRequest,
  request: object,
  block: BlockAccess,
): Promise<unknown> {
  try {
    return await access.chain.request("eth_call", [request], block);
  } catch (error) {
    if (!isRevert(error)) throw error;
    const data = revertDataOf(error);
    // An ethers provider returns the data, and the contract, which knows its errors, throws. Whole words would pass
    // for a result.
    if (data === "0x" || (data && data.length % 64 === 10)) return data;
    const { logger, utils } = loadEthers();
    const details = { data: data ?? "0x", transaction, error };
    throw logger.makeError(`call reverted: ${messageOf(error)}`, utils.Logger.errors.CALL_EXCEPTION, details);
  }
}

export function createUnsafeApi(access: ProviderContext): providers.JsonRpcProvider {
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

function networkOf({ chainId }: ProviderContext): providers.Network {
  return loadEthers().providers.getNetwork(Number(chainId));
}
