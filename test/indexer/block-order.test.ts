import { expect, onTestFinished, test, vi } from "vitest";
import { BlockOrder, type FeedState } from "../../src/indexer/block-order.js";
import { fakeBlock } from "../mapping/support.js";

const ready = (nextTime: number, more = {}): FeedState => ({
  peek: () => fakeBlock(2),
  nextTime,
  position: { height: 1, anchor: null, time: null },
  ended: false,
  failure: undefined,
  isCaughtUp: false,
  nearHeadSince: undefined,
  ...more,
});
const empty = (nextTime: number, more = {}) => ({ ...ready(nextTime, more), peek: () => undefined });
const nearHead = { nearHeadSince: 0 };
const caughtUp = { isCaughtUp: true };

// Each case gives the chain that is next at once, after a second and after a minute.
test.each([
  ["the earliest block is next", [ready(20), ready(10)], {}, [1, 1, 1]],
  ["a tie goes to the first chain", [ready(10), empty(10)], {}, [0, 0, 0]],
  ["a chain that has ended is not waited for", [empty(5, { ended: true }), ready(10)], {}, [1, 1, 1]],
  ["a stalled chain is given up", [empty(10), ready(10)], {}, [-1, -1, 1]],
  ["a backfill does not wait for a chain at its head", [empty(5, caughtUp), ready(10)], {}, [1, 1, 1]],
  ["a new block waits briefly for a chain at its head", [empty(5, caughtUp), ready(10, nearHead)], {}, [-1, 1, 1]],
  ["a new block waits for a backfill that is in order", [ready(5), ready(10, nearHead)], { reached: 5 }, [0, 0, 0]],
  ["a new block overtakes a backfill that is late", [ready(5), ready(10, nearHead)], { reached: 8 }, [0, 1, 1]],
  ["a chain that has just resumed is not taken for late", [empty(5), ready(10, nearHead)], { reached: 8 }, [-1, -1, 1]],
  ["the strict order waits without end", [empty(5, caughtUp), ready(10)], { strict: true }, [-1, -1, -1]],
])("%s", (_, feeds, { reached = 0, strict = false }, expected) => {
  const clock = vi.spyOn(performance, "now");
  onTestFinished(() => clock.mockRestore());
  const chains = feeds.map((feed) => ({ feed }));
  const order = Object.assign(new BlockOrder(chains, strict), { reached });
  const nextAt = (now: number) => clock.mockReturnValue(now) && chains.indexOf(order.next());
  expect([0, 1000, 60_000].map(nextAt)).toEqual(expected);
});

test("each wait for a chain begins anew after a block of it, and is brief once that block was late", () => {
  const clock = vi.spyOn(performance, "now");
  onTestFinished(() => clock.mockRestore());
  const chains = [{ feed: empty(5) }, { feed: ready(10, nearHead) }];
  const order = new BlockOrder(chains, false);
  function nextWith(feed, now: number) {
    chains[0].feed = feed;
    clock.mockReturnValue(now);
    return chains.indexOf(order.next());
  }
  expect([nextWith(empty(5), 0), nextWith(ready(6), 1000), nextWith(empty(5), 60_000)]).toEqual([-1, 0, -1]);
  order.reached = 8;
  expect([nextWith(ready(6), 61_000), nextWith(empty(6), 61_000)]).toEqual([1, 1]);
});
