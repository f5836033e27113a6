import type { Cron } from "croner";
import { toQuantity } from "../common/quantity.js";
import type { ChainBlock, ChainReader, RpcBlock } from "../sync/types.js";
import { loadCroner } from "./libraries.js";

/**
 * When a block handler with a `timestamp` filter fires. Its cursor starts at the first tick at or after the time of
 * the source's first block. A block later than the cursor fires, and moves it on by one tick.
 */
export class CronCursor {
  /** Unix seconds. Undefined until the source's first block, and null once the schedule has no more ticks. */
  position: number | null | undefined;
  readonly startBlock: number;
  readonly #schedule: Cron;
  readonly #handlerKey: number;

  constructor(pattern: string, startBlock: number, handlerKey: number) {
    this.#schedule = new (loadCroner().Cron)(pattern, { utcOffset: 0 });
    this.startBlock = startBlock;
    this.#handlerKey = handlerKey;
  }

  /** `block` is the first that is handled from the source's start on, which a filter may have put later. */
  async start(block: ChainBlock, chain: Pick<ChainReader, "request">): Promise<void> {
    const time = block.height === this.startBlock ? block.time(this.#handlerKey) : await this.#fetchStartTime(chain);
    this.position = this.#tickAfter(time - 1);
  }

  fires(block: ChainBlock): boolean {
    if (typeof this.position !== "number" || block.time(this.#handlerKey) <= this.position) return false;
    this.position = this.#tickAfter(this.position);
    return true;
  }

  async #fetchStartTime(chain: Pick<ChainReader, "request">): Promise<number> {
    const header = await chain.request("eth_getBlockByNumber", [toQuantity(this.startBlock), false]);
    return Number((header as RpcBlock).timestamp);
  }

  #tickAfter(time: number): number | null {
    const tick = this.#schedule.nextRun(new Date(time * 1000));
    return tick && tick.getTime() / 1000;
  }
}
