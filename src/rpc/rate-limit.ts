const SECOND = 1000;
/** Refusals can be stray faults. Two in a row, or three within this many replies, are a limit. */
const EVIDENCE_REPLIES = 12;
/** Refusals that begin at about the same rate as last time confirm the limit. */
const SAME_LIMIT_SHARE = 0.8;
const MIN_RATE = 0.5;
/** A refusal may come before there has been enough traffic to measure. */
const MIN_FIRST_RATE = 10;
const FORGOTTEN_ABOVE = 20_000;
const MIN_PAUSE_MS = 200;
const MAX_PAUSE_MS = 10_000;
const MIN_CALLS_PER_DOUBLING = 50;
const MIN_DOUBLING_MS = 2000;
const MAX_DOUBLING_MS = 30_000;

/**
 * Paces the calls to one endpoint, at the rate that was set or at a lower one learned from refusals. A learned rate
 * creeps up again: slowly at first, to stay near the limit, then quickly, in case the limit is gone.
 * Times are in milliseconds.
 */
export class RateLimit {
  readonly #configured: number;
  #learned: { rate: number; at: number; doublingMs: number; refusedRate: number } | undefined;
  #tokens = 1;
  #filledAt = 0;
  #pausedUntil = 0;
  #pause = { at: Number.NEGATIVE_INFINITY, milliseconds: 0 };
  #acceptedSincePause = true;
  #replies = 0;
  /** The numbers of the last two replies that were refusals. */
  #refusals = [Number.NEGATIVE_INFINITY, Number.NEGATIVE_INFINITY];
  readonly #lastSecond: { at: number; calls: number }[] = [];

  constructor(configured: number | undefined) {
    this.#configured = configured || Number.POSITIVE_INFINITY;
  }

  /** Calls a second. */
  rate(now: number): number {
    if (!this.#learned) return this.#configured;
    const { rate, at, doublingMs } = this.#learned;
    const grown = rate * 2 ** ((Math.max(0, now - at) / doublingMs) ** 2);
    if (grown > FORGOTTEN_ABOVE) this.#learned = undefined;
    return Math.min(this.#configured, grown);
  }

  get pausedUntil(): number {
    return this.#pausedUntil;
  }

  /** How long until `calls` more may have been sent. */
  delay(now: number, calls: number): number {
    const { tokens, perSecond } = this.#fill(now);
    const refill = tokens >= calls ? 0 : ((calls - tokens) / perSecond) * SECOND;
    return Math.max(0, this.#pausedUntil - now) + refill;
  }

  /** The most calls that may go together. */
  burst(now: number): number {
    return Math.max(1, Math.floor(this.rate(now) / 10));
  }

  spend(calls: number): void {
    this.#tokens -= calls;
  }

  accepted(now: number, calls: number): void {
    this.#replies++;
    this.#acceptedSincePause = true;
    this.#lastSecond.push({ at: now, calls });
    while (this.#lastSecond[0].at < now - SECOND) this.#lastSecond.shift();
  }

  /** Returns whether the refusal has paused the endpoint. */
  refused(now: number, sentAt: number, waitMs = 0): boolean {
    const [older, newer] = this.#refusals;
    const reply = ++this.#replies;
    this.#refusals = [newer, reply];
    if (reply - newer > 1 && reply - older >= EVIDENCE_REPLIES) return false;
    this.#pausedUntil = Math.max(this.#pausedUntil, now + waitMs);
    // Calls that were on their way when the pause began tell nothing new about the limit.
    if (sentAt <= this.#pause.at) return false;
    const milliseconds = this.#acceptedSincePause ? MIN_PAUSE_MS : Math.min(MAX_PAUSE_MS, this.#pause.milliseconds * 2);
    this.#pause = { at: now, milliseconds };
    this.#pausedUntil = Math.max(this.#pausedUntil, now + milliseconds);
    // While nothing at all is accepted, there is nothing to learn about the rate.
    if (this.#acceptedSincePause) this.#slowDown(now);
    else if (this.#learned) this.#learned.at = this.#pausedUntil;
    this.#acceptedSincePause = false;
    return true;
  }

  #slowDown(now: number): void {
    const measured = this.#lastSecond.reduce((sum, { at, calls }) => sum + (at >= now - SECOND ? calls : 0), 0);
    const current = this.rate(now);
    const earlier = this.#learned;
    const lower = earlier
      ? 0.8 * Math.min(current, Math.max(measured, earlier.rate * 0.75))
      : Math.min(current * 0.8, Math.max(MIN_FIRST_RATE, measured / 2));
    // Refusals that come at any rate are not cured by slowing down, so the way back up stays short.
    const isConfirmed = earlier !== undefined && current >= earlier.refusedRate * SAME_LIMIT_SHARE;
    const rate = Math.max(MIN_RATE, lower);
    const doublingMs = Math.max(
      (earlier?.doublingMs ?? 0) * (isConfirmed ? 2 : 0.5),
      MIN_DOUBLING_MS,
      (MIN_CALLS_PER_DOUBLING / rate) * SECOND,
    );
    this.#learned = {
      rate,
      at: this.#pausedUntil,
      doublingMs: Math.min(MAX_DOUBLING_MS, doublingMs),
      refusedRate: earlier ? current : measured,
    };
  }

  #fill(now: number): { tokens: number; perSecond: number } {
    const rate = this.rate(now);
    if (rate === Number.POSITIVE_INFINITY) return { tokens: rate, perSecond: rate };
    // The burst comes out of the rate, so that no one second holds more than the rate.
    const burst = this.burst(now);
    const perSecond = rate - burst + 1;
    this.#tokens = Math.min(burst, Math.max(0, this.#tokens) + ((now - this.#filledAt) / SECOND) * perSecond);
    this.#filledAt = now;
    return { tokens: this.#tokens, perSecond };
  }
}
