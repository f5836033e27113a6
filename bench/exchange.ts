// The entities that the dex workload adds, and the candles that it must end with.
import type { TransferRow } from "./chains.js";

const TOTALS = "turnover: BigInt! commission: BigInt! swaps: Int!";

/** `entity` and `relation` are the directives that a contender wants on a type, and on a relation to index it. */
export function exchangeSchema(entity: string, relation: string): { types: string; transferFields: string } {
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
}

/** The parts of each candle that do not depend on the order of chains. */
export class Candles {
  readonly byId = new Map<string, { high: number; turnover: bigint; swaps: number }>();

  add({ from, to, time, value }: TransferRow): void {
    const number = Number.parseInt(from.slice(-8), 16) % 200;
    const [hour, day] = [Math.floor(time / 3_600), Math.floor(time / 86_400)];
    const rate = Number.parseInt(to.slice(-4), 16) / 32;
    for (const id of [`pair-${number}:${hour}`, `coin-${number % 40}:${day}`, `stable-${number % 7}:${day}`]) {
      const { high = 0, turnover = 0n, swaps = 0 } = this.byId.get(id) ?? {};
      this.byId.set(id, { high: Math.max(high, rate), turnover: turnover + value, swaps: swaps + 1 });
    }
  }
}
