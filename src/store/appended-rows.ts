import { HAS_ROW, type RowChanges } from "../database/batch.js";
import type { Row, RowShape } from "./row-shape.js";
import type { Mark } from "./slot.js";
import { TextBuffer } from "./text-buffer.js";

/** Memory for an id and its entry in the set. */
const ID_BYTES = 100;

/**
 * One batch's rows of an entity that handlers only ever add to, as most that record events are. They are encoded at
 * once, which spares the garbage collector most of its work, and decoded again should they be needed after all.
 */
export class AppendedRows {
  readonly #shape: RowShape;
  readonly #ids = new Set<string>();
  readonly #marks: Mark[] = [];
  readonly #text = new TextBuffer();

  constructor(shape: RowShape) {
    this.#shape = shape;
  }

  get bytes(): number {
    return this.#text.size + this.#ids.size * ID_BYTES;
  }

  /** False, with nothing added, if the id is here already. */
  add(id: string, row: Row, mark: Mark): boolean {
    if (this.#ids.add(id).size === this.#marks.length) return false;
    this.#marks.push(mark);
    this.#text.add(`${this.#shape.toCopy(row)}${mark.cells}\n`);
    return true;
  }

  encode(): RowChanges | undefined {
    if (this.#marks.length === 0) return undefined;
    return {
      ids: [...this.#ids],
      flags: new Uint8Array(this.#marks.length).fill(HAS_ROW),
      firstBlocks: new Uint32Array(this.#marks.map(({ index }) => index)),
      updates: new Uint8Array(),
      rows: this.#text.toBytes(),
      versions: new Uint8Array(),
    };
  }

  decode(): { id: string; row: Row; mark: Mark }[] {
    const lines = this.#text.toBytes().toString().split("\n");
    return [...this.#ids].map((id, i) => ({ id, row: this.#shape.fromCopy(lines[i]), mark: this.#marks[i] }));
  }
}
