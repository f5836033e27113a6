import { setTimeout as sleep } from "node:timers/promises";
import type { BlockRef, Header } from "../../chain/blocks.js";
import { backoffMs } from "../../common/backoff.js";
import { ChainloomError, codeOf, messageOf } from "../../common/errors.js";
import type { ChainCache } from "../cache/chain-cache.js";
import { BLOCK_UNAVAILABLE } from "../errors.js";
import { packPayload } from "../payload/payload.js";
import type { Coverage } from "../protocol.js";
import type { BlockStream, Resume, StreamEvent } from "../types.js";
import { childController } from "./abort.js";
import { Backfill, type BackfillParts, targetOf } from "./backfill.js";
import { Follower, type FollowerParts } from "./follower.js";
import { UnfinalizedChain } from "./unfinalized-chain.js";

const MAX_RETRY_MS = 5000;
/** Fewer failures in a row than this are an ordinary reorg or a lagging replica, and not worth a warning. */
const FAILURES_REPORTED = 5;
const HANDLERS_POLL_MS = 20;
const WATCH_HEAD_MS = 1000;

export interface StreamParts extends BackfillParts, FollowerParts {
  cache: ChainCache | undefined;
}

/** Chooses, event by event, between backfilling, following the head and waiting for it. */
export class Stream implements BlockStream {
  /** Safe to show. */
  waitingFor: string | undefined;
  readonly #engine: StreamParts;
  readonly #controller: AbortController;
  readonly #unfinalized: UnfinalizedChain;
  readonly #follower: Follower;
  /** The last block of the segment that this stream begins in the middle of. */
  readonly #cutShort: BlockRef | undefined;
  #cursor: number;
  #backfill: Backfill | undefined;
  /** The tip against which the unfinalized blocks were last checked. */
  #checkedAt: Header | undefined;
  /** The height at which the reader was last asked for the children so far. */
  #askedAt: number | undefined;
  #refreshing = false;
  #last: StreamEvent | undefined;

  constructor(engine: StreamParts, { after, known }: Resume, signal: AbortSignal) {
    this.#engine = engine;
    this.#controller = childController(signal);
    this.#unfinalized = new UnfinalizedChain(engine, known, this.#controller.signal);
    this.#follower = new Follower(engine, this.#unfinalized, this.#controller.signal);
    this.#cursor = after;
    engine.deliveries.restartAfter(after);
    this.#cutShort = engine.deliveries.takeCutShort(after);
    const watch = setInterval(() => this.#watchHead(), WATCH_HEAD_MS).unref();
    this.#controller.signal.addEventListener("abort", () => clearInterval(watch));
  }

  async next(): Promise<StreamEvent> {
    const { signal } = this.#controller;
    for (let failures = 0; ; ) {
      signal.throwIfAborted();
      try {
        if (failures > 0) await this.#engine.head.poll(signal);
        if (failures >= FAILURES_REPORTED) await this.#forgetIfReset();
        const event = this.#last ?? (await this.#advance());
        signal.throwIfAborted();
        failures = 0;
        if (event) return this.#deliver(event);
      } catch (error) {
        this.#dropBackfill();
        signal.throwIfAborted();
        if (codeOf(error) !== BLOCK_UNAVAILABLE) throw error;
        await this.#backOff(++failures, messageOf(error));
      }
    }
  }

  close(): void {
    this.waitingFor = undefined;
    this.#controller.abort(new ChainloomError("closed", "The stream of blocks has been closed."));
  }

  #deliver(event: StreamEvent): StreamEvent {
    this.waitingFor = undefined;
    if (event.kind === "segment") {
      const { to, last, final } = event.segment;
      this.#cursor = to;
      if (last) this.#unfinalized.add(last, final);
    } else if (event.kind !== "final") {
      this.#last = event;
      this.#dropBackfill();
    }
    return event;
  }

  async #backOff(failures: number, reason: string): Promise<void> {
    if (failures === FAILURES_REPORTED) this.#engine.logger.warn(`${reason} Asking again until one has it.`);
    this.waitingFor = `a block that the endpoints lack. ${reason}`;
    const ms = failures < 3 ? 0 : backoffMs(failures, 10, MAX_RETRY_MS);
    await sleep(ms, undefined, { signal: this.#controller.signal }).catch(() => {});
  }

  /** Undefined after a wait. */
  async #advance(): Promise<StreamEvent | undefined> {
    const { head, plan, unfinalizedBlocks } = this.#engine;
    const { signal } = this.#controller;
    if (!this.#checkedAt) {
      if (head.isStale) await head.poll(signal);
      // A reset chain is looked for here only if no known block reaches the final one. Otherwise the check of those
      // blocks finds it.
      if (head.final && this.#unfinalized.endsBy(head.final.height - 1)) await this.#forgetIfReset();
      if (!head.final) await head.refreshFinality(true, signal);
    }
    if (head.isFinalAtOnce) await head.refreshFinality(true, signal);
    const { tip, final, replicaSafeHeight } = head;
    if (!tip) return undefined;
    plan.updateEnd();

    const event =
      (!this.#checkedAt && (await this.#check(tip))) ||
      (final && (await this.#unfinalized.finalize(final, this.#cursor)));
    if (event) return event;
    // No segment counts as final before those that were delivered earlier do.
    const finalHeight = final && !this.#unfinalized.waitsBy(final.height) ? Math.min(final.height, plan.end) : -1;
    if (this.#cursor >= plan.end && this.#unfinalized.allFinal) return this.#end();

    if (this.#cursor < (targetOf(this.#engine) ?? -1)) this.#refreshHead(head.isStale);
    const backfilled = await this.#fromBackfill(Math.min(finalHeight, replicaSafeHeight), finalHeight);
    if (backfilled) return backfilled;
    // Final blocks get segments of their own, unless that would cost calls that a fast chain is spared.
    const separate = this.#cursor < finalHeight && !(unfinalizedBlocks && head.isFast);
    const top = final && separate && final.height <= tip.height ? final : tip;
    const follows = this.#cursor < Math.min(top.height, plan.end) && (top === final || unfinalizedBlocks);
    const found = follows
      ? await this.#follower.step(this.#cursor, top, top === final)
      : tip !== this.#checkedAt && !this.#unfinalized.allFinal && (await this.#check(tip));
    if (found) return found;

    this.waitingFor = this.#reasonToWait(tip);
    const forFinality = !unfinalizedBlocks || this.#cursor >= plan.end;
    await head.waitForChange(tip, { quiet: this.#follower.isQuiet, forFinality }, signal);
    return undefined;
  }

  /** Ends the stream once the handlers have caught up. Undefined if they created a child that outlives the end. */
  async #end(): Promise<StreamEvent | undefined> {
    const { plan } = this.#engine;
    const to = this.#cursor;
    if (!plan.mayEndLater) return { kind: "end" };
    if (this.#askedAt !== to) {
      this.#askedAt = to;
      plan.reached = Number.NEGATIVE_INFINITY;
      const meta: Coverage = { version: plan.version, wildcard: [] };
      const payload = packPayload({ meta, blocks: [], parts: [] });
      return { kind: "segment", segment: { from: to + 1, to, final: true, atHead: false, payload } };
    }
    while (plan.reached < to) await sleep(HANDLERS_POLL_MS, undefined, { signal: this.#controller.signal });
    plan.updateEnd();
    return to >= plan.end ? { kind: "end" } : undefined;
  }

  async #forgetIfReset(): Promise<void> {
    const { head, cache } = this.#engine;
    if (await head.doubtFinality(this.#controller.signal)) await cache?.distrust();
  }

  async #check(tip: Header): Promise<StreamEvent | undefined> {
    const cutShort = this.#checkedAt ? undefined : this.#cutShort;
    const reorg = await (cutShort
      ? this.#unfinalized.resumeWithin(cutShort, this.#cursor, tip)
      : this.#unfinalized.check(tip));
    this.#checkedAt = tip;
    return reorg;
  }

  /**
   * Range queries are used up to `limit`. Past it only cached ranges are, whose hashes were checked when they were
   * fetched.
   */
  async #fromBackfill(limit: number, finalHeight: number): Promise<StreamEvent | undefined> {
    const { plan, ranges } = this.#engine;
    const from = this.#cursor + 1;
    let upTo = limit;
    if (from > limit && from <= finalHeight && this.#engine.cache) {
      const to = Math.min(finalHeight, plan.spanAt(from).to);
      upTo = await ranges.cachedThrough(plan.needsOf(from, to).filters, from, to);
    }
    if (from <= upTo) this.#backfill ??= new Backfill(this.#engine, this.#cursor, this.#controller.signal);
    const segment = await this.#backfill?.next(upTo);
    if (this.#backfill?.predatesCatch) {
      this.#dropBackfill();
      return this.#fromBackfill(limit, finalHeight);
    }
    if (!segment) this.#dropBackfill();
    return segment && { kind: "segment", segment };
  }

  /** The lag goes on growing while failing calls or slow handlers hold the stream up, and only the head can show it. */
  #watchHead(): void {
    const isDue = this.#engine.head.isOverdue(this.#backfill !== undefined);
    if (isDue && this.#checkedAt && !this.#last) this.#refreshHead(true);
  }

  /** Keeps the head and finality up to date, now and then, while there is too much to do to wait for them. */
  #refreshHead(polls: boolean): void {
    const { head } = this.#engine;
    const { signal } = this.#controller;
    if (this.#refreshing) return;
    this.#refreshing = true;
    (polls ? head.poll(signal) : Promise.resolve())
      .then(() => head.refreshFinality(false, signal))
      .catch(() => {})
      .finally(() => {
        this.#refreshing = false;
      });
  }

  #dropBackfill(): void {
    this.#backfill?.close();
    this.#backfill = undefined;
  }

  #reasonToWait(tip: Header): string | undefined {
    const { plan, unfinalizedBlocks } = this.#engine;
    const cursor = this.#cursor;
    if (tip.height < cursor) return `block ${cursor + 1}: the endpoints' newest block is ${tip.height}`;
    if (cursor >= plan.end) return `the end block, ${plan.end}, to become final`;
    return !unfinalizedBlocks && tip.height > cursor ? `block ${cursor + 1} to become final` : undefined;
  }
}
