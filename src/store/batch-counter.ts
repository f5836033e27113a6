import type { BlockVersion } from "../database/batch.js";

/** The version that a block gives to the rows that it writes. */
export interface BatchBlock extends BlockVersion {
  /** The block's place in `BatchCounter.blocks`. */
  index: number;
  /** The version columns, as COPY cells that each begin with a tab. */
  cells: string;
}

/** Which batches are running and committed, shared by the store's tables. Batches count from 1. */
export interface BatchCounter {
  batch: number;
  /** The newest batch that is known to be in the database. */
  committed: number;
  /** The running batch's blocks that have written a row. */
  blocks: BatchBlock[];
}
