/** After this long unused, an endpoint gets the benefit of the doubt, so that one that was slow is tried again. */
const STALE_MS = 15_000;
const FAILURE_HALF_LIFE_MS = 3000;
const WEIGHT = 0.3;

/** Moving averages of how one endpoint answers. */
export class EndpointStats {
  readonly #latencies = new Map<string, { milliseconds: number; at: number }>();
  readonly #bytes = new Map<string, number>();
  #roundTrip = Number.POSITIVE_INFINITY;
  #failures = { share: 0, at: 0 };

  took(method: string, milliseconds: number, now: number): void {
    const earlier = this.latency(method, now) ?? milliseconds;
    this.#latencies.set(method, { milliseconds: earlier + (milliseconds - earlier) * WEIGHT, at: now });
    this.#roundTrip = Math.min(this.#roundTrip, milliseconds);
  }

  latency(method: string, now: number): number | undefined {
    const known = this.#latencies.get(method);
    return known && now - known.at < STALE_MS ? known.milliseconds : undefined;
  }

  expectedLatency(method: string, now: number): number {
    return this.latency(method, now) ?? (Number.isFinite(this.#roundTrip) ? this.#roundTrip : 0);
  }

  weighed(kind: string, bytes: number): void {
    const earlier = this.#bytes.get(kind) ?? bytes;
    this.#bytes.set(kind, Math.max(bytes, earlier + (bytes - earlier) * WEIGHT));
  }

  bytes(kind: string): number | undefined {
    return this.#bytes.get(kind);
  }

  ended(failed: boolean, now: number): void {
    const share = this.failureShare(now);
    this.#failures = { share: share + (Number(failed) - share) * WEIGHT, at: now };
  }

  failureShare(now: number): number {
    return this.#failures.share * 0.5 ** ((now - this.#failures.at) / FAILURE_HALF_LIFE_MS);
  }
}
