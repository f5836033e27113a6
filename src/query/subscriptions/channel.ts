// The subscribers to one entity with one shape of filter. Those at the head are served together, and so are those
// that catch up from a cursor, apart from the others so as not to hold them up.

import { setTimeout as sleep } from "node:timers/promises";
import type { FeedCommit } from "../../database/change-feed.js";
import { interrupted, missed } from "./cursor.js";
import { MAX_MATCHES } from "./filter.js";
import { type FeedReads, inShortestQueue, withRetry } from "./reads.js";
import { MAX_AFFECTED_ROWS } from "./related.js";
import type { Subscriber } from "./subscriber.js";
import type { Change, FilterPlan, MutationType, RowEvent, SubscriptionPlan } from "./types.js";
import { encodeKeys, type VersionKey } from "./versions.js";

const REPLICA_WAIT_MS = 20;

function typeOf(wasListed: boolean, isListed: boolean): MutationType {
  if (!isListed) return "DELETE";
  return wasListed ? "UPDATE" : "INSERT";
}

function changesOf({ number, digest, changes }: FeedCommit): Change[] {
  return changes.map(([place, id, existed, exists], index) => ({ number, digest, index, place, id, existed, exists }));
}

function keysOf(change: Change): VersionKey[] {
  return [false, true].filter((isNew) => (isNew ? change.exists : change.existed)).map((isNew) => [change, isNew]);
}

/** `matched` has the places in `keys` of the versions that pass one filter, some of them twice. */
function eventsOf(keys: VersionKey[], matched: number[]): RowEvent[] {
  const events: RowEvent[] = [];
  for (const place of new Set(matched.sort((a, b) => a - b))) {
    const [change, isNew] = keys[place];
    const last = events.at(-1);
    if (last?.change === change) last.type = "UPDATE";
    else events.push({ change, type: typeOf(!isNew, isNew) });
  }
  // A row that did not change itself gets an event only if it entered or left.
  return events.filter(({ change, type }) => change.place !== null || type !== "UPDATE");
}

function groupByOperands(subscribers: Subscriber[]): [operands: string, members: Subscriber[]][] {
  const groups = new Map<string, Subscriber[]>();
  for (const subscriber of subscribers) {
    const group = groups.get(subscriber.plan.operands);
    if (group) group.push(subscriber);
    else groups.set(subscriber.plan.operands, [subscriber]);
  }
  return [...groups];
}

export class Channel {
  readonly subscribers = new Set<Subscriber>();
  /** The commit up to which those at the head have been served. */
  #head: number;
  #newest: number;
  readonly #isBusy = { head: false, behind: false };
  readonly #plan: Pick<SubscriptionPlan, "layout" | "entity" | "filter">;
  readonly #reads: FeedReads;

  constructor(plan: Pick<SubscriptionPlan, "layout" | "entity" | "filter">, reads: FeedReads, newest: number) {
    this.#plan = plan;
    this.#reads = reads;
    this.#head = newest;
    this.#newest = newest;
  }

  add(subscriber: Subscriber): void {
    this.subscribers.add(subscriber);
    if (subscriber.position < this.#head) void this.#serveBehind();
  }

  /** Serves everyone up to the commit numbered `newest`. */
  advance(newest: number): void {
    this.#newest = newest;
    if (this.#head < newest) void this.#serveHead();
  }

  async #serveHead(): Promise<void> {
    if (this.#isBusy.head) return;
    this.#isBusy.head = true;
    while (this.#head < this.#newest && this.subscribers.size > 0) {
      const members = [...this.subscribers].filter(({ position }) => position >= this.#head);
      const isDue = members.some(({ position }) => position < this.#newest);
      this.#head = isDue ? await this.#step(members) : this.#newest;
      // Subscribers may have joined during the step.
      void this.#serveBehind();
    }
    this.#isBusy.head = false;
  }

  async #serveBehind(): Promise<void> {
    if (this.#isBusy.behind) return;
    this.#isBusy.behind = true;
    for (;;) {
      const members = [...this.subscribers].filter(({ position }) => position < this.#head);
      if (members.length === 0) break;
      await this.#step(members);
    }
    this.#isBusy.behind = false;
  }

  /** Serves one page of the feed to those of `members` that are furthest behind. Returns the commit that it reached. */
  async #step(members: Subscriber[]): Promise<number> {
    const after = members.reduce((least, { position }) => Math.min(least, position), Infinity);
    let served = members.filter(({ position }) => position === after);
    try {
      const commits = await this.#readCommits(after);
      const reached = commits.at(-1)?.number ?? after;
      served = members.filter(({ position }) => position < reached);
      const quotas = served.map(({ quota }) => quota);
      if (commits.some(this.#isUnrecorded)) for (const subscriber of served) subscriber.skip();
      else if (served.length > 0)
        await inShortestQueue(quotas, () => this.#reads.deliveries(() => this.#deliver(commits, served)));
      for (const subscriber of served) subscriber.position = reached;
      return reached;
    } catch (error) {
      for (const subscriber of served) subscriber.end(error);
      return after;
    }
  }

  #retrying<Result>(read: () => Promise<Result>): Promise<Result> {
    return withRetry(read, () => this.subscribers.size > 0);
  }

  readonly #isUnrecorded = ({ unrecorded }: FeedCommit): boolean =>
    unrecorded.some((name) => name === this.#plan.entity || this.#plan.filter?.related?.entities.includes(name));

  /** The commits that follow `after` without a gap. Either all of them have their rows on record, or none has. */
  async #readCommits(after: number): Promise<FeedCommit[]> {
    const { layout, entity, filter } = this.#plan;
    const page = await this.#retrying(() => this.#reads.page(layout, entity, after));
    if (page.revision !== layout.revision) throw interrupted("The schema has changed.");
    // Another connection may lead to a replica that lags.
    if (page.newest <= after) return sleep(REPLICA_WAIT_MS, []);
    const [next] = page.commits;
    if (next?.number !== after + 1) throw missed();
    const gap = page.commits.findIndex(
      (commit, i) => commit.number !== next.number + i || this.#isUnrecorded(commit) !== this.#isUnrecorded(next),
    );
    return filter?.related ? [next] : page.commits.slice(0, gap < 0 ? undefined : gap);
  }

  async #deliver(commits: FeedCommit[], members: Subscriber[]): Promise<void> {
    const { filter } = this.#plan;
    const changes = commits.flatMap(changesOf);
    if (!filter) {
      const events = changes.map((change) => ({ change, type: typeOf(change.existed, change.exists) }));
      for (const subscriber of members) subscriber.add(events, true);
      return;
    }
    const affected = filter.related ? await this.#readAffected(filter.related.affected, commits[0]) : [];
    const keys = changes.concat(affected).flatMap(keysOf);
    if (keys.length > 0) await this.#match(filter, keys, groupByOperands(members));
  }

  async #readAffected(text: string, { number, digest, changes }: FeedCommit): Promise<Change[]> {
    const rows = await this.#retrying(() => this.#reads.run(text, [number]));
    if (rows.length > MAX_AFFECTED_ROWS) throw interrupted("A change to a related row concerns too many rows.");
    const changed = new Set(changes.map(([, id]) => id));
    return rows
      .map(([id]) => String(id))
      .filter((id) => !changed.has(id))
      .map((id, i) => ({ number, digest, index: changes.length + i, place: null, id, existed: true, exists: true }));
  }

  /** When the statement fails or matches too much, each half tries alone, so that a heavy filter ends only its own. */
  async #match(filter: FilterPlan, keys: VersionKey[], groups: [string, Subscriber[]][]): Promise<void> {
    const commit = filter.related ? [keys[0][0].number] : [];
    const values = [encodeKeys(keys), `[${groups.map(([operands]) => operands)}]`, ...commit];
    let found: number;
    let pairs: number[];
    try {
      const [row] = await this.#retrying(() => this.#reads.run(filter.matching, values));
      [found, pairs] = row.map((column) => JSON.parse(String(column)));
      if (pairs.length > 2 * MAX_MATCHES) throw interrupted("One commit changed too many rows.");
    } catch (error) {
      if (groups.length === 1) for (const subscriber of groups[0][1]) subscriber.end(error);
      else if (this.subscribers.size > 0) {
        await this.#match(filter, keys, groups.slice(0, groups.length >> 1));
        await this.#match(filter, keys, groups.slice(groups.length >> 1));
      }
      return;
    }
    if (found < keys.length) throw missed();
    const matched: number[][] = [];
    for (let i = 0; i < pairs.length; i += 2) {
      matched[pairs[i]] ??= [];
      matched[pairs[i]].push(pairs[i + 1]);
    }
    matched.forEach((places, group) => {
      const events = eventsOf(keys, places);
      for (const [i, subscriber] of groups[group][1].entries()) subscriber.add(events, i > 0);
    });
  }
}
