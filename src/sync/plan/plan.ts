import type { DataModel } from "../../chain/model.js";
import { type ChainManifest, firstHeight, type Source, sourcesOf, type Template } from "../../project/manifest.js";
import type { Child, PrefetchRule } from "../protocol.js";
import type { BlockNeed, Needs } from "./needs.js";
import { SourceIndex } from "./sources.js";

const NEVER = Number.POSITIVE_INFINITY;
const SEGMENT_BEFORE_FIRST_CHILD = 1000;

/** What the handlers need of the chain: from the manifest, the dynamic sources, and what handlers were seen to read. */
export class Plan {
  readonly model: DataModel;
  readonly sources: SourceIndex;
  /** The last height of any source, and of any template that had children at the last `updateEnd`. */
  end = -1;
  /** The height up to which the handlers last said that they have run. */
  reached = -1;
  readonly #manifest: ChainManifest;
  readonly #children: Child[] = [];
  /** For each template, the version from which its earliest child has been known. */
  readonly #earliestSince = new Map<string, number>();
  readonly #prefetchRules = new Map<string, PrefetchRule>();

  constructor(model: DataModel, manifest: ChainManifest) {
    this.model = model;
    this.#manifest = manifest;
    this.sources = new SourceIndex(model, manifest);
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
    return this.#children.length;
  }

  /** A new child can need items that have not been fetched. */
  get hasKeyedTemplates(): boolean {
    return this.model.keys !== undefined && this.#manifest.templates.length > 0;
  }

  /** A template's first child adds every block of the segments that are already cut, so those must be short. */
  get longestSegment(): number {
    const isDormant = (template: Template): boolean =>
      this.#blockNeeds(template, 0).length > 0 && this.sources.childrenOf(template.name).earliest === NEVER;
    return this.#manifest.templates.some(isDormant) ? SEGMENT_BEFORE_FIRST_CHILD : NEVER;
  }

  get prefetchRules(): PrefetchRule[] {
    return [...this.#prefetchRules.values()];
  }

  addChild(child: Child): void {
    const { earliest } = this.sources.childrenOf(child.template);
    if (!this.sources.add(child)) return;
    this.#children.push(child);
    if (child.from < earliest) this.#earliestSince.set(child.template, this.version);
  }

  /** The kinds of part that handlers are sure or likely to read. */
  get partKinds(): string[] {
    const certain = sourcesOf([this.#manifest]).flatMap((source) => this.#blockNeeds(source, 0));
    return [...new Set([...certain.map(({ part }) => part), ...this.prefetchRules.map(({ kind }) => kind)])];
  }

  setPrefetch(rule: PrefetchRule, on: boolean): void {
    const key = `${rule.handlerKey} ${rule.kind}`;
    if (on) this.#prefetchRules.set(key, rule);
    else this.#prefetchRules.delete(key);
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
  needsOf(from: number, to: number, guessed: readonly Child[] = []): Needs {
    if (this.spanAt(from).idle) return { version: this.version, filters: [], blocks: [] };
    const { dataSources, templates } = this.#manifest;
    const active = dataSources.filter(({ startBlock, endBlock = NEVER }) => startBlock <= to && endBlock >= from);
    const unkeyed = this.model.keys ? [] : templates.filter(({ endBlock = NEVER }) => endBlock >= from);
    const filters = this.#combine([...active, ...unkeyed].flatMap((source) => this.model.filtersOf(source)));
    const dynamic = this.#dynamicNeeds(this.sources, from, to, 0, guessed);
    return {
      version: this.version,
      filters: [...filters.map((filter) => ({ filter })), ...dynamic.filters],
      blocks: [...active.flatMap((source) => this.#blockNeeds(source, source.startBlock)), ...dynamic.blocks],
    };
  }

  childrenSince(version: number): Child[] {
    return this.#children.slice(version);
  }

  /** What `children` add to a range that was fetched at an earlier version. */
  addedNeeds(children: readonly Child[], from: number, to: number, since: number): Needs {
    if (this.spanAt(from).idle) return { version: this.version, filters: [], blocks: [] };
    const added = new SourceIndex(this.model, this.#manifest);
    for (const child of children) added.add(child);
    return this.#dynamicNeeds(added, from, to, since);
  }

  /** Filters that children may come to need, for any key. They bound the width of a range that has no other. */
  templateFilters(): unknown[] {
    return this.#manifest.templates.flatMap((template) => this.#childFilters(template, undefined));
  }

  #combine(filters: unknown[]): unknown[] {
    return this.model.items?.combine(filters) ?? (filters.length > 0 ? [this.model.unite(filters)] : []);
  }

  #childFilters(template: Template, childKeys: string[] | undefined): unknown[] {
    const { keys } = this.model;
    return keys ? this.#combine(this.model.filtersOf(template).map((filter) => keys.withKeys(filter, childKeys))) : [];
  }

  #blockNeeds(source: Source, from: number): BlockNeed[] {
    const { handlers, endBlock = NEVER } = source;
    return handlers.flatMap((handler) => {
      const heights = this.model.heightsOf(handler);
      if (!heights) return [];
      const locator = "startBlock" in source ? this.model.locatorOf?.(handler, source) : undefined;
      return { ...heights, from, to: endBlock, locator };
    });
  }

  #dynamicNeeds(watched: SourceIndex, from: number, to: number, since: number, guessed: readonly Child[] = []): Needs {
    const needs: Needs = { version: this.version, filters: [], blocks: [] };
    for (const template of this.#manifest.templates) {
      const { name, endBlock = NEVER } = template;
      if (endBlock < from) continue;
      const { earliest } = this.sources.childrenOf(name);
      if (earliest <= to && (this.#earliestSince.get(name) ?? 0) > since) {
        needs.blocks.push(...this.#blockNeeds(template, earliest));
      }
      const { starts: known, anyKey } = watched.childrenOf(name);
      const coming = guessed.flatMap((guess): [string, number][] =>
        guess.template === name && guess.key ? [[guess.key, guess.from]] : [],
      );
      const starts = coming.length > 0 ? new Map([...known, ...coming]) : known;
      const keys: string[] = [];
      for (const [key, start] of starts) if (start <= to) keys.push(key);
      if (keys.length === 0 && anyKey > to) continue;
      const filters = this.#childFilters(template, anyKey <= to ? undefined : keys);
      needs.filters.push(...filters.map((filter) => ({ filter, template: name, starts })));
    }
    return needs;
  }
}
