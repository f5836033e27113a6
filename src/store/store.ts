// Entities as handlers see them, and as the indexer commits them batch by batch.

import { ChainloomError } from "../common/errors.js";
import { type Batch, type BlockVersion, type RemoteChanges, type UniqueWrites, writtenIds } from "../database/batch.js";
import type { RowSource } from "../database/read-rows.js";
import type { CutValues, HistoryMode } from "../database/types.js";
import { WriteSet } from "../database/write-set.js";
import type { Model } from "../project/model.js";
import type { BatchBlock, BatchCounter } from "./batch-counter.js";
import { evictToFit } from "./eviction.js";
import { KeyWrites } from "./key-writes.js";
import { Loader, type LoaderContext } from "./loader.js";
import { Lookup } from "./lookup.js";
import { type Row, RowShape } from "./row-shape.js";
import { Table } from "./table.js";
import type { Condition, EntityData, HandlerStore, Id, Lookahead, PageOptions } from "./types.js";

export interface StoreSettings {
  history: HistoryMode;
  multiChain: boolean;
  queryLimit: number;
  cacheBytes: number;
  cutValues?: CutValues;
}

interface Open {
  table: Table;
  loader: Loader;
  keys: KeyWrites;
  /** The last block in which a row was asked for by id. */
  askedIn?: BlockVersion;
}

const DONE = Promise.resolve();

export class Store {
  hits = 0;
  misses = 0;
  readonly #model: Model;
  readonly #settings: StoreSettings;
  readonly #context: LoaderContext;
  readonly #entities = new Map<string, Open>();
  readonly #batches: BatchCounter = { batch: 1, committed: 0, blocks: [] };
  readonly #loads = new Set<Promise<unknown>>();
  #block: BlockVersion = { stamp: 0, time: 0 };
  /** Made at the block's first write. */
  #version: BatchBlock | undefined;
  #failure: unknown;

  constructor(model: Model, source: RowSource, settings: StoreSettings) {
    this.#model = model;
    this.#settings = settings;
    this.#context = { source, freeBytes: () => settings.cacheBytes - this.#sum(({ bytes }) => bytes) };
  }

  /** The global `store`. */
  readonly forHandlers: HandlerStore = {
    get: (entity, id) => this.#get(this.#open(entity), id),
    getByFields: (entity, conditions, options) => this.#lookUp(entity, conditions, options),
    getByField: (entity, field, value, options) =>
      this.#lookUp(entity, [[field, Array.isArray(value) ? "in" : "=", value]], options),
    getOneByField: async (entity, field, value) => (await this.#lookUp(entity, [[field, "=", value]], { limit: 1 }))[0],
    set: (entity, id, data) => this.#write(this.#open(entity), id, data),
    remove: (entity, id) => this.#write(this.#open(entity), id, null),
    bulkCreate: (entity, rows) => this.#writeAll(entity, rows),
    bulkUpdate: (entity, rows, fields) => {
      if (fields)
        throw new ChainloomError("bad-value", "bulkUpdate replaces whole rows. Leave out its third argument.");
      return this.#writeAll(entity, rows);
    },
    bulkRemove: (entity, ids) => {
      for (const id of ids) this.#write(this.#open(entity), id, null);
      return DONE;
    },
  };

  /** Writes from now on belong to this block. */
  beginBlock(block: BlockVersion, lookahead?: Lookahead): void {
    this.#block = block;
    this.#version = undefined;
    this.#context.lookahead = lookahead;
  }

  /** A promise for the reads that a handler did not await, if any are under way. What follows them belongs to its block. */
  unfinished(): Promise<void> | undefined {
    if (this.#loads.size === 0) return undefined;
    return Promise.allSettled(this.#loads)
      .then(() => new Promise(setImmediate))
      .then(() => this.unfinished());
  }

  /** The first failure to read the database since the last call. A handler may have caught it and gone on. */
  takeFailure(): unknown {
    const failure = this.#failure;
    this.#failure = undefined;
    return failure;
  }

  get pendingBytes(): number {
    return this.#sum(({ pendingBytes }) => pendingBytes);
  }

  /** The entities whose cached rows other chains' changes must invalidate. */
  cachedEntities(): string[] {
    return [...this.#entities].filter(([, { table }]) => table.isRead).map(([name]) => name);
  }

  /** The entities that handlers have read or written. */
  usedEntities(): string[] {
    return [...this.#entities.keys()];
  }

  readsSoFar(): Batch["reads"] {
    const reads: Batch["reads"] = {};
    for (const [name, { table }] of this.#entities) {
      const read = table.reads?.soFar();
      if (read) reads[name] = read;
    }
    return reads;
  }

  /** Ends the batch and begins the next. */
  seal(): Pick<Batch, "blocks" | "changes" | "reads"> {
    const blocks = this.#batches.blocks.map(({ stamp, time }) => ({ stamp, time }));
    const sealed: ReturnType<Store["seal"]> = { blocks, changes: {}, reads: this.readsSoFar() };
    for (const [name, { table, keys }] of this.#entities) {
      const changes = table.seal();
      if (changes) sealed.changes[name] = { ...changes, ...keys.seal() };
    }
    this.#nextBatch();
    return sealed;
  }

  /** For a store that never commits: the writes to an entity's unique fields since the last call. */
  takeUniqueWrites(entity: string): UniqueWrites[] {
    return this.#entities.get(entity)?.keys.seal().unique ?? [];
  }

  /** The oldest sealed batch has been committed. Like `invalidate` and `discard`, it is called between blocks only. */
  confirm(): void {
    this.#batches.committed++;
    const tables = [...this.#entities.values()].map(({ table }) => table);
    for (const table of tables) table.confirm();
    evictToFit(tables, this.#settings.cacheBytes);
  }

  /** Whether other chains have changed rows that handlers have read here, as opposed to other rows of the same tables. */
  sharesRows({ changes }: RemoteChanges): boolean {
    return changes.some(([entity, writes]) => {
      const table = this.#entities.get(entity)?.table;
      if (!table || !writes) return false;
      return Object.keys(writes.values).length > 0 || writtenIds(writes).some((id) => table.hasRead(id));
    });
  }

  /** Drops the cached rows that other chains have changed. */
  invalidate({ missed, changes }: RemoteChanges): void {
    const changed = new WriteSet();
    for (const [entity, writes] of changes) changed.add(entity, writes);
    if (missed) for (const entity of this.#entities.keys()) changed.add(entity, null);
    for (const [entity, ids] of changed.changed()) this.#entities.get(entity)?.table.invalidate(ids);
  }

  /** Forgets every write that has not been confirmed. */
  discard(): void {
    this.#batches.committed = this.#batches.batch;
    this.#nextBatch();
    for (const { table, keys } of this.#entities.values()) {
      table.discard();
      keys.clear();
    }
  }

  #nextBatch(): void {
    this.#batches.batch++;
    this.#batches.blocks = [];
    this.#version = undefined;
  }

  #sum(measure: (table: Table) => number): number {
    let sum = 0;
    for (const { table } of this.#entities.values()) sum += measure(table);
    return sum;
  }

  #open(name: string): Open {
    return this.#entities.get(name) ?? this.#openFirst(name);
  }

  #openFirst(name: string): Open {
    const entity = this.#model.entities.find((each) => each.name === name);
    if (!entity)
      throw new ChainloomError("bad-value", `The schema has no entity "${name}". Run codegen and build again.`);
    const { set } = this.forHandlers;
    const prototype = Object.defineProperty({}, "save", {
      writable: true,
      value(this: { id: Id }): Promise<void> {
        return set(name, this.id, this);
      },
    });
    const { history, multiChain, cutValues } = this.#settings;
    const shape = new RowShape(this.#model, entity, prototype, cutValues);
    const table = new Table(shape, this.#batches, { history, tracksReads: multiChain });
    const open = { table, loader: new Loader(table, this.#context), keys: new KeyWrites(shape) };
    this.#entities.set(name, open);
    return open;
  }

  #get(open: Open, given: Id): Promise<EntityData | undefined> {
    const { table, loader } = open;
    const stored = given === null || given === undefined ? undefined : table.shape.codecs[0].encode(given);
    if (stored === undefined) return Promise.resolve(undefined);
    table.openForReading();
    const id = typeof stored === "string" ? stored : String(stored);
    if (open.askedIn !== this.#block) {
      open.askedIn = this.#block;
      loader.loadAhead();
    }
    const slot = table.find(id);
    if (!slot) return this.#afterLoad(loader.loadIds([id]), () => this.#getLoaded(open, id));
    this.hits++;
    table.noteRead(slot);
    const row = table.records.row(slot, id);
    return Promise.resolve(row ? table.shape.toData(row) : undefined);
  }

  /** A write that was made while the row was on its way came after the `get`, and so must not show in it. */
  #getLoaded(open: Open, id: string): Promise<EntityData | undefined> {
    const { table, loader } = open;
    if (!table.isUnsaved(id)) return this.#get(open, id);
    table.reads?.addId(id);
    const stored = loader.fetch({ filters: [{ field: 0, negated: false, values: [id] }] });
    return this.#afterLoad(stored, async ([row]) => row && table.shape.toData(row));
  }

  #lookUp(entity: string, conditions: Condition[], options?: PageOptions): Promise<EntityData[]> {
    const { table, loader } = this.#open(entity);
    table.openForReading();
    const lookup = new Lookup(table, conditions, options ?? {}, this.#settings.queryLimit);
    const answer = (): Promise<EntityData[]> => Promise.resolve(lookup.answer().map(table.shape.toData));
    if (!lookup.isCached()) return this.#afterLoad(lookup.load(loader), answer);
    this.hits++;
    return answer();
  }

  #afterLoad<Loaded, Result>(load: Promise<Loaded>, answer: (loaded: Loaded) => Promise<Result>): Promise<Result> {
    this.misses++;
    this.#loads.add(load);
    return load
      .finally(() => this.#loads.delete(load))
      .then(answer, (error: unknown) => {
        this.#failure ??= error;
        throw error;
      });
  }

  #writeAll(entity: string, rows: object[]): Promise<void> {
    const open = this.#open(entity);
    for (const row of rows) this.#write(open, (row as EntityData).id, row);
    return DONE;
  }

  #write({ table, keys }: Open, given: unknown, data: object | null): Promise<void> {
    const id = table.shape.encode(0, given);
    const row: Row | null = data === null ? null : table.shape.fromData(data, id);
    const text = typeof id === "string" ? id : String(id);
    const block = this.#version ?? this.#addBlockVersion();
    table.write(text, row, block);
    keys.add(text, row, block.index);
    return DONE;
  }

  #addBlockVersion(): BatchBlock {
    const { stamp, time } = this.#block;
    const cells = this.#settings.history === "time" ? `\t${stamp}\t${time}` : `\t${stamp}`;
    this.#version = { stamp, time, cells, index: this.#batches.blocks.length };
    this.#batches.blocks.push(this.#version);
    return this.#version;
  }
}
