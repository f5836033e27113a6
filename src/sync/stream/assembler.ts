import { BATCH_BYTES, type BlockParts, type FetchedBlock, type PartOptions } from "../fetch/block-parts.js";
import { mergeBlocks } from "../payload/log-blocks.js";
import { type LogBlock, unpackLogs } from "../payload/log-codec.js";
import { type Part, type PartName, partKey, partValue, TIME } from "../payload/payload.js";
import { type Needs, nextWantedHeight, type Plan, partsAt } from "../plan/plan.js";
import type { BlockContents } from "../plan/sources.js";
import type { BlockWants, Habit, Watch } from "../protocol.js";
import type { ChainLog, RpcBlock, RpcTransaction } from "../types.js";

/** Heights whose logs have been fetched. */
export interface Stretch {
  from: number;
  to: number;
  needs: Needs;
  /** The templates whose logs came from every contract. */
  wide: string[];
  /** Children that were not watched yet, and whose logs it has all the same. */
  guessed?: Watch[];
  blocks: LogBlock[];
  /** `blocks` has each block that a handler wants, so a height that it lacks has no block. */
  listsAll?: boolean;
}

/** The start of a stretch, with what is still to be fetched for it. */
export interface Draft {
  from: number;
  to: number;
  blocks: LogBlock[];
  wanted: BlockWants[];
}

export interface Contents {
  blocks: LogBlock[];
  parts: Part[];
}

const SEGMENT_LOGS = 10_000;

/** Decodes no more than a habit asks about. */
function contentsOf(height: number, block: LogBlock | undefined, fullBlock?: Part): BlockContents {
  let logs: ChainLog[] | undefined;
  let transactions: RpcTransaction[] | undefined;
  return {
    height,
    get logs(): ChainLog[] {
      logs ??= block ? unpackLogs(block) : [];
      return logs;
    },
    firstLog: () => block && unpackLogs({ ...block, count: Math.min(1, block.count) })[0],
    knownTransactions(): RpcTransaction[] | undefined {
      transactions ??= fullBlock && partValue<RpcBlock<RpcTransaction>>(fullBlock).transactions;
      return transactions;
    },
  };
}

/** Without repeats, and without what the block's time or the full block makes needless. */
function leastOf(wants: PartName[], hasTime: boolean, hasBlock = wants.some((w) => w.kind === "block")): PartName[] {
  const needless = ({ kind }: PartName): boolean =>
    kind === "time" ? hasTime : hasBlock && (kind === "header" || kind === "transaction");
  return [...new Map(wants.filter((want) => !needless(want)).map((want) => [partKey(want), want])).values()];
}

/** Cuts fetched logs into segments of a bounded size, and adds what else the handlers will read. */
export class Assembler {
  readonly #plan: Plan;
  readonly #parts: BlockParts;
  readonly #needsTimes: boolean;

  constructor(plan: Plan, parts: BlockParts, needsTimes: boolean) {
    this.#plan = plan;
    this.#parts = parts;
    this.#needsTimes = needsTimes;
  }

  /** With `whole` the draft spans the stretch, and what is past the size of a segment is left for handlers to miss. */
  draft(stretch: Stretch, whole = false): Draft {
    const { from, needs, blocks, listsAll } = stretch;
    const to = whole ? stretch.to : Math.min(stretch.to, from + this.#plan.longestSegment - 1);
    const { habits } = this.#plan;
    const draft: Draft = { from, to, blocks: [], wanted: [] };
    let bytes = 0;
    let logs = 0;
    for (let height = from; ; height++) {
      const next = blocks[draft.blocks.length];
      height = Math.min(next?.height ?? to + 1, listsAll ? to + 1 : nextWantedHeight(needs, height));
      if (height > to) return draft;
      const full = bytes >= BATCH_BYTES || logs >= SEGMENT_LOGS;
      if (full && !whole) return { ...draft, to: height - 1 };

      const block = next?.height === height ? next : undefined;
      if (block) draft.blocks.push(block);
      logs += block?.count ?? 0;
      const wants = full ? [] : partsAt(needs, height).map((kind): PartName => ({ kind, id: "" }));
      if (!full && habits.length > 0) wants.push(...this.#byHabit(habits, contentsOf(height, block)));
      if (this.#needsTimes || !block) wants.push(TIME);
      const least = wants.length > 0 ? leastOf(wants, block?.time !== undefined) : wants;
      if (least.length === 0) continue;
      draft.wanted.push({ height, hash: block?.hash, wants: least });
      bytes += this.#parts.weigh(least);
    }
  }

  async fill(draft: Draft, options: PartOptions): Promise<Contents> {
    const first = await this.#fetch(draft.wanted, options);
    const second = await this.#fetch(this.#wantedOfTransactions(first), options);
    return {
      blocks: mergeBlocks([draft.blocks, first.map(({ block }) => block)]),
      parts: [...first, ...second].flatMap(({ parts }) => parts),
    };
  }

  #byHabit(habits: readonly Habit[], block: BlockContents): PartName[] {
    return habits.flatMap(({ handlerKey, kind }) => this.#plan.sources.partsRead(handlerKey, kind, block));
  }

  /** Which blocks and receipts a transaction handler reads shows only once the full blocks have come. */
  #wantedOfTransactions(fetched: readonly FetchedBlock[]): BlockWants[] {
    const habits = this.#plan.habits.filter(({ handlerKey }) => this.#plan.sources.kindOf(handlerKey) !== "log");
    if (habits.length === 0) return [];
    return fetched.flatMap(({ block: { height, hash }, parts }) => {
      const fullBlock = parts.find((part) => part.kind === "block");
      if (!fullBlock) return [];
      const had = new Set(parts.map(partKey));
      const read = this.#byHabit(habits, contentsOf(height, undefined, fullBlock));
      const wants = leastOf(read, true, true).filter((want) => !had.has(partKey(want)));
      return wants.length > 0 ? { height, hash, wants } : [];
    });
  }

  async #fetch(wanted: readonly BlockWants[], options: PartOptions): Promise<FetchedBlock[]> {
    const fetched = await Promise.all(await this.#parts.fetch(wanted, options));
    return fetched.filter((each) => each !== undefined);
  }
}
