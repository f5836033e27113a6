// An exchange with the events of Uniswap V2: a factory announces pairs, and each pair's swaps become candles.

import { BigDecimal } from "chainloom";
import { Candle, createPairDatasource, Pair, Token } from "./types";
import type { PairCreatedLog } from "./types/abi-interfaces/Factory";
import type { SwapLog, SyncLog } from "./types/abi-interfaces/Pair";
import { Erc20Metadata__abi as abi } from "./types/contracts";

const CANDLE_SECONDS = 3600;
const ZERO = BigDecimal(0);

/** Every chain writes to the same tables, so an id begins with the chain's. */
function idOf(address: string): string {
  return `${chainId}-${address.toLowerCase()}`;
}

export async function handlePairCreated(log: PairCreatedLog): Promise<void> {
  const { token0, token1, pair } = log.params;
  await Promise.all([addToken(token0), addToken(token1)]);
  await Pair.create({
    id: idOf(pair),
    token0Id: idOf(token0),
    token1Id: idOf(token1),
    reserve0: ZERO,
    reserve1: ZERO,
    swapCount: 0,
  }).save();
  await createPairDatasource({ address: pair });
}

async function addToken(address: `0x${string}`): Promise<void> {
  if (await Token.get(idOf(address))) return;
  // Anyone can make a pair of any contracts, so these calls may revert. A failing endpoint never passes for that.
  const [symbol, decimals] = await Promise.all([
    client.readContract({ address, abi, functionName: "symbol" }).catch(() => undefined),
    client.readContract({ address, abi, functionName: "decimals" }).catch(() => 0),
  ]);
  await Token.create({ id: idOf(address), symbol, decimals: decimals <= 255 ? decimals : 0 }).save();
}

/** A pair emits its new reserves just before each swap's own event. */
export async function handleSync(log: SyncLog): Promise<void> {
  const pair = await pairAt(log.address);
  pair.reserve0 = await inTokens(log.params.reserve0, pair.token0Id);
  pair.reserve1 = await inTokens(log.params.reserve1, pair.token1Id);
  await pair.save();
}

export async function handleSwap(log: SwapLog): Promise<void> {
  const { amount0In, amount0Out, amount1In, amount1Out } = log.params;
  const pair = await pairAt(log.address);
  pair.swapCount++;
  await pair.save();
  if (pair.reserve0.isZero()) return;

  const price = pair.reserve1.div(pair.reserve0).precision(18);
  const start = Math.floor(Number(log.block.timestamp) / CANDLE_SECONDS) * CANDLE_SECONDS;
  const id = `${pair.id}-${start}`;
  const candle = await Candle.get(id);
  await Candle.create({
    id,
    pairId: pair.id,
    start: new Date(start * 1000),
    open: candle?.open ?? price,
    high: BigDecimal.max(candle?.high ?? price, price),
    low: BigDecimal.min(candle?.low ?? price, price),
    close: price,
    volume0: (await inTokens(amount0In + amount0Out, pair.token0Id)).plus(candle?.volume0 ?? 0),
    volume1: (await inTokens(amount1In + amount1Out, pair.token1Id)).plus(candle?.volume1 ?? 0),
  }).save();
}

async function pairAt(address: string): Promise<Pair> {
  const pair = await Pair.get(idOf(address));
  if (!pair) throw new Error(`The pair ${address} was not saved before its source was created.`);
  return pair;
}

async function inTokens(units: bigint, tokenId: string): Promise<BigDecimal> {
  const token = await Token.get(tokenId);
  return BigDecimal(units).shiftedBy(-(token?.decimals ?? 0));
}
