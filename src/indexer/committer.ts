// The loop's side of the commit log: the commit under way, others' changes that invalidate the cache, and table locks.

import { setTimeout as sleep } from "node:timers/promises";
import type { Batch, RemoteChanges } from "../database/batch.js";
import { clashingBlock } from "../database/unique.js";
import { isOutdated } from "../database/write-set.js";
import type { Store } from "../store/store.js";
import type { ChainRunner } from "./chain-runner.js";
import type { ContentionPolicy } from "./contention.js";
import type { RemoteHost } from "./host.js";

/** Thrown to drop all that is not committed and go on from the database's checkpoints. */
export class RestartFromCheckpoint {
  /** The chains that cannot go on with the segments that they have. */
  readonly newStreams: ChainRunner[];

  constructor(newStreams: ChainRunner[] = []) {
    this.newStreams = newStreams;
  }
}

/** A longer batch that reaches the head is the end of a backfill, which sends subscribers no events. */
const MAX_LIVE_BLOCKS = 100;
/**
 * How often a chain that waits for a table lock applies the holder's changes, so that few are left at the hand-over.
 */
const CHANGES_POLL_MS = 100;

interface PendingCommit {
  batch: Batch;
  /** The chain of each of its advances. */
  chains: ChainRunner[];
  answer: Promise<RemoteChanges | undefined>;
  /** Set as soon as the database has answered, before `#collectAnswer` applies the result. */
  outcome?: "committed" | "refused";
}

export class Committer {
  /** Called for a block that gave two rows one unique value. Its batch then counts as refused. */
  onClash: ((block: { chainId: string; height: number }, error: unknown) => void) | undefined;
  readonly #host: Pick<RemoteHost, "call">;
  readonly #store: Store;
  readonly #chains: ChainRunner[];
  readonly #contention: ContentionPolicy;
  readonly #shared: boolean;
  /** The number in the log at which the cache stands, and at which it stood when the running batch began. */
  #base: number | undefined;
  #batchBase = 0;
  #unanswered: PendingCommit | undefined;

  /** `shared` says that other chains write to the schema too. */
  constructor(
    host: Pick<RemoteHost, "call">,
    store: Store,
    chains: ChainRunner[],
    contention: ContentionPolicy,
    shared: boolean,
  ) {
    this.#host = host;
    this.#store = store;
    this.#chains = chains;
    this.#contention = contention;
    this.#shared = shared;
  }

  /** The last commit's state, as far as it is known without waiting. */
  get lastCommit(): "committed" | "refused" | "under way" {
    return this.#unanswered ? (this.#unanswered.outcome ?? "under way") : "committed";
  }

  /** The running batch has to end by the time that the chain's turn does. */
  get deadline(): number {
    return this.#contention.deadline;
  }

  get mayWellConflict(): boolean {
    return this.#shared && this.#contention.isUnproven;
  }

  /** Whether a commit's result is unread or a table lock is held. Neither may wait for the next block. */
  get isBusy(): boolean {
    return this.#unanswered !== undefined || this.#contention.holdsLock;
  }

  async windDown(): Promise<void> {
    await this.#confirmAnswer();
    await this.#unlockTables();
  }

  /** Leaves the cache with nothing but what is committed. */
  async discard(): Promise<void> {
    await this.#collectAnswer();
    await this.#unlockTables();
    this.#store.discard();
  }

  /** Drops from the cache what other chains have changed. No commit may be under way. */
  async applyRemoteChanges(): Promise<RemoteChanges> {
    return this.#apply(await this.#fetchRemoteChanges());
  }

  async catchUp(): Promise<void> {
    this.#checkCheckpoints(await this.applyRemoteChanges());
  }

  async beginBatch(): Promise<void> {
    if (this.#contention.wantsLock) await this.#awaitTurn();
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
    const isShort = sealed.blocks.length <= MAX_LIVE_BLOCKS;
    const live = chains.some(({ following, feed }) => following || feed.witness || (feed.atHead && isShort));
    const endsAt = chains.map((chain) => chain.seal());
    await this.#confirmAnswer();
    // Read last: finality that was passed on before this commit is sent would never reach it.
    const advances = endsAt.map((advance, i) => ({ ...advance, witness: chains[i].feed.witness }));
    const batch = { ...sealed, base: this.#batchBase, live, advances };

    const endsTurn = this.#contention.holdsLock && (live || performance.now() >= this.#contention.deadline);
    if (endsTurn) this.#contention.ended();
    const answer = this.#host.call("commit", [batch, this.#store.cachedEntities(), endsTurn]);
    const unanswered: PendingCommit = { batch, chains, answer };
    const note = (remote?: RemoteChanges): void => {
      unanswered.outcome = remote ? "committed" : "refused";
    };
    answer.then(note, () => note());
    this.#unanswered = unanswered;
  }

  /** Restarts from the checkpoint if the running batch has read what another chain has changed since it began. */
  async checkReads(): Promise<void> {
    const reads = this.#store.readsSoFar();
    await this.#confirmAnswer();
    if (
      !this.#shared ||
      !isOutdated(reads, await this.#host.call("remoteChanges", [this.#batchBase, Object.keys(reads)]))
    )
      return;
    this.#contention.conflicted(false);
    throw new RestartFromCheckpoint();
  }

  async #awaitTurn(): Promise<void> {
    await this.#confirmAnswer();
    const locked = this.#host
      .call("lockTables", [this.#store.usedEntities(), this.#contention.lockMs])
      .then(() => true);
    for (let contended = false; ; ) {
      const isOurTurn = await Promise.race([locked, sleep(CHANGES_POLL_MS, false)]);
      const remote = await this.#fetchRemoteChanges();
      contended ||= this.#store.sharesRows(remote);
      this.#apply(remote);
      if (!isOurTurn) continue;
      this.#contention.began(contended, remote.others);
      return this.#checkCheckpoints(remote);
    }
  }

  async #unlockTables(): Promise<void> {
    if (!this.#contention.holdsLock) return;
    this.#contention.ended();
    await this.#host.call("unlockTables", []);
  }

  /** If the commit under way met a conflict, the running batch, which built on it, is dropped too. */
  async #confirmAnswer(): Promise<void> {
    if (!(await this.#collectAnswer())) throw new RestartFromCheckpoint();
  }

  /** Waits for the commit under way, if any. False if that commit met a conflict. */
  async #collectAnswer(): Promise<boolean> {
    if (!this.#unanswered) return true;
    const { batch, chains, answer } = this.#unanswered;
    const remote = await answer.catch((error: unknown) => {
      const block = clashingBlock(error);
      if (!block || !this.onClash) throw error;
      this.onClash(block, error);
      return undefined;
    });
    this.#unanswered = undefined;
    if (!remote) {
      this.#contention.conflicted(!batch.live);
      return false;
    }
    this.#contention.committed(!batch.live);
    for (const [i, chain] of chains.entries()) chain.confirm(batch.advances[i]);
    this.#store.confirm();
    this.#apply(remote);
    return true;
  }

  #fetchRemoteChanges(): Promise<RemoteChanges> {
    return this.#host.call("remoteChanges", [this.#base, this.#store.cachedEntities()]);
  }

  #apply(remote: RemoteChanges): RemoteChanges {
    this.#store.invalidate(remote);
    this.#base = remote.newest;
    return remote;
  }

  #checkCheckpoints({ checkpoints }: RemoteChanges): void {
    if (this.#chains.some((chain) => chain.wasMoved(checkpoints[chain.chainId]))) throw new RestartFromCheckpoint();
  }
}
