// Reads `_entity` for events. All subscribers that select the same fields share a statement for many rows.

import { setImmediate as nextTurn } from "node:timers/promises";
import type { RunStatement, TextRow } from "../../database/reader-types.js";
import type { Quota } from "../access/quota.js";
import { missed } from "./cursor.js";
import { inShortestQueue } from "./reads.js";
import type { Change, EntityPlan } from "./types.js";
import { encodeKeys } from "./versions.js";

interface Wanted {
  change: Change;
  columns: Promise<TextRow>;
  resolve(columns: TextRow): void;
  reject(error: unknown): void;
}

const MAX_BATCH_ROWS = 1_000;

export class EntityLoader {
  readonly #wanted = new Map<string, Wanted>();
  /** Shrinks when rows are so large that a statement holds most of them back. */
  #batchRows = MAX_BATCH_ROWS;
  #isLoading = false;
  /** The quotas of the clients that wait for rows. */
  readonly #quotas = new Set<Quota | undefined>();
  readonly #plan: EntityPlan;
  readonly #run: RunStatement;

  constructor(plan: EntityPlan, run: RunStatement) {
    this.#plan = plan;
    this.#run = run;
  }

  /** How many rows one subscriber should ask for at once. */
  get batchRows(): number {
    return this.#batchRows;
  }

  load(change: Change, quota: Quota | undefined): Promise<TextRow> {
    this.#quotas.add(quota);
    const key = `${change.number} ${change.id}`;
    const known = this.#wanted.get(key);
    if (known) return known.columns;
    const wanted = { change } as Wanted;
    wanted.columns = new Promise((resolve, reject) => Object.assign(wanted, { resolve, reject }));
    this.#wanted.set(key, wanted);
    if (!this.#isLoading) void this.#loadAll();
    return wanted.columns;
  }

  async #loadAll(): Promise<void> {
    this.#isLoading = true;
    await nextTurn();
    const loadNext = (): Promise<void> => this.#loadBatch([...this.#wanted].slice(0, this.#batchRows));
    while (this.#wanted.size > 0) await inShortestQueue([...this.#quotas], loadNext);
    this.#quotas.clear();
    this.#isLoading = false;
  }

  async #loadBatch(batch: [string, Wanted][]): Promise<void> {
    const keys = encodeKeys(batch.map(([, { change }]) => [change, change.exists]));
    try {
      const rows = await this.#run(this.#plan.text, [...this.#plan.values, keys]);
      this.#batchRows =
        rows.length < batch.length ? rows.length : Math.min(MAX_BATCH_ROWS, this.#batchRows + rows.length);
      for (const [i, [found, ...columns]] of rows.entries()) {
        const [key, wanted] = batch[i];
        this.#wanted.delete(key);
        if (found === "true") wanted.resolve(columns);
        else wanted.reject(missed());
      }
    } catch (error) {
      for (const [key, wanted] of batch) {
        this.#wanted.delete(key);
        wanted.reject(error);
      }
    }
  }
}
