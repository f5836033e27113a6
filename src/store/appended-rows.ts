import { HAS_ROW, type RowChanges } from "../database/batch.js";
import type { BatchBlock } from "./batch-counter.js";
import { ByteList } from "./byte-list.js";
import { IdTable } from "./id-table.js";
import type { Row, RowShape } from "./row-shape.js";

/**
 * The running batch's rows of an entity that handlers only ever add to, as most that record events are. They are
 * encoded at once, which spares the garbage collector most of its work, and decoded again should they be needed.
 */
export class AppendedRows {
  /** For each row, the index of the block that wrote it. */
  blocks: number[] = [];
  readonly #shape: RowShape;
  readonly #seen = new IdTable(0);
  readonly #ids = new ByteList();
  readonly #text = new ByteList();

  constructor(shape: RowShape) {
    this.#shape = shape;
  }

  get bytes(): number {
    return this.#text.size + this.#ids.size + this.#seen.bytes;
  }

  /** Appends a row. False, with nothing added, if the id is here already. */
  add(id: string, row: Row, block: BatchBlock): boolean {
    if (this.#seen.find(id)) return false;
    this.#seen.packId(this.#seen.add(id), this.#ids);
    this.blocks.push(block.index);
    this.#shape.writeLine(row, this.#text, block.cells);
    return true;
  }

  /** The batch's changes, whose memory is valid until `clear`. */
  encode(): RowChanges | undefined {
    if (this.blocks.length === 0) return undefined;
    return {
      ids: this.#ids.contents(),
      flags: new Uint8Array(this.blocks.length).fill(HAS_ROW),
      firstBlocks: new Uint32Array(this.blocks),
      updates: new Uint8Array(),
      rows: this.#text.contents(),
      versions: new Uint8Array(),
    };
  }

  decode(): Row[] {
    const lines = this.#text.contents().toString().split("\n", this.blocks.length);
    return lines.map((line) => this.#shape.fromCopy(line));
  }

  clear(): void {
    this.blocks = [];
    for (const part of [this.#seen, this.#ids, this.#text]) part.clear();
  }
}
