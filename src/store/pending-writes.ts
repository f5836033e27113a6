import { HAS_ROW, type RowChanges, WAS_STORED } from "../database/batch.js";
import type { BatchBlock } from "./batch-counter.js";
import { ByteList } from "./byte-list.js";
import type { Slot } from "./id-table.js";
import type { RowRecords } from "./row-records.js";
import type { Row, RowShape } from "./row-shape.js";

/** What the running batch has written to one entity's cached rows. */
export class PendingWrites {
  slots: Slot[] = [];
  #flags: number[] = [];
  #firstBlocks: number[] = [];
  readonly #shape: RowShape;
  readonly #records: RowRecords;
  readonly #texts = { ids: new ByteList(), updates: new ByteList(), rows: new ByteList(), versions: new ByteList() };

  constructor(shape: RowShape, records: RowRecords) {
    this.#shape = shape;
    this.#records = records;
  }

  get versionBytes(): number {
    return this.#texts.versions.size;
  }

  /** Records a slot's first write in the batch. `flags` says what the database is believed to hold. */
  add(slot: Slot, flags: number, block: BatchBlock): void {
    this.slots.push(slot);
    this.#flags.push(flags);
    this.#firstBlocks.push(block.index);
  }

  /** Keeps the version that an earlier block wrote, and that `block` is about to replace. */
  keepVersion(row: Row | null, writtenBy: Pick<BatchBlock, "cells">, block: BatchBlock): void {
    if (row) this.#shape.writeLine(row, this.#texts.versions, writtenBy.cells, block.cells);
  }

  /** The batch's changes, whose memory is valid until `clear`. */
  encode(blocks: BatchBlock[]): RowChanges | undefined {
    if (this.slots.length === 0) return undefined;
    const records = this.#records;
    const { ids, updates, rows, versions } = this.#texts;
    const flags = new Uint8Array(this.#flags);
    this.slots.forEach((slot, i) => {
      records.packId(slot, ids);
      const row = records.row(slot);
      if (!row) return;
      const { cells } = blocks[records.writtenBy(slot)];
      this.#shape.writeLine(row, flags[i] & WAS_STORED ? updates : rows, cells);
      flags[i] |= HAS_ROW;
    });
    return {
      ids: ids.contents(),
      flags,
      firstBlocks: new Uint32Array(this.#firstBlocks),
      updates: updates.contents(),
      rows: rows.contents(),
      versions: versions.contents(),
    };
  }

  clear(): void {
    this.slots = [];
    this.#flags = [];
    this.#firstBlocks = [];
    for (const text of Object.values(this.#texts)) text.clear();
  }
}
