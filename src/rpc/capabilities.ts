import type { SeenBlock } from "./dialect.js";

/** A node can be restarted or replaced behind its address, so all that is learned of it expires. */
const HEAD_TRUSTED_MS = 30_000;
const LAG_TRUSTED_MS = 2000;
const LACK_TRUSTED_MS = 300_000;
const MAX_HASHES = 1024;

/** Which blocks and methods one endpoint has, as far as its answers have shown. */
export class EndpointCapabilities {
  head = -1;
  #headSeenAt = Number.NEGATIVE_INFINITY;
  #headAskedAt = Number.NEGATIVE_INFINITY;
  #hashes = new Set<unknown>();
  #olderHashes = new Set<unknown>();
  readonly #lacking = new Map<string, { upTo: number; at: number }>();

  answered(method: string): void {
    if (this.#lacking.get(method)?.upTo === Number.POSITIVE_INFINITY) this.#lacking.delete(method);
  }

  sawBlock(block: SeenBlock | undefined): void {
    if (!block) return;
    const { height, hash, parentHash, isHead } = block;
    this.#sawHeight(height, isHead);
    if (!(height > this.head - MAX_HASHES)) return;
    if (this.#hashes.size >= MAX_HASHES) [this.#olderHashes, this.#hashes] = [this.#hashes, new Set()];
    this.#hashes.add(hash).add(parentHash);
  }

  forgetHead(): void {
    this.#headSeenAt = Number.NEGATIVE_INFINITY;
    this.#headAskedAt = Number.NEGATIVE_INFINITY;
  }

  served(hash: string): boolean {
    return this.#hashes.has(hash) || this.#olderHashes.has(hash);
  }

  hasReached(height: number): boolean {
    return this.head >= height && performance.now() - this.#headSeenAt < HEAD_TRUSTED_MS;
  }

  isBehind(height: number): boolean {
    return this.head < height && this.headAge < LAG_TRUSTED_MS;
  }

  /** Milliseconds since it last said which block is its newest. */
  get headAge(): number {
    return performance.now() - this.#headAskedAt;
  }

  /** Without a height, it lacks the method altogether. */
  noteLack(method: string, height?: number): void {
    // Pruning usually reaches close to the head, so guess that half of what follows is gone too.
    const upTo = height === undefined ? Number.POSITIVE_INFINITY : Math.max(height, (height + this.head) / 2);
    this.#lacking.set(method, { upTo, at: performance.now() });
  }

  lacks(method: string, height = Number.POSITIVE_INFINITY): boolean {
    const lack = this.#lacking.get(method);
    return lack !== undefined && height <= lack.upTo && performance.now() - lack.at < LACK_TRUSTED_MS;
  }

  #sawHeight(height: number, isHead: boolean): void {
    if (!Number.isSafeInteger(height) || (!isHead && height < this.head)) return;
    this.head = height;
    this.#headSeenAt = performance.now();
    if (isHead) this.#headAskedAt = this.#headSeenAt;
  }
}
