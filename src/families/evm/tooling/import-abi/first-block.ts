import { ChainloomError } from "../../../../common/errors.js";
import { log } from "../../../../common/log.js";
import { toQuantity } from "../../../../common/quantity.js";
import type { EndpointSettings } from "../../../../project/manifest.js";
import { createRpcClient } from "../../../../rpc/client.js";
import type { RpcClient } from "../../../../rpc/types.js";
import { dialect } from "../../sync/dialect.js";

const TIMEOUT_MS = 90_000;
const CONNECT_TIMEOUT_MS = 8_000;
/** A range narrow enough for any endpoint's `eth_getLogs`. */
const BLOCKS_TO_CONFIRM = 10;

export const NO_OLD_STATE =
  "The endpoint keeps no old state to find the contract's first block in, so startBlock is 1. Raise it to save time.";

type Ask = <Result>(method: string, ...params: unknown[]) => Promise<Result>;

/**
 * The block in which a contract was deployed. Undefined if the endpoint has no state that old: it is then safe, only
 * slower, to start at the first block.
 */
export async function findFirstBlock(
  chainId: string,
  endpoints: EndpointSettings[],
  address: string,
): Promise<number | undefined> {
  const rpc: RpcClient = createRpcClient({ chainId, dialect, endpoints, logger: log.child({}, { level: "silent" }) });
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const ask: Ask = (method, ...params) =>
    rpc.request(method, params, { signal, attempts: 3, throwOn: ["history-pruned"] });
  try {
    const head = await headWithContract(rpc, ask, chainId, address);
    return await search(ask, address, head).catch(() => undefined);
  } finally {
    await rpc.close();
  }
}

async function hasCode(ask: Ask, address: string, block: string): Promise<boolean> {
  const code = await ask<unknown>("eth_getCode", address, block);
  if (typeof code !== "string") throw new Error("eth_getCode gave no answer");
  return code.length > "0x0".length;
}

async function headWithContract(rpc: RpcClient, ask: Ask, chainId: string, address: string): Promise<number> {
  const fix = "or give the contract's first block with --start-block.";
  try {
    await rpc.connect(AbortSignal.timeout(CONNECT_TIMEOUT_MS));
    if (await hasCode(ask, address, "latest")) return Number(await ask<string>("eth_blockNumber"));
  } catch (error) {
    const silent = rpc.endpoints().map(({ name, problem }) => problem ?? `${name} gave no answer`);
    const cause = error instanceof ChainloomError ? error.message : `${silent.join("; ")}.`;
    throw new ChainloomError(
      "no-first-block",
      `The contract's first block could not be looked up: ${cause}\nCheck the endpoint, ${fix}`,
    );
  }
  throw new ChainloomError(
    "no-contract",
    `Chain ${chainId} has no contract at ${address}. Check the address and the chain, ${fix}`,
  );
}

async function search(ask: Ask, address: string, head: number): Promise<number | undefined> {
  let [low, high] = [1, Math.max(head, 1)];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (await hasCode(ask, address, toQuantity(middle))) high = middle;
    else low = middle + 1;
  }
  if (high === 1) return high;
  // Some nodes answer for pruned state as if it were empty. An account that has sent a transaction shows that it is not.
  const before = toQuantity(high - 1);
  const block = await ask<{ transactions: { from: string; nonce: string }[] }>(
    "eth_getBlockByNumber",
    toQuantity(high),
    true,
  );
  const earlierSender = block.transactions.find(({ nonce }) => Number(nonce) > block.transactions.length);
  if (earlierSender && Number(await ask<string>("eth_getTransactionCount", earlierSender.from, before)) === 0)
    return undefined;
  const range = { address, fromBlock: toQuantity(Math.max(high - BLOCKS_TO_CONFIRM, 0)), toBlock: before };
  return (await ask<unknown[]>("eth_getLogs", range)).length === 0 ? high : undefined;
}
