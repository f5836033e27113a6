import { setTimeout as sleep } from "node:timers/promises";
import type { Header } from "../../chain/blocks.js";
import type { HeaderSource } from "../../chain/sync.js";
import { ChainloomError } from "../../common/errors.js";
import type { RpcClient } from "../../rpc/types.js";
import { BLOCK_UNAVAILABLE } from "../errors.js";
import { retryUntilFound } from "../retry.js";
import { askWith } from "./block-finder.js";
import type { Finality } from "./finality.js";
import type { Headers } from "./headers.js";
import { PollTiming } from "./poll-timing.js";
import type { ChainAccess } from "./single-endpoint.js";

/** A replica is taken to lag by less than the longer of these, unless one has been seen to lag more. */
const MIN_MARGIN = 16;
const MARGIN_MS = 4000;
export const MAX_MARGIN = 256;
/** How often to ask while heads are pushed, or while indexing is far behind. */
const IDLE_POLL_MS = 15_000;
/** How often a wait looks whether heads are still being pushed. */
const PUSH_CHECK_MS = 1000;
/** After a poll has gone unanswered for this long, the tip no longer says where the chain is. */
const MAX_UNANSWERED_MS = 4000;
/**
 * The head is polled once it is this old. That happens only while the stream is held up, since it otherwise polls
 * sooner.
 */
const MAX_AGE_MS = 20_000;
const MAX_AGE_IN_OUTAGE_MS = 3000;
const QUIET_PUSH_MS = 250;
/** A head below the tip is put down to a lagging replica until it has been reported this often in a row. */
const LOWER_HEADS_BELIEVED = 4;
const FINALITY_BLOCKS = 16;
const FINALITY_MS = 2000;
const MAX_FINALITY_MS = 60_000;

export interface WaitOptions {
  /** The last blocks held nothing for the handlers. */
  quiet: boolean;
  /** Nothing can go on until the final block moves. */
  forFinality: boolean;
}

/** The newest and the final block, as the endpoints last reported them. They are polled only while a stream is open. */
export class HeadTracker {
  tip: Header | undefined;
  /** When the tip last changed, in Unix ms. */
  movedAt: number | undefined;
  readonly #rpc: RpcClient;
  readonly #source: HeaderSource;
  readonly #headers: Headers;
  readonly #finality: Finality;
  readonly #timing = new PollTiming();
  #tipSince = 0;
  #heardAt = Number.NEGATIVE_INFINITY;
  #unansweredSince: number | undefined;
  #finalityAsked = { at: Number.NEGATIVE_INFINITY, tipHeight: 0 };
  #lowerHeads = 0;
  #maxLag = 0;
  #wake: AbortController | undefined;

  constructor({ rpc, headerSource }: ChainAccess, headers: Headers, finality: Finality) {
    this.#rpc = rpc;
    this.#source = headerSource;
    this.#headers = headers;
    this.#finality = finality;
  }

  get final(): Header | undefined {
    return this.#finality.block;
  }

  get isFinalAtOnce(): boolean {
    return this.#finality.isInstant;
  }

  /** How many blocks below the tip some replica may not have yet. */
  get margin(): number {
    const byTime = Math.ceil(MARGIN_MS / (this.#timing.interval || MARGIN_MS));
    return Math.min(MAX_MARGIN, Math.max(MIN_MARGIN, this.#maxLag * 2, this.isFast ? byTime : 0));
  }

  /** The newest height that every replica is taken to have, so that an empty answer about it can be believed. */
  get replicaSafeHeight(): number {
    return (this.tip?.height ?? -1) - this.margin;
  }

  get isFast(): boolean {
    return this.#timing.isFast(performance.now());
  }

  get isStale(): boolean {
    return performance.now() - this.#heardAt > IDLE_POLL_MS;
  }

  get isUnknown(): boolean {
    return this.#unansweredSince !== undefined && performance.now() - this.#unansweredSince > MAX_UNANSWERED_MS;
  }

  /** Whether the head is due a poll that a busy stream has not made. Far behind, it matters less. */
  isOverdue(isFarBehind: boolean): boolean {
    const isOutage = !isFarBehind && this.#rpc.waitingFor() !== undefined;
    return performance.now() - this.#heardAt > (isOutage ? MAX_AGE_IN_OUTAGE_MS : MAX_AGE_MS);
  }

  /** Takes what a subscription to new heads has pushed. */
  push(message: unknown): void {
    // Even without a usable header, the push says that a poll would find something.
    this.#heardAt = Number.NEGATIVE_INFINITY;
    try {
      const header = this.#source.pushed?.(message);
      if (header && Number.isSafeInteger(header.height)) this.#offer(header, performance.now());
    } catch {
      // An error would end the socket's reading, and the poll makes up for the push.
    }
    this.#wake?.abort();
  }

  async poll(signal: AbortSignal): Promise<void> {
    const askedAt = performance.now();
    this.#unansweredSince ??= askedAt;
    const ask = askWith(this.#rpc, { signal, urgent: true });
    const block = await retryUntilFound(() => this.#source.latest(ask), signal);
    if (!block) throw new ChainloomError(BLOCK_UNAVAILABLE, "The endpoints have no latest block.");
    this.#offer(block, askedAt);
  }

  /** Asks for the final block if that is due, or with `eagerly` after every new block. */
  async refreshFinality(eagerly: boolean, signal: AbortSignal): Promise<void> {
    const { tip } = this;
    if (!tip) return;
    const blocks = tip.height - this.#finalityAsked.tipHeight;
    const ms = performance.now() - this.#finalityAsked.at;
    const due = eagerly
      ? !this.final || blocks > 0 || ms > FINALITY_MS
      : (blocks >= FINALITY_BLOCKS && ms > FINALITY_MS) || ms > MAX_FINALITY_MS;
    if (!due) return;
    const [before, askedBefore] = [this.final, this.#finalityAsked];
    this.#finalityAsked = { at: performance.now(), tipHeight: tip.height };
    await this.#finality.refresh(tip, signal).catch((error) => {
      this.#finalityAsked = askedBefore;
      throw error;
    });
    const { final } = this;
    if (final && final !== before && final.height > (this.tip ?? tip).height) this.#moveTo(final);
  }

  /** True if the final block has turned out to be of another chain, and has been forgotten. */
  async doubtFinality(signal: AbortSignal): Promise<boolean> {
    const dropped = this.tip !== undefined && (await this.#finality.dropIfOrphaned(this.tip, signal));
    if (dropped) this.#finalityAsked.at = Number.NEGATIVE_INFINITY;
    return dropped;
  }

  /** Returns after the next poll or push, whether or not that changed the tip `seen`. */
  async waitForChange(seen: Header, { quiet, forFinality }: WaitOptions, signal: AbortSignal): Promise<void> {
    if (quiet && this.isFast && this.#rpc.pushesHeads) await sleep(QUIET_PUSH_MS, undefined, { signal });
    // Finality is refreshed during the wait. A failure shows again in the poll.
    const finality = this.refreshFinality(forFinality, signal).catch(() => {});
    const { final } = this;
    if (forFinality) await finality;
    while (this.tip === seen && (!forFinality || this.final === final)) {
      const pushed = this.#rpc.pushesHeads;
      const dueAt = pushed ? this.#heardAt + this.#pushTimeoutMs() : this.#timing.nextPollAt(quiet);
      const ms = dueAt - performance.now();
      if (ms < 1) return this.poll(signal);
      await this.#sleep(pushed ? Math.min(ms, PUSH_CHECK_MS) : ms, signal);
    }
  }

  /** How long to wait for a push before polling. A push can be lost, as on a reconnection. */
  #pushTimeoutMs(): number {
    const idleFor = this.#heardAt - this.#tipSince;
    return Math.min(IDLE_POLL_MS, Math.max(PUSH_CHECK_MS, idleFor, 2.5 * (this.#timing.interval ?? 0)));
  }

  async #sleep(ms: number, signal: AbortSignal): Promise<void> {
    const wake = new AbortController();
    const end = (): void => wake.abort();
    this.#wake = wake;
    signal.throwIfAborted();
    signal.addEventListener("abort", end);
    await sleep(ms, undefined, { signal: wake.signal }).catch(() => {});
    signal.removeEventListener("abort", end);
    signal.throwIfAborted();
  }

  #offer(block: Header, at: number): void {
    const { tip } = this;
    const isNew = !this.#headers.known(block.hash);
    const header = this.#headers.remember(block);
    this.#heardAt = at;
    this.#unansweredSince = undefined;
    this.#timing.observe(header.height, at);
    if (header.hash === tip?.hash) this.#lowerHeads = 0;
    else if (!tip || header.height > tip.height || this.#replaces(tip, header, isNew, at)) this.#moveTo(header);
  }

  /** Whether a head that is no higher than the tip is a change of the chain, rather than the view of a replica that lags. */
  #replaces(tip: Header, header: Header, isNew: boolean, askedAt: number): boolean {
    // A push has overtaken the poll.
    if (askedAt < this.#tipSince) return false;
    const ours = this.#headers.recallHash(tip, header.height);
    if (isNew && ours !== undefined && ours !== header.hash) return true;
    const lag = tip.height - header.height;
    if (lag < MAX_MARGIN) this.#maxLag = Math.max(this.#maxLag, lag);
    return ++this.#lowerHeads >= LOWER_HEADS_BELIEVED;
  }

  #moveTo(header: Header): void {
    this.tip = header;
    this.movedAt = Date.now();
    this.#tipSince = performance.now();
    this.#lowerHeads = 0;
  }
}
