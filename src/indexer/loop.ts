// The one loop: take blocks, run handlers, commit or undo. The next batch runs while the last one commits.

import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { fromPlainError, toPlainError } from "../common/bridge.js";
import { fitHeapGrowth } from "../common/memory.js";
import type { Checkpoint } from "../database/batch.js";
import type { Effects } from "../mapping/effects/effects.js";
import { dropAddedGlobals } from "../mapping/globals.js";
import type { MappingFamily } from "../mapping/types.js";
import { Store } from "../store/store.js";
import { BlockOrder } from "./block-order.js";
import { BundleReloads } from "./bundle-reloads.js";
import { CallWatch } from "./call-watch.js";
import { blame } from "./chain-errors.js";
import { ChainRunner } from "./chain-runner.js";
import { Committer, RestartFromCheckpoint } from "./committer.js";
import { ContentionPolicy } from "./contention.js";
import { Feeds } from "./feeds.js";
import type { Halt, LoopEnd, RemoteHost, WorkerSetup } from "./host.js";
import { createEffects, runAhead } from "./run-ahead.js";
import { Stopwatch } from "./time-use.js";

/** Batches start small, so that first rows and first conflicts come early, and double up to the longest. */
const FIRST_BATCH_MS = 50;
const MAX_BATCH_MS = 200;
const MAX_BATCH_BYTES = 16 * 2 ** 20;
/** Handlers that never wait would keep messages from being read. */
const YIELD_MS = 10;
/** How soon an idle chain notices that another process has undone its commits. */
const IDLE_POLL_MS = 200;

export class Loop {
  readonly #host: RemoteHost;
  readonly #store: Store;
  readonly #effects: Effects;
  readonly #watch: CallWatch;
  readonly #chains: ChainRunner[];
  readonly #committer: Committer;
  readonly #feeds: Feeds;
  readonly #order: BlockOrder<ChainRunner>;
  readonly #reloads = new BundleReloads();
  readonly #stopwatch = new Stopwatch();
  readonly #isLenient: boolean;
  #halt: Halt | undefined;
  #batchMs = FIRST_BATCH_MS;
  #wake: () => void = () => {};

  constructor(
    host: RemoteHost,
    { manifests, layout, env, settings, callWatch, halt, isLenient }: WorkerSetup,
    families: MappingFamily[],
  ) {
    this.#host = host;
    this.#halt = halt;
    this.#isLenient = isLenient;
    const stopwatch = this.#stopwatch;
    this.#store = new Store(
      layout.model,
      {
        find: (query) => stopwatch.awaitDatabase(host.call("findRows", [query])),
        walk: (...args) => stopwatch.awaitDatabase(host.call("walkRows", args)),
        tableBytes: (entity) => host.call("tableBytes", [entity]),
      },
      {
        history: layout.history,
        multiChain: layout.multiChain,
        queryLimit: settings.queryLimit,
        cacheBytes: settings.storeCacheBytes,
        cutValues: layout.cutValues,
      },
    );
    this.#effects = createEffects(host);
    this.#watch = new CallWatch(callWatch);
    const parts = {
      host,
      store: this.#store,
      effects: this.#effects,
      watch: this.#watch,
      stopwatch,
      env,
      wake: () => this.#wake(),
    };
    this.#chains = manifests.map((manifest, index) => new ChainRunner(manifest, families[index], index, parts));
    this.#feeds = new Feeds(host, this.#chains, isLenient);
    this.#order = new BlockOrder(this.#chains, !isLenient);
    const contention = new ContentionPolicy(settings.timeoutSeconds * 1000);
    this.#committer = new Committer(host, this.#store, this.#chains, contention, layout.multiChain);
    this.#committer.onClash = ({ chainId, height }, error) => this.#haltAt(chainId, height, error);
  }

  async run(): Promise<LoopEnd> {
    await this.#resume((await this.#committer.applyRemoteChanges()).checkpoints, this.#chains);
    for (;;) {
      try {
        while (await this.#awaitBlocks()) await this.#runBatch();
        return "ended";
      } catch (error) {
        if (!(error instanceof RestartFromCheckpoint)) throw error;
        if (!(await this.#restart(error))) return "new thread";
      }
    }
  }

  /** Drops what is not committed, and undoes what is orphaned. False if that is to go on in a new thread. */
  async #restart({ newStreams }: RestartFromCheckpoint): Promise<boolean> {
    await this.#committer.discard();
    const forked = this.#chains.filter(({ feed }) => feed.reorg);
    for (const { chainId, feed } of forked) await this.#host.call("undoReorg", [chainId, feed.reorg?.ancestor]);
    // The block that failed may be gone.
    if (forked.length > 0) this.#halt = undefined;
    const { checkpoints } = await this.#committer.applyRemoteChanges();
    const isUndone = this.#chains.some((chain) => chain.wasMoved(checkpoints[chain.chainId]));
    // After a build, a rewind is how the new handlers are given the old blocks.
    if (isUndone && forked.length === 0) await this.#host.call("requireSameHandlers", []);
    if (isUndone) this.#effects.clearMemory();
    if (!this.#halt && this.#reloads.needsNewThread(isUndone || forked.length > 0)) return false;
    dropAddedGlobals();
    await this.#resume(checkpoints, [...newStreams, ...forked]);
    return true;
  }

  async #resume(checkpoints: Record<string, Checkpoint>, newStreams: ChainRunner[]): Promise<void> {
    for (const chain of this.#chains) {
      const { chainId } = chain;
      const checkpoint = checkpoints[chainId];
      const wasMoved = chain.wasMoved(checkpoint);
      const resuming = chain.resume(checkpoint, newStreams.includes(chain));
      await resuming.catch((error) => Promise.reject(blame(chainId, error)));
      if (wasMoved) await this.#host.call("noteDeployment", [chainId, checkpoint.height + 1]);
    }
    this.#feeds.resumed();
    if (!this.#isLenient) return;
    // Checkpoints run ahead of the rows through empty blocks, and the last write can be one that was undone.
    const checkpointTime = Math.max(...this.#chains.map(({ feed }) => feed.position.time ?? 0));
    this.#order.reached = Math.min(checkpointTime, await this.#host.call("lastWriteTime", []));
  }

  /** Returns once there is something to commit or a block to run. False when there never will be again. */
  async #awaitBlocks(): Promise<boolean> {
    for (let pollAt = performance.now() + IDLE_POLL_MS; ; ) {
      await this.#feeds.advance();
      this.#feeds.passOnFinality();
      if (this.#chains.some(({ feed }) => feed.hasAdvanced)) return true;
      const next = this.#order.next();
      if (next && !this.#isHalted(next)) return true;

      const failure = next && this.#halt ? { error: fromPlainError(this.#halt.error) } : this.#feeds.failure();
      // Each branch goes round the loop again, since blocks can arrive while it waits.
      if (this.#committer.isBusy) await this.#committer.windDown();
      else if (failure) throw failure.error;
      else if (performance.now() >= pollAt) {
        await this.#committer.catchUp();
        await this.#order.awaited?.feed.checkCaughtUp();
        pollAt = performance.now() + IDLE_POLL_MS;
      } else if (this.#chains.every(({ feed }) => feed.ended)) {
        if (await this.#feeds.finish(this.#chains)) return false;
        await sleep(IDLE_POLL_MS);
      } else {
        this.#sayWhoIsAwaited();
        this.#effects.runAhead.noteIdle();
        await this.#untilWoken(Math.min(pollAt, this.#order.retryAt));
      }
    }
  }

  async #runBatch(): Promise<void> {
    await this.#stopwatch.awaitDatabase(this.#committer.beginBatch());
    await this.#runBlocks();
    // A rejection that a handler left unhandled surfaces here, before its block can be committed.
    await nextTurn();
    const advanced = this.#chains.filter(({ feed }) => feed.hasAdvanced);
    if (advanced.length === 0) return;
    // The strict order also relies on the blocks that it has only looked at.
    await this.#stopwatch.awaitDatabase(this.#committer.commitBatch(this.#isLenient ? advanced : this.#chains));
    this.#effects.runAhead.allow();
    this.#report();
    fitHeapGrowth();
    this.#feeds.committed();
    this.#batchMs = Math.min(2 * this.#batchMs, MAX_BATCH_MS);
  }

  /** Until the batch is large or old enough, or the head has been reached. */
  async #runBlocks(): Promise<void> {
    const deadline = Math.min(performance.now() + this.#batchMs, this.#committer.deadline);
    const order = this.#order;
    for (let yieldAt = performance.now() + YIELD_MS, time = 0; ; ) {
      const chain = order.next();
      if (chain) {
        const { nextTime } = chain.feed;
        // A late block begins a new batch, so that its commit can see what it came after.
        if (nextTime < time || this.#isHalted(chain)) return;
        time = nextTime;
        if (time > order.reached) order.reached = time;
        await this.#runBlock(chain);
      }
      if (!chain?.feed.peek() || !order.next()) await this.#feeds.advance();
      const now = performance.now();
      if (!order.next()) {
        const feeds = this.#chains.map(({ feed }) => feed);
        if (now >= deadline || feeds.some(({ endsBatch }) => endsBatch) || feeds.every(({ ended }) => ended)) return;
        await this.#untilWoken(Math.min(deadline, order.retryAt));
      } else if (now >= yieldAt) {
        const { lastCommit } = this.#committer;
        if (lastCommit === "refused") throw new RestartFromCheckpoint();
        // While the database is busy, a larger batch saves it work, and costs nothing unless it is lost.
        const grows = lastCommit === "under way" && !this.#committer.mayWellConflict;
        if (now >= (grows ? this.#committer.deadline : Math.min(deadline, this.#committer.deadline))) return;
        if (this.#store.pendingBytes > MAX_BATCH_BYTES) return;
        await nextTurn();
        this.#feeds.checkForReorg();
        if (this.#chains.length > 1) await this.#feeds.advance();
        yieldAt = performance.now() + YIELD_MS;
      }
    }
  }

  async #runBlock(chain: ChainRunner): Promise<void> {
    const height = chain.feed.peek()?.height ?? 0;
    let thrown: { error: unknown } | undefined;
    try {
      await chain.runBlock();
    } catch (error) {
      thrown = { error };
    }
    const ranAhead = this.#effects.runAhead.isOn;
    if (ranAhead) await runAhead(this.#effects.runAhead, this.#chains, this.#feeds, this.#order, this.#watch, !thrown);
    const databaseFailure = this.#store.takeFailure() ?? this.#effects.takeFailure();
    if (databaseFailure) throw databaseFailure;
    if (ranAhead) throw new RestartFromCheckpoint();
    const fetchFailure = chain.reader.takeFailure();
    if (fetchFailure) await this.#feeds.waitOutOrphan(chain, fetchFailure);
    if (!fetchFailure && !thrown) return;

    // A row that another chain changed in the middle of the batch may be the cause.
    await this.#committer.checkReads();
    this.#haltAt(chain.chainId, height, thrown?.error ?? fetchFailure);
    throw new RestartFromCheckpoint();
  }

  /**
   * Stops the chain at a failed block. Its batch is dropped, so the blocks before it run again and are committed
   * without it.
   */
  #haltAt(chainId: string, height: number, error: unknown): void {
    this.#halt = { chainId, height, error: toPlainError(blame(chainId, error)) };
  }

  #isHalted({ chainId, feed }: ChainRunner): boolean {
    return this.#halt?.chainId === chainId && (feed.peek()?.height ?? 0) >= this.#halt.height;
  }

  #sayWhoIsAwaited(): void {
    const { awaited } = this.#order;
    if (!awaited || (this.#isLenient && awaited.feed.isCaughtUp)) return;
    this.#host.tell("waitingFor", [`a later block of chain ${awaited.chainId}, to keep the order of time`]);
    if (this.#isLenient) this.#report();
  }

  #untilWoken(deadline: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, Math.max(0, deadline - performance.now()));
      this.#wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  #report(): void {
    const chains = this.#chains.map(({ chainId, events, mapping, feed }) => [
      chainId,
      { events, handlers: mapping.timings(), hasBlockReady: feed.peek() !== undefined },
    ]);
    this.#host.tell("report", [
      {
        chains: Object.fromEntries(chains),
        storeHits: this.#store.hits,
        storeMisses: this.#store.misses,
        time: this.#stopwatch.take(),
      },
    ]);
  }
}
