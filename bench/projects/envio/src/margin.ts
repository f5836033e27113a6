// The positions and risk of the margin workload, in the native bigints that Envio's events have.
const WAD = 10n ** 18n;
const KEPT_FILLS = 3;
const TIERS = [
  { from: "1000000000000000000", bps: 2 },
  { from: "10000000000000000", bps: 5 },
  { from: "0", bps: 10 },
];

/** Reads the fill's rows at once, for the preload pass. The function that it returns writes them. */
export async function loadFill(context, { params: { from: owner, to, value: size }, block: { timestamp } }) {
  const venue_id = `venue-${Number.parseInt(to.slice(-8), 16) % 8}`;
  const id = `${owner}:${venue_id}`;
  const [venue, position, positions] = await Promise.all([
    context.Venue.get(venue_id),
    context.Position.get(id),
    context.Position.getWhere({ owner: { _eq: owner } }),
  ]);

  return () => {
    const price = (WAD * BigInt(Number.parseInt(to.slice(-4), 16) + 1)) / 32n;
    const cost = (size * price) / WAD;
    const { tiers = TIERS, interest = 0n, fees = 0n } = venue ?? {};
    const fee = (cost * BigInt(tiers.find((tier) => cost >= BigInt(tier.from)).bps)) / 10_000n;
    context.Venue.set({ id: venue_id, tiers, interest: interest + cost, fees: fees + fee });

    const fill = { price: String(price), size: String(size), time: timestamp };
    const filled = {
      id,
      owner,
      venue_id,
      size: (position?.size ?? 0n) + size,
      cost: (position?.cost ?? 0n) + cost,
      fills: [...(position?.fills ?? []), fill].slice(-KEPT_FILLS),
    };
    context.Position.set(filled);

    const costs = [...positions.filter((each) => each.id !== id), filled].map((each) => each.cost);
    const largest = costs.toSorted((a, b) => Number(b - a))[0];
    const exposure = costs.reduce((a, b) => a + b);
    context.Trader.set({ id: owner, exposure, risk: { positions: costs.length, largest: String(largest) } });
    return { position_id: id, fee };
  };
}
