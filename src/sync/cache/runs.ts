// Each process writes its cache files to a folder of its own, a run. The run's anchor is a final block at or above all
// of its data. A run is used only while the endpoints have that very block, which tells a restarted dev chain from the
// one before.

import { mkdir, rm, utimes } from "node:fs/promises";
import { join } from "node:path";
import type { BlockRef } from "../../chain/blocks.js";
import {
  ANCHOR_FILE,
  chainFolderName,
  diskSize,
  type FileName,
  formatFileName,
  hostLabel,
  listNames,
  listRuns,
  parseFileName,
  randomTag,
  readChecked,
  removeRun,
  trimFolder,
  writeChecked,
} from "./folder.js";

export interface CacheSettings {
  folder: string;
  maxBytes: number;
  chainId: string;
  genesisHash: string;
  /** The names of the endpoints in use. What any other gave is passed over, since it may have been removed for lying. */
  endpoints: string[];
  /** Undefined if the endpoints cannot tell. */
  isCanonical(block: BlockRef): Promise<boolean | undefined>;
}

interface Run {
  path: string;
  trusted?: Promise<boolean>;
}

export interface CacheFile extends FileName {
  run: Run;
}

/** The folder is measured again after this share of the limit has been written, and trimmed to leave that much room. */
const TRIM_SHARE = 0.1;

export class Runs {
  readonly #settings: CacheSettings;
  readonly #chainFolder: string;
  readonly #byKind = new Map<string, Set<CacheFile>>();
  #own: { run: Run; anchor: BlockRef } | undefined;
  #writtenSinceTrim = Number.POSITIVE_INFINITY;

  constructor(settings: CacheSettings) {
    this.#settings = settings;
    this.#chainFolder = join(settings.folder, chainFolderName(settings.chainId, settings.genesisHash));
  }

  async load(): Promise<void> {
    const hosts = this.#settings.endpoints.map(hostLabel);
    for (const path of await listRuns(this.#chainFolder)) {
      const run = { path };
      for (const name of await listNames(path)) {
        const parsed = parseFileName(name);
        if (parsed?.hosts.every((host) => hosts.includes(host))) this.#add({ ...parsed, run });
      }
    }
  }

  overlapping(kind: string, from: number, to: number): CacheFile[] {
    const files: CacheFile[] = [];
    for (const file of this.#byKind.get(kind) ?? []) if (file.from <= to && file.to >= from) files.push(file);
    return files;
  }

  /** Undefined if the file cannot be used, and then it is no longer listed. */
  async read(file: CacheFile): Promise<Buffer | undefined> {
    const { run } = file;
    const name = formatFileName(file);
    run.trusted ??= this.#verify(run).catch(() => false);
    const content = (await run.trusted) ? await readChecked(run.path, name) : undefined;
    const now = new Date();
    if (content) await utimes(join(run.path, name), now, now).catch(() => {});
    else this.#byKind.get(file.kind)?.delete(file);
    return content;
  }

  /** `final` was the final block when the data had come. One call at a time. */
  async write(name: FileName, content: Buffer, final: BlockRef): Promise<void> {
    const { folder, maxBytes } = this.#settings;
    const bytes = diskSize(content.length + 4);
    if (bytes > maxBytes * (1 - TRIM_SHARE)) return;
    try {
      this.#writtenSinceTrim += bytes;
      if (this.#writtenSinceTrim > maxBytes * TRIM_SHARE) {
        await trimFolder(folder, maxBytes * (1 - TRIM_SHARE) - bytes);
        this.#writtenSinceTrim = 0;
      }
      const run = await this.#runFor(name.to, final);
      await writeChecked(run.path, formatFileName(name), content);
      this.#add({ ...name, run });
    } catch (error) {
      // The run may have been cleared away, anchor and all.
      this.#own = undefined;
      throw error;
    }
  }

  async remove(isWrong: (file: FileName) => boolean): Promise<void> {
    const files = [...this.#byKind.values()].flatMap((ofKind) => [...ofKind].filter(isWrong));
    for (const file of files) this.#byKind.get(file.kind)?.delete(file);
    for (const file of files) await rm(join(file.run.path, formatFileName(file)), { force: true }).catch(() => {});
  }

  distrust(): void {
    this.#own = undefined;
    for (const files of this.#byKind.values()) for (const { run } of files) run.trusted = undefined;
  }

  #add(file: CacheFile): void {
    this.#byKind.set(file.kind, (this.#byKind.get(file.kind) ?? new Set()).add(file));
  }

  async #verify(run: Run): Promise<boolean> {
    const anchor = await readChecked(run.path, ANCHOR_FILE);
    const canonical = anchor && (await this.#settings.isCanonical(JSON.parse(anchor.toString())));
    // Without a readable anchor it is damaged, or of an earlier format.
    if (!anchor || canonical === false) await removeRun(run.path);
    return canonical === true;
  }

  async #runFor(height: number, final: BlockRef): Promise<Run> {
    const own = this.#own;
    if (own && own.anchor.height >= height) return own.run;
    const sameChain = own && (await this.#settings.isCanonical(own.anchor));
    const run = sameChain
      ? own.run
      : { path: join(this.#chainFolder, `run-${randomTag()}`), trusted: Promise.resolve(true) };
    const anchor = { height: final.height, hash: final.hash };
    await mkdir(run.path, { recursive: true });
    await writeChecked(run.path, ANCHOR_FILE, Buffer.from(JSON.stringify(anchor)));
    this.#own = { run, anchor };
    return run;
  }
}
