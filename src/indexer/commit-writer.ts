// The leader's writes to the database: commits, undos and table locks, each retried where that can help.

import { setTimeout as sleep } from "node:timers/promises";
import type { BlockRef } from "../chain/blocks.js";
import { ChainloomError, codeOf, messageOf } from "../common/errors.js";
import type { Batch, RemoteChanges } from "../database/batch.js";
import { DEADLOCK, lockSchema } from "../database/bookkeeping.js";
import { type CommitResult, commitBatch } from "../database/commit.js";
import { type Epochs, type LogState, readLogState } from "../database/commit-log.js";
import { noteDeployment } from "../database/deployments.js";
import { markEnded, markFinal, mayStillBeUndone, undoReorg } from "../database/finality.js";
import { readLastWriteTime } from "../database/out-of-order.js";
import { prune } from "../database/prune.js";
import { queueForTableLock, takeTableLock, unlockTables } from "../database/table-locks.js";
import type { Connection, Layout, Sql } from "../database/types.js";
import { ROW_MISSING } from "../database/update-rows.js";
import type { ExistenceCheck } from "../database/write-rows.js";
import { isOutdated } from "../database/write-set.js";

const [UNIQUE_VIOLATION, DISK_FULL] = ["23505", "53100"];
/** The pause between polls for a table lock grows, since quick polls during a long wait would take much of a core. */
const [LOCK_POLL_MS, MAX_LOCK_POLL_MS] = [2, 30];
const POLLS_PER_CHECK = 5;
/** How long a commit that had to queue holds its table lock, which need only last until the commit begins. */
const COMMIT_LOCK_MS = 3000;

export class CommitWriter {
  /** The oldest number in the log that the handlers' cache may still stand at. */
  oldestNeeded: number | undefined;
  waitingFor: string | undefined;
  readonly #connection: Connection;
  readonly #layout: Layout;
  readonly #epochs: Epochs;
  readonly #chainIds: string[];
  /** Entities whose rows handlers overwrite without having read them. */
  readonly #overwritten = new Set<string>();

  constructor(connection: Connection, layout: Layout, epochs: Epochs) {
    this.#connection = connection;
    this.#layout = layout;
    this.#epochs = epochs;
    this.#chainIds = Object.keys(epochs);
  }

  async remoteChanges(after: number | undefined, cached: string[]): Promise<RemoteChanges> {
    const logState = await readLogState(this.#connection, this.#layout, this.#epochs, after, cached);
    this.oldestNeeded = after ?? logState.newest;
    return logState;
  }

  /** Returns the other chains' changes, or undefined on a conflict. */
  async commit(batch: Batch, cached: string[], unlocksTables: boolean): Promise<RemoteChanges | undefined> {
    this.oldestNeeded = batch.base;
    let releases = unlocksTables;
    for (;;) {
      const result = await this.#tryCommit(batch, cached, releases);
      if (result.outcome === "committed") return result.remote;
      if (result.outcome === "conflict") {
        if (releases) await this.unlockTables();
        return undefined;
      }
      // The commit queues for a lock of its own, or a chain that locks again and again would shut it out.
      await this.lockTables(Object.keys(batch.changes), COMMIT_LOCK_MS, this.#watchForConflict(batch));
      releases = true;
    }
  }

  /** Waits for the lock. If `isPointless` says so, the wait ends early, with a place in the queue but no lock. */
  async lockTables(entities: string[], milliseconds: number, isPointless?: () => Promise<boolean>): Promise<void> {
    const args = [this.#layout, this.#chainIds[0], entities] as const;
    this.waitingFor = `its turn at ${entities.join(", ")}, which another chain writes too`;
    const take = (): Promise<boolean> =>
      this.#connection.transaction((sql) => takeTableLock(sql, ...args, milliseconds));
    for (let polls = 1, isFree = true; !(isFree && (await take())); polls++) {
      if (polls % POLLS_PER_CHECK === 0 && (await isPointless?.())) break;
      await sleep(Math.min(LOCK_POLL_MS + polls, MAX_LOCK_POLL_MS));
      isFree = await queueForTableLock(this.#connection, ...args);
    }
    this.waitingFor = undefined;
  }

  unlockTables(): Promise<void> {
    return unlockTables(this.#connection, this.#layout, this.#chainIds);
  }

  markFinal(chainId: string, block: BlockRef): Promise<void> {
    return this.#asLeader(async (sql) => {
      // A crash may lose this write, which is harmless: the next stream reports the final block again.
      await sql.exec("set local synchronous_commit = off");
      await markFinal(sql, this.#layout, chainId, block);
    });
  }

  /** False if nothing that had been committed was orphaned. */
  undoReorg(chainId: string, ancestor: BlockRef | undefined): Promise<boolean> {
    return this.#asLeader((sql) => undoReorg(sql, this.#layout, chainId, ancestor));
  }

  finish(heights: Record<string, number>): Promise<boolean> {
    const chainIds = Object.keys(heights);
    return this.#asLeader(async (sql, { checkpoints }) => {
      const moved = chainIds.some((chainId) => checkpoints[chainId].height !== heights[chainId]);
      if (moved || (await mayStillBeUndone(sql, this.#layout, chainIds))) return false;
      await markEnded(sql, this.#layout, chainIds);
      return true;
    });
  }

  lastWriteTime(): Promise<number> {
    return this.#asLeader((sql) => readLastWriteTime(sql, this.#layout));
  }

  noteDeployment(chainId: string, deployment: Parameters<typeof noteDeployment>[3]): Promise<boolean> {
    return this.#asLeader((sql) => noteDeployment(sql, this.#layout, chainId, deployment));
  }

  prune(retention: number | undefined): Promise<void> {
    return this.#asLeader((sql) => prune(sql, this.#layout, retention));
  }

  /** Runs `work` in a transaction under the schema's lock, if this session still leads. */
  #asLeader<Result>(work: (sql: Sql, logState: LogState) => Promise<Result>): Promise<Result> {
    return this.#transaction(async (sql) => {
      await lockSchema(sql, this.#layout.schema);
      return work(sql, await readLogState(sql, this.#layout, this.#epochs, undefined, []));
    });
  }

  /**
   * Tells whether a batch that waits for a lock is already outdated, so that its chain can drop it and start again
   * early.
   */
  #watchForConflict({ base, reads }: Batch): () => Promise<boolean> {
    let checked = base;
    return async () => {
      const remote = await readLogState(this.#connection, this.#layout, this.#epochs, checked, Object.keys(reads));
      checked = remote.newest;
      return isOutdated(reads, remote);
    };
  }

  async #tryCommit(batch: Batch, cached: string[], unlocksTables: boolean): Promise<CommitResult> {
    const searchedWhole = new Set<string>();
    const existenceCheckFor = (entity: string): ExistenceCheck =>
      searchedWhole.has(entity) ? "all" : this.#overwritten.has(entity) ? "unknown" : "stored";
    for (;;) {
      try {
        return await this.#transaction((sql) =>
          commitBatch(sql, this.#layout, this.#epochs, batch, { cached, existenceCheckFor, unlocksTables }),
        );
      } catch (error) {
        const { table } = error as { table?: string };
        const entity = this.#layout.model.entities.find((each) => each.table === table)?.name;
        if (!entity || (codeOf(error) !== UNIQUE_VIOLATION && codeOf(error) !== ROW_MISSING)) throw error;
        if (searchedWhole.has(entity)) throw duplicateError(entity, batch, error);
        searchedWhole.add(entity);
        this.#overwritten.add(entity);
      }
    }
  }

  async #transaction<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    for (;;) {
      try {
        return await this.#connection.transaction(work);
      } catch (error) {
        if (codeOf(error) === DISK_FULL) {
          const advice = "Every committed block is intact. Free some space and start again.";
          throw new ChainloomError("disk-full", `The database's disk is full: ${messageOf(error)}. ${advice}`);
        }
        if (codeOf(error) !== DEADLOCK) throw error;
      }
    }
  }
}

function duplicateError(entity: string, { advances }: Batch, error: unknown): ChainloomError {
  const blocks = advances.map(
    ({ chainId, before, after }) => `${before.height + 1} to ${after.height} of chain ${chainId}`,
  );
  const { detail } = error as { detail?: string };
  return new ChainloomError(
    "duplicate-value",
    `In blocks ${blocks.join(" and ")}, handlers gave two ${entity} rows the same value of a unique field. ${detail ?? ""} ` +
      "Those blocks were not written. Fix the handler, or drop `unique: true` from the schema.",
  );
}
