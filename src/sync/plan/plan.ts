import { takesHeight } from "../../families/evm/manifest/matching.js";
import type { EvmDataSource, EvmHandler, EvmManifest, EvmTemplate } from "../../families/evm/manifest/types.js";
import { firstHeight } from "../../project/manifest.js";
import type { LogQuery } from "../logs/types.js";
import type { PartKind } from "../payload/payload.js";
import type { Habit, Watch } from "../protocol.js";
import { queriesOf, shareRequests } from "./queries.js";
import { Sources } from "./sources.js";

export interface LogNeed {
  query: LogQuery;
  /** Set when the addresses are a template's children. */
  template?: string;
  /** The first height that is needed of each child. */
  starts?: ReadonlyMap<string, number>;
}

/** Heights that a transaction or block handler is given. */
interface BlockNeed {
  handler: EvmHandler;
  from: number;
  to: number;
}

/** What to fetch for a range of heights. */
export interface Needs {
  /** How many watches it takes into account. */
  version: number;
  logs: LogNeed[];
  blocks: BlockNeed[];
}

const NEVER = Number.POSITIVE_INFINITY;
const SEGMENT_BEFORE_FIRST_CHILD = 1000;

/** The parts of a height that handlers are sure to read. */
export function partsAt({ blocks }: Needs, height: number): PartKind[] {
  const kinds: PartKind[] = [];
  for (const { handler, from, to } of blocks) {
    if (height < from || height > to || !takesHeight(handler, height)) continue;
    // A cron handler looks at the time of each block, and is given few of them.
    kinds.push(handler.kind === "block" ? (handler.cron ? "time" : "header") : "block");
  }
  return kinds;
}

/** The first height from `height` on that a transaction or block handler is given. */
export function nextWantedHeight({ blocks }: Needs, height: number): number {
  let first = NEVER;
  for (const { handler, from, to } of blocks) {
    const step = (handler.kind === "block" && handler.modulo) || 1;
    const next = Math.ceil(Math.max(from, height) / step) * step;
    if (next <= to) first = Math.min(first, next);
  }
  return first;
}

/** Leaves out the children that are created after `to`, whose logs up to there nobody needs. */
export function withoutUnborn(query: LogQuery, { starts }: LogNeed, to: number): LogQuery[] {
  if (!starts || !query.addresses) return [query];
  const addresses = query.addresses.filter((address) => (starts.get(address) ?? to) <= to);
  return addresses.length > 0 ? [{ ...query, addresses }] : [];
}

function blockNeeds(source: EvmDataSource | EvmTemplate, from: number): BlockNeed[] {
  const handlers = source.handlers.filter((handler) => handler.kind !== "log");
  return handlers.map((handler) => ({ handler, from, to: source.endBlock ?? NEVER }));
}

/** What the handlers need of the chain: from the manifest, the dynamic sources, and what handlers were seen to read. */
export class Plan {
  readonly sources: Sources;
  /** The last height of any source, and of any template that had children at the last `updateEnd`. */
  end = -1;
  /** The height up to which the handlers last said that they have run. */
  reached = -1;
  readonly #manifest: EvmManifest;
  readonly #watches: Watch[] = [];
  /** For each template, the version from which its earliest child has been known. */
  readonly #earliestSince = new Map<string, number>();
  readonly #habits = new Map<string, Habit>();

  constructor(manifest: EvmManifest) {
    this.#manifest = manifest;
    this.sources = new Sources(manifest);
    this.updateEnd();
  }

  /** A template's first child could still move the end. */
  get mayEndLater(): boolean {
    return this.#manifest.templates.some(({ endBlock = NEVER }) => endBlock > this.end);
  }

  /** Called between the steps of a stream, so that the end stays the same throughout each. */
  updateEnd(): void {
    const { dataSources, templates } = this.#manifest;
    const inUse = templates.filter(({ name }) => this.sources.childrenOf(name).earliest < NEVER);
    this.end = [...dataSources, ...inUse].reduce((end, source) => Math.max(end, source.endBlock ?? NEVER), -1);
  }

  get version(): number {
    return this.#watches.length;
  }

  get hasTemplates(): boolean {
    return this.#manifest.templates.length > 0;
  }

  /** A template's first child adds every block of the segments that are already cut, so those must be short. */
  get longestSegment(): number {
    const isDormant = (template: EvmTemplate): boolean =>
      blockNeeds(template, 0).length > 0 && this.sources.childrenOf(template.name).earliest === NEVER;
    return this.#manifest.templates.some(isDormant) ? SEGMENT_BEFORE_FIRST_CHILD : NEVER;
  }

  get habits(): Habit[] {
    return [...this.#habits.values()];
  }

  watch(watch: Watch): void {
    const { earliest } = this.sources.childrenOf(watch.template);
    if (!this.sources.watch(watch)) return;
    this.#watches.push(watch);
    if (watch.from < earliest) this.#earliestSince.set(watch.template, this.version);
  }

  setHabit(habit: Habit, on: boolean): void {
    const key = `${habit.handlerKey} ${habit.kind}`;
    if (on) this.#habits.set(key, habit);
    else this.#habits.delete(key);
  }

  /** The run of heights that begins at `from`, in which either nothing is ever asked for or no block is bypassed. */
  spanAt(from: number): { to: number; idle: boolean } {
    const { bypassBlocks, dataSources, templates } = this.#manifest;
    const bypass = bypassBlocks.find(([, last]) => last >= from);
    if (bypass && bypass[0] <= from) return { to: Math.min(bypass[1], this.end), idle: true };
    const limit = Math.min(this.end, (bypass?.[0] ?? NEVER) - 1);

    const firstStart = firstHeight(this.#manifest);
    const lives = [...dataSources, ...templates]
      .map((source) => ["startBlock" in source ? source.startBlock : firstStart, source.endBlock ?? NEVER])
      .filter(([, last]) => last >= from)
      .sort(([a], [b]) => a - b);
    const nextStart = lives[0]?.[0] ?? NEVER;
    if (nextStart > from) return { to: Math.min(limit, nextStart - 1), idle: true };
    let to = from;
    for (const [first, last] of lives) if (first <= to + 1) to = Math.max(to, last);
    return { to: Math.min(limit, to), idle: false };
  }

  /** `from..to` lies within one span. `guessed` are children that are not watched yet. */
  needsOf(from: number, to: number, guessed: readonly Watch[] = []): Needs {
    if (this.spanAt(from).idle) return { version: this.version, logs: [], blocks: [] };
    const active = this.#manifest.dataSources.filter(
      ({ startBlock, endBlock = NEVER }) => startBlock <= to && endBlock >= from,
    );
    const queries = active.flatMap(({ handlers, address }) => queriesOf(handlers, address ? [address] : undefined));
    const dynamic = this.#dynamicNeeds(this.sources, from, to, 0, guessed);
    return {
      version: this.version,
      logs: [...shareRequests(queries).map((query) => ({ query })), ...dynamic.logs],
      blocks: [...active.flatMap((source) => blockNeeds(source, source.startBlock)), ...dynamic.blocks],
    };
  }

  watchesSince(version: number): Watch[] {
    return this.#watches.slice(version);
  }

  /** What `watches` add to a range that was fetched at an earlier version. */
  addedNeeds(watches: readonly Watch[], from: number, to: number, since: number): Needs {
    if (this.spanAt(from).idle) return { version: this.version, logs: [], blocks: [] };
    const added = new Sources(this.#manifest);
    for (const watch of watches) added.watch(watch);
    return this.#dynamicNeeds(added, from, to, since);
  }

  /** Queries that dynamic sources may come to make, which bound the width of a range that has no other. */
  templateQueries(): LogQuery[] {
    return this.#manifest.templates.flatMap(({ handlers }) => shareRequests(queriesOf(handlers, undefined)));
  }

  #dynamicNeeds(watched: Sources, from: number, to: number, since: number, guessed: readonly Watch[] = []): Needs {
    const needs: Needs = { version: this.version, logs: [], blocks: [] };
    for (const template of this.#manifest.templates) {
      const { name, handlers, endBlock = NEVER } = template;
      if (endBlock < from) continue;
      const { earliest } = this.sources.childrenOf(name);
      if (earliest <= to && (this.#earliestSince.get(name) ?? 0) > since) {
        needs.blocks.push(...blockNeeds(template, earliest));
      }
      const { starts: known, everyContract } = watched.childrenOf(name);
      const coming = guessed.flatMap((guess): [string, number][] =>
        guess.template === name && guess.address ? [[guess.address, guess.from]] : [],
      );
      const starts = coming.length > 0 ? new Map([...known, ...coming]) : known;
      const addresses: string[] = [];
      for (const [address, start] of starts) if (start <= to) addresses.push(address);
      if (addresses.length === 0 && everyContract > to) continue;
      const queries = shareRequests(queriesOf(handlers, everyContract <= to ? undefined : addresses));
      needs.logs.push(...queries.map((query) => ({ query, template: name, starts })));
    }
    return needs;
  }
}
