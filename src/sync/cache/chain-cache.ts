import { LRUCache } from "lru-cache";
import { messageOf } from "../../common/errors.js";
import type { Logger } from "../../common/log.js";
import type { LogQuery } from "../logs/types.js";
import { blocksWithin } from "../payload/log-blocks.js";
import type { LogBlock } from "../payload/log-codec.js";
import { type Part, type PartKind, readPayload } from "../payload/payload.js";
import { subtract } from "../plan/queries.js";
import type { BlockRef } from "../types.js";
import type { HeightRange } from "../verify/types.js";
import { type FileName, hostLabel } from "./folder.js";
import { type CacheFile, type CacheSettings, Runs } from "./runs.js";
import { type LogRange, RANGE_KIND, WriteBuffer } from "./write-buffer.js";

/** What the cache has of a query for `from..to`, and the queries that ask for the rest of those heights. */
export interface CachedLogs {
  to: number;
  ranges: Omit<LogRange, "endpoints">[];
  missing: LogQuery[];
}

export type PartFinder = (height: number, id: string) => Part | undefined;

interface OpenFile {
  query: LogQuery | null;
  blocks: LogBlock[];
  parts: Map<string, Part>;
  bytes: number;
}

const REMEMBERED_ADDRESSES = 100_000;
const OPEN_BYTES = 12 * 1024 * 1024;
/** Past this, asking for the rest of a query in pieces costs more than asking for all of it. */
const MOST_PIECES = 4;

/** Final chain data on disk. */
export class ChainCache {
  readonly #runs: Runs;
  readonly #buffer: WriteBuffer;
  readonly #finalBlock: () => BlockRef | undefined;
  /** The query of the range files with each tag. */
  readonly #queries = new LRUCache<string, LogQuery>({
    maxSize: REMEMBERED_ADDRESSES,
    sizeCalculation: (query) => 16 + (query.addresses?.length ?? 0),
  });
  readonly #open = new LRUCache<CacheFile, OpenFile>({ maxSize: OPEN_BYTES, sizeCalculation: (file) => file.bytes });
  readonly #opening = new Map<CacheFile, Promise<OpenFile | undefined>>();
  /** Reads wait for the list of files, and for any that are being removed. */
  #loaded: Promise<void>;

  constructor(settings: CacheSettings, finalBlock: () => BlockRef | undefined, logger: Logger) {
    this.#runs = new Runs(settings);
    this.#buffer = new WriteBuffer(this.#runs, logger);
    this.#finalBlock = finalBlock;
    this.#loaded = this.#runs.load().catch((error) => {
      logger.warn(`The chain-data cache cannot be read (${messageOf(error)}). Indexing goes on without it.`);
    });
  }

  /** Answers for a range that begins at `from` and ends where what the cache has changes, at `upTo` at the latest. */
  async logs(query: LogQuery, from: number, upTo: number): Promise<CachedLogs> {
    await this.#loaded;
    const files = this.#runs.overlapping(RANGE_KIND, from, upTo);
    const found: CachedLogs = { to: upTo, ranges: [], missing: [query] };
    // Those that begin at `from` or before come first, the longest of them in front.
    files.sort((a, b) => Math.max(a.from, from) - Math.max(b.from, from) || b.to - a.to);
    for (const file of files) {
      if (found.missing.length === 0 || file.from > found.to) break;
      const held = this.#queries.get(file.tag) ?? (await this.#read(file))?.query;
      const rest = held ? found.missing.flatMap((piece) => subtract(piece, held)) : found.missing;
      const helps = rest.length !== found.missing.length || rest.some((piece, i) => piece !== found.missing[i]);
      if (!held || !helps || rest.length > MOST_PIECES) continue;
      if (file.from > from) {
        found.to = file.from - 1;
        break;
      }
      const content = await this.#read(file);
      if (!content) continue;
      found.ranges.push({ query: held, from, to: file.to, blocks: blocksWithin(content.blocks, from, upTo) });
      found.missing = rest;
      found.to = Math.min(found.to, file.to);
    }
    return found;
  }

  async parts(kind: PartKind, from: number, to: number): Promise<PartFinder> {
    await this.#loaded;
    const files = await Promise.all(this.#runs.overlapping(kind, from, to).map((file) => this.#read(file)));
    return (height, id) => {
      const key = `${height} ${id}`;
      return files.find((file) => file?.parts.has(key))?.parts.get(key);
    };
  }

  /** Takes only what is final. */
  put(ranges: LogRange[], parts: Part[]): void {
    const final = this.#finalBlock();
    if (!final) return;
    const finalRanges = ranges.filter((range) => range.to <= final.height);
    const finalParts = parts.filter((part) => part.height <= final.height);
    this.#buffer.add(finalRanges, finalParts, final);
  }

  /** Drops the logs that an endpoint gave. Never rejects. */
  purge(endpoint: string): Promise<void> {
    return this.#remove(({ hosts }) => hosts.includes(hostLabel(endpoint)));
  }

  /** Drops the logs of these heights, whoever gave them. */
  purgeRange({ from, to }: HeightRange): Promise<void> {
    return this.#remove((file) => file.kind === RANGE_KIND && file.from <= to && file.to >= from);
  }

  /** The chain has been replaced, so each run must be checked against it again. */
  async distrust(): Promise<void> {
    await this.flush();
    this.#runs.distrust();
    this.#open.clear();
  }

  flush(): Promise<void> {
    return this.#loaded.then(() => this.#buffer.flush());
  }

  #remove(isWrong: (file: FileName) => boolean): Promise<void> {
    this.#loaded = this.flush().then(() => this.#runs.remove(isWrong));
    return this.#loaded;
  }

  async #read(file: CacheFile): Promise<OpenFile | undefined> {
    const open = this.#open.get(file) ?? this.#opening.get(file);
    if (open) return open;
    const opening = this.#load(file).finally(() => this.#opening.delete(file));
    this.#opening.set(file, opening);
    return opening;
  }

  async #load(file: CacheFile): Promise<OpenFile | undefined> {
    const content = await this.#runs.read(file);
    if (!content) return undefined;
    const { meta: query, blocks, parts } = readPayload<LogQuery | null>(content);
    const byKey = new Map(parts.map((part) => [`${part.height} ${part.id}`, part]));
    const open = { query, blocks, parts: byKey, bytes: content.length + 200 * (blocks.length + parts.length) };
    if (query) this.#queries.set(file.tag, query);
    this.#open.set(file, open);
    return open;
  }
}
