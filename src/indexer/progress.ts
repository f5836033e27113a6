// One chain's progress as operators see it.

import { hideSecrets } from "../common/secrets.js";
import type { Checkpoint } from "../database/batch.js";
import type { HandlerTiming } from "../mapping/types.js";
import { firstHeight } from "../project/manifest.js";
import type { ChainSync } from "../sync/types.js";
import type { Work } from "./host.js";
import { addRecent, NO_TIME, sharesOf, type TimeUse } from "./time-use.js";
import type { ChainStatus, IndexedChain } from "./types.js";

const STALLED_AFTER_MS = 60_000;
/** A call that works at its second or third try is no outage. */
const MIN_OUTAGE_MS = 2000;
const RATE_WINDOW_MS = 5000;

interface Counts {
  events: number;
  storeHits: number;
  storeMisses: number;
  handlers: Record<string, HandlerTiming>;
}

function add(a: Counts, b: Counts): Counts {
  const handlers = { ...a.handlers };
  for (const [name, timing] of Object.entries(b.handlers)) {
    const { calls = 0, seconds = 0, skipped = 0 } = a.handlers[name] ?? {};
    handlers[name] = {
      calls: calls + timing.calls,
      seconds: seconds + timing.seconds,
      skipped: skipped + (timing.skipped ?? 0),
    };
  }
  return {
    events: a.events + b.events,
    storeHits: a.storeHits + b.storeHits,
    storeMisses: a.storeMisses + b.storeMisses,
    handlers,
  };
}

const NOTHING: Counts = { events: 0, storeHits: 0, storeMisses: 0, handlers: {} };

export class Progress {
  state: ChainStatus["state"] = "starting";
  reorgs = 0;
  conflicts = 0;
  /** As of the loop's last report, the chain had a block that handlers had yet to run. */
  hasBlockReady = false;
  failure: Pick<ChainStatus, "error" | "errorAt"> | undefined;
  limitingSetting: string | undefined;
  readonly #chainId: string;
  readonly #startHeight: number;
  readonly #sync: ChainSync;
  #checkpoint: Pick<Checkpoint, "height" | "time">;
  #blocks = 0;
  #advancedAt: number | undefined;
  /** When other chains last advanced while this one had a later block ready, which is no fault of its own. */
  #heldAt = 0;
  #failingSince: number | undefined;
  #awaitsFinality = false;
  #countUnbuiltIndexes = (): number => 0;
  #leadingSince = Date.now();
  #earlierThreads = NOTHING;
  #thread = NOTHING;
  #time = NO_TIME;
  #samples: { at: number; events: number; blocks: number }[] = [];

  constructor({ manifest, sync }: IndexedChain) {
    this.#chainId = manifest.chainId;
    this.#startHeight = firstHeight(manifest);
    this.#sync = sync;
    this.#checkpoint = { height: this.#startHeight - 1, time: null };
  }

  lead(countUnbuiltIndexes: () => number): void {
    this.#countUnbuiltIndexes = countUnbuiltIndexes;
    this.state = "backfilling";
    this.#leadingSince = Date.now();
  }

  /** This node has led for long enough that a stall would have made the chain unhealthy. */
  get isProven(): boolean {
    return Date.now() - this.#leadingSince > STALLED_AFTER_MS;
  }

  get timeShares(): TimeUse | undefined {
    return this.state === "backfilling" ? sharesOf(this.#time) : undefined;
  }

  /** Takes the checkpoint from the database. */
  standsAt(checkpoint: Checkpoint): void {
    this.#checkpoint = checkpoint;
    const { target } = this.#sync.status();
    if (this.state === "backfilling" && target !== undefined && checkpoint.height >= target) this.state = "following";
  }

  committed(before: Checkpoint, after: Checkpoint, atHead: boolean): void {
    this.#sample();
    this.#checkpoint = after;
    this.#awaitsFinality = false;
    this.#blocks += after.height - before.height;
    if (after.height > before.height) this.#advancedAt = Date.now();
    if (atHead) this.state = "following";
    else if (this.state === "ended") this.state = "backfilling";
  }

  /** Every source has ended. The chain has too, unless a reorg of another could still undo its commits. */
  reachedEnd(isFinal: boolean): void {
    this.#awaitsFinality = !isFinal;
    if (isFinal) this.state = "ended";
  }

  worked({ chains, storeHits, storeMisses, time }: Work): void {
    this.#time = addRecent(this.#time, time);
    this.#sample();
    const { hasBlockReady, ...counts } = chains[this.#chainId];
    this.#thread = { ...counts, storeHits, storeMisses };
    this.hasBlockReady = hasBlockReady;
    if (hasBlockReady) this.#heldAt = Date.now();
  }

  hasAdvancedSince(time: number): boolean {
    return (this.#advancedAt ?? 0) >= time;
  }

  /** The next handlers' thread counts from zero. */
  threadEnded(): void {
    this.#earlierThreads = add(this.#earlierThreads, this.#thread);
    this.#thread = NOTHING;
    this.hasBlockReady = false;
  }

  /** `heldUpBy` is what the indexer itself waits for, if anything. */
  status(heldUpBy: string | undefined): ChainStatus {
    const sync = this.#sync.status();
    const counts = add(this.#earlierThreads, this.#thread);
    const { height, time } = this.#checkpoint;
    const now = Date.now();
    const resting = this.state === "ended" || this.state === "standby";
    const movedAt = Math.max(this.#advancedAt ?? 0, this.#leadingSince);
    const stalled = !resting && now - Math.max(movedAt, this.#heldAt) > STALLED_AFTER_MS;
    const isHeld = this.state === "backfilling" && this.#heldAt - movedAt > RATE_WINDOW_MS;
    const otherwise = height < (sync.target ?? 0) ? `the data of block ${height + 1}` : "the chain to make a new block";
    const finality = this.#awaitsFinality ? "blocks that its rows build on to become final" : undefined;
    const waitingFor =
      finality ??
      heldUpBy ??
      sync.waitingFor ??
      (stalled ? otherwise : isHeld ? "the other chains to reach its time" : undefined);
    this.#failingSince = sync.endpointsFailing && !resting ? (this.#failingSince ?? now) : undefined;
    this.#sample();
    const [oldest] = this.#samples;
    const seconds = Math.max(1, (now - oldest.at) / 1000);
    return {
      ...counts,
      chainId: this.#chainId,
      state: this.state,
      startHeight: this.#startHeight,
      height,
      blockTime: time ?? undefined,
      targetHeight: sync.target,
      headHeight: sync.head,
      headUnknown: !resting && sync.headUnknown,
      finalizedHeight: sync.finalized,
      blocks: this.#blocks,
      reorgs: this.reorgs,
      conflicts: this.conflicts,
      eventsPerSecond: (counts.events - oldest.events) / seconds,
      blocksPerSecond: (this.#blocks - oldest.blocks) / seconds,
      timeShares: this.timeShares,
      limitingSetting: this.timeShares && this.limitingSetting,
      advancedAt: this.#advancedAt,
      healthy: this.state !== "failed" && !stalled,
      endpointsFailing: now - Math.max(this.#failingSince ?? now, movedAt) >= MIN_OUTAGE_MS,
      unbuiltIndexes: this.#countUnbuiltIndexes() || undefined,
      waitingFor: waitingFor && hideSecrets(waitingFor),
      ...this.failure,
    };
  }

  #sample(): void {
    const at = Date.now();
    if (at - (this.#samples.at(-1)?.at ?? 0) < RATE_WINDOW_MS / 10) return;
    this.#samples.push({ at, events: this.#earlierThreads.events + this.#thread.events, blocks: this.#blocks });
    while (this.#samples.length > 2 && at - this.#samples[1].at > RATE_WINDOW_MS) this.#samples.shift();
  }
}
