import { LRUCache } from "lru-cache";
import type { BlockRef, HeightRange, PackedBlock, Part } from "../../chain/blocks.js";
import type { DataModel } from "../../chain/model.js";
import { messageOf } from "../../common/errors.js";
import type { Logger } from "../../common/log.js";
import { blocksWithin } from "../payload/blocks.js";
import { readPayload } from "../payload/payload.js";
import { type FileName, fileKind, hostLabel } from "./folder.js";
import { type CacheFile, type CacheSettings, Runs } from "./runs.js";
import { type FilterRange, RANGE_KIND, WriteBuffer } from "./write-buffer.js";

/** What the cache has of a filter for `from..to`, and the filters that ask for the rest of those heights. */
export interface CachedItems {
  to: number;
  ranges: Omit<FilterRange, "endpoints">[];
  missing: unknown[];
}

export type PartFinder = (height: number, id: string) => Part | undefined;

interface OpenFile {
  filter: unknown;
  blocks: PackedBlock[];
  parts: Map<string, Part>;
  bytes: number;
}

const MAX_FILTER_CHARS = 4_500_000;
const OPEN_BYTES = 12 * 1024 * 1024;
/** Past this, asking for the rest of a filter in pieces costs more than asking for all of it. */
const MAX_PIECES = 4;

/** Final chain data on disk. */
export class ChainCache {
  readonly #model: DataModel;
  readonly #runs: Runs;
  readonly #buffer: WriteBuffer;
  readonly #finalBlock: () => BlockRef | undefined;
  /** The filter of the range files with each tag. */
  readonly #filters = new LRUCache<string, { filter: unknown }>({
    maxSize: MAX_FILTER_CHARS,
    sizeCalculation: (held) => 512 + JSON.stringify(held).length,
  });
  readonly #open = new LRUCache<CacheFile, OpenFile>({ maxSize: OPEN_BYTES, sizeCalculation: (file) => file.bytes });
  readonly #opening = new Map<CacheFile, Promise<OpenFile | undefined>>();
  /** Reads wait for the list of files, and for any that are being removed. */
  #loaded: Promise<void>;

  constructor(model: DataModel, settings: CacheSettings, finalBlock: () => BlockRef | undefined, logger: Logger) {
    this.#model = model;
    this.#runs = new Runs(settings);
    this.#buffer = new WriteBuffer(this.#runs, logger);
    this.#finalBlock = finalBlock;
    this.#loaded = this.#runs.load().catch((error) => {
      logger.warn(`The chain-data cache cannot be read (${messageOf(error)}). Indexing goes on without it.`);
    });
  }

  /** Answers for a range that begins at `from` and ends where what the cache has changes, at `upTo` at the latest. */
  async range(filter: unknown, from: number, upTo: number): Promise<CachedItems> {
    await this.#loaded;
    const files = this.#runs.overlapping(RANGE_KIND, from, upTo);
    const found: CachedItems = { to: upTo, ranges: [], missing: [filter] };
    // Those that begin at `from` or before come first, the longest of them in front.
    files.sort((a, b) => Math.max(a.from, from) - Math.max(b.from, from) || b.to - a.to);
    for (const file of files) {
      if (found.missing.length === 0 || file.from > found.to) break;
      const held = (this.#filters.get(file.tag) ?? (await this.#read(file)))?.filter;
      const rest = held ? found.missing.flatMap((piece) => this.#model.subtract(piece, held)) : found.missing;
      const helps = rest.length !== found.missing.length || rest.some((piece, i) => piece !== found.missing[i]);
      if (!held || !helps || rest.length > MAX_PIECES) continue;
      if (file.from > from) {
        found.to = file.from - 1;
        break;
      }
      const content = await this.#read(file);
      if (!content) continue;
      found.ranges.push({ filter: held, from, to: file.to, blocks: blocksWithin(content.blocks, from, upTo) });
      found.missing = rest;
      found.to = Math.min(found.to, file.to);
    }
    return found;
  }

  async parts(kind: string, from: number, to: number): Promise<PartFinder> {
    await this.#loaded;
    const files = await Promise.all(this.#runs.overlapping(fileKind(kind), from, to).map((file) => this.#read(file)));
    return (height, id) => {
      const key = `${height} ${id}`;
      return files.find((file) => file?.parts.has(key))?.parts.get(key);
    };
  }

  /** Takes only what is final. */
  put(ranges: FilterRange[], parts: Part[]): void {
    const final = this.#finalBlock();
    if (!final) return;
    const finalRanges = ranges.filter((range) => range.to <= final.height);
    const finalParts = parts.filter((part) => part.height <= final.height);
    this.#buffer.add(finalRanges, finalParts, final);
  }

  /** Drops the ranges that an endpoint gave. Never rejects. */
  purge(endpoint: string): Promise<void> {
    return this.#remove(({ hosts }) => hosts.includes(hostLabel(endpoint)));
  }

  /** Drops the ranges of these heights, whoever gave them. */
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
    const { meta: filter, blocks, parts } = readPayload<unknown>(content);
    const byKey = new Map(parts.map((part) => [`${part.height} ${part.id}`, part]));
    const open = { filter, blocks, parts: byKey, bytes: content.length + 200 * (blocks.length + parts.length) };
    if (filter) this.#filters.set(file.tag, { filter });
    this.#open.set(file, open);
    return open;
  }
}
