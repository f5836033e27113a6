import { createHash } from "node:crypto";
import { codeOf, messageOf } from "../../common/errors.js";
import type { Logger } from "../../common/log.js";
import type { LogQuery } from "../logs/types.js";
import { type LogBlock, sizeOfBlocks } from "../payload/log-codec.js";
import { type Part, packPayload, sizeOfParts } from "../payload/payload.js";
import type { BlockRef } from "../types.js";
import { type FileName, hostLabel, randomTag } from "./folder.js";
import type { Runs } from "./runs.js";

/** Every log that `query` selects in `from..to`. */
export interface LogRange {
  query: LogQuery;
  from: number;
  to: number;
  blocks: LogBlock[];
  /** The endpoints whose word it is. None if it was checked block by block. */
  endpoints: string[];
}

/** The kind of the files that hold a `LogRange`. Other kinds are named after their parts. */
export const RANGE_KIND = "range";

const GATHER_MILLIS = 20;
/** Small files are written at once up to this many, and then once a minute, so the head does not leave one a block. */
const SMALL_FILES = 500;
const SMALL_FILE_MILLIS = 60_000;
const LARGE_BYTES = 256 * 1024;
/** A disk that cannot keep up is given no more. */
const MOST_WAITING_BYTES = 64 * 1024 * 1024;
const RETRY_MILLIS = 60_000;
/** More would not fit in a file's name. */
const MAX_HOSTS = 3;

function tagOf(query: LogQuery): string {
  return createHash("sha256").update(JSON.stringify(query)).digest("hex").slice(0, 32);
}

function* rangeFiles(ranges: LogRange[]): Generator<[FileName, Buffer]> {
  const joined: (LogRange & { tag: string })[] = [];
  const newest = new Map<string, LogRange>();
  for (const range of ranges.sort((a, b) => a.from - b.from)) {
    const tag = tagOf(range.query);
    const before = newest.get(tag);
    const isSameSource = String(before?.endpoints) === String(range.endpoints);
    if (before && isSameSource && before.to + 1 === range.from && sizeOfBlocks(before.blocks) < LARGE_BYTES) {
      before.to = range.to;
      before.blocks = before.blocks.concat(range.blocks);
    } else {
      joined.push({ ...range, tag });
      newest.set(tag, joined[joined.length - 1]);
    }
  }
  for (const { query, from, to, blocks, tag, endpoints } of joined) {
    const hosts = [...new Set(endpoints.map(hostLabel))];
    if (hosts.length > MAX_HOSTS) continue;
    yield [{ kind: RANGE_KIND, from, to, tag, hosts }, packPayload({ meta: query, blocks, parts: [] })];
  }
}

function* partFiles(all: Part[]): Generator<[FileName, Buffer]> {
  for (const kind of new Set(all.map((part) => part.kind))) {
    const parts = all.filter((part) => part.kind === kind).sort((a, b) => a.height - b.height);
    const name = { kind, from: parts[0].height, to: parts[parts.length - 1].height, tag: randomTag(), hosts: [] };
    yield [name, packPayload({ meta: null, blocks: [], parts })];
  }
}

/** Gathers what is to be cached and writes it in the background. A failure costs the cached data, nothing else. */
export class WriteBuffer {
  readonly #runs: Runs;
  readonly #logger: Logger;
  #ranges: LogRange[] = [];
  #parts: Part[] = [];
  #final: BlockRef | undefined;
  #gatheredBytes = 0;
  #writingBytes = 0;
  #smallFilesLeft = SMALL_FILES;
  #failedAt: number | undefined;
  #timer: NodeJS.Timeout | undefined;
  #dueSoon = false;
  #writing: Promise<void> = Promise.resolve();

  constructor(runs: Runs, logger: Logger) {
    this.#runs = runs;
    this.#logger = logger;
  }

  add(ranges: LogRange[], parts: Part[], final: BlockRef): void {
    const resting = this.#failedAt !== undefined && Date.now() - this.#failedAt < RETRY_MILLIS;
    if (resting || this.#writingBytes > MOST_WAITING_BYTES || ranges.length + parts.length === 0) return;
    this.#ranges.push(...ranges);
    for (const part of parts) this.#parts.push(part);
    this.#final = final;
    this.#gatheredBytes += ranges.reduce((sum, range) => sum + sizeOfBlocks(range.blocks), sizeOfParts(parts));
    if (this.#dueSoon) return;
    this.#dueSoon = this.#gatheredBytes >= LARGE_BYTES || this.#smallFilesLeft-- > 0;
    if (this.#timer && !this.#dueSoon) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => void this.flush(), this.#dueSoon ? GATHER_MILLIS : SMALL_FILE_MILLIS).unref();
  }

  /** Never rejects. */
  flush(): Promise<void> {
    clearTimeout(this.#timer);
    this.#dueSoon = false;
    const [ranges, parts, bytes, final] = [this.#ranges, this.#parts, this.#gatheredBytes, this.#final];
    [this.#ranges, this.#parts, this.#gatheredBytes, this.#timer] = [[], [], 0, undefined];
    if (!final) return this.#writing;
    this.#writingBytes += bytes;
    this.#writing = this.#writing.then(async () => {
      try {
        for (const file of rangeFiles(ranges)) await this.#write(file, final);
        for (const file of partFiles(parts)) await this.#write(file, final);
      } catch (error) {
        this.#fail(error);
      }
      this.#writingBytes -= bytes;
    });
    return this.#writing;
  }

  async #write([name, content]: [FileName, Buffer], final: BlockRef): Promise<void> {
    try {
      await this.#runs.write(name, content, final);
    } catch (error) {
      if (codeOf(error) !== "ENOENT") throw error;
      await this.#runs.write(name, content, final);
    }
  }

  #fail(error: unknown): void {
    if (this.#failedAt === undefined && codeOf(error) !== "ABORT_ERR") {
      this.#logger.warn(
        `Chain data cannot be cached (${messageOf(error)}). Indexing goes on. ` +
          "To cache it, make room or choose a writable folder with --cache-dir.",
      );
    }
    this.#failedAt = Date.now();
  }
}
