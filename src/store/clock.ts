import type { BlockMark } from "../database/batch.js";

/** A block that has written something. */
export interface Mark extends BlockMark {
  /** Its place among the batch's marks. */
  index: number;
  /** Its version columns, as COPY cells that each begin with a tab. */
  cells: string;
}

/** Where the store stands, shared by its tables. Batches count from 1. */
export interface Clock {
  batch: number;
  /** The newest batch that is known to be in the database. */
  committed: number;
  /** Of the running batch. */
  marks: Mark[];
}
