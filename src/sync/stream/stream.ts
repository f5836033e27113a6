import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../../common/backoff.js";
import { ChainloomError, codeOf, messageOf } from "../../common/errors.js";
import type { SyncContext } from "../context.js";
import type { Header } from "../head/headers.js";
import { BLOCK_UNAVAILABLE } from "../payload/log-blocks.js";
import { packPayload } from "../payload/payload.js";
import type { Coverage } from "../protocol.js";
import type { BlockRef, BlockStream, Resume, StreamEvent } from "../types.js";
import { childController } from "./abort.js";
import { Backfill, targetOf } from "./backfill.js";
import { Follower } from "./follower.js";
import { Trail } from "./trail.js";

const LONGEST_RETRY_MILLIS = 5000;
/** Fewer failures in a row than this are an ordinary reorg or a lagging replica, and not worth a warning. */
const FAILURES_REPORTED = 5;
const HANDLERS_POLL_MILLIS = 20;
const WATCH_HEAD_MS = 1000;

/** Chooses, event by event, between backfilling, following the head and waiting for it. */
export class Stream implements BlockStream {
  /** Safe to show. */
  waitingFor: string | undefined;
  readonly #context: SyncContext;
  readonly #controller: AbortController;
  readonly #trail: Trail;
  readonly #follower: Follower;
  /** The last block of the segment that this stream begins in the middle of. */
  readonly #cutShort: BlockRef | undefined;
  #cursor: number;
  #backfill: Backfill | undefined;
  /** The tip against which the trail was last checked. */
  #checkedAt: Header | undefined;
  /** The height at which the reader was last asked for the children so far. */
  #askedAt: number | undefined;
  #refreshing = false;
  #last: StreamEvent | undefined;

  constructor(context: SyncContext, { after, known }: Resume, signal: AbortSignal) {
    this.#context = context;
    this.#controller = childController(signal);
    this.#trail = new Trail(context, known, this.#controller.signal);
    this.#follower = new Follower(context, this.#trail, this.#controller.signal);
    this.#cursor = after;
    this.#cutShort = context.unsettled.takeCutShort(after);
    const watch = setInterval(() => this.#watchHead(), WATCH_HEAD_MS).unref();
    this.#controller.signal.addEventListener("abort", () => clearInterval(watch));
  }

  async next(): Promise<StreamEvent> {
    const { signal } = this.#controller;
    for (let failures = 0; ; ) {
      signal.throwIfAborted();
      try {
        if (failures > 0) await this.#context.head.poll(signal);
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
    this.#controller.abort(new ChainloomError("stream-closed", "The stream of blocks has been closed."));
  }

  #deliver(event: StreamEvent): StreamEvent {
    this.waitingFor = undefined;
    if (event.kind === "segment") {
      const { to, last, final } = event.segment;
      this.#cursor = to;
      if (last) this.#trail.add(last, final);
    } else if (event.kind !== "final") {
      this.#last = event;
      this.#dropBackfill();
    }
    return event;
  }

  async #backOff(failures: number, reason: string): Promise<void> {
    if (failures === FAILURES_REPORTED) this.#context.logger.warn(`${reason} Asking again until one has it.`);
    this.waitingFor = `a block that the endpoints lack. ${reason}`;
    const millis = failures < 3 ? 0 : backoffMs(failures, 10, LONGEST_RETRY_MILLIS);
    await sleep(millis, undefined, { signal: this.#controller.signal }).catch(() => {});
  }

  /** Undefined after a wait. */
  async #advance(): Promise<StreamEvent | undefined> {
    const { head, plan, unfinalizedBlocks } = this.#context;
    const { signal } = this.#controller;
    if (!this.#checkedAt) {
      if (head.isStale) await head.poll(signal);
      // A trail that reaches the final block vouches for it, and is checked next.
      if (head.final && this.#trail.endsBy(head.final.height - 1)) await this.#forgetIfReset();
      if (!head.final) await head.refreshFinality(true, signal);
    }
    const { tip, final, settled } = head;
    if (!tip) return undefined;
    plan.updateEnd();

    const event =
      (!this.#checkedAt && (await this.#check(tip))) || (final && (await this.#trail.finalize(final, this.#cursor)));
    if (event) return event;
    // No segment counts as final before those that were delivered earlier do.
    const finalHeight = final && !this.#trail.waitsBy(final.height) ? Math.min(final.height, plan.end) : -1;
    if (this.#cursor >= plan.end && this.#trail.allFinal) return this.#end();

    if (this.#cursor < (targetOf(this.#context) ?? -1)) this.#refreshHead(head.isStale);
    const backfilled = await this.#fromBackfill(Math.min(finalHeight, settled), finalHeight);
    if (backfilled) return backfilled;
    // Final blocks get segments of their own, unless that would cost calls that a fast chain is spared.
    const separate = this.#cursor < finalHeight && !(unfinalizedBlocks && head.isFast);
    const top = final && separate && final.height <= tip.height ? final : tip;
    const follows = this.#cursor < Math.min(top.height, plan.end) && (top === final || unfinalizedBlocks);
    const found = follows
      ? await this.#follower.step(this.#cursor, top, top === final)
      : tip !== this.#checkedAt && !this.#trail.allFinal && (await this.#check(tip));
    if (found) return found;

    this.waitingFor = this.#reasonToWait(tip);
    const forFinality = !unfinalizedBlocks || this.#cursor >= plan.end;
    await head.waitForNews(tip, { quiet: this.#follower.isQuiet, forFinality }, signal);
    return undefined;
  }

  /** The stream runs ahead of the handlers, which may yet create a child that lives on. Undefined if they have. */
  async #end(): Promise<StreamEvent | undefined> {
    const { plan } = this.#context;
    const to = this.#cursor;
    if (!plan.mayEndLater) return { kind: "end" };
    if (this.#askedAt !== to) {
      this.#askedAt = to;
      plan.reached = Number.NEGATIVE_INFINITY;
      const meta: Coverage = { version: plan.version, wide: [] };
      const payload = packPayload({ meta, blocks: [], parts: [] });
      return { kind: "segment", segment: { from: to + 1, to, final: true, atHead: false, payload } };
    }
    while (plan.reached < to) await sleep(HANDLERS_POLL_MILLIS, undefined, { signal: this.#controller.signal });
    plan.updateEnd();
    return to >= plan.end ? { kind: "end" } : undefined;
  }

  async #forgetIfReset(): Promise<void> {
    const { head, cache } = this.#context;
    if (await head.doubtFinality(this.#controller.signal)) await cache?.distrust();
  }

  async #check(tip: Header): Promise<StreamEvent | undefined> {
    const cutShort = this.#checkedAt ? undefined : this.#cutShort;
    const reorg = await (cutShort ? this.#trail.resumeWithin(cutShort, this.#cursor, tip) : this.#trail.check(tip));
    this.#checkedAt = tip;
    return reorg;
  }

  /** Ranges are believed up to `limit`. Past it, only what the cache has, which was tied to hashes when it came. */
  async #fromBackfill(limit: number, finalHeight: number): Promise<StreamEvent | undefined> {
    const { plan, rangeLogs } = this.#context;
    const from = this.#cursor + 1;
    let upTo = limit;
    if (from > limit && from <= finalHeight && this.#context.cache) {
      const to = Math.min(finalHeight, plan.spanAt(from).to);
      upTo = await rangeLogs.cachedThrough(plan.needsOf(from, to).logs, from, to);
    }
    if (from <= upTo) this.#backfill ??= new Backfill(this.#context, this.#cursor, this.#controller.signal);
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
    const isDue = this.#context.head.isOverdue(this.#backfill !== undefined);
    if (isDue && this.#checkedAt && !this.#last) this.#refreshHead(true);
  }

  /** Keeps the head and finality up to date, now and then, while there is too much to do to wait for them. */
  #refreshHead(polls: boolean): void {
    const { head } = this.#context;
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
    const { plan, unfinalizedBlocks } = this.#context;
    const cursor = this.#cursor;
    if (tip.height < cursor) return `block ${cursor + 1}: the endpoints' newest block is ${tip.height}`;
    if (cursor >= plan.end) return `the end block, ${plan.end}, to become final`;
    return !unfinalizedBlocks && tip.height > cursor ? `block ${cursor + 1} to become final` : undefined;
  }
}
