import type { Feed } from "./feed.js";

/**
 * Whose block is next: the earliest by time, and among equals the first in the list. Undefined while a chain that has
 * no block yet could still come up with an earlier one.
 */
export function nextInOrder<Chain extends { feed: Feed }>(chains: Chain[]): Chain | undefined {
  if (chains.length === 1) return chains[0].feed.peek() && chains[0];
  let first: Chain | undefined;
  let firstTime = Number.POSITIVE_INFINITY;
  for (const chain of chains) {
    if (chain.feed.ended) continue;
    const time = Math.max((chain.feed.peek()?.knownTime ?? 0) * 1000, chain.feed.position.time ?? 0);
    if (time < firstTime) [first, firstTime] = [chain, time];
  }
  return first?.feed.peek() && first;
}
