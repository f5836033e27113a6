// The entities that the two exchanges add, and the rows that each must end with.
import type { TransferRow, Workload } from "./chains.js";

/** How a contender's schema marks an entity, indexes a relation, and types a JSON field. */
export interface Dialect {
  entity: string;
  relation: string;
  json(type: string): string;
}

interface Exchange {
  schema(dialect: Dialect): { types: string; transferFields: string };
  /** The entity that is checked besides transfers and accounts, and the SQL of its checked values. */
  entity: string;
  columns: string;
  expected(transfers: Iterable<TransferRow>): Iterable<unknown[]>;
}

const TOTALS = "turnover: BigInt! commission: BigInt! swaps: Int!";

const dex: Exchange = {
  schema({ entity, relation }) {
    const assets = `base: Asset! ${relation} quote: Asset! ${relation} rate: Float!`;
    return {
      transferFields: `pair: Pair! ${relation} ${assets}`,
      types: `
        type Market ${entity} { id: ID! ${TOTALS} }
        type Asset ${entity} { id: ID! ticker: String! title: String! decimals: Int! rate: Float! ${TOTALS} }
        type Pair ${entity} { id: ID! ${assets} listedAt: BigInt! turnover: BigInt! @index commission: BigInt! swaps: Int! }
        type Candle ${entity} {
          id: ID! series: String! @index period: Int! @index
          open: Float! high: Float! low: Float! close: Float! turnover: BigInt! swaps: Int!
        }`,
    };
  },
  entity: "Candle",
  // These do not depend on the order of chains.
  columns: "id, high, turnover, swaps",
  expected(transfers) {
    const candles = new Map<string, [id: string, high: number, turnover: bigint, swaps: number]>();
    for (const { from, to, time, value } of transfers) {
      const number = Number.parseInt(from.slice(-8), 16) % 200;
      const [hour, day] = [Math.floor(time / 3_600), Math.floor(time / 86_400)];
      const rate = Number.parseInt(to.slice(-4), 16) / 32;
      for (const id of [`pair-${number}:${hour}`, `coin-${number % 40}:${day}`, `stable-${number % 7}:${day}`]) {
        const [, high, turnover, swaps] = candles.get(id) ?? [id, 0, 0n, 0];
        candles.set(id, [id, Math.max(high, rate), turnover + value, swaps + 1]);
      }
    }
    return candles.values();
  },
};

const margin: Exchange = {
  schema: ({ entity, relation, json }) => ({
    transferFields: `position: Position! ${relation} fee: BigInt!`,
    types: `
      ${entity && "type Fill @jsonField(indexed: false) { price: String! size: String! time: Int! }"}
      ${entity && "type Tier @jsonField(indexed: false) { from: String! bps: Int! }"}
      ${entity && "type Risk @jsonField(indexed: false) { positions: Int! largest: String! }"}
      type Venue ${entity} { id: ID! tiers: ${json("[Tier!]")}! interest: BigInt! fees: BigInt! }
      type Position ${entity} {
        id: ID! owner: String! @index venue: Venue! ${relation} size: BigInt! cost: BigInt! fills: ${json("[Fill!]")}!
      }
      type Trader ${entity} { id: ID! exposure: BigInt! @index risk: ${json("Risk")}! }`,
  }),
  entity: "Trader",
  columns: "id, exposure, risk->>'positions', risk->>'largest'",
  *expected(transfers) {
    const costs = new Map<string, Map<number, bigint>>();
    for (const { from, to, value } of transfers) {
      const byVenue = costs.get(from) ?? new Map<number, bigint>();
      const venue = Number.parseInt(to.slice(-8), 16) % 8;
      const cost = (value * BigInt(Number.parseInt(to.slice(-4), 16) + 1)) / 32n;
      costs.set(from, byVenue.set(venue, (byVenue.get(venue) ?? 0n) + cost));
    }
    for (const [id, byVenue] of costs) {
      const all = [...byVenue.values()];
      yield [id, all.reduce((a, b) => a + b), all.length, all.toSorted((a, b) => Number(b - a))[0]];
    }
  },
};

export const EXCHANGES: Partial<Record<Workload, Exchange>> = { dex, margin };
