// Each transfer fills an order. It adds to a position, and the trader's risk is worked out from all of their positions.
import { BigNumber, constants } from "ethers";
import { movementOf, record } from "./transfers";
import { Position, Trader, Venue } from "./types";
import type { TransferLog } from "./types/abi-interfaces/Erc20";

const { WeiPerEther, Zero } = constants;
const KEPT_FILLS = 3;
const TIERS = [
  { from: "1000000000000000000", bps: 2 },
  { from: "10000000000000000", bps: 5 },
  { from: "0", bps: 10 },
];

export async function handleFill(log: TransferLog): Promise<void> {
  const movement = movementOf(log);
  const [owner, to] = [movement.from.toLowerCase(), movement.to];
  const size = BigNumber.from(movement.value);
  const price = WeiPerEther.mul(Number.parseInt(to.slice(-4), 16) + 1).div(32);
  const cost = size.mul(price).div(WeiPerEther);

  const venueId = `venue-${Number.parseInt(to.slice(-8), 16) % 8}`;
  const venue =
    (await Venue.get(venueId)) ?? Venue.create({ id: venueId, tiers: TIERS, interest: BigInt(0), fees: BigInt(0) });
  const fee = cost.mul(venue.tiers.find((tier) => cost.gte(tier.from))?.bps ?? 0).div(10_000);
  venue.interest = cost.add(venue.interest).toBigInt();
  venue.fees = fee.add(venue.fees).toBigInt();
  await venue.save();

  const id = `${owner}:${venueId}`;
  const position =
    (await Position.get(id)) ?? Position.create({ id, owner, venueId, size: BigInt(0), cost: BigInt(0), fills: [] });
  const fill = { price: price.toString(), size: size.toString(), time: Number(movement.timestamp) };
  position.size = size.add(position.size).toBigInt();
  position.cost = cost.add(position.cost).toBigInt();
  position.fills = [...position.fills, fill].slice(-KEPT_FILLS);
  await position.save();

  const costs = (await Position.getByOwner(owner, { limit: 100 })).map((each) => BigNumber.from(each.cost));
  const largest = costs.reduce((a, b) => (a.gt(b) ? a : b));
  const exposure = costs.reduce((sum, each) => sum.add(each), Zero).toBigInt();
  await Trader.create({ id: owner, exposure, risk: { positions: costs.length, largest: largest.toString() } }).save();
  await record(movement, { positionId: id, fee: fee.toBigInt() });
}
