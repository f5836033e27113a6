import type { SourceIndex } from "../plan/sources.js";
import type { PackedSegment, Tally } from "../types.js";
import type { SegmentBlock } from "./block.js";

/** Counts the handled items of the blocks that await their second reading. Only here are all of a block's children known. */
export class ItemCounts {
  readonly #sources: SourceIndex;
  readonly #counts = new Map<number, number>();
  /** Its handlers may yet create a child that has items in it, so it is counted last. */
  #current: SegmentBlock | undefined;
  #from = Number.POSITIVE_INFINITY;
  #isCounting = false;

  constructor(sources: SourceIndex) {
    this.#sources = sources;
  }

  /** The blocks of `segment` above `after` are run next. */
  begin({ from, rereadFrom }: PackedSegment, after: number): void {
    this.#countCurrent();
    this.#current = undefined;
    this.#isCounting = rereadFrom !== undefined;
    if (rereadFrom === undefined) return;
    const first = Math.max(from, after + 1);
    this.#from = Math.max(rereadFrom, Math.min(this.#from, first));
    for (const height of this.#counts.keys()) if (height < this.#from || height >= first) this.#counts.delete(height);
  }

  note(block: SegmentBlock): void {
    if (!this.#isCounting) return;
    this.#countCurrent();
    this.#current = block;
  }

  tally(to: number): Tally | undefined {
    if (!this.#isCounting) return undefined;
    this.#countCurrent();
    return { from: this.#from, to, items: [...this.#counts.values()].reduce((sum, count) => sum + count, 0) };
  }

  #countCurrent(): void {
    const block = this.#current;
    if (block) this.#counts.set(block.height, this.#sources.countHandled(block.items, block.height));
  }
}
