// Decides when a backfill drops the schema's indexes, and builds them again: all when it ends or slows down, and before
// that each one that a commit or a handler's lookup needs.

import { setTimeout as sleep } from "node:timers/promises";
import { ChainloomError, codedMessageOf, codeOf, messageOf } from "../common/errors.js";
import { log } from "../common/log.js";
import type { Batch } from "../database/batch.js";
import { DEADLOCK } from "../database/bookkeeping.js";
import { entityNamed } from "../database/columns.js";
import { schemaChanged } from "../database/commit-log.js";
import {
  allIndexes,
  buildIndexesAfter,
  dropIndexes,
  type IndexState,
  lookupIndexes,
  missingIndexes,
  readIndexState,
  readUnbuiltIndexes,
  tryToBuildIndex,
} from "../database/deferred-indexes.js";
import type { RowQuery } from "../database/read-rows.js";
import type { TableIndex } from "../database/setup/ddl.js";
import type { Connection, Layout } from "../database/types.js";
import { firstHeight } from "../project/manifest.js";
import type { IndexerOptions } from "./types.js";

/** A commit of so many rows shows a backfill that indexes would slow down. */
const MIN_BULK_ROWS = 1000;
/** Tables that grow by less in this time leave PostgreSQL idle, so their indexes cost the backfill nothing. */
const MIN_GROWTH_BYTES = 16 * 2 ** 20;
const GROWTH_WINDOW_MS = 30_000;
const TURN_POLL_MS = 100;
const RETRY_MS = 60_000;
const BUILD_FAILED = "index-build-failed";

export interface BuilderParts {
  reader: Connection;
  writer: Connection;
  /** Opens a connection for as long as a build lasts. */
  connect(): Promise<Connection>;
  signal: AbortSignal;
}

export class IndexBuilder {
  /** How many indexes were missing when that was last looked at. */
  unbuilt = 0;
  /** The chains cannot go on, or end, until a build is done. */
  isAwaited = false;
  readonly #options: IndexerOptions;
  readonly #layout: Layout;
  readonly #parts: BuilderParts;
  /** Each `Entity.field` that the database was searched by, with its indexes. */
  readonly #lookedUp = new Map<string, TableIndex[]>();
  #mayDefer = true;
  #window: { at: number; bytes: number } | undefined;
  #isSlow = false;
  #retryAt = 0;

  constructor(options: IndexerOptions, parts: BuilderParts) {
    this.#options = options;
    this.#layout = options.layout;
    this.#parts = parts;
  }

  /** Runs the batch's commit, and runs it again after building the indexes that it cannot do without. */
  async around<Result>(batch: Batch, commit: () => Promise<Result>): Promise<Result> {
    await this.#deferFor(batch);
    for (;;) {
      try {
        if (!(await this.#isLast(batch))) return await commit();
        const connections = { writer: this.#parts.writer, builder: await this.#parts.connect() };
        return await buildIndexesAfter(connections, this.#layout, commit);
      } catch (error) {
        const needed = missingIndexes(error);
        if (!needed) throw error;
        await this.#awaited(this.#build(needed, false));
      }
    }
  }

  /** Whether indexes are missing, and with this batch every chain of the schema is at the end of its sources. */
  async #isLast({ advances }: Batch): Promise<boolean> {
    const { writer } = this.#parts;
    const isAtEnd = (chainId: string, height: number): boolean =>
      this.#options.chains.some(
        ({ manifest }) =>
          manifest.chainId === chainId &&
          manifest.dataSources.every(({ endBlock }) => endBlock !== undefined && endBlock <= height),
      );
    const ending = advances.filter(({ chainId, after }) => isAtEnd(chainId, after.height));
    if (this.unbuilt === 0 || ending.length === 0 || writer.embedded) return false;
    const { heights } = await readIndexState(writer, this.#layout);
    for (const { chainId, after } of ending) heights[chainId] = after.height;
    return Object.entries(heights).every(([chainId, height]) => isAtEnd(chainId, height));
  }

  /** Drops the indexes if the batch is a large one, with most of the backfill still to come. */
  async #deferFor({ live, advances, changes }: Batch): Promise<void> {
    if (!this.#mayDefer || live) return;
    const { chains, minBulkRows = MIN_BULK_ROWS } = this.#options;
    const rows = Object.values(changes).reduce((sum, { flags }) => sum + flags.length, 0);
    const isEarly = chains.some(({ manifest, sync }) => {
      const height = advances.find(({ chainId }) => chainId === manifest.chainId)?.after.height;
      return height !== undefined && (sync.status().target ?? 0) - height > height - firstHeight(manifest);
    });
    if (rows < minBulkRows || !isEarly) return;
    const indexes = allIndexes(this.#layout).filter((index) => index.deferrable && !this.#isLookedUpBy(index));
    const outcome = indexes.length > 0 ? await dropIndexes(this.#parts.writer, this.#layout, indexes) : "kept";
    this.#mayDefer = outcome === "busy";
    if (outcome !== "dropped") return;
    [this.unbuilt, this.#window, this.#isSlow] = [indexes.length, undefined, false];
    log.info(
      `To speed the backfill up, ${indexes.length} indexes will be built at its end. Until then queries are slower.`,
    );
  }

  /** The store is about to search the database. It does not wait for the index, which could time a handler out. */
  noteLookup({ entity: name, filters, bounds = [], order }: RowQuery): void {
    const entity = entityNamed(this.#layout.model, name);
    for (const { field } of [...filters, ...bounds, ...(order ? [order] : [])]) {
      const fieldName = entity.fields[field].name;
      if (field === 0 || this.#lookedUp.has(`${name}.${fieldName}`)) continue;
      this.#lookedUp.set(`${name}.${fieldName}`, lookupIndexes(this.#layout, entity, [fieldName], "current"));
    }
  }

  /** Builds what is due, beside the commits. A failure is logged, and the build is tried again later. */
  async keepUp(): Promise<void> {
    if (this.isAwaited || Date.now() < this.#retryAt) return;
    try {
      await this.#buildDue(false);
    } catch (error) {
      if (codeOf(error) !== BUILD_FAILED) throw error;
      log.warn(`${codedMessageOf(error)} It will be tried again in a minute.`);
      this.#retryAt = Date.now() + RETRY_MS;
    }
  }

  /** This node's chains have ended. While others are backfilling, the last to end builds the indexes. */
  finish(): Promise<void> {
    return this.#awaited(this.#buildDue(true));
  }

  #awaited(work: Promise<void>): Promise<void> {
    this.isAwaited = true;
    return work.finally(() => {
      this.isAwaited = false;
    });
  }

  #isLookedUpBy({ name }: TableIndex): boolean {
    return [...this.#lookedUp.values()].some((indexes) => indexes.some((index) => index.name === name));
  }

  async #buildDue(hasEnded: boolean): Promise<void> {
    const unbuilt = await readUnbuiltIndexes(this.#parts.reader, this.#layout);
    this.unbuilt = unbuilt.length;
    if (unbuilt.length === 0) return;
    const state = await readIndexState(this.#parts.reader, this.#layout);
    const othersCommit = state.atHead + state.backfilling > 0;
    // No chain commits any more, so `finish` is about to build the indexes, faster than a concurrent build would.
    if (!othersCommit && !hasEnded) return;
    const isOver = state.atHead > 0 || state.backfilling === 0 || this.#hasSlowedDown(state);
    if (!isOver)
      return this.#build(
        unbuilt.filter((index) => this.#isLookedUpBy(index)),
        true,
      );
    const startedAt = performance.now();
    log.info(`Building ${unbuilt.length} indexes.`);
    await this.#build(unbuilt, othersCommit);
    log.info(`Every index is built, after ${((performance.now() - startedAt) / 1000).toFixed(1)} s.`);
  }

  #hasSlowedDown({ bytes }: IndexState): boolean {
    this.#window ??= { at: Date.now(), bytes };
    if (Date.now() - this.#window.at >= GROWTH_WINDOW_MS) {
      this.#isSlow = bytes - this.#window.bytes < MIN_GROWTH_BYTES;
      this.#window = { at: Date.now(), bytes };
    }
    return this.#isSlow;
  }

  async #build(indexes: TableIndex[], concurrently: boolean): Promise<void> {
    if (indexes.length === 0) return;
    const connection = await this.#parts.connect();
    try {
      for (const index of indexes) {
        while (!(await this.#tryToBuild(connection, index, concurrently)))
          await sleep(TURN_POLL_MS, undefined, { signal: this.#parts.signal });
        this.unbuilt = (await readUnbuiltIndexes(connection, this.#layout)).length;
      }
    } finally {
      await connection.close();
    }
  }

  async #tryToBuild(connection: Connection, index: TableIndex, concurrently: boolean): Promise<boolean> {
    this.#parts.signal.throwIfAborted();
    if ((await readIndexState(connection, this.#layout)).revision !== this.#layout.revision)
      throw schemaChanged(this.#layout);
    try {
      return await tryToBuildIndex(connection, this.#layout, index, concurrently);
    } catch (error) {
      if (error instanceof ChainloomError) throw error;
      if (codeOf(error) === DEADLOCK) return false;
      const message = `An index of "${index.table}" could not be built: ${messageOf(error)}. Every indexed block is intact.`;
      throw new ChainloomError(BUILD_FAILED, message);
    }
  }
}
