import type { BulkSource, Claim, RangeAdvice, RangeRequest } from "../../chain/sync.js";
import { backoffMs } from "../../common/backoff.js";
import { codeOf, messageOf } from "../../common/errors.js";
import type { Logger } from "../../common/log.js";
import { hideSecrets } from "../../common/secrets.js";
import type { Headers } from "../head/headers.js";
import { blocksWithin } from "../payload/blocks.js";

const HEIGHT_TRUSTED_MS = 30_000;
const FIRST_REST_MS = 1000;
const MAX_REST_MS = 300_000;
/** A source's newest blocks may be of a fork that it has yet to leave, so every answer that ends there is checked. */
const CHECKED_BLOCKS = 1024;

/** One bulk source, believed as far as its blocks are the endpoints'. After a failure it rests, and RPC takes over. */
export class BulkRanges {
  readonly #source: BulkSource<unknown>;
  readonly #headers: Headers;
  readonly #logger: Logger;
  #height = { value: -1, askedAt: Number.NEGATIVE_INFINITY };
  #failures = 0;
  #restsUntil = 0;
  /** One of its blocks has been found on the endpoints' chain. */
  #isJoined = false;

  constructor(source: BulkSource<unknown>, headers: Headers, logger: Logger) {
    this.#source = source;
    this.#headers = headers;
    this.#logger = logger;
  }

  mayHave(height: number): boolean {
    const now = performance.now();
    return now >= this.#restsUntil && (height <= this.#height.value || now - this.#height.askedAt > HEIGHT_TRUSTED_MS);
  }

  advise(filter: unknown): RangeAdvice {
    const advice = this.#source.advise(filter);
    return this.#isJoined ? advice : { ...advice, inFlight: 1 };
  }

  /** Undefined if the range has to come from elsewhere. */
  async read(filter: unknown, request: RangeRequest): Promise<Claim | undefined> {
    if (!this.mayHave(request.from)) return undefined;
    try {
      return await this.#read(filter, request);
    } catch (error) {
      request.signal.throwIfAborted();
      if (codeOf(error) === "bad-setting") throw error;
      if (performance.now() < this.#restsUntil) return undefined;
      const warning = `${this.#source.name} failed (${hideSecrets(messageOf(error))}). Blocks are read over RPC meanwhile.`;
      if (this.#failures === 0) this.#logger.warn(warning);
      this.#restsUntil = performance.now() + backoffMs(this.#failures++, FIRST_REST_MS, MAX_REST_MS);
      return undefined;
    }
  }

  async #read(filter: unknown, request: RangeRequest): Promise<Claim | undefined> {
    const { from, signal } = request;
    if (from > this.#height.value)
      this.#height = { value: await this.#source.height(signal), askedAt: performance.now() };
    const to = Math.min(request.to, this.#height.value);
    const answer = from <= to ? await this.#source.read(filter, { ...request, to }) : undefined;
    if (!answer) return undefined;
    const { blocks, last, height = this.#height.value } = answer;
    if (last.height < from || last.height > to)
      throw new Error(`it answered for ${from} to ${to} up to block ${last.height}`);
    if (!this.#isJoined || last.height > Math.min(height, this.#height.value) - CHECKED_BLOCKS) {
      const { hash, timeMs = last.timeMs } = await this.#headers.atOrBelow(last.height, { signal });
      this.#isJoined = hash === last.hash && timeMs === (last.timeMs ?? timeMs);
      if (!this.#isJoined) throw new Error(`its block ${last.height} is not that of the endpoints`);
    }
    this.#failures = 0;
    return { from, to: last.height, blocks: blocksWithin(blocks, from, last.height), endpoints: [this.#source.name] };
  }
}
