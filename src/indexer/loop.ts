// The one loop: take blocks, run handlers, commit or undo. The next batch runs while the last one commits.

import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { fromPlainError, toPlainError } from "../common/bridge.js";
import { codeOf, messageOf } from "../common/errors.js";
import { fitHeapGrowth } from "../common/memory.js";
import { Store } from "../store/store.js";
import { BLOCK_UNAVAILABLE } from "../sync/payload/log-blocks.js";
import { nextInOrder } from "./block-order.js";
import { CallWatch } from "./call-watch.js";
import { ChainRunner } from "./chain-runner.js";
import { Committer, StartOver } from "./committer.js";
import type { Halt, RemoteHost, WorkerSetup } from "./host.js";
import { Turns } from "./turns.js";

/** Batches start small, so that first rows and first conflicts come early, and double up to the longest. */
const FIRST_BATCH_MS = 50;
const LONGEST_BATCH_MS = 200;
const LARGEST_BATCH_BYTES = 32 * 2 ** 20;
/** Handlers that never wait would keep messages from being read. */
const YIELD_MS = 10;
/** How soon an idle chain notices that another process has undone its commits. */
const IDLE_POLL_MS = 200;

export class Loop {
  readonly #host: RemoteHost;
  readonly #store: Store;
  readonly #chains: ChainRunner[];
  readonly #committer: Committer;
  #halt: Halt | undefined;
  #batchMs = FIRST_BATCH_MS;
  #fetchFailures = 0;
  #wake: () => void = () => {};

  constructor(host: RemoteHost, { manifests, layout, env, settings, callWatch, halt }: WorkerSetup) {
    this.#host = host;
    this.#halt = halt;
    this.#store = new Store(
      layout.model,
      {
        find: (query) => host.call("findRows", [query]),
        walk: (...args) => host.call("walkRows", args),
        tableBytes: (entity) => host.call("tableBytes", [entity]),
      },
      {
        history: layout.history,
        multiChain: layout.multiChain,
        queryLimit: settings.queryLimit,
        cacheBytes: settings.storeCacheBytes,
      },
    );
    const parts = { host, store: this.#store, watch: new CallWatch(callWatch), env, wake: () => this.#wake() };
    this.#chains = manifests.map((manifest, index) => new ChainRunner(manifest, index, parts));
    const turns = new Turns(settings.timeoutSeconds * 1000);
    this.#committer = new Committer(host, this.#store, this.#chains, turns, layout.multiChain);
  }

  /** Resolves when every source has ended. */
  async run(): Promise<void> {
    for (let restart = new StartOver(true); ; ) {
      try {
        await this.#resume(restart);
        while (await this.#awaitBlocks()) await this.#runBatch();
        return;
      } catch (error) {
        if (!(error instanceof StartOver)) throw error;
        restart = error;
      }
    }
  }

  async #resume({ newStreams }: StartOver): Promise<void> {
    await this.#committer.discard();
    const forked = this.#chains.filter(({ feed }) => feed.reorg);
    for (const { chainId, feed } of forked) await this.#host.call("undoReorg", [chainId, feed.reorg?.ancestor]);
    // The block that failed may be gone.
    if (forked.length > 0) this.#halt = undefined;
    const { checkpoints } = await this.#committer.hearNews();
    for (const chain of this.#chains)
      await chain.resume(checkpoints[chain.chainId], newStreams || forked.includes(chain));
  }

  /** Returns once there is something to commit or a block to run. False when there never will be again. */
  async #awaitBlocks(): Promise<boolean> {
    for (let pollAt = performance.now() + IDLE_POLL_MS; ; ) {
      await this.#advanceFeeds();
      this.#passOnFinality();
      if (this.#chains.some(({ feed }) => feed.hasAdvanced)) return true;
      const next = nextInOrder(this.#chains);
      if (next && !this.#isHalted(next)) return true;

      const failure = next && this.#halt ? { error: fromPlainError(this.#halt.error) } : this.#feedFailure();
      // After each of these it looks again, since blocks can arrive meanwhile.
      if (this.#committer.isBusy) await this.#committer.windDown();
      else if (failure) throw failure.error;
      else if (performance.now() >= pollAt) {
        await this.#committer.catchUp();
        pollAt = performance.now() + IDLE_POLL_MS;
      } else if (this.#chains.every(({ feed }) => feed.ended)) {
        const heights = this.#chains.map(({ chainId, feed }) => [chainId, feed.position.height]);
        if (await this.#host.call("finish", [Object.fromEntries(heights)])) return false;
        await sleep(IDLE_POLL_MS);
      } else {
        this.#sayWhoIsAwaited();
        await this.#untilWoken(pollAt);
      }
    }
  }

  async #runBatch(): Promise<void> {
    await this.#committer.beginBatch();
    await this.#runBlocks();
    // A rejection that a handler left unhandled surfaces here, before its block can be committed.
    await nextTurn();
    if (!this.#chains.some(({ feed }) => feed.hasAdvanced)) return;
    await this.#committer.commitBatch();
    this.#report();
    fitHeapGrowth();
    this.#fetchFailures = 0;
    this.#batchMs = Math.min(2 * this.#batchMs, LONGEST_BATCH_MS);
  }

  /** Until the batch is large or old enough, or the head has been reached. */
  async #runBlocks(): Promise<void> {
    const deadline = Math.min(performance.now() + this.#batchMs, this.#committer.deadline);
    for (let yieldAt = performance.now() + YIELD_MS; ; ) {
      const chain = nextInOrder(this.#chains);
      if (chain && this.#isHalted(chain)) return;
      if (chain) await this.#runBlock(chain);
      if (!chain?.feed.peek()) await this.#advanceFeeds();
      const now = performance.now();
      if (!nextInOrder(this.#chains)) {
        const feeds = this.#chains.map(({ feed }) => feed);
        if (now >= deadline || feeds.some(({ endsBatch }) => endsBatch) || feeds.every(({ ended }) => ended)) return;
        await this.#untilWoken(deadline);
      } else if (now >= yieldAt) {
        const { lastCommit } = this.#committer;
        if (lastCommit === "refused") throw new StartOver();
        // While the database is busy, a larger batch saves it work, and costs nothing unless it is lost.
        const grows = lastCommit === "under way" && !this.#committer.mayWellConflict;
        if (now >= (grows ? this.#committer.deadline : Math.min(deadline, this.#committer.deadline))) return;
        if (this.#store.pendingBytes > LARGEST_BATCH_BYTES) return;
        await nextTurn();
        this.#checkForReorg();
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
    const databaseFailure = this.#store.takeFailure();
    if (databaseFailure) throw databaseFailure;
    const fetchFailure = chain.reader.takeFailure();
    if (fetchFailure) await this.#waitOutOrphan(chain, fetchFailure);
    if (!fetchFailure && !thrown) return;

    // A row that another chain changed in the middle of the batch may be the cause.
    await this.#committer.checkReads();
    // Part of the block is in the batch, so the blocks before it run again and are committed without it.
    this.#halt = { chainId: chain.chainId, height, error: toPlainError(thrown?.error ?? fetchFailure) };
    throw new StartOver();
  }

  async #advanceFeeds(): Promise<void> {
    this.#checkForReorg();
    for (const chain of this.#chains) {
      try {
        await chain.feed.advance();
      } catch (error) {
        await this.#waitOutOrphan(chain, error);
        throw error;
      }
    }
  }

  /** Data of a block that is not final may be missing because it has been orphaned, which a new stream will show. */
  async #waitOutOrphan({ feed, reader }: ChainRunner, error: unknown): Promise<void> {
    reader.takeFailure();
    if (!feed.witness && !feed.reorg && codeOf(error) !== BLOCK_UNAVAILABLE) return;
    if (this.#fetchFailures > 0) this.#host.tell("waitingFor", [`chain data at the head: ${messageOf(error)}`]);
    await sleep(Math.min(25 * (2 ** this.#fetchFailures++ - 1), 5000));
    throw new StartOver(true);
  }

  #checkForReorg(): void {
    if (this.#chains.some(({ feed }) => feed.reorg)) throw new StartOver();
  }

  #isHalted({ chainId, feed }: ChainRunner): boolean {
    return this.#halt?.chainId === chainId && (feed.peek()?.height ?? 0) >= this.#halt.height;
  }

  #feedFailure(): { error: unknown } | undefined {
    return this.#chains.map(({ feed }) => feed.failure).find(Boolean);
  }

  #passOnFinality(): void {
    for (const { chainId, feed } of this.#chains) {
      if (feed.newlyFinal) this.#host.tell("markFinal", [chainId, feed.newlyFinal]);
      feed.newlyFinal = undefined;
    }
  }

  #sayWhoIsAwaited(): void {
    if (!this.#chains.some(({ feed }) => feed.peek())) return;
    const awaited = this.#chains.filter(({ feed }) => !feed.peek() && !feed.ended).map(({ chainId }) => chainId);
    this.#host.tell("waitingFor", [`a later block of chain ${awaited.join(" and ")}, to keep the order of time`]);
  }

  #untilWoken(deadline: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, deadline - performance.now());
      this.#wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  #report(): void {
    const chains = this.#chains.map(({ chainId, events, mapping }) => [
      chainId,
      { events, handlers: mapping.timings() },
    ]);
    this.#host.tell("report", [
      { chains: Object.fromEntries(chains), storeHits: this.#store.hits, storeMisses: this.#store.misses },
    ]);
  }
}
