// The loop's side of the commit log: the commit under way, the news that keeps the cache fresh, and the chain's turn.

import { setTimeout as sleep } from "node:timers/promises";
import type { Batch, News } from "../database/batch.js";
import { isOutdated } from "../database/footprint.js";
import { clashingBlock } from "../database/unique.js";
import type { Store } from "../store/store.js";
import type { ChainRunner } from "./chain-runner.js";
import type { RemoteHost } from "./host.js";
import type { Turns } from "./turns.js";

/** Thrown to drop all that is not committed and go on from the database's checkpoints. */
export class StartOver {
  /** The chains that cannot go on with the segments that they have. */
  readonly newStreams: ChainRunner[];

  constructor(newStreams: ChainRunner[] = []) {
    this.newStreams = newStreams;
  }
}

/** A longer batch that reaches the head is the end of a backfill, of which subscribers hear nothing. */
const MOST_BLOCKS_OF_NEWS = 100;
/** A chain keeps up with the one whose turn it is, so that little is left to hear at the hand-over. */
const NEWS_WHILE_WAITING_MS = 100;

interface Unanswered {
  batch: Batch;
  /** The chain of each of its advances. */
  chains: ChainRunner[];
  answer: Promise<News | undefined>;
  /** Set once the answer has come, which is before it is taken in. */
  outcome?: "committed" | "refused";
  /** It waits for another chain's turn to end. */
  isHeld?: boolean;
}

export class Committer {
  /** Hears of a block that gave two rows one unique value. Its batch then counts as refused. */
  onClash: ((block: { chainId: string; height: number }, error: unknown) => void) | undefined;
  readonly #host: RemoteHost;
  readonly #store: Store;
  readonly #chains: ChainRunner[];
  readonly #turns: Turns;
  readonly #shared: boolean;
  /** The number in the log at which the cache stands, and at which it stood when the running batch began. */
  #base: number | undefined;
  #batchBase = 0;
  #unanswered: Unanswered | undefined;

  /** `shared` says that other chains write to the schema too. */
  constructor(host: RemoteHost, store: Store, chains: ChainRunner[], turns: Turns, shared: boolean) {
    this.#host = host;
    this.#store = store;
    this.#chains = chains;
    this.#turns = turns;
    this.#shared = shared;
  }

  /** What the last commit has come to, as far as is known without waiting. */
  get lastCommit(): "committed" | "refused" | "under way" {
    return this.#unanswered ? (this.#unanswered.outcome ?? "under way") : "committed";
  }

  /** When the running batch has to end: with the chain's turn, or at once if another's turn may well undo its work. */
  get deadline(): number {
    return this.#unanswered?.isHeld && !this.#unanswered.outcome ? 0 : this.#turns.deadline;
  }

  get mayWellConflict(): boolean {
    return this.#shared && this.#turns.isUnproven;
  }

  /** It has an answer to take in or a claim to give up, neither of which may wait for blocks. */
  get isBusy(): boolean {
    return this.#unanswered !== undefined || this.#turns.holdsClaim;
  }

  async windDown(): Promise<void> {
    await this.#confirmAnswer();
    await this.#releaseClaim();
  }

  /** Leaves the cache with nothing but what is committed. */
  async discard(): Promise<void> {
    await this.#collectAnswer();
    await this.#releaseClaim();
    this.#store.discard();
  }

  /** Only while no commit is unanswered. */
  async hearNews(): Promise<News> {
    return this.#hear(await this.#askForNews());
  }

  async catchUp(): Promise<void> {
    this.#checkCheckpoints(await this.hearNews());
  }

  async beginBatch(): Promise<void> {
    if (this.#turns.wantsClaim) await this.#awaitTurn();
    else if (this.#unanswered?.outcome) await this.#confirmAnswer();
    else if (!this.#unanswered && this.#shared) await this.catchUp();
    this.#batchBase = this.#base ?? 0;
  }

  /**
   * Seals the running batch, and sends it as soon as the one before is committed. It does not wait for the answer.
   * `chains` are those that the batch relied on.
   */
  async commitBatch(chains: ChainRunner[]): Promise<void> {
    const sealed = this.#store.seal();
    const isShort = sealed.blocks.length <= MOST_BLOCKS_OF_NEWS;
    const live = chains.some(({ following, feed }) => following || feed.witness || (feed.atHead && isShort));
    const endsAt = chains.map((chain) => chain.seal());
    await this.#confirmAnswer();
    // Read last: finality that was passed on before this commit is sent would never reach it.
    const advances = endsAt.map((advance, i) => ({ ...advance, witness: chains[i].feed.witness }));
    const batch = { ...sealed, base: this.#batchBase, live, advances };

    const endsTurn = this.#turns.holdsClaim && (live || performance.now() >= this.#turns.deadline);
    if (endsTurn) this.#turns.ended();
    const answer = this.#host.call("commit", [batch, this.#store.cachedEntities(), endsTurn]);
    const unanswered: Unanswered = { batch, chains, answer };
    const note = (news?: News): void => {
      unanswered.outcome = news ? "committed" : "refused";
    };
    answer.then(note, () => note());
    this.#unanswered = unanswered;
    if (!this.#shared) return;
    void this.#host.call("commitIsHeld", []).then((isHeld) => {
      unanswered.isHeld = isHeld;
    });
  }

  /** Starts over if the running batch has read what another chain has changed since it began. */
  async checkReads(): Promise<void> {
    const reads = this.#store.readsSoFar();
    await this.#confirmAnswer();
    if (!this.#shared || !isOutdated(reads, await this.#host.call("news", [this.#batchBase, Object.keys(reads)])))
      return;
    this.#turns.conflicted(false);
    throw new StartOver();
  }

  async #awaitTurn(): Promise<void> {
    await this.#confirmAnswer();
    const claimed = this.#host.call("claim", [this.#store.usedEntities(), this.#turns.claimMs]).then(() => true);
    for (let contended = false; ; ) {
      const isOurTurn = await Promise.race([claimed, sleep(NEWS_WHILE_WAITING_MS, false)]);
      const news = await this.#askForNews();
      contended ||= this.#store.sharesRows(news);
      this.#hear(news);
      if (!isOurTurn) continue;
      this.#turns.began(contended, news.others);
      return this.#checkCheckpoints(news);
    }
  }

  async #releaseClaim(): Promise<void> {
    if (!this.#turns.holdsClaim) return;
    this.#turns.ended();
    await this.#host.call("releaseClaim", []);
  }

  /** A failed commit takes the batch behind it along. */
  async #confirmAnswer(): Promise<void> {
    if (!(await this.#collectAnswer())) throw new StartOver();
  }

  /** Waits for the commit under way, if any. False if it met a conflict. */
  async #collectAnswer(): Promise<boolean> {
    if (!this.#unanswered) return true;
    const { batch, chains, answer } = this.#unanswered;
    const news = await answer.catch((error: unknown) => {
      const block = clashingBlock(error);
      if (!block || !this.onClash) throw error;
      this.onClash(block, error);
      return undefined;
    });
    this.#unanswered = undefined;
    if (!news) {
      this.#turns.conflicted(!batch.live);
      return false;
    }
    this.#turns.committed(!batch.live);
    for (const [i, chain] of chains.entries()) chain.confirm(batch.advances[i]);
    this.#store.confirm();
    this.#hear(news);
    return true;
  }

  #askForNews(): Promise<News> {
    return this.#host.call("news", [this.#base, this.#store.cachedEntities()]);
  }

  #hear(news: News): News {
    this.#store.hear(news);
    this.#base = news.newest;
    return news;
  }

  #checkCheckpoints({ checkpoints }: News): void {
    if (this.#chains.some((chain) => chain.wasMoved(checkpoints[chain.chainId]))) throw new StartOver();
  }
}
