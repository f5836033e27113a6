// Opens subscriptions and tells their channels of new commits. It polls, and only while there are subscribers.

import { setTimeout as sleep } from "node:timers/promises";
import type { DocumentNode } from "graphql";
import { readDigest, readNewest } from "../../database/change-feed.js";
import type { Reader } from "../../database/reader-types.js";
import type { Quota } from "../access/quota.js";
import type { Catalog, Served } from "../catalog.js";
import { overLimit, unavailable } from "../errors.js";
import type { Memory } from "../memory.js";
import type { Limits } from "../settings.js";
import { Channel } from "./channel.js";
import { type Cursor, interrupted, readCursor } from "./cursor.js";
import { EntityLoader } from "./entities.js";
import { FeedReads } from "./reads.js";
import { Subscriber } from "./subscriber.js";
import type { SubscriptionPlan } from "./types.js";

const POLL_MS = 10;
const POLL_AFTER_FAILURE_MS = 500;
/** How long a replica may take to reach a cursor that came from another. */
const MAX_REPLICA_LAG_MS = 2_000;
/** The memory of a syntax tree, for each token. */
const BYTES_PER_TOKEN = 300;

function sizeOf({ filter, operands, entityPlan }: SubscriptionPlan): number {
  const texts = [
    filter?.matching,
    filter?.related?.affected,
    operands,
    entityPlan?.text,
    ...(entityPlan?.values ?? []),
  ];
  return texts.reduce<number>((sum, text) => sum + String(text).length, 0);
}

/** Values that subscribers share by key, each for as long as one of them uses it. */
class Shared<Key, Value> {
  readonly entries = new Map<Key, { value: Value; users: number }>();
  readonly #onUnused: ((value: Value) => void) | undefined;

  constructor(onUnused?: (value: Value) => void) {
    this.#onUnused = onUnused;
  }

  /** Adds to `endings` what gives the value back. */
  use(key: Key, make: () => Value, endings: (() => void)[]): Value {
    const entry = this.entries.get(key) ?? { value: make(), users: 0 };
    this.entries.set(key, entry);
    entry.users++;
    endings.push(() => {
      if (--entry.users > 0) return;
      this.entries.delete(key);
      this.#onUnused?.(entry.value);
    });
    return entry.value;
  }
}

export class Subscriptions {
  readonly #subscribers = new Set<Subscriber>();
  readonly #channels = new Shared<string, { channel: Channel; generation: string }>();
  readonly #loaders = new Shared<string, EntityLoader>();
  readonly #documents = new Shared<object, object>((holder) => this.#memory.input.release(holder));
  readonly #reads: FeedReads;
  #opening = 0;
  #isPolling = false;
  readonly #reader: Reader;
  readonly #catalog: Catalog;
  readonly #limits: Limits;
  readonly #memory: Memory;

  constructor(reader: Reader, catalog: Catalog, limits: Limits, memory: Memory) {
    this.#reader = reader;
    this.#catalog = catalog;
    this.#limits = limits;
    this.#memory = memory;
    this.#reads = new FeedReads(reader, limits.maxConnections);
  }

  get count(): number {
    return this.#subscribers.size;
  }

  /** Once it resolves, no commit escapes the subscriber. */
  async subscribe(
    { generation }: Served,
    plan: SubscriptionPlan,
    document: DocumentNode,
    quota: Quota | undefined,
  ): Promise<Subscriber> {
    const { layout, entity, filter, entityPlan } = plan;
    const [limits, memory] = [this.#limits, this.#memory];
    if (layout.format < 2) throw unavailable("Subscriptions need a newer format of the database. Upgrade the nodes.");
    const cursor = plan.after === undefined ? undefined : readCursor(entity, plan.after);
    const free = limits.maxSubscriptions - this.count - this.#opening;
    if (free <= 0) throw overLimit("maxSubscriptions", limits, 503);
    const endings = quota ? [quota.addSubscription(free)] : [];
    const onEnd = (): void => {
      for (const end of endings) end();
    };
    this.#opening++;
    const newest = await this.#readStart(plan, cursor)
      .catch((error: unknown) => {
        onEnd();
        throw error;
      })
      .finally(() => this.#opening--);

    const makeLoader = entityPlan && ((): EntityLoader => new EntityLoader(entityPlan, this.#reads.run));
    const loader = makeLoader && this.#loaders.use(JSON.stringify([generation, entityPlan]), makeLoader, endings);
    const subscriber = new Subscriber(plan, { limits, memory: memory.output, loader, quota, onEnd });
    if (cursor) subscriber.resumeAt(cursor);
    else subscriber.position = newest;
    const { channel } = this.#channels.use(
      `${generation} ${entity} ${filter?.matching} ${filter?.related?.affected}`,
      () => ({ channel: new Channel({ layout, entity, filter }, this.#reads, newest), generation }),
      endings,
    );
    this.#subscribers.add(subscriber);
    endings.push(() => {
      this.#subscribers.delete(subscriber);
      channel.subscribers.delete(subscriber);
    });
    const compiled = { owner: quota };
    const holder = this.#documents.use(document, () => ({ owner: quota }), endings);
    endings.push(() => memory.input.release(compiled));
    const isHeld =
      memory.input.hold(holder, (document.tokenCount ?? 0) * BYTES_PER_TOKEN) &&
      memory.input.hold(compiled, sizeOf(plan));
    if (!isHeld || memory.input.isNearlyFull) {
      subscriber.end();
      throw memory.input.refusal();
    }
    channel.add(subscriber);
    if (!this.#isPolling) void this.#poll();
    return subscriber;
  }

  close(): void {
    for (const subscriber of this.#subscribers) subscriber.end();
  }

  /** The newest commit. Throws if the cursor's is not among those on record. */
  async #readStart({ layout }: SubscriptionPlan, cursor: Cursor | undefined): Promise<number> {
    const { runShared } = this.#reads;
    const deadline = performance.now() + MAX_REPLICA_LAG_MS;
    let newest = await readNewest(runShared, layout);
    if (!cursor) return newest;
    while (newest < cursor.number && performance.now() < deadline) {
      await sleep(POLL_MS);
      newest = await readNewest(runShared, layout);
    }
    if (newest >= cursor.number && (await readDigest(runShared, layout, cursor.number)) === cursor.digest)
      return newest;
    throw interrupted("The cursor is too old, or is from another deployment or version of the schema.");
  }

  async #poll(): Promise<void> {
    this.#isPolling = true;
    while (this.count > 0) {
      const { served } = this.#catalog;
      // The catalog reports a database that is away.
      const newest = served && (await readNewest(this.#reader.run, served.layout).catch(() => undefined));
      for (const { value } of this.#channels.entries.values()) {
        const { channel, generation } = value;
        if (generation !== this.#catalog.served?.generation)
          for (const subscriber of channel.subscribers) subscriber.end(interrupted("The schema has changed."));
        else if (newest !== undefined && generation === served?.generation) channel.advance(newest);
      }
      if (this.count > 0) await sleep(newest === undefined ? POLL_AFTER_FAILURE_MS : POLL_MS);
    }
    this.#isPolling = false;
  }
}
