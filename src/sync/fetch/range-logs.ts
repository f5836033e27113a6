import type { ChainCache } from "../cache/chain-cache.js";
import type { LogRange } from "../cache/write-buffer.js";
import type { LogClaim } from "../logs/evidence.js";
import { keysOf } from "../logs/query.js";
import type { LogFetcher, LogQuery } from "../logs/types.js";
import { blocksWithin, countLogs, keepLogs, mergeBlocks } from "../payload/log-blocks.js";
import type { LogBlock } from "../payload/log-codec.js";
import { type LogNeed, withoutUnborn } from "../plan/plan.js";
import { includes, selectorOf } from "../plan/queries.js";
import type { Sources } from "../plan/sources.js";
import type { Auditor } from "../verify/auditor.js";
import type { Breadth } from "./breadth.js";
import type { LogTimes } from "./log-times.js";
import type { CacheCounts } from "./part-store.js";
import type { Piece, ReadAhead } from "./read-ahead.js";

/** The logs of several needs, up to height `to`. */
export interface FetchedLogs {
  to: number;
  blocks: LogBlock[];
  /** The templates whose logs came from every contract. */
  wide: string[];
  /** Guessed children whose logs it lacks. */
  skipped: Set<string | undefined>;
}

export interface RangeOptions {
  /** The heights cannot be reorganised, so the cache takes part. */
  final: boolean;
  signal: AbortSignal;
  /** The ranges up to `limit` will be asked for too. */
  ahead?: { reads: ReadAhead; limit: number };
  /** The heights are being read a second time. What endpoints answer is added to this list. */
  repeated?: LogRange[];
}

interface Parts {
  sources: Sources;
  fetcher: LogFetcher;
  auditor: Auditor<LogQuery, LogBlock>;
  times: LogTimes;
  breadth: Breadth;
  cache: ChainCache | undefined;
  counts: CacheCounts;
}

/** For one segment. */
export const ENOUGH_LOGS = 10_000;

/** Logs by range, from the cache where it has them. Only for heights that every replica has. */
export class RangeLogs {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  advice(needs: readonly LogNeed[]): { width: number; inFlight: number } {
    const all = needs.map((need) => this.#parts.fetcher.advice(this.#toAsk(need, need.query)));
    return {
      width: Math.min(...all.map((advice) => advice.width)),
      inFlight: Math.min(...all.map((advice) => advice.inFlight)),
    };
  }

  /** Answers for as much of `from..upTo` as makes a segment. */
  async readSome(needs: readonly LogNeed[], from: number, upTo: number, options: RangeOptions): Promise<FetchedLogs> {
    const pieces: Piece[] = [];
    let to = upTo;
    // The first need sets the range, so that the others ask for nothing that would be thrown away.
    for (const need of needs) {
      const piece = await this.#readUntil(need, from, to, pieces.length === 0 ? 0 : ENOUGH_LOGS, options);
      pieces.push(piece);
      to = piece.to;
    }
    return joinPieces(needs, pieces, from, to);
  }

  /** The needs side by side. It stops short of `upTo` where one of them has brought `enough` logs. */
  async readTogether(
    needs: readonly LogNeed[],
    { from, upTo, enough }: { from: number; upTo: number; enough: number },
    options: RangeOptions,
  ): Promise<FetchedLogs> {
    const pieces = await Promise.all(needs.map((need) => this.#readUntil(need, from, upTo, enough, options)));
    return joinPieces(needs, pieces, from, Math.min(upTo, ...pieces.map((piece) => piece.to)));
  }

  /** How far from `from` on the cache has all of these needs. */
  async cachedThrough(needs: readonly LogNeed[], from: number, upTo: number): Promise<number> {
    let to = upTo;
    for (const need of needs) {
      const cached = await this.#parts.cache?.logs(need.query, from, to);
      if (!cached || cached.missing.some((piece) => withoutUnborn(piece, need, cached.to).length > 0)) return from - 1;
      to = cached.to;
    }
    return to;
  }

  async #readUntil(need: LogNeed, from: number, upTo: number, enough: number, options: RangeOptions): Promise<Piece> {
    const all: Piece = { to: from - 1, blocks: [], wide: true, skipped: [] };
    let logs = 0;
    do {
      const piece = await this.#readNext(need, all.to + 1, upTo, options);
      all.to = piece.to;
      all.blocks = all.blocks.concat(piece.blocks);
      all.wide &&= piece.wide;
      all.skipped = all.skipped.concat(piece.skipped);
      logs += countLogs(piece.blocks);
    } while (all.to < upTo && logs < enough);
    return all;
  }

  #readNext(need: LogNeed, from: number, upTo: number, options: RangeOptions): Promise<Piece> {
    const { ahead } = options;
    const readUpTo = (height: number): Promise<Piece> => this.#readOnce(need, from, height, options);
    // A template's query changes with each child.
    if (!ahead || need.template) return readUpTo(upTo);
    const reach = (): number => Math.min(ahead.limit, from + this.advice([need]).width - 1);
    return ahead.reads.read(need.query, { from, upTo, reach }, readUpTo);
  }

  async #readOnce(need: LogNeed, from: number, upTo: number, options: RangeOptions): Promise<Piece> {
    const { counts, breadth, fetcher } = this.#parts;
    const { query, template } = need;
    const cache = options.final ? this.#parts.cache : undefined;
    const cached = (await cache?.logs(query, from, upTo)) ?? { to: upTo, ranges: [], missing: [query] };
    const lacked = cached.missing.flatMap((piece) => withoutUnborn(piece, need, cached.to));
    // Wrong guesses differ from run to run, and must not cost a call where the cache has all else.
    const skips = cache !== undefined && lacked.every((piece) => this.#namesOnlyGuesses(need, piece));
    const skipped = skips ? lacked.flatMap((piece) => piece.addresses ?? []) : [];
    const missing = skips ? [] : lacked;
    if (cache) counts[missing.length > 0 ? "misses" : "hits"]++;

    const goesWide = missing.length > 0 && breadth.goesWide(need);
    const asked = goesWide ? [this.#toAsk(need, query)] : missing;
    const fetched = await Promise.all(asked.map((each) => this.#fetch(each, from, cached.to, options)));
    options.repeated?.push(...fetched);
    cache?.put(fetched, []);
    if (template && goesWide) {
      const named = { addresses: query.addresses?.length ?? 0, width: fetcher.advice(query).width };
      breadth.sample(template, fetched[0], named);
    }

    // The endpoint takes fewer addresses in a call than there are children.
    if (template && fetched.some((range) => range.pieced)) breadth.widen(template, fetched[0].to - from + 1, 1);

    const ranges = [...fetched, ...cached.ranges];
    const to = Math.min(cached.to, ...fetched.map((range) => range.to));
    const anyContract = { topics: query.topics };
    const wide = template !== undefined && ranges.some((range) => includes(range.query, anyContract));
    const wanted = wide ? anyContract : query;
    const lists = ranges.map((range) => {
      const blocks = blocksWithin(range.blocks, from, to);
      return includes(wanted, range.query) ? blocks : keepLogs(blocks, selectorOf(wanted));
    });
    return { to, blocks: mergeBlocks(lists), wide, skipped };
  }

  #namesOnlyGuesses({ template }: LogNeed, { addresses }: LogQuery): boolean {
    if (!template || !addresses) return false;
    const children = this.#parts.sources.childrenOf(template);
    return !addresses.some((address) => children.has(address));
  }

  #toAsk(need: LogNeed, query: LogQuery): LogQuery {
    return this.#parts.breadth.goesWide(need) ? { topics: query.topics } : query;
  }

  async #fetch(query: LogQuery, from: number, to: number, options: RangeOptions): Promise<LogRange & LogClaim> {
    const { auditor, times } = this.#parts;
    const audit = { signal: options.signal, key: keysOf(query)[0], isRepeat: options.repeated !== undefined };
    const claim: LogClaim = await auditor.read(query, { from, to }, audit);
    if (claim.timesDiffer) times.distrust();
    await times.dropIfFalse(claim.blocks);
    return { ...claim, query };
  }
}

function joinPieces(needs: readonly LogNeed[], pieces: readonly Piece[], from: number, to: number): FetchedLogs {
  const templates = new Set(needs.flatMap((need) => need.template ?? []));
  for (const [i, { template }] of needs.entries()) if (template && !pieces[i].wide) templates.delete(template);
  const blocks = mergeBlocks(pieces.map((piece) => blocksWithin(piece.blocks, from, to)));
  return { to, blocks, wide: [...templates], skipped: new Set(pieces.flatMap((piece) => piece.skipped)) };
}
