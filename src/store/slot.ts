import type { BlockMark } from "../database/batch.js";
import type { Row } from "./row-shape.js";

/** A block that has written something. */
export interface Mark extends BlockMark {
  batch: number;
  /** Its place among the batch's blocks. */
  index: number;
  /** Its version columns, as COPY cells that each begin with a tab. */
  cells: string;
}

/** What the store knows of one id. */
export class Slot {
  readonly id: string;
  /** Null if there is no such row. */
  row: Row | null;
  /** The last block that wrote it. */
  writtenBy: Mark | undefined = undefined;
  /** The last batch that read it. */
  readIn = 0;

  constructor(id: string, row: Row | null) {
    this.id = id;
    this.row = row;
  }
}

/** Where the store stands, shared by its tables. Batches count from 1. */
export interface Clock {
  batch: number;
  /** The newest batch that is known to be in the database. */
  committed: number;
}
