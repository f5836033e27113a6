// Handlers run one at a time, so their effects would too. When that has cost enough, the batch is given up and becomes
// a run ahead: a handler that waits for an effect is left waiting, and the next one is called. That starts the fetches
// of many events. All that those handlers write is discarded, and the blocks run again with the answers at hand.

import { setImmediate as nextTurn } from "node:timers/promises";
import type { Logger } from "../../common/log.js";
import { watchEarlyFetches } from "./early-fetches.js";

/** The wait for effects after which a run starts. It doubles after each run that finds little. */
const MIN_PATIENCE_MS = 150;
const MAX_PATIENCE_MS = 60_000;
const MIN_USEFUL_EFFECTS = 4;
/** A run is sized to take about this long, since nothing is committed meanwhile. */
const RUN_MS = 3000;
const FIRST_RUN_EFFECTS = 64;
const MAX_RUN_EFFECTS = 4000;

export class RunAhead {
  /** An effect has been waited for, so handler calls have to go through `call`. */
  isArmed = false;
  isOn = false;
  readonly #loggers: Logger[] = [];
  readonly #unfinished = new Set<Promise<unknown>>();
  #levels: string[] = [];
  /** Each run is followed by a commit, also where inputs differ every time. */
  #isAllowed = true;
  #patienceMs = MIN_PATIENCE_MS;
  #waitedMs = 0;
  #lastWaitMs = 0;
  #waitCountedUntil = 0;
  #maxEffects = FIRST_RUN_EFFECTS;
  #effects = 0;
  #startedAt = 0;
  #stopWatching = ignore;
  /** Set while a handler call is under way. */
  #moveOn: (() => void) | undefined;

  /** What handlers log during a run, they log again afterwards. */
  silences(logger: Logger): void {
    this.#loggers.push(logger);
  }

  allow(): void {
    this.#isAllowed = true;
  }

  /** The loop has had to wait for blocks, so effects are not what holds it up. */
  noteIdle(): void {
    this.#waitedMs = 0;
  }

  /** Whether the run should go on: it may take no longer than the waits that it spares. */
  get wantsMore(): boolean {
    const worthMs = Math.min(RUN_MS, this.#waitedMs + this.#effects * this.#lastWaitMs);
    return this.#effects < this.#maxEffects && performance.now() - this.#startedAt < worthMs;
  }

  /** Settles as the handler's result does or, in a run, once the handler waits for an effect. */
  call(handler: () => unknown): Promise<unknown> {
    return new Promise<unknown>((resolve, reject) => {
      this.#moveOn = (): void => resolve(undefined);
      this.#keep(Promise.resolve(handler())).then(resolve, reject);
    }).finally(() => {
      this.#moveOn = undefined;
    });
  }

  /** A handler needs an answer that is not in memory and may be fetched ahead. This can start a run. */
  noteMiss(): void {
    this.isArmed = true;
    if (this.isOn || !this.#isAllowed || !this.#moveOn || this.#waitedMs < this.#patienceMs) return;
    this.isOn = true;
    this.#isAllowed = false;
    this.#effects = 0;
    this.#startedAt = performance.now();
    this.#levels = this.#loggers.map(({ level }) => level);
    for (const logger of this.#loggers) logger.level = "silent";
    this.#stopWatching = watchEarlyFetches();
    // Handlers that run out of turn may well fail.
    process.on("unhandledRejection", ignore);
  }

  /** In a run: the handler now waits for `answer`. `isNew` unless it was asked for before. */
  leaveWaiting<Answer>(answer: Promise<Answer>, isNew: boolean): Promise<Answer> {
    if (isNew) this.#effects++;
    this.#moveOn?.();
    return this.#keep(answer);
  }

  /** Outside a run: an answer that was asked for at `since` has come. Waits that overlap count once. */
  noteWait(since: number): void {
    const now = performance.now();
    this.#lastWaitMs = now - since;
    this.#waitedMs += now - Math.max(since, this.#waitCountedUntil);
    this.#waitCountedUntil = now;
  }

  /** Ends the run once every handler has, so that none can write into a later batch. */
  async end(otherWork: () => Promise<unknown>): Promise<void> {
    do {
      await Promise.allSettled(this.#unfinished);
      await otherWork();
      await nextTurn();
    } while (this.#unfinished.size > 0);
    this.#stopWatching();
    process.off("unhandledRejection", ignore);
    for (const [i, logger] of this.#loggers.entries()) logger.level = this.#levels[i];
    const fitting = (this.#effects * RUN_MS) / (performance.now() - this.#startedAt);
    const wasUseful = this.#effects >= MIN_USEFUL_EFFECTS;
    if (wasUseful) this.#maxEffects = Math.min(Math.max(fitting, 2 * MIN_USEFUL_EFFECTS), MAX_RUN_EFFECTS);
    this.#patienceMs = wasUseful ? MIN_PATIENCE_MS : Math.min(2 * this.#patienceMs, MAX_PATIENCE_MS);
    this.#waitedMs = 0;
    this.isOn = false;
  }

  #keep<Result>(work: Promise<Result>): Promise<Result> {
    const done = (): boolean => this.#unfinished.delete(work);
    this.#unfinished.add(work);
    work.then(done, done);
    return work;
  }
}

function ignore(): void {}
