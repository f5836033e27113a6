// Hands the changes at the head of the chains to subscribers. It polls, and only while there are any.

import { setTimeout as sleep } from "node:timers/promises";
import { type LiveChanges, readLiveChanges } from "../database/change-feed.js";
import type { Reader, RunStatement, TextRow } from "../database/reader-types.js";
import type { Catalog } from "./catalog.js";
import { overLimit, requestError } from "./errors.js";
import type { Limits } from "./settings.js";
import type { SubscriptionEvent, SubscriptionFilter } from "./types.js";

const POLL_MS = 20;
const POLL_AFTER_FAILURE_MS = 500;

function eventsOf({ inserted, updated, removed }: LiveChanges["changes"][number]): SubscriptionEvent[] {
  return [
    ...inserted.map((id) => ({ id, mutation_type: "INSERT" as const })),
    ...updated.map((id) => ({ id, mutation_type: "UPDATE" as const })),
    ...removed.map((id) => ({ id, mutation_type: "DELETE" as const })),
  ];
}

function interrupted(reason: string): Error {
  return requestError(`${reason} Query again, then subscribe again.`, "SUBSCRIPTION_INTERRUPTED");
}

/** What one subscriber has yet to read. The lists of events are shared with the others. */
class Subscriber implements AsyncIterableIterator<SubscriptionEvent> {
  backlog = 0;
  private lists: SubscriptionEvent[][] = [];
  private position = 0;
  private ending: { error?: Error } | undefined;
  private wake: (() => void) | undefined;
  private readonly ids: Set<string> | undefined;

  constructor(
    readonly entity: string,
    readonly generation: string | undefined,
    private readonly filter: SubscriptionFilter,
    private readonly onEnd: (subscriber: Subscriber) => void,
  ) {
    this.ids = filter.ids ? new Set(filter.ids) : undefined;
  }

  add(events: SubscriptionEvent[]): void {
    this.lists.push(events);
    this.backlog += events.length;
    this.wake?.();
  }

  end(error?: Error): void {
    this.ending ??= { error };
    this.lists = [];
    this.onEnd(this);
    this.wake?.();
  }

  async next(): Promise<IteratorResult<SubscriptionEvent>> {
    while (!this.ending) {
      const event = this.take();
      if (event) return { value: event };
      await new Promise<void>((resolve) => (this.wake = resolve));
    }
    const { error } = this.ending;
    this.ending = {};
    if (error) throw error;
    return { done: true, value: undefined };
  }

  async return(): Promise<IteratorResult<SubscriptionEvent>> {
    this.end();
    return { done: true, value: undefined };
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  private take(): SubscriptionEvent | undefined {
    for (; this.lists.length > 0; this.lists.shift(), this.position = 0) {
      while (this.position < this.lists[0].length) {
        const event = this.lists[0][this.position++];
        this.backlog--;
        if ((this.ids?.has(event.id) ?? true) && (this.filter.mutations?.includes(event.mutation_type) ?? true))
          return event;
      }
    }
    return undefined;
  }
}

export class Subscriptions {
  private readonly subscribers = new Set<Subscriber>();
  private isPolling = false;
  private currentPoll: Promise<unknown> = Promise.resolve();
  private readonly lanes: Promise<unknown>[];
  private readonly waitingReads = new Map<string, Promise<TextRow[]>>();

  constructor(
    private readonly reader: Reader,
    private readonly catalog: Catalog,
    private readonly limits: Limits,
  ) {
    this.lanes = Array.from({ length: Math.ceil(limits.maxConnections / 2) }, () => Promise.resolve());
  }

  get count(): number {
    return this.subscribers.size;
  }

  subscribe(entity: string, filter: SubscriptionFilter): AsyncIterable<SubscriptionEvent> {
    if (this.count >= this.limits.maxSubscriptions) throw overLimit("maxSubscriptions", this.limits, 503);
    const subscriber = new Subscriber(entity, this.catalog.served?.generation, filter, (ended) =>
      this.subscribers.delete(ended),
    );
    this.subscribers.add(subscriber);
    if (!this.isPolling) void this.poll();
    return subscriber;
  }

  /** From then on, no commit escapes those who have subscribed so far. */
  async listening(): Promise<void> {
    await this.currentPoll;
  }

  /** Reads for an event. Subscribers who ask the same share one statement, and all together use half the connections. */
  readonly run: RunStatement = (text, values) => {
    const key = JSON.stringify([text, values]);
    const waiting = this.waitingReads.get(key);
    if (waiting) return waiting;
    const read = Promise.resolve(this.lanes.shift()).then(() => {
      // Whoever asks from now on may have heard of a commit that this statement does not see.
      this.waitingReads.delete(key);
      return this.reader.run(text, values);
    });
    this.waitingReads.set(key, read);
    this.lanes.push(read.catch(() => {}));
    return read;
  };

  close(): void {
    for (const subscriber of this.subscribers) subscriber.end();
  }

  private async poll(): Promise<void> {
    this.isPolling = true;
    let after: number | undefined;
    let generation: string | undefined;
    while (this.count > 0) {
      // Tables that were made again count their commits afresh.
      if (generation !== this.catalog.served?.generation) after = undefined;
      generation = this.catalog.served?.generation;
      const entities = [...new Set([...this.subscribers].map(({ entity }) => entity))];
      // The catalog reports a database that is away. The changes wait there.
      const reading = readLiveChanges(this.reader, { schema: this.catalog.schemaName }, entities, after).catch(
        () => undefined,
      );
      this.currentPoll = reading;
      const live = await reading;
      for (const subscriber of this.subscribers) {
        if (subscriber.generation !== this.catalog.served?.generation)
          subscriber.end(interrupted("The schema has changed."));
      }
      if (live) this.deliver(live);
      // A replica that lags behind the last one must not bring changes twice.
      if (live) after = Math.max(after ?? 0, live.newest);
      if (this.count > 0) await sleep(live ? POLL_MS : POLL_AFTER_FAILURE_MS);
    }
    this.isPolling = false;
  }

  private deliver({ missed, changes }: LiveChanges): void {
    if (!missed && changes.length === 0) return;
    const lists = changes.map((change) => ({ entity: change.entity, events: eventsOf(change) }));
    for (const subscriber of this.subscribers) {
      if (missed) subscriber.end(interrupted("Some changes could not be read in time."));
      else if (subscriber.backlog > this.limits.maxBacklog) subscriber.end(overLimit("maxBacklog", this.limits));
      else for (const { entity, events } of lists) if (entity === subscriber.entity) subscriber.add(events);
    }
  }
}
