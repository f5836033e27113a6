import type { PackedBlock } from "../../chain/blocks.js";
import type { HeadIndex } from "../../chain/sync.js";
import { Budget } from "./budget.js";

/** Checks an index's empty answers for blocks at the head against their headers. */
export class HeadAuditor {
  readonly #index: HeadIndex<unknown>;
  readonly #budget = new Budget(8, 0.2);
  #indexTrails = false;

  constructor(index: HeadIndex<unknown>) {
    this.#index = index;
  }

  /** Gives what the answer left out. A doubt that the budget does not cover is left to a later reading, if one will come. */
  async review(
    filter: unknown,
    answer: PackedBlock,
    isLastReading: boolean,
    signal: AbortSignal,
  ): Promise<PackedBlock | undefined> {
    this.#budget.earn();
    const expected = answer.count === 0 ? this.#index.expect(filter, answer) : "nothing";
    const isAffordable = expected === "something" && this.#budget.level > 0;
    if (expected === "nothing" || !(isLastReading || this.#indexTrails || isAffordable)) return undefined;
    if (isAffordable) this.#budget.spend(1);
    const found = await this.#index.rebuildBlock(filter, answer, signal).catch((error) => {
      // The block is asked for again, which must not use up the budget.
      if (isAffordable) this.#budget.spend(-1);
      throw error;
    });
    if (found) this.noteMiss();
    return found;
  }

  /** From now on no doubt is left for later. */
  noteMiss(): void {
    this.#indexTrails = true;
  }
}
