// Brings an entity's rows from the database into its cache, in as few round trips as it can.

import pLimit from "p-limit";
import type { RowQuery, RowSource } from "../database/read-rows.js";
import { IdGuesser, type Take } from "./id-guesser.js";
import type { Row } from "./row-shape.js";
import type { StoredValue } from "./scalars.js";
import type { Table } from "./table.js";
import type { Lookahead } from "./types.js";

const MAX_GUESSED_VALUES = 4096;
/** Where most of a table has changed, and at least so many rows, reading it whole is quicker than reading them. */
const MIN_STALE_FOR_WALK = 1000;
/**
 * What a round trip and a millisecond of fetching by id cost, in the bytes of a table that could be read whole in that
 * time. Fetching counts four times over, since much of it means a backfill, which will want many more rows.
 */
const TRIP_COST = 50_000;
const MILLISECOND_COST = 4 * 35_000;

export interface LoaderContext {
  source: RowSource;
  lookahead?: Lookahead;
  /** Memory that the cache can still take. */
  freeBytes(): number;
}

export class Loader {
  readonly #table: Table;
  readonly #context: LoaderContext;
  readonly #guessers: IdGuesser[] = [];
  #maxGuesses = MAX_GUESSED_VALUES;
  readonly #exclusive = pLimit(1);
  #wanted = new Set<string>();
  /** What misses have cost, and at what cost to consider loading the table whole. */
  #spent = 0;
  #nextLook = 0;

  constructor(table: Table, context: LoaderContext) {
    this.#table = table;
    this.#context = context;
  }

  /** Loads rows, so that `table.find` knows these ids. Ids that are asked for at the same time share a round trip. */
  loadIds(ids: string[]): Promise<void> {
    for (const id of ids) this.#wanted.add(id);
    return this.inTurn(async () => {
      const table = this.#table;
      const wanted = [...this.#wanted, ...ids];
      this.#wanted = new Set();
      if (wanted.some((id) => table.stale.has(id))) await this.loadStale();
      const missing = wanted.filter((id) => !table.find(id));
      if (missing.length === 0 || (await this.loadWholeIfWorthIt())) return;
      const guesses = table.complete ? [] : this.guess(0, missing[0], (id) => table.has(String(id))).map(String);
      await this.#fetchIds([...missing, ...guesses]);
    });
  }

  /** While handlers work, loads the rows that they will ask for next. A failure is left for a miss to meet. */
  loadAhead(): void {
    const table = this.#table;
    const guesser = this.#guessers[0];
    if (!guesser || table.complete) return;
    const isKnown = (id: StoredValue): boolean => table.has(String(id));
    const ids = this.#gather(0, isKnown, (take) => guesser.guessOn(this.#context.lookahead, take)).map(String);
    if (ids.length === 0) return;
    const load = async (): Promise<void> => {
      if (!(await this.loadWholeIfWorthIt())) await this.#fetchIds(ids);
    };
    this.#exclusive(load).catch(() => {});
  }

  /** Values of a field that are likely to be asked for soon, given that `missed` was just asked for. */
  guess(field: number, missed: string, isKnown: (value: StoredValue) => boolean): StoredValue[] {
    this.#guessers[field] ??= new IdGuesser();
    const guesser = this.#guessers[field];
    const values = this.#gather(field, isKnown, (take) => guesser.guess(missed, this.#context.lookahead, take));
    return field === 0 ? values : values.slice(0, this.#maxGuesses);
  }

  /** Far fewer values are guessed for an index after they had too many rows, and a few more after they fitted. */
  adjustGuesses(fitted: boolean): void {
    this.#maxGuesses = Math.min(Math.ceil(this.#maxGuesses * (fitted ? 1.25 : 0.25)), MAX_GUESSED_VALUES);
  }

  /** Runs one load at a time, and again if the cache was cut back meanwhile. */
  inTurn(load: () => Promise<void>): Promise<void> {
    return this.#exclusive(async () => {
      for (let generation = -1; generation !== this.#table.generation; await load())
        generation = this.#table.generation;
    });
  }

  async loadStale(): Promise<void> {
    const { complete, stale, records } = this.#table;
    if (complete && stale.size > Math.max(MIN_STALE_FOR_WALK, records.size)) await this.#loadWhole();
    if (stale.size > 0) await this.#fetchIds([...stale]);
  }

  /** Reads the table whole, and returns true, once misses have cost as much as that would and the table fits. */
  async loadWholeIfWorthIt(): Promise<boolean> {
    const table = this.#table;
    this.#spent += TRIP_COST;
    if (table.complete || this.#spent < this.#nextLook) return false;
    const { source, freeBytes } = this.#context;
    const { generation } = table;
    const bytes = await source.tableBytes(table.shape.entity.name);
    const fits = bytes < freeBytes() + table.bytes;
    this.#nextLook = fits ? bytes : 2 * this.#spent + bytes;
    if (!fits || this.#spent < bytes) return false;
    return this.#loadWhole(bytes === 0 && generation === table.generation);
  }

  /** The rows as the database has them. The cache takes those that it lacks. */
  async fetch(query: Omit<RowQuery, "entity">): Promise<Row[]> {
    const { generation, shape } = this.#table;
    return this.#take(
      this.#parse(await this.#context.source.find({ entity: shape.entity.name, ...query })),
      generation,
    );
  }

  /** Reads the table whole. False if it changed meanwhile, or does not fit after all. */
  async #loadWhole(isEmpty = false): Promise<boolean> {
    const table = this.#table;
    const { source, freeBytes } = this.#context;
    const { generation } = table;
    const { name } = table.shape.entity;
    for (let step = isEmpty ? undefined : source.walk(name); step; ) {
      const { rows, next } = await step;
      // Rows can take more memory than disk.
      if (freeBytes() < 0) {
        this.#nextLook = 4 * this.#spent;
        return false;
      }
      if (generation !== table.generation) break;
      step = next && source.walk(name, next);
      this.#take(this.#parse(rows), generation);
    }
    this.#spent = 0;
    if (generation !== table.generation) return false;
    table.stale.clear();
    table.complete = true;
    return true;
  }

  #gather(field: number, isKnown: (value: StoredValue) => boolean, offer: (take: Take) => void): StoredValue[] {
    const values: StoredValue[] = [];
    offer((text) => {
      // A guess is made of chain data, which may not be a value of this type at all.
      const value = this.#table.shape.codecs[field].encode(text);
      return value !== undefined && String(value) === text && !isKnown(value) && values.push(value) > 0;
    });
    return values;
  }

  async #fetchIds(ids: string[]): Promise<void> {
    const { generation } = this.#table;
    const startedAt = performance.now();
    await this.fetch({ filters: [{ field: 0, negated: false, values: ids }] });
    this.#spent += (performance.now() - startedAt) * MILLISECOND_COST;
    if (generation === this.#table.generation) for (const id of ids) this.#table.fill(id, null);
  }

  #parse(json: string): Row[] {
    return (JSON.parse(json) as (string | null)[][]).map((texts) => this.#table.shape.fromTexts(texts));
  }

  #take(rows: Row[], generation: number): Row[] {
    const table = this.#table;
    if (generation === table.generation) for (const row of rows) table.fill(String(row[0]), row);
    return rows;
  }
}
