// A local chain with a token at each given address, a week of transfers behind it, and more in every new block.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { createTestClient, encodeDeployData, encodeFunctionData, http, parseUnits, walletActions } from "viem";

const require = createRequire(import.meta.url);
const token = require("@openzeppelin/contracts/build/contracts/ERC20PresetFixedSupply.json");

const DECIMALS = 18;
const HISTORY_BLOCKS = 28;
const HISTORY_STEP_SECONDS = 6 * 3600;

/** @typedef {{ chainId: string, tokens: `0x${string}`[], blockMillis: number }} ChainSettings */
/** @typedef {ReturnType<typeof connect>} Client */
/** @typedef {{ client: Client, address: `0x${string}`, accounts: `0x${string}`[] }} Market */

/**
 * Resolves once the chain has its history. It runs until `signal` is aborted, and `running` rejects if it fails.
 * @param {ChainSettings} settings
 * @param {AbortSignal} signal
 * @returns {Promise<{ url: string, running: Promise<void> }>}
 */
export async function startChain({ chainId, tokens, blockMillis }, signal) {
  const firstTime = now() - (HISTORY_BLOCKS + 2) * HISTORY_STEP_SECONDS;
  const url = await startAnvil(chainId, firstTime, signal);
  const client = connect(url);
  const accounts = await client.getAddresses();
  const markets = tokens.map((address) => ({ client, address, accounts }));
  for (const market of markets) await deployToken(market);
  for (let step = 1; step <= HISTORY_BLOCKS; step++)
    await mineTransfers(client, markets, firstTime + step * HISTORY_STEP_SECONDS);
  return { url, running: keepTrading(client, markets, blockMillis, signal) };
}

/** @returns {number} */
function now() {
  return Math.floor(Date.now() / 1000);
}

/** @param {string} url */
function connect(url) {
  return createTestClient({ mode: "anvil", transport: http(url, { retryCount: 0, timeout: 60_000 }) }).extend(
    walletActions,
  );
}

/**
 * @param {string} chainId
 * @param {number} timestamp
 * @param {AbortSignal} signal
 * @returns {Promise<string>} Its URL.
 */
export async function startAnvil(chainId, timestamp, signal) {
  // The program itself: the package's launcher would be one more process to stop.
  const platform = `${process.platform}-${process.arch === "x64" ? "amd64" : process.arch}`;
  const program = require.resolve(
    `@foundry-rs/anvil-${platform}/bin/anvil${process.platform === "win32" ? ".exe" : ""}`,
  );
  const flags = {
    port: 0,
    host: "127.0.0.1",
    "chain-id": chainId,
    timestamp,
    accounts: 20,
    "slots-in-an-epoch": 2,
    "prune-history": 600,
  };
  const words = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
  const anvil = spawn(program, ["--no-mining", ...words], {
    signal,
    killSignal: "SIGKILL",
    stdio: ["ignore", "pipe", "inherit"],
  });
  anvil.on("error", () => {});
  await once(anvil, "spawn");
  for await (const line of createInterface(anvil.stdout)) {
    const listening = /Listening on (\S+)/.exec(line);
    if (!listening) continue;
    // It logs every call, and would stall on a full pipe.
    setImmediate(() => anvil.stdout.resume());
    return `http://${listening[1]}`;
  }
  throw new Error(`anvil stopped before chain ${chainId} was ready.`);
}

/**
 * A deployment cannot choose its address. So the creation code is placed there and called, which fills the storage,
 * and is then replaced by the contract's own code.
 * @param {Market} market
 * @returns {Promise<void>}
 */
async function deployToken(market) {
  const { client, address, accounts } = market;
  const share = parseUnits("200000", DECIMALS);
  const args = ["Demo USD Coin", "USDC", share * BigInt(accounts.length), accounts[0]];
  await client.setCode({ address, bytecode: encodeDeployData({ abi: token.abi, bytecode: token.bytecode, args }) });
  await client.sendTransaction({ account: accounts[0], chain: null, to: address, gas: 1_000_000n });
  await client.mine({ blocks: 1 });
  await client.setCode({ address, bytecode: token.deployedBytecode });
  for (const account of accounts.slice(1)) await transfer(market, accounts[0], account, share);
  await client.mine({ blocks: 1 });
}

/**
 * @param {Market} market
 * @param {`0x${string}`} from
 * @param {`0x${string}`} to
 * @param {bigint} value
 * @returns {Promise<void>}
 */
async function transfer({ client, address }, from, to, value) {
  const data = encodeFunctionData({ abi: token.abi, functionName: "transfer", args: [to, value] });
  await client.sendTransaction({ account: from, chain: null, to: address, data, gas: 100_000n });
}

/**
 * @param {Client} client
 * @param {Market[]} markets
 * @param {number} timestamp
 * @returns {Promise<void>}
 */
async function mineTransfers(client, markets, timestamp) {
  for (const market of markets) {
    const anyone = () => market.accounts[Math.floor(Math.random() * market.accounts.length)];
    for (let count = 1 + Math.floor(Math.random() * 4); count > 0; count--) {
      await transfer(market, anyone(), anyone(), parseUnits((10 ** (Math.random() * 4)).toFixed(2), DECIMALS));
    }
  }
  await client.setNextBlockTimestamp({ timestamp: BigInt(timestamp) });
  await client.mine({ blocks: 1 });
}

/**
 * @param {Client} client
 * @param {Market[]} markets
 * @param {number} blockMillis
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
async function keepTrading(client, markets, blockMillis, signal) {
  for (let timestamp = now(); ; timestamp = Math.max(timestamp + 1, now())) {
    await mineTransfers(client, markets, timestamp);
    await sleep(blockMillis, undefined, { signal });
  }
}
