import { createHash } from "node:crypto";
import pLimit from "p-limit";
import type { BlockRef, Part } from "../../chain/blocks.js";
import type { Claim } from "../../chain/sync.js";
import { codeOf, messageOf } from "../../common/errors.js";
import type { Logger } from "../../common/log.js";
import { sizeOfBlocks } from "../payload/blocks.js";
import { packPayload, sizeOfParts } from "../payload/payload.js";
import { type FileName, fileKind, hostLabel, randomTag } from "./folder.js";
import type { Runs } from "./runs.js";

/** Every item that `filter` selects in `from..to`. */
export interface FilterRange extends Claim {
  filter: unknown;
}

/** The kind of the files that hold a `FilterRange`. Other kinds are named after their parts. */
export const RANGE_KIND = "range";

const GATHER_MS = 20;
/** Small files are written at once up to this many, and then once a minute, so the head does not leave one a block. */
const SMALL_FILES = 500;
const SMALL_FILE_MS = 60_000;
const LARGE_BYTES = 256 * 1024;
/** A disk that cannot keep up is given no more. */
const MAX_WAITING_BYTES = 64 * 1024 * 1024;
const RETRY_MS = 60_000;
/** More would not fit in a file's name. */
const MAX_HOSTS = 3;

function tagOf(filter: unknown): string {
  return createHash("sha256").update(JSON.stringify(filter)).digest("hex").slice(0, 32);
}

function* rangeFiles(ranges: FilterRange[]): Generator<[FileName, Buffer]> {
  const joined: (FilterRange & { tag: string })[] = [];
  const newest = new Map<string, FilterRange>();
  for (const range of ranges.sort((a, b) => a.from - b.from)) {
    const tag = tagOf(range.filter);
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
  for (const { filter, from, to, blocks, tag, endpoints } of joined) {
    const hosts = [...new Set(endpoints.map(hostLabel))];
    if (hosts.length > MAX_HOSTS) continue;
    yield [{ kind: RANGE_KIND, from, to, tag, hosts }, packPayload({ meta: filter, blocks, parts: [] })];
  }
}

function* partFiles(all: Part[]): Generator<[FileName, Buffer]> {
  for (const kind of new Set(all.map((part) => part.kind))) {
    const parts = all.filter((part) => part.kind === kind).sort((a, b) => a.height - b.height);
    const name = {
      kind: fileKind(kind),
      from: parts[0].height,
      to: parts[parts.length - 1].height,
      tag: randomTag(),
      hosts: [],
    };
    yield [name, packPayload({ meta: null, blocks: [], parts })];
  }
}

/** Gathers what is to be cached and writes it in the background. A failure costs the cached data, nothing else. */
export class WriteBuffer {
  readonly #runs: Runs;
  readonly #logger: Logger;
  #ranges: FilterRange[] = [];
  #parts: Part[] = [];
  #final: BlockRef | undefined;
  #gatheredBytes = 0;
  #writingBytes = 0;
  #smallFilesLeft = SMALL_FILES;
  #failedAt: number | undefined;
  #timer: NodeJS.Timeout | undefined;
  #dueSoon = false;
  readonly #queue = pLimit(1);

  constructor(runs: Runs, logger: Logger) {
    this.#runs = runs;
    this.#logger = logger;
  }

  add(ranges: FilterRange[], parts: Part[], final: BlockRef): void {
    const resting = this.#failedAt !== undefined && Date.now() - this.#failedAt < RETRY_MS;
    if (resting || this.#writingBytes > MAX_WAITING_BYTES || ranges.length + parts.length === 0) return;
    this.#ranges.push(...ranges);
    for (const part of parts) this.#parts.push(part);
    this.#final = final;
    this.#gatheredBytes += ranges.reduce((sum, range) => sum + sizeOfBlocks(range.blocks), sizeOfParts(parts));
    if (this.#dueSoon) return;
    this.#dueSoon = this.#gatheredBytes >= LARGE_BYTES || this.#smallFilesLeft-- > 0;
    if (this.#timer && !this.#dueSoon) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => void this.flush(), this.#dueSoon ? GATHER_MS : SMALL_FILE_MS).unref();
  }

  /** Never rejects. */
  flush(): Promise<void> {
    clearTimeout(this.#timer);
    this.#dueSoon = false;
    const [ranges, parts, bytes, final] = [this.#ranges, this.#parts, this.#gatheredBytes, this.#final];
    [this.#ranges, this.#parts, this.#gatheredBytes, this.#timer] = [[], [], 0, undefined];
    if (!final) return Promise.resolve();
    this.#writingBytes += bytes;
    return this.#queue(async () => {
      try {
        for (const file of rangeFiles(ranges)) await this.#write(file, final);
        for (const file of partFiles(parts)) await this.#write(file, final);
      } catch (error) {
        this.#fail(error);
      }
      this.#writingBytes -= bytes;
    });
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
