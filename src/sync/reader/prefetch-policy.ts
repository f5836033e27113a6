import type { BlockContents } from "../../chain/blocks.js";
import type { SourceIndex } from "../plan/sources.js";
import type { PrefetchRule } from "../protocol.js";
import type { SyncChannel } from "./channel.js";

interface ReadCounts {
  rule: PrefetchRule;
  on: boolean;
  /** Of the handler's last blocks: how many there were, and in how many it read the part. */
  blocks: number;
  reads: number;
  lastRead: BlockContents | undefined;
}

const READS_TO_BEGIN = 3;
const SHARE_TO_BEGIN = 0.25;
const SHARE_TO_GO_ON = 0.1;
const BLOCKS_JUDGED = 64;
/** How many of a handler's coming blocks to fetch with its first miss, and with a miss of what it usually reads. */
const FIRST_AHEAD = 8;
const USUAL_AHEAD = 1024;

/** Learns which parts each handler reads often enough for them to be fetched ahead, and when it stops. */
export class PrefetchPolicy {
  readonly #sources: SourceIndex;
  readonly #channel: SyncChannel;
  readonly #byHandler: Partial<Record<string, ReadCounts>>[] = [];
  readonly #tallies: ReadCounts[] = [];

  constructor(sources: SourceIndex, channel: SyncChannel) {
    this.#sources = sources;
    this.#channel = channel;
  }

  /** Returns for how many of the handler's coming blocks to fetch the part too. */
  noteMiss(handlerKey: number, kind: string): number {
    this.#byHandler[handlerKey] ??= {};
    const known = this.#byHandler[handlerKey][kind];
    if (known) return known.on ? USUAL_AHEAD : 0;
    const tally = { rule: { handlerKey, kind }, on: false, blocks: 1, reads: 0, lastRead: undefined };
    this.#byHandler[handlerKey][kind] = tally;
    this.#tallies.push(tally);
    return FIRST_AHEAD;
  }

  noteRead(block: BlockContents, kind: string, handlerKey: number): void {
    const tally = this.#byHandler[handlerKey]?.[kind];
    if (!tally || tally.lastRead === block) return;
    tally.lastRead = block;
    tally.reads++;
    if (tally.reads >= READS_TO_BEGIN && tally.reads >= tally.blocks * SHARE_TO_BEGIN) this.#turn(tally, true);
  }

  noteBlock(block: BlockContents): void {
    for (const tally of this.#tallies) {
      if (this.#sources.partsRead(tally.rule.handlerKey, tally.rule.kind, block).length === 0) continue;
      if (tally.blocks >= BLOCKS_JUDGED) {
        if (tally.reads < tally.blocks * SHARE_TO_GO_ON) this.#turn(tally, false);
        // Halved, not cleared, so that a few reads in a row do not turn prefetching on.
        tally.blocks /= 2;
        tally.reads /= 2;
      }
      tally.blocks++;
    }
  }

  #turn(tally: ReadCounts, on: boolean): void {
    if (tally.on === on) return;
    tally.on = on;
    void this.#channel.tell({ kind: "prefetch", rule: tally.rule, on });
  }
}
