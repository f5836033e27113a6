// A session as the leader of some chains lasts from taking the lease until a connection or the lease is lost.
// Nothing outlives it but what is in the database, so a commit whose answer never came needs no special care.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { fromPlainError } from "../common/bridge.js";
import { ChainloomError } from "../common/errors.js";
import { log } from "../common/log.js";
import { unlessAborted } from "../common/promises.js";
import { writeMetadata } from "../database/bookkeeping.js";
import { type Epochs, readChains } from "../database/commit-log.js";
import { connect } from "../database/connection.js";
import { markSession, readLedChains, renewLease, tryToLead } from "../database/lease.js";
import { LimitingSetting } from "../database/limiting-setting.js";
import type { Connection } from "../database/types.js";
import { chainStalled, isLenient } from "./chain-errors.js";
import { CommitWriter } from "./commit-writer.js";
import { runHandlerThread } from "./handler-thread.js";
import { requireSameHandlers } from "./handlers-hash.js";
import type { Halt } from "./host.js";
import { IndexBuilder } from "./index-builder.js";
import { MainHost } from "./main-host.js";
import type { Progress } from "./progress.js";
import type { IndexerOptions } from "./types.js";

const STANDBY_POLL_MS = 250;
/** After so many tries for the lease, a node that was starting has taken all the chains that it is going to. */
const PARTLY_LED_TRIES = 4;
const RENEW_MS = 1000;
const PRUNE_MS = 5000;
const INDEX_POLL_MS = 1000;
const SAMPLE_WAITS_MS = 250;
/** From this share of a backfill's time, the database is what holds it back. */
const MIN_DATABASE_SHARE = 0.4;
/** The triggers that count rows hold a commit's rows in this much memory, and the rest in a file. */
const MIN_WORK_KB = 32 * 1024;
/** A connection that takes longer than this to renew the lease counts as lost, though its socket reported nothing. */
const SILENT_CONNECTION_MS = 20_000;
const CLOSE_MS = 1000;
const SLOW_COMMIT_MS = 10_000;

export class LeaderSession {
  readonly #options: IndexerOptions;
  readonly #progress: Map<string, Progress>;
  readonly #sessionName = `chainloom ${randomUUID()}`;
  readonly #over = new AbortController();
  readonly #limitingSetting = new LimitingSetting();
  readonly #connections: Connection[] = [];
  /** A connection of its own, so that the lease outlasts a slow commit or read. */
  #renewer: Connection | undefined;
  #writer: CommitWriter | undefined;
  #host: MainHost | undefined;
  #indexes: IndexBuilder | undefined;

  constructor(options: IndexerOptions, progress: Map<string, Progress>) {
    this.#options = options;
    this.#progress = progress;
  }

  get isLeading(): boolean {
    return this.#writer !== undefined;
  }

  get waitingFor(): string | undefined {
    if (this.#indexes?.isAwaited) return "PostgreSQL to build indexes";
    const slowCommit = performance.now() - (this.#host?.committingSince ?? Number.NaN) > SLOW_COMMIT_MS;
    return this.#writer?.waitingFor ?? (slowCommit ? "PostgreSQL to finish a commit" : this.#host?.heldUpBy);
  }

  /** Resolves when every source has ended. */
  async run(stop: AbortSignal): Promise<void> {
    const abort = (reason: unknown): void => this.#over.abort(reason);
    const onStop = (): void => abort(stop.reason);
    stop.addEventListener("abort", onStop);
    try {
      await unlessAborted(this.#lead(abort), this.#over.signal);
    } finally {
      stop.removeEventListener("abort", onStop);
      abort(new Error("The leader session is over."));
      this.#host?.closeStreams();
    }
  }

  /** Stores the last status and frees the chains for a standby. */
  async close(): Promise<void> {
    const patience = (): Promise<void> => sleep(CLOSE_MS, undefined, { ref: false });
    // The lease runs out by itself, and the sessions end with their sockets.
    if (this.isLeading) await Promise.race([this.#renew(true).catch(() => {}), patience()]);
    await Promise.race([Promise.allSettled(this.#connections.map((connection) => connection.close())), patience()]);
  }

  async #connect(): Promise<Connection> {
    const connection = await connect(this.#options.target, this.#sessionName);
    if (this.#over.signal.aborted) await connection.close();
    this.#over.signal.throwIfAborted();
    this.#connections.push(connection);
    await markSession(connection, this.#sessionName);
    // Batches look many ids up at once, and reading a large table whole for that is seldom the quicker way.
    await connection.exec(`set random_page_cost = 1.1;
      select set_config(name, greatest(setting::int, ${MIN_WORK_KB})::text, false) from pg_settings where name = 'work_mem'`);
    return connection;
  }

  async #lead(abort: (reason: unknown) => void): Promise<void> {
    const { layout, chains, env, retention, timeoutSeconds, queryLimit, storeCacheBytes } = this.#options;
    const { signal } = this.#over;
    const connection = await this.#connect();
    const epochs = await this.#awaitLease(connection);
    const [reader, renewer] = await Promise.all([this.#connect(), this.#connect()]);
    const writer = new CommitWriter(connection, layout, epochs);
    const indexes = new IndexBuilder(this.#options, {
      reader,
      writer: connection,
      connect: () => this.#connect(),
      signal,
    });
    const host = new MainHost(this.#options, { reader, writer, indexes, progress: this.#progress, abort });
    [this.#renewer, this.#writer, this.#host, this.#indexes] = [renewer, writer, host, indexes];
    for (const progress of this.#progress.values()) progress.lead(() => indexes.unbuilt);
    this.#repeat(0, RENEW_MS, () => this.#renewInTime()).catch(abort);
    this.#repeat(PRUNE_MS, PRUNE_MS, () => writer.prune(retention)).catch(abort);
    this.#repeat(0, INDEX_POLL_MS, () => indexes.keepUp()).catch(abort);
    if (!renewer.embedded) this.#repeat(0, SAMPLE_WAITS_MS, () => this.#sampleWaits(renewer)).catch(abort);
    await this.#options.onLeading?.();

    const manifests = chains.map(({ manifest }) => manifest);
    const setup = {
      manifests,
      layout,
      env,
      isLenient: isLenient(this.#options),
      logLevel: log.level,
      settings: { timeoutSeconds, queryLimit, storeCacheBytes },
    };
    // A thread that a handler brings down loses its uncommitted blocks, so a second one runs and commits those before
    // the failing block.
    for (let halt: Halt | undefined; ; await host.lastCommit) {
      requireSameHandlers(chains);
      const end = await runHandlerThread({ ...setup, halt }, host.methods, signal).finally(() => {
        for (const progress of this.#progress.values()) progress.threadEnded();
      });
      if (end === "ended") return indexes.finish();
      const next = end === "new thread" ? undefined : end;
      if (halt && next?.chainId === halt.chainId && next.height <= halt.height) throw fromPlainError(halt.error);
      halt = next;
    }
  }

  async #awaitLease(connection: Connection): Promise<Epochs> {
    const chainIds = [...this.#progress.keys()];
    for (let tries = 0; ; tries++) {
      const epochs = await tryToLead(connection, this.#options.layout, chainIds, this.#sessionName);
      if (epochs) {
        if (tries > 1) log.info(`Took over chain ${chainIds.join(" and ")}.`);
        return epochs;
      }
      // The first refusal may only be a killed process whose session has not gone yet.
      if (tries === 1) log.info(`Another node is indexing chain ${chainIds.join(" or ")}. This one stands by.`);
      if (tries >= PARTLY_LED_TRIES && isLenient(this.#options)) await this.#requireAllOrNoneLed(connection, chainIds);
      const stored = await readChains(connection, this.#options.layout);
      for (const [chainId, progress] of this.#progress) {
        progress.state = "standby";
        const checkpoint = stored.get(chainId)?.checkpoint;
        if (checkpoint) progress.standsAt(checkpoint);
      }
      await sleep(STANDBY_POLL_MS, undefined, { signal: this.#over.signal });
    }
  }

  /** A chain that another node has must not keep the rest of its loop on standby. */
  async #requireAllOrNoneLed(connection: Connection, chainIds: string[]): Promise<void> {
    const led = (await readLedChains(connection, this.#options.layout)).filter((id) => chainIds.includes(id));
    if (led.length > 0 && led.length < chainIds.length)
      throw chainStalled(led[0], "the node that is indexing it to stop");
  }

  async #repeat(firstMs: number, everyMs: number, work: () => Promise<void>): Promise<never> {
    const { signal } = this.#over;
    for (await sleep(firstMs, undefined, { signal }); ; await sleep(everyMs, undefined, { signal })) await work();
  }

  async #sampleWaits(connection: Connection): Promise<void> {
    const chains = [...this.#progress.values()];
    const limiting = this.#limitingSetting;
    if (!chains.some(({ timeShares }) => (timeShares?.database ?? 0) >= MIN_DATABASE_SHARE)) limiting.forget();
    // If the server hides its statistics, the user just gets no advice.
    else await limiting.sample(connection, this.#sessionName).catch(() => limiting.forget());
    for (const progress of chains) progress.limitingSetting = limiting.advice;
  }

  async #renewInTime(): Promise<void> {
    // PGlite has no socket to lose, and its renewal queues behind every chain's commits, so it gets no deadline.
    if (this.#renewer?.embedded) return this.#renew(false);
    const silence = new ChainloomError("database-unreachable", "PostgreSQL has stopped answering.");
    const timer = setTimeout(() => this.#over.abort(silence), SILENT_CONNECTION_MS).unref();
    await this.#renew(false).finally(() => clearTimeout(timer));
  }

  async #renew(last: boolean): Promise<void> {
    const [{ layout }, renewer] = [this.#options, this.#renewer];
    if (!renewer) return;
    for (const [chainId, progress] of this.#progress) {
      const status = progress.status(last ? undefined : this.waitingFor);
      const renewal = {
        chainId,
        sessionName: this.#sessionName,
        status,
        oldestNeeded: this.#writer?.oldestNeeded,
        last,
      };
      if (!(await renewLease(renewer, layout, renewal))) {
        throw new ChainloomError("lease-lost", `Another node has taken over chain ${chainId}.`);
      }
      await writeMetadata(renewer, layout, chainId, {
        targetHeight: status.targetHeight,
        indexerHealthy: progress.isProven || !status.healthy ? status.healthy : undefined,
      });
    }
  }
}
