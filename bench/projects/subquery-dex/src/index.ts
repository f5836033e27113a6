// Each transfer counts as a trade. Beside the two balances, it updates four running totals and three candles.
import { movementOf, record } from "./transfers";
import { Asset, Candle, Market, Pair } from "./types";
import type { TransferLog } from "./types/abi-interfaces/Erc20";

const [HOUR, DAY] = [3_600, 86_400];
const UNTRADED = { turnover: BigInt(0), commission: BigInt(0), swaps: 0 };

interface Trade {
  time: number;
  amount: bigint;
  rate: number;
}

async function addTrade(total: Market | Asset | Pair, { amount }: Trade): Promise<void> {
  total.turnover += amount;
  total.commission += (amount * BigInt(3)) / BigInt(1_000);
  total.swaps++;
  await total.save();
}

async function addToCandle(series: string, seconds: number, { time, amount, rate }: Trade): Promise<void> {
  const period = Math.floor(time / seconds);
  const id = `${series}:${period}`;
  const first = { id, series, period, open: rate, high: rate, low: rate, close: rate, turnover: BigInt(0), swaps: 0 };
  const candle = (await Candle.get(id)) ?? Candle.create(first);
  if (rate > candle.high) candle.high = rate;
  if (rate < candle.low) candle.low = rate;
  candle.close = rate;
  candle.turnover += amount;
  candle.swaps++;
  await candle.save();
}

export async function handleTrade(log: TransferLog): Promise<void> {
  const movement = movementOf(log);
  const { from, to, timestamp, value } = movement;
  const number = Number.parseInt(from.slice(-8), 16) % 200;
  const [pairId, baseId, quoteId] = [`pair-${number}`, `coin-${number % 40}`, `stable-${number % 7}`];
  const rate = Number.parseInt(to.slice(-4), 16) / 32;
  const trade = { time: Number(timestamp), amount: value, rate };

  await addTrade((await Market.get("market")) ?? Market.create({ id: "market", ...UNTRADED }), trade);
  for (const id of [baseId, quoteId]) {
    const asset =
      (await Asset.get(id)) ??
      Asset.create({ id, ticker: id, title: `Wrapped ${id}`, decimals: 18, rate, ...UNTRADED });
    asset.rate = rate;
    await addTrade(asset, trade);
    await addToCandle(id, DAY, trade);
  }
  const pair =
    (await Pair.get(pairId)) ?? Pair.create({ id: pairId, baseId, quoteId, listedAt: timestamp, rate, ...UNTRADED });
  pair.rate = rate;
  await addTrade(pair, trade);
  await addToCandle(pairId, HOUR, trade);
  await record(movement, { pairId, baseId, quoteId, rate });
}
