// What one subscriber has yet to read.

import { setTimeout as sleep } from "node:timers/promises";
import type { TextRow } from "../../database/reader-types.js";
import type { Quota } from "../access/quota.js";
import { overLimit } from "../errors.js";
import type { MemoryPool } from "../memory.js";
import type { Limits } from "../settings.js";
import { type Cursor, interrupted } from "./cursor.js";
import type { EntityLoader } from "./entities.js";
import { withRetry } from "./reads.js";
import type { EventResult, RowEvent, SubscriptionPlan } from "./types.js";

export interface SubscriberParts {
  limits: Limits;
  memory: MemoryPool;
  loader: EntityLoader | undefined;
  quota: Quota | undefined;
  onEnd(): void;
}

/** How many events have their rows read ahead of being sent. */
const MAX_READ_AHEAD = 32;
const BYTES_PER_EVENT = 100;
const WAIT_FOR_MEMORY_MS = 100;
const UNRECORDED = "A backfill or a rewind has changed rows without events.";

export class Subscriber implements AsyncIterableIterator<EventResult> {
  /** The number of the last commit whose events the subscriber has been given. */
  position = 0;
  #resumedAt: Cursor | undefined;
  /** A list that other subscribers hold too has no `bytes`: the backlog limit bounds all of those together. */
  #lists: { events: RowEvent[]; bytes: number }[] = [];
  #offset = 0;
  #backlog = 0;
  #listBytes = 0;
  #ready: { event: RowEvent; columns: TextRow }[] = [];
  #readyBytes = 0;
  #hasSkipped = false;
  /** The events that come first after skipped commits. */
  readonly #afterGaps = new Set<RowEvent>();
  #ending: { error?: unknown } | undefined;
  #wake: (() => void) | undefined;
  readonly #parts: SubscriberParts;

  constructor(
    readonly plan: SubscriptionPlan,
    parts: SubscriberParts,
  ) {
    this.#parts = parts;
  }

  get quota(): Quota | undefined {
    return this.#parts.quota;
  }

  resumeAt(cursor: Cursor): void {
    this.#resumedAt = cursor;
    this.position = cursor.index === undefined ? cursor.number : cursor.number - 1;
  }

  /** Takes, of events in their order, those that are new to it and that it has asked for. */
  add(all: RowEvent[], isShared: boolean): void {
    if (all.length === 0 || this.#ending) return;
    const { ids, mutations } = this.plan;
    const { number, index = 0 } = this.#resumedAt ?? {};
    const isWanted = ({ change, type }: RowEvent): boolean =>
      change.number > this.position &&
      (change.number !== number || change.index > index) &&
      (ids?.has(change.id) ?? true) &&
      (mutations?.includes(type) ?? true);
    const events = !ids && !mutations && isWanted(all[0]) ? all : all.filter(isWanted);
    if (events.length === 0) return;
    const bytes = isShared && events === all ? 0 : events.length * BYTES_PER_EVENT;
    this.#listBytes += bytes;
    if (this.#backlog > this.#parts.limits.maxBacklog) this.end(overLimit("maxBacklog", this.#parts.limits));
    else if (!this.#hold()) this.evict();
    else {
      this.#lists.push({ events, bytes });
      this.#backlog += events.length;
      if (this.#hasSkipped) this.#afterGaps.add(events[0]);
      this.#hasSkipped = false;
      this.#wake?.();
    }
  }

  /** Passes over commits whose rows are not on record. */
  skip(): void {
    if (this.plan.survivesGaps) this.#hasSkipped = true;
    else this.end(interrupted(UNRECORDED));
  }

  evict(): void {
    this.end(this.#parts.memory.refusal());
  }

  end(error?: unknown): void {
    if (this.#ending) return;
    this.#ending = { error };
    this.#lists = [];
    this.#ready = [];
    this.#parts.memory.release(this);
    this.#parts.onEnd();
    this.#wake?.();
  }

  async next(): Promise<IteratorResult<EventResult>> {
    while (!this.#ending) {
      const ready = this.#ready.shift();
      if (ready) return { value: this.#respond(ready.event, ready.columns) };
      this.#readyBytes = 0;
      this.#hold();
      if (this.#backlog > 0) await this.#readAhead().catch((error) => this.end(error));
      else await new Promise<void>((resolve) => (this.#wake = resolve));
    }
    const { error } = this.#ending;
    this.#ending = {};
    if (error) throw error;
    return { done: true, value: undefined };
  }

  async return(): Promise<IteratorResult<EventResult>> {
    this.end();
    return { done: true, value: undefined };
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  #respond(event: RowEvent, columns: TextRow): EventResult {
    const response = this.plan.respond(event, columns);
    const { result } = response;
    if (this.#afterGaps.delete(event)) result.extensions = { ...result.extensions, missedChanges: UNRECORDED };
    return response;
  }

  #hold(): boolean {
    return this.#parts.memory.hold(this, this.#listBytes + this.#readyBytes);
  }

  async #readAhead(): Promise<void> {
    const { loader, quota } = this.#parts;
    const [list] = this.#lists;
    const count = Math.min(MAX_READ_AHEAD, loader?.batchRows ?? MAX_READ_AHEAD);
    const events = list.events.slice(this.#offset, this.#offset + count);
    const load = (): Promise<TextRow[]> => Promise.all(events.map(({ change }) => loader?.load(change, quota) ?? []));
    let rows = loader ? await withRetry(load, () => !this.#ending) : [];
    if (this.#ending) return;
    for (const row of rows) for (const column of row) this.#readyBytes += column?.length ?? 0;
    if (!this.#hold()) {
      rows = [];
      this.#readyBytes = 0;
      return sleep(WAIT_FOR_MEMORY_MS);
    }
    this.#ready = events.map((event, i) => ({ event, columns: rows[i] ?? [] }));
    this.#backlog -= events.length;
    this.#offset += events.length;
    if (this.#offset < list.events.length) return;
    this.#lists.shift();
    this.#offset = 0;
    this.#listBytes -= list.bytes;
  }
}
