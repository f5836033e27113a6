// The totals and candles of the dex workload.
const [HOUR, DAY] = [3_600, 86_400];
const UNTRADED = { turnover: 0n, commission: 0n, swaps: 0 };

/** Reads the trade's rows at once, for the preload pass. The function that it returns writes them. */
export async function loadTrade(context, { params: { from, to, value }, block: { timestamp } }) {
  const number = Number.parseInt(from.slice(-8), 16) % 200;
  const [pair_id, base_id, quote_id] = [`pair-${number}`, `coin-${number % 40}`, `stable-${number % 7}`];
  const rate = Number.parseInt(to.slice(-4), 16) / 32;
  const charts = [pair_id, base_id, quote_id].map((series) => {
    const period = Math.floor(timestamp / (series === pair_id ? HOUR : DAY));
    return { id: `${series}:${period}`, series, period };
  });
  const [market, pair, base, quote, ...candles] = await Promise.all([
    context.Market.get("market"),
    context.Pair.get(pair_id),
    context.Asset.get(base_id),
    context.Asset.get(quote_id),
    ...charts.map(({ id }) => context.Candle.get(id)),
  ]);

  return () => {
    const traded = ({ turnover, commission, swaps } = UNTRADED) => ({
      turnover: turnover + value,
      commission: commission + (value * 3n) / 1_000n,
      swaps: swaps + 1,
    });
    context.Market.set({ id: "market", ...traded(market) });
    const listedAt = pair?.listedAt ?? BigInt(timestamp);
    context.Pair.set({ id: pair_id, base_id, quote_id, listedAt, rate, ...traded(pair) });
    for (const [id, asset] of [
      [base_id, base],
      [quote_id, quote],
    ])
      context.Asset.set({ id, ticker: id, title: `Wrapped ${id}`, decimals: 18, rate, ...traded(asset) });
    charts.forEach(({ id, series, period }, i) => {
      const { open = rate, high = rate, low = rate, turnover = 0n, swaps = 0 } = candles[i] ?? {};
      context.Candle.set({
        id,
        series,
        period,
        open,
        high: Math.max(high, rate),
        low: Math.min(low, rate),
        close: rate,
        turnover: turnover + value,
        swaps: swaps + 1,
      });
    });
    return { pair_id, base_id, quote_id, rate };
  };
}
