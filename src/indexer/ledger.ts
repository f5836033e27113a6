// The writer's side of the database for one term of leadership: it commits, undoes and claims, and retries what can be.

import { setTimeout as sleep } from "node:timers/promises";
import { ChainloomError, codeOf, messageOf } from "../common/errors.js";
import type { Anchor, Batch, News } from "../database/batch.js";
import { lockSchema } from "../database/bookkeeping.js";
import { queueForClaim, releaseClaim, takeClaim } from "../database/claims.js";
import { type CommitResult, commitBatch } from "../database/commit.js";
import { noteDeployment } from "../database/deployments.js";
import { markEnded, markFinal, mayStillBeUndone, undoReorg } from "../database/finality.js";
import { isOutdated } from "../database/footprint.js";
import { readStanding, type Standing, type Writers } from "../database/log.js";
import { readLastWriteTime } from "../database/out-of-order.js";
import { prune } from "../database/prune.js";
import type { Connection, Layout, Sql } from "../database/types.js";
import { ROW_MISSING } from "../database/update-rows.js";
import type { Caution } from "../database/write-rows.js";

const [UNIQUE_VIOLATION, DEADLOCK, DISK_FULL] = ["23505", "40P01", "53100"];
const CLAIM_POLL_MS = 5;
const POLLS_PER_CHECK = 10;
/** Enough for a commit that had to wait its turn to begin. */
const COMMIT_CLAIM_MS = 3000;

export class Ledger {
  /** The oldest number in the log that the handlers' cache may still stand at. */
  oldestNeeded: number | undefined;
  waitingFor: string | undefined;
  readonly #connection: Connection;
  readonly #layout: Layout;
  readonly #writers: Writers;
  readonly #chainIds: string[];
  /** Entities whose rows handlers overwrite without having read them. */
  readonly #overwritten = new Set<string>();

  constructor(connection: Connection, layout: Layout, writers: Writers) {
    this.#connection = connection;
    this.#layout = layout;
    this.#writers = writers;
    this.#chainIds = Object.keys(writers);
  }

  async news(after: number | undefined, cached: string[]): Promise<News> {
    const standing = await readStanding(this.#connection, this.#layout, this.#writers, after, cached);
    this.oldestNeeded = after ?? standing.newest;
    return standing;
  }

  /** Undefined on a conflict. */
  async commit(batch: Batch, cached: string[], releasesClaim: boolean, onHeld: () => void): Promise<News | undefined> {
    this.oldestNeeded = batch.base;
    let releases = releasesClaim;
    for (;;) {
      const result = await this.#tryCommit(batch, cached, releases);
      if (result.outcome === "committed") return result.news;
      if (result.outcome === "conflict") {
        if (releases) await this.releaseClaim();
        return undefined;
      }
      onHeld();
      // Queueing like a claimant keeps one that claims again and again from shutting this chain out.
      await this.claim(Object.keys(batch.changes), COMMIT_CLAIM_MS, this.#watchForConflict(batch));
      releases = true;
    }
  }

  /** It ends early, with a place in the queue but no claim, if `isPointless` says so. */
  async claim(entities: string[], milliseconds: number, isPointless?: () => Promise<boolean>): Promise<void> {
    const args = [this.#layout, this.#chainIds[0], entities] as const;
    this.waitingFor = `its turn at ${entities.join(", ")}, which another chain writes too`;
    const take = (): Promise<boolean> => this.#connection.transaction((sql) => takeClaim(sql, ...args, milliseconds));
    for (let polls = 1, isFree = true; !(isFree && (await take())); polls++) {
      if (polls % POLLS_PER_CHECK === 0 && (await isPointless?.())) break;
      await sleep(CLAIM_POLL_MS);
      isFree = await queueForClaim(this.#connection, ...args);
    }
    this.waitingFor = undefined;
  }

  releaseClaim(): Promise<void> {
    return releaseClaim(this.#connection, this.#layout, this.#chainIds);
  }

  markFinal(chainId: string, block: Anchor): Promise<void> {
    return this.#asWriter(async (sql) => {
      // If this is lost in a crash, the next stream finds it out again.
      await sql.exec("set local synchronous_commit = off");
      await markFinal(sql, this.#layout, chainId, block);
    });
  }

  /** False if nothing that had been committed was orphaned. */
  undoReorg(chainId: string, ancestor: Anchor | undefined): Promise<boolean> {
    return this.#asWriter((sql) => undoReorg(sql, this.#layout, chainId, ancestor));
  }

  async finish(heights: Record<string, number>): Promise<boolean> {
    const chainIds = Object.keys(heights);
    const finished = await this.#asWriter(async (sql, { checkpoints }) => {
      const moved = chainIds.some((chainId) => checkpoints[chainId].height !== heights[chainId]);
      if (moved || (await mayStillBeUndone(sql, this.#layout, chainIds))) return false;
      await markEnded(sql, this.#layout, chainIds);
      return true;
    });
    const waits = !finished && chainIds.length === this.#chainIds.length;
    this.waitingFor = waits ? "blocks that its rows build on to become final" : undefined;
    return finished;
  }

  lastWriteTime(): Promise<number> {
    return this.#asWriter((sql) => readLastWriteTime(sql, this.#layout));
  }

  noteDeployment(chainId: string, deployment: Parameters<typeof noteDeployment>[3]): Promise<boolean> {
    return this.#asWriter((sql) => noteDeployment(sql, this.#layout, chainId, deployment));
  }

  prune(retention: number | undefined): Promise<void> {
    return this.#asWriter((sql) => prune(sql, this.#layout, retention));
  }

  /** In a transaction under the schema's lock, if this is still the writer. */
  #asWriter<Result>(work: (sql: Sql, standing: Standing) => Promise<Result>): Promise<Result> {
    return this.#transaction(async (sql) => {
      await lockSchema(sql, this.#layout.schema);
      return work(sql, await readStanding(sql, this.#layout, this.#writers, undefined, []));
    });
  }

  /** A held batch that is lost anyway is best given up at once, so that its chain is ready when its turn comes. */
  #watchForConflict({ base, reads }: Batch): () => Promise<boolean> {
    let checked = base;
    return async () => {
      const news = await readStanding(this.#connection, this.#layout, this.#writers, checked, Object.keys(reads));
      checked = news.newest;
      return isOutdated(reads, news);
    };
  }

  async #tryCommit(batch: Batch, cached: string[], releasesClaim: boolean): Promise<CommitResult> {
    const searchedWhole = new Set<string>();
    const cautionFor = (entity: string): Caution =>
      searchedWhole.has(entity) ? "all" : this.#overwritten.has(entity) ? "unknown" : "stored";
    for (;;) {
      try {
        return await this.#transaction((sql) =>
          commitBatch(sql, this.#layout, this.#writers, batch, { cached, cautionFor, releasesClaim }),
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
