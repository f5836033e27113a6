import type { PackedBlock } from "../../../../chain/blocks.js";
import type { Logger } from "../../../../common/log.js";
import { type EvmBlocks, headerOf } from "../blocks.js";

/** Hedera's networks. A log there has its transaction's second, which is often its block's too, so no sample tells. */
const TRANSACTION_TIME_CHAINS = ["295", "296", "297", "298"];

/** The times that logs carry are used only if one of them has been seen to be its block's. */
export class LogTimes {
  readonly #blocks: EvmBlocks;
  readonly #logger: Logger;
  #areTrue: Promise<boolean> | undefined;
  #areFalse: boolean;

  constructor(chainId: string, blocks: EvmBlocks, logger: Logger) {
    this.#blocks = blocks;
    this.#logger = logger;
    this.#areFalse = TRANSACTION_TIME_CHAINS.includes(chainId);
  }

  distrust(): void {
    if (!this.#areFalse) this.#logger.warn("The times in logs differ from their blocks', so blocks are asked for.");
    this.#areFalse = true;
  }

  async dropIfFalse(blocks: PackedBlock[]): Promise<void> {
    const timed = blocks.findLast((block) => block.timeMs !== undefined);
    if (timed && (this.#areFalse || !(await this.#check(timed)))) for (const block of blocks) block.timeMs = undefined;
  }

  #check(sample: PackedBlock): Promise<boolean> {
    this.#areTrue ??= this.#blocks.blockOf(sample, false, { urgent: true, attempts: 8 }).then(
      (block) => {
        if (headerOf(block).timeMs !== sample.timeMs) this.distrust();
        return !this.#areFalse;
      },
      () => {
        this.#areTrue = undefined;
        return false;
      },
    );
    return this.#areTrue;
  }
}
