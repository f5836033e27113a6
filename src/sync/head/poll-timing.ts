const SAMPLES = 16;
/** Below this time between blocks, one poll covers several of them. */
const FAST_MS = 400;
const FAST_POLL_MS = 300;
const QUIET_POLL_MS = 1000;
const MIN_POLL_MS = 100;
/** A chain that has made no block for this long is not fast just now, whatever it was. */
const STALL_MS = 1000;

function clamp(value: number, least: number, most: number): number {
  return Math.min(most, Math.max(least, value));
}

/**
 * Learns when blocks arrive, and so when to ask for the next. Their timestamps play no part: dev chains make them up.
 * On a steady chain each poll comes a little earlier than the last until one finds nothing, which keeps polls just
 * behind the blocks at a cost of about one empty poll in eight.
 */
export class PollTiming {
  /** Milliseconds a block, newest last. */
  #samples: number[] = [];
  #arrival: { height: number; at: number } | undefined;
  #polledAt = Number.NEGATIVE_INFINITY;
  #hitsInARow = 0;
  #missesInARow = 0;

  /** The usual time between blocks, in milliseconds. */
  get interval(): number | undefined {
    return this.#samples.toSorted((a, b) => a - b)[this.#samples.length >> 1];
  }

  isFast(now: number): boolean {
    const { interval = Number.POSITIVE_INFINITY } = this;
    const moving = this.#polledAt - (this.#arrival?.at ?? 0) < STALL_MS && now - this.#polledAt < 3 * STALL_MS;
    return this.#samples.length >= 3 && interval < FAST_MS && moving;
  }

  /** Notes the head that a poll sent at `at`, or a push, has found. */
  observe(height: number, at: number): void {
    const previous = this.#arrival;
    this.#polledAt = at;
    if (previous && height <= previous.height) {
      this.#missesInARow++;
      return;
    }
    this.#hitsInARow = this.#missesInARow > 0 ? 0 : this.#hitsInARow + 1;
    this.#missesInARow = 0;
    this.#arrival = { height, at };
    if (!previous) return;
    const sample = (at - previous.at) / (height - previous.height);
    if (height - previous.height > 2 && sample < (this.interval ?? 0) / 2) this.#samples = [];
    this.#samples = [...this.#samples.slice(1 - SAMPLES), sample];
  }

  /** `quiet` says that nothing has been found in the last blocks. */
  nextPollAt(quiet: boolean): number {
    const polledAt = this.#polledAt;
    if (this.isFast(polledAt)) return polledAt + (quiet ? QUIET_POLL_MS : FAST_POLL_MS);
    const waited = polledAt - (this.#arrival?.at ?? polledAt);
    const longest = clamp((this.interval ?? 4000) / 4, 500, 3000);
    const steady = this.#steadyInterval();
    if (!steady || steady < FAST_MS) return polledAt + clamp(waited / 4, MIN_POLL_MS, longest);
    if (this.#missesInARow === 0) return polledAt + steady * Math.max(0.5, 1 - 0.005 * this.#hitsInARow);
    return polledAt + clamp((waited - steady) / 2, Math.min(steady * 0.15, longest), longest);
  }

  /** The mean time between blocks, without missed slots, if blocks keep to it. */
  #steadyInterval(): number | undefined {
    const { interval = 0 } = this;
    const near = this.#samples.filter((sample) => Math.abs(sample - interval) <= interval * 0.35);
    if (near.length < 3 || near.length < this.#samples.length * 0.7) return undefined;
    return near.reduce((sum, sample) => sum + sample) / near.length;
  }
}
