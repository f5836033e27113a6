import fc from "fast-check";
import { describe, expect, test } from "vitest";
import {
  afterAnswer,
  afterRefusal,
  firstPace,
  nextWidth,
  type RangeRefusal,
  type RangeState,
} from "../../../src/families/evm/sources/logs/range-controller.js";
import type { RangeSettings } from "../../../src/project/manifest.js";

type Provider = (width: number, call: number) => Omit<RangeRefusal, "width"> | { logs?: number; milliseconds?: number };

function run(settings: RangeSettings, calls: number, provider: Provider = () => ({})) {
  let state: RangeState = { limits: { answered: 0 }, pace: firstPace(settings) };
  const widths: number[] = [];
  let refused = 0;
  for (let call = 0; call < calls; call++) {
    const width = nextWidth(settings, state);
    widths.push(width);
    const reply = provider(width, call);
    if ("meaning" in reply) {
      refused++;
      state = afterRefusal(settings, state, { width, ...reply });
    } else {
      const { logs = 0, milliseconds = 50 } = reply;
      state = afterAnswer(settings, state, { width, logs, bytes: logs * 600, milliseconds });
    }
  }
  return { widths, refused };
}

const capped =
  (cap: number, blocks?: number): Provider =>
  (width) =>
    width > cap ? { meaning: "range-too-wide", hint: { blocks } } : {};

describe("settings are obeyed exactly", () => {
  test("the first width, the step and the ceiling", () => {
    const settings = { initialBlockInterval: 100, accelerationAdditive: 60, intervalCeiling: 300 };
    expect(run(settings, 6).widths).toEqual([100, 160, 220, 280, 300, 300]);
  });

  test("the factor after a refusal", () => {
    const settings = { initialBlockInterval: 1000, backoffMultiplicative: 0.8 };
    expect(run(settings, 4, capped(600)).widths).toEqual([1000, 800, 640, 512]);
  });

  test("additive increase resumes after a time-out", () => {
    const settings = { initialBlockInterval: 1000, backoffMultiplicative: 0.5, accelerationAdditive: 300 };
    const { widths } = run(settings, 5, (_, call) => (call === 1 ? { meaning: "timeout", hint: {} } : {}));
    expect(widths).toEqual([1000, 1300, 650, 950, 1250]);
  });

  test("a step of zero keeps the width, and a ceiling bounds the default first width", () => {
    expect(run({ initialBlockInterval: 70, accelerationAdditive: 0 }, 3).widths).toEqual([70, 70, 70]);
    expect(run({ intervalCeiling: 500 }, 2).widths).toEqual([500, 500]);
  });
});

describe("with no settings", () => {
  test("it grows past 10,000 blocks where that is allowed", () => {
    expect(run({}, 4).widths).toEqual([10_000, 40_000, 160_000, 640_000]);
  });

  test("a stated cap costs one refusal", () => {
    const { widths, refused } = run({}, 1000, capped(2000, 2000));
    expect(refused).toBe(1);
    expect(new Set(widths.slice(1))).toEqual(new Set([2000]));
  });

  test("any unstated cap is found closely, with few refusals, whatever the hint", () => {
    const hints = fc.option(fc.integer({ min: 0, max: 100_000 }), { nil: undefined });
    const property = fc.property(fc.integer({ min: 1, max: 50_000 }), hints, (cap, excess) => {
      const { widths, refused } = run({}, 200, capped(cap, excess === undefined ? undefined : cap + 1 + excess));
      expect(refused).toBeLessThanOrEqual(16);
      expect(widths.at(-1)).toBeLessThanOrEqual(cap);
      expect(widths.at(-1)).toBeGreaterThan(cap * 0.85);
    });
    fc.assert(property, { seed: 1 });
  });

  test("a cap is tried again ever more rarely, and is dropped once it is gone", () => {
    expect(run({}, 20_000, capped(10_000)).refused).toBeLessThanOrEqual(10);
    const { widths } = run({}, 400, (width, call) => (call < 20 ? capped(100)(width, call) : {}));
    expect(widths.at(-1)).toBeGreaterThan(1_000_000);
  });

  test("ranges are sized under the result cap, and open up again when logs thin out", () => {
    const { widths, refused } = run({}, 70, (width, call) => {
      const logs = call < 50 ? width * 40 : 0;
      return logs > 2000 ? { meaning: "too-many-results", hint: { limit: 2000, blocks: 50 } } : { logs };
    });
    expect(refused).toBe(1);
    expect(widths.slice(0, 4)).toEqual([10_000, 50, 40, 40]);
    expect(widths.at(-1)).toBeGreaterThan(100_000);
  });

  test("replies stay at a few megabytes where nothing caps them", () => {
    const { widths } = run({}, 5, (width) => ({ logs: width * 5 }));
    expect(widths[4] * 5 * 600).toBeCloseTo(5 * 2 ** 20, -4);
  });

  test("an endpoint that is slow with any range is not asked for less and less", () => {
    expect(Math.min(...run({}, 20, () => ({ milliseconds: 9000 })).widths)).toBe(10_000);
  });

  test("a limit in unknown words wastes few calls", () => {
    const { refused } = run({}, 1000, (width) => (width > 300 ? { meaning: "unknown", hint: {} } : {}));
    expect(refused).toBeLessThan(20);
  });
});
