// The one loop: take blocks, run handlers, commit or undo. The next batch runs while the last one commits.

import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { codeOf, messageOf } from "../common/errors.js";
import type { Batch, News } from "../database/batch.js";
import { isOutdated } from "../database/footprint.js";
import { Store } from "../store/store.js";
import { BLOCK_UNAVAILABLE } from "../sync/payload/log-blocks.js";
import { nextInOrder } from "./block-order.js";
import { fromPlainError, toPlainError } from "./bridge.js";
import { CallWatch } from "./call-watch.js";
import { ChainRunner } from "./chain-runner.js";
import type { Halt, RemoteHost, WorkerSetup } from "./host.js";
import { Turns } from "./turns.js";

/** Batches start small, so that first rows and first conflicts come early, and double up to the longest. */
const FIRST_BATCH_MS = 50;
const LONGEST_BATCH_MS = 400;
const LARGEST_BATCH_BYTES = 32 * 2 ** 20;
/** Handlers that never wait would keep messages from being read. */
const YIELD_MS = 10;
/** How soon an idle chain notices that another process has undone its commits. */
const IDLE_POLL_MS = 200;

/** Thrown to drop all that is not committed and go on from the database's checkpoints. */
class StartOver {
  readonly newStreams: boolean;

  constructor(newStreams: boolean) {
    this.newStreams = newStreams;
  }
}

interface Unanswered {
  batch: Batch;
  answer: Promise<News | undefined>;
  isAnswered: boolean;
}

export class Loop {
  readonly #host: RemoteHost;
  readonly #store: Store;
  readonly #chains: ChainRunner[];
  readonly #turns: Turns;
  readonly #shared: boolean;
  #halt: Halt | undefined;
  /** The number in the log at which the cache stands. */
  #base: number | undefined;
  #unanswered: Unanswered | undefined;
  #batchMs = FIRST_BATCH_MS;
  #fetchFailures = 0;
  #wake: () => void = () => {};

  constructor(host: RemoteHost, { manifests, layout, env, settings, callWatch, halt }: WorkerSetup) {
    this.#host = host;
    this.#halt = halt;
    this.#shared = layout.multiChain;
    this.#turns = new Turns(settings.timeoutSeconds * 1000);
    this.#store = new Store(
      layout.model,
      {
        find: (query) => host.call("findRows", [query]),
        page: (...args) => host.call("pageRows", args),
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
    await this.#collectAnswer();
    await this.#releaseClaim();
    this.#store.discard();
    const forked = this.#chains.filter(({ feed }) => feed.reorg);
    for (const { chainId, feed } of forked) await this.#host.call("undoReorg", [chainId, feed.reorg?.ancestor]);
    // The block that failed may be gone.
    if (forked.length > 0) this.#halt = undefined;
    const { checkpoints } = await this.#hearNews();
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

      // Nothing that is to be done here may wait for blocks: they can arrive meanwhile, so it then looks again.
      const failure = next && this.#halt ? { error: fromPlainError(this.#halt.error) } : this.#feedFailure();
      if (this.#unanswered) await this.#confirmAnswer();
      else if (this.#turns.holdsClaim) await this.#releaseClaim();
      else if (failure) throw failure.error;
      else if (performance.now() >= pollAt) {
        await this.#catchUp();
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
    if (this.#turns.wantsClaim) {
      await this.#confirmAnswer();
      await this.#host.call("claim", [this.#store.usedEntities(), this.#turns.claimMs]);
      const news = await this.#askForNews();
      this.#turns.began(this.#store.sharesRows(news));
      this.#hear(news);
      this.#checkCheckpoints(news);
    } else if (this.#unanswered?.isAnswered) await this.#confirmAnswer();
    else if (!this.#unanswered && this.#shared) await this.#catchUp();

    const base = this.#base ?? 0;
    await this.#runBlocks(base);
    // A rejection that a handler left unhandled surfaces here, before its block can be committed.
    await nextTurn();
    if (!this.#chains.some(({ feed }) => feed.hasAdvanced)) return;
    const live = this.#chains.some(({ following, feed }) => following || feed.witness);
    const sealed = this.#store.seal();
    const endsAt = this.#chains.map((chain) => chain.seal());
    await this.#confirmAnswer();
    // Read last: finality that was passed on before this commit is sent would never reach it.
    const advances = endsAt.map((advance, i) => ({ ...advance, witness: this.#chains[i].feed.witness }));
    this.#send({ ...sealed, base, live, advances });
    this.#batchMs = Math.min(2 * this.#batchMs, LONGEST_BATCH_MS);
  }

  /** Until the batch is large or old enough, or the head has been reached. */
  async #runBlocks(base: number): Promise<void> {
    const deadline = Math.min(performance.now() + this.#batchMs, this.#turns.deadline);
    for (let yieldAt = performance.now() + YIELD_MS; ; ) {
      const chain = nextInOrder(this.#chains);
      if (chain && this.#isHalted(chain)) return;
      if (chain) await this.#runBlock(chain, base);
      if (!chain?.feed.peek()) await this.#advanceFeeds();
      const now = performance.now();
      if (!nextInOrder(this.#chains)) {
        const feeds = this.#chains.map(({ feed }) => feed);
        if (now >= deadline || feeds.some(({ endsBatch }) => endsBatch) || feeds.every(({ ended }) => ended)) return;
        await this.#untilWoken(deadline);
      } else if (now >= yieldAt) {
        // While the database is busy, a larger batch costs nothing and saves it work.
        const databaseIsFree = this.#unanswered?.isAnswered ?? true;
        if ((now >= deadline && databaseIsFree) || now >= this.#turns.deadline) return;
        if (this.#store.pendingBytes > LARGEST_BATCH_BYTES) return;
        await nextTurn();
        this.#checkForReorg();
        yieldAt = performance.now() + YIELD_MS;
      }
    }
  }

  async #runBlock(chain: ChainRunner, base: number): Promise<void> {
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
    const reads = this.#store.readsSoFar();
    await this.#confirmAnswer();
    if (this.#shared && isOutdated(reads, await this.#host.call("news", [base, Object.keys(reads)]))) {
      this.#turns.conflicted(false);
    } else {
      // Part of the block is in the batch, so the blocks before it run again and are committed without it.
      this.#halt = { chainId: chain.chainId, height, error: toPlainError(thrown?.error ?? fetchFailure) };
    }
    throw new StartOver(false);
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
    if (this.#chains.some(({ feed }) => feed.reorg)) throw new StartOver(false);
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

  #send(batch: Batch): void {
    const endsTurn = this.#turns.holdsClaim && (batch.live || performance.now() >= this.#turns.deadline);
    if (endsTurn) this.#turns.ended();
    const buffers = Object.values(batch.changes).flatMap(({ updates, rows, versions }) => [
      updates.buffer,
      rows.buffer,
      versions.buffer,
    ]);
    const answer = this.#host.call("commit", [batch, this.#store.cachedEntities(), endsTurn], buffers as ArrayBuffer[]);
    const unanswered = { batch, answer, isAnswered: false };
    const note = (): void => {
      unanswered.isAnswered = true;
    };
    answer.then(note, note);
    this.#unanswered = unanswered;
    this.#report();
  }

  /** A failed commit takes the batch behind it along. */
  async #confirmAnswer(): Promise<void> {
    if (!(await this.#collectAnswer())) throw new StartOver(false);
  }

  /** Waits for the commit under way, if any. False if it met a conflict. */
  async #collectAnswer(): Promise<boolean> {
    if (!this.#unanswered) return true;
    const { batch, answer } = this.#unanswered;
    const news = await answer;
    this.#unanswered = undefined;
    if (!news) {
      this.#turns.conflicted(!batch.live);
      return false;
    }
    this.#turns.committed(!batch.live);
    this.#fetchFailures = 0;
    for (const [i, chain] of this.#chains.entries()) chain.confirm(batch.advances[i]);
    this.#store.confirm();
    this.#hear(news);
    return true;
  }

  async #releaseClaim(): Promise<void> {
    if (!this.#turns.holdsClaim) return;
    this.#turns.ended();
    await this.#host.call("releaseClaim", []);
  }

  /** Only while no commit is unanswered. */
  async #hearNews(): Promise<News> {
    return this.#hear(await this.#askForNews());
  }

  #askForNews(): Promise<News> {
    return this.#host.call("news", [this.#base, this.#store.cachedEntities()]);
  }

  #hear(news: News): News {
    this.#store.hear(news);
    this.#base = news.newest;
    return news;
  }

  async #catchUp(): Promise<void> {
    this.#checkCheckpoints(await this.#hearNews());
  }

  #checkCheckpoints({ checkpoints }: News): void {
    if (this.#chains.some((chain) => chain.wasMoved(checkpoints[chain.chainId]))) throw new StartOver(false);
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
