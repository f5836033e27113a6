import { HAS_ROW, type RowChanges, WAS_STORED } from "../database/batch.js";
import type { RowShape } from "./row-shape.js";
import type { Mark, Slot } from "./slot.js";
import { TextBuffer } from "./text-buffer.js";

/** What one batch has written to one entity. */
export class PendingWrites {
  readonly slots: Slot[] = [];
  readonly #flags: number[] = [];
  readonly #firstBlocks: number[] = [];
  readonly #versions = new TextBuffer();
  readonly #shape: RowShape;

  constructor(shape: RowShape) {
    this.#shape = shape;
  }

  get versionBytes(): number {
    return this.#versions.size;
  }

  /** For a slot's first write in the batch. `flags` says what the database is believed to hold. */
  add(slot: Slot, flags: number, mark: Mark): void {
    this.slots.push(slot);
    this.#flags.push(flags);
    this.#firstBlocks.push(mark.index);
  }

  /** Keeps the version that an earlier block of the batch wrote, and that `mark` is about to replace. */
  keepVersion({ row }: Slot, writtenBy: Mark, mark: Mark): void {
    if (row) this.#versions.add(`${this.#shape.toCopy(row)}${writtenBy.cells}${mark.cells}\n`);
  }

  encode(): RowChanges {
    const [updates, rows] = [new TextBuffer(), new TextBuffer()];
    const flags = new Uint8Array(this.#flags);
    const ids = this.slots.map(({ id, row, writtenBy }, i) => {
      if (row) {
        (flags[i] & WAS_STORED ? updates : rows).add(`${this.#shape.toCopy(row)}${writtenBy?.cells}\n`);
        flags[i] |= HAS_ROW;
      }
      return id;
    });
    return {
      ids,
      flags,
      firstBlocks: new Uint32Array(this.#firstBlocks),
      updates: updates.toBytes(),
      rows: rows.toBytes(),
      versions: this.#versions.toBytes(),
    };
  }
}
