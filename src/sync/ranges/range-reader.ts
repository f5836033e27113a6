import type { DataModel } from "../../chain/model.js";
import type { RangeAdvice } from "../../chain/sync.js";
import type { ChainCache } from "../cache/chain-cache.js";
import type { FilterRange } from "../cache/write-buffer.js";
import type { CacheCounts } from "../parts/part-store.js";
import { blocksWithin, countItems, itemTestOf, keepItems, mergeBlocks } from "../payload/blocks.js";
import { activeBy, type FilterNeed, withAnyKey } from "../plan/needs.js";
import type { SourceIndex } from "../plan/sources.js";
import type { Wildcards } from "../plan/wildcards.js";
import type { RangeSources } from "./range-sources.js";
import type { FilterAnswer, ReadAhead } from "./read-ahead.js";

/** The items of several needs, up to height `to`. */
export interface FetchedItems extends Pick<FilterAnswer, "to" | "blocks"> {
  /** The templates whose items were fetched for any key. */
  wildcard: string[];
  /** Guessed children whose items it lacks. */
  skipped: Set<string | undefined>;
}

export interface RangeOptions {
  /** The heights cannot be reorganised, so the cache and the bulk sources take part. */
  final: boolean;
  signal: AbortSignal;
  /** The ranges up to `limit` will be asked for too. */
  ahead?: { reads: ReadAhead; limit: number };
  /** The heights are being read a second time. What endpoints answer is added to this list. */
  repeated?: FilterRange[];
}

interface RangeReaderParts {
  sources: SourceIndex;
  rangeSources: RangeSources;
  wildcards: Wildcards;
  cache: ChainCache | undefined;
  counts: CacheCounts;
}

/** For one segment. */
export const ENOUGH_ITEMS = 10_000;

/** Items by range, from the cache where it has them. Only for heights that every replica has. */
export class RangeReader {
  readonly #parts: RangeReaderParts;
  readonly #model: DataModel;

  constructor(parts: RangeReaderParts) {
    this.#model = parts.sources.model;
    this.#parts = parts;
  }

  /** `finalFrom` is the range's first height, if the range is final. */
  advise(needs: readonly FilterNeed[], finalFrom?: number): RangeAdvice {
    const all = needs.map((need) => this.#parts.rangeSources.advise(this.#toAsk(need), finalFrom));
    return {
      width: Math.min(...all.map((advice) => advice.width)),
      inFlight: Math.min(...all.map((advice) => advice.inFlight)),
    };
  }

  /** Answers for as much of `from..upTo` as makes a segment. */
  async readSome(
    needs: readonly FilterNeed[],
    from: number,
    upTo: number,
    options: RangeOptions,
  ): Promise<FetchedItems> {
    const answers: FilterAnswer[] = [];
    let to = upTo;
    // The first need sets the range, so that the others ask for nothing that would be thrown away.
    for (const need of needs) {
      const answer = await this.#readUntil(need, from, to, answers.length === 0 ? 0 : ENOUGH_ITEMS, options);
      answers.push(answer);
      to = answer.to;
    }
    return this.#join(needs, answers, from, to);
  }

  /** The needs side by side. It stops short of `upTo` where one of them has brought `enough` items. */
  async readTogether(
    needs: readonly FilterNeed[],
    { from, upTo, enough }: { from: number; upTo: number; enough: number },
    options: RangeOptions,
  ): Promise<FetchedItems> {
    const answers = await Promise.all(needs.map((need) => this.#readUntil(need, from, upTo, enough, options)));
    return this.#join(needs, answers, from, Math.min(upTo, ...answers.map((answer) => answer.to)));
  }

  /** How far from `from` on the cache has all of these needs. */
  async cachedThrough(needs: readonly FilterNeed[], from: number, upTo: number): Promise<number> {
    let to = upTo;
    for (const need of needs) {
      const cached = await this.#parts.cache?.range(need.filter, from, to);
      if (!cached || cached.missing.some((piece) => activeBy(this.#model, piece, need, cached.to).length > 0))
        return from - 1;
      to = cached.to;
    }
    return to;
  }

  async #readUntil(
    need: FilterNeed,
    from: number,
    upTo: number,
    enough: number,
    options: RangeOptions,
  ): Promise<FilterAnswer> {
    const all: FilterAnswer = { to: from - 1, blocks: [], wildcard: true, skipped: [] };
    let items = 0;
    do {
      const answer = await this.#readNext(need, all.to + 1, upTo, options);
      all.to = answer.to;
      all.blocks = all.blocks.concat(answer.blocks);
      all.wildcard &&= answer.wildcard;
      all.skipped = all.skipped.concat(answer.skipped);
      items += countItems(answer.blocks);
    } while (all.to < upTo && items < enough);
    return all;
  }

  #readNext(need: FilterNeed, from: number, upTo: number, options: RangeOptions): Promise<FilterAnswer> {
    const { ahead } = options;
    const readUpTo = (height: number): Promise<FilterAnswer> => this.#readOnce(need, from, height, options);
    // A template's filter changes with each child.
    if (!ahead || need.template) return readUpTo(upTo);
    const reach = (): number => Math.min(ahead.limit, from + this.advise([need], from).width - 1);
    return ahead.reads.read(need.filter, { from, upTo, reach }, readUpTo);
  }

  async #readOnce(need: FilterNeed, from: number, upTo: number, options: RangeOptions): Promise<FilterAnswer> {
    const { counts, wildcards, rangeSources } = this.#parts;
    const model = this.#model;
    const { filter, template } = need;
    const { final, signal, repeated } = options;
    const keysOf = (each: unknown): string[] => model.keys?.ofFilter(each) ?? [];
    const cache = final ? this.#parts.cache : undefined;
    const cached = (await cache?.range(filter, from, upTo)) ?? { to: upTo, ranges: [], missing: [filter] };
    const lacked = cached.missing.flatMap((piece) => activeBy(model, piece, need, cached.to));
    // Wrong guesses differ from run to run, and must not cost a call where the cache has all else.
    const skips = cache !== undefined && lacked.every((piece) => this.#namesOnlyGuesses(need, piece));
    const skipped = skips ? lacked.flatMap(keysOf) : [];
    const missing = skips ? [] : lacked;
    if (cache) counts[missing.length > 0 ? "misses" : "hits"]++;

    const anyKey = withAnyKey(model, filter);
    const usesWildcard = missing.length > 0 && wildcards.isUsedFor(need);
    const request = { from, to: cached.to, final, signal, isRepeat: repeated !== undefined };
    const fetched = await Promise.all(
      (usesWildcard ? [anyKey] : missing).map(async (each) => ({
        ...(await rangeSources.read(each, request)),
        filter: each,
      })),
    );
    repeated?.push(...fetched);
    cache?.put(
      fetched,
      fetched.flatMap(({ blocks }) => blocks.flatMap(({ parts }) => parts ?? [])),
    );
    if (template && usesWildcard) {
      wildcards.sample(template, fetched[0], { keys: keysOf(filter).length, width: rangeSources.advise(filter).width });
    }
    // The endpoint takes fewer keys in a call than there are children.
    if (template && fetched.some((range) => range.pieced)) wildcards.widen(template, fetched[0].to - from + 1, 1);

    const includes = (outer: unknown, inner: unknown): boolean => model.subtract(inner, outer).length === 0;
    const ranges = [...fetched, ...cached.ranges];
    const to = Math.min(cached.to, ...fetched.map((range) => range.to));
    const wildcard = template !== undefined && ranges.some((range) => includes(range.filter, anyKey));
    const wanted = wildcard ? anyKey : filter;
    const lists = ranges.map((range) => {
      const blocks = blocksWithin(range.blocks, from, to);
      return includes(wanted, range.filter) ? blocks : keepItems(model, blocks, itemTestOf(model, [wanted]));
    });
    return { to, blocks: mergeBlocks(model, lists), wildcard, skipped };
  }

  #namesOnlyGuesses({ template }: FilterNeed, filter: unknown): boolean {
    const keys = template && this.#model.keys?.ofFilter(filter);
    if (!keys) return false;
    const children = this.#parts.sources.childrenOf(template);
    return !keys.some((key) => children.has(key));
  }

  #toAsk(need: FilterNeed): unknown {
    return this.#parts.wildcards.isUsedFor(need) ? withAnyKey(this.#model, need.filter) : need.filter;
  }

  #join(needs: readonly FilterNeed[], answers: readonly FilterAnswer[], from: number, to: number): FetchedItems {
    const templates = new Set(needs.flatMap((need) => need.template ?? []));
    for (const [i, { template }] of needs.entries()) if (template && !answers[i].wildcard) templates.delete(template);
    const blocks = mergeBlocks(
      this.#model,
      answers.map((answer) => blocksWithin(answer.blocks, from, to)),
    );
    return { to, blocks, wildcard: [...templates], skipped: new Set(answers.flatMap((answer) => answer.skipped)) };
  }
}
