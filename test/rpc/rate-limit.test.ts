import { expect, test } from "vitest";
import { RateLimit } from "../../src/rpc/rate-limit.js";
import { seededRandom } from "../support/chain.js";

/** A caller with endless work, on a made-up clock, against a provider that allows `allowed(time)` calls a second. */
function simulate(limit: RateLimit, seconds: number, allowed: (now: number) => number) {
  const sent: number[] = [];
  let refused = 0;
  let tokens = 0;
  for (let now = 1; now <= seconds * 1000; now++) {
    tokens = Math.min(allowed(now), tokens + allowed(now) / 1000);
    if (limit.delay(now, 1) > 0) continue;
    limit.spend(1);
    if (tokens >= 1) {
      tokens--;
      sent.push(now);
      limit.accepted(now, 1);
    } else {
      refused++;
      limit.refused(now, now);
    }
  }
  return { sent, refused };
}

test.each([1, 7, 25, 300])("a set rate of %i is never exceeded in any second, and is nearly reached", (rate) => {
  const { sent } = simulate(new RateLimit(rate), 20, () => 1e6);
  expect(sent.every((at, index) => index < rate || at - sent[index - rate] >= 999)).toBe(true);
  expect(sent.length).toBeGreaterThan(rate * 20 * 0.88);
});

test.each([3, 50, 400])("a limit of %i is learned: most of it is used, and few calls are refused", (rate) => {
  const { sent, refused } = simulate(new RateLimit(undefined), 300, () => rate);
  expect(sent.length).toBeGreaterThan(rate * 300 * 0.8);
  expect(refused).toBeLessThan(sent.length * 0.06);
});

test("a learned limit is given up once it is gone", () => {
  const { sent } = simulate(new RateLimit(undefined), 240, (now) => (now < 120_000 ? 5 : 1e6));
  expect(sent.filter((at) => at > 239_000).length).toBeGreaterThan(900);
});

test("a spell of refusing everything is waited out with few calls, and teaches no low rate", () => {
  const { sent, refused } = simulate(new RateLimit(undefined), 80, (now) => (now < 60_000 ? 0 : 1e6));
  expect(refused).toBeLessThan(20);
  expect(sent.filter((at) => at > 79_000).length).toBeGreaterThan(900);
});

test("refusals that come at any rate do not slow it to a crawl", () => {
  const random = seededRandom(1);
  const { sent } = simulate(new RateLimit(undefined), 120, () => (random() < 0.05 ? 0 : 1e6));
  expect(sent.filter((at) => at > 60_000).length).toBeGreaterThan(60 * 30);
});

test("one stray refusal holds up no other call, and a second one pauses for as long as it asks", () => {
  const limit = new RateLimit(undefined);
  limit.refused(100, 99, 5000);
  expect(limit.delay(100, 1)).toBe(0);
  limit.refused(101, 100, 5000);
  expect(limit.delay(101, 1)).toBeGreaterThanOrEqual(5000);
});
