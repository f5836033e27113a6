import type { HeightRange } from "../../chain/blocks.js";
import { lengthOf } from "./gaps.js";

/**
 * Cuts a range into `samples` equal parts and gives a few heights from a random place in each, so that no long stretch
 * goes without. With no number of samples, or too many for the range, it gives all of it.
 */
export function* sampleRanges(
  range: HeightRange,
  samples: number | undefined,
  widths: { sample: number; full: number },
): Iterable<HeightRange> {
  const length = lengthOf(range);
  if (samples === undefined || samples * widths.sample >= length) {
    for (let { from } = range; from <= range.to; from += widths.full) {
      yield { from, to: Math.min(range.to, from + widths.full - 1) };
    }
    return;
  }
  for (let i = 0; i < samples; i++) {
    const [start, next] = [i, i + 1].map((part) => range.from + Math.floor((part * length) / samples));
    const from = start + Math.floor(Math.random() * (next - start - widths.sample + 1));
    yield { from, to: from + widths.sample - 1 };
  }
}
