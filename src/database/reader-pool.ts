// Shares a few sessions among many callers, so that neither a crowd nor a few slow statements can hold up the rest.

import { ChainloomError, codeOf } from "../common/errors.js";
import {
  type Caller,
  type ReaderLoad,
  type ReaderSettings,
  type ReadSession,
  STATEMENT_CANCELLED,
} from "./reader-types.js";

interface Job {
  work(session: ReadSession): Promise<unknown>;
  resolve(result: unknown): void;
  reject(error: unknown): void;
  caller: Caller | undefined;
  /** When it began to wait, or to run. */
  since: number;
  retried: boolean;
  /** Once slow, it stays off the reserved sessions. */
  slow: boolean;
  session?: ReadSession;
  cancelled?: "caller-left" | "too-long" | "made-way";
}

const SWEEP_MS = 50;
const SLOW_MS = 500;
/** The share of the sessions that slow statements give up when others wait. */
const RESERVED_SHARE = 0.2;
/** The server should have ended the statement this long ago, so the connection must be dead. */
const GRACE_MS = 3_000;
/** A lost connection, and a replica's conflict with recovery. */
const WORTH_A_RETRY = ["database-unreachable", "40001"];

const overloaded = (): ChainloomError => new ChainloomError("overloaded", "Too many statements are waiting.");
const callerLeft = (): ChainloomError => new ChainloomError("caller-left", "Nobody waits for this statement.");

export class SessionPool {
  readonly #running = new Set<Job>();
  #waiting: Job[] = [];
  #idle: ReadSession[] = [];
  #retired = new WeakSet<ReadSession>();
  readonly #sweeper = setInterval(() => this.#sweep(), SWEEP_MS).unref();
  readonly #maxSlow: number;
  #closed = false;
  readonly #open: () => Promise<ReadSession>;
  readonly #settings: ReaderSettings;

  constructor(open: () => Promise<ReadSession>, settings: ReaderSettings) {
    this.#open = open;
    this.#settings = settings;
    this.#maxSlow = settings.maxConnections - Math.ceil((settings.maxConnections - 1) * RESERVED_SHARE);
  }

  /** `work` only reads, so it may be run again. */
  use<Result>(work: (session: ReadSession) => Promise<Result>, caller?: Caller): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.#closed || caller?.destroyed) throw callerLeft();
      const job: Job = { work, resolve, reject, caller, since: performance.now(), retried: false, slow: false };
      if (this.#running.size < this.#settings.maxConnections) void this.#start(job);
      else if (this.#waiting.length < this.#settings.maxQueue) this.#waiting.push(job);
      else reject(overloaded());
    });
  }

  load(): ReaderLoad {
    return { running: this.#running.size, waiting: this.#waiting.length };
  }

  /** Closes each session as soon as it is free. */
  async renew(): Promise<void> {
    for (const { session } of this.#running) if (session) this.#retired.add(session);
    await Promise.allSettled(this.#idle.splice(0).map((session) => session.close()));
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearInterval(this.#sweeper);
    for (const job of this.#waiting.splice(0)) job.reject(callerLeft());
    for (const job of this.#running) this.#cancel(job, "caller-left");
    await this.renew();
  }

  async #start(job: Job): Promise<void> {
    this.#running.add(job);
    try {
      do job.session = this.#idle.pop();
      while (job.session && !job.session.usable);
      job.session ??= await this.#open();
      job.since = performance.now();
      const result = await job.work(job.session);
      // Work of several statements may have swallowed the cancellation.
      if (job.cancelled) throw callerLeft();
      job.resolve(result);
    } catch (error) {
      this.#fail(job, error);
    }
    this.#release(job);
  }

  #fail(job: Job, error: unknown): void {
    const isFresh = performance.now() - job.since < this.#settings.timeoutMs;
    const retry = job.session && !job.retried && isFresh && WORTH_A_RETRY.includes(codeOf(error) ?? "");
    if (this.#closed || job.cancelled === "caller-left") job.reject(callerLeft());
    else if (job.cancelled === "too-long") job.reject(new ChainloomError(STATEMENT_CANCELLED, "It ran too long."));
    else if (!retry && !job.cancelled) job.reject(error);
    else
      this.#waiting.unshift({
        ...job,
        since: performance.now(),
        retried: true,
        session: undefined,
        cancelled: undefined,
      });
  }

  #release(job: Job): void {
    this.#running.delete(job);
    const { session } = job;
    // A cancellation that came too late would strike the session's next statement.
    if (session?.usable && !job.cancelled && !this.#closed && !this.#retired.has(session)) this.#idle.push(session);
    else session?.close().catch(() => {});
    this.#startWaiting();
  }

  #startWaiting(): void {
    while (this.#waiting.length > 0 && this.#running.size < this.#settings.maxConnections) {
      const index = this.#waiting[0].slow && this.#slowJobs().length >= this.#maxSlow ? this.#firstQuickJob() : 0;
      if (index < 0) return;
      const [job] = this.#waiting.splice(index, 1);
      if (job.caller?.destroyed) job.reject(callerLeft());
      else void this.#start(job);
    }
  }

  #slowJobs(): Job[] {
    return [...this.#running].filter((job) => job.slow && !job.cancelled);
  }

  #firstQuickJob(): number {
    return this.#waiting.findIndex((job) => !job.slow);
  }

  #cancel(job: Job, reason: Job["cancelled"]): void {
    if (!job.session?.cancel || job.cancelled) return;
    job.cancelled = reason;
    job.session.cancel();
  }

  /** One timer for all, so that a quick statement pays for no timer and no listener of its own. */
  #sweep(): void {
    const now = performance.now();
    for (const job of this.#running) {
      if (!job.session?.cancel) continue;
      job.slow ||= now - job.since > SLOW_MS;
      if (job.caller?.destroyed) this.#cancel(job, "caller-left");
      // The server's own limit is for each statement, and a job may have several.
      const overtime = now - job.since - this.#settings.timeoutMs;
      if (overtime > SLOW_MS) this.#cancel(job, "too-long");
      if (overtime > GRACE_MS) job.session.close().catch(() => {});
    }
    if (this.#waiting.length === 0) return;
    this.#waiting = this.#waiting.filter((job) => {
      const isLate = now - job.since > this.#settings.timeoutMs;
      if (isLate || job.caller?.destroyed) job.reject(isLate ? overloaded() : callerLeft());
      return !isLate && !job.caller?.destroyed;
    });
    if (this.#firstQuickJob() >= 0)
      for (const job of this.#slowJobs().slice(this.#maxSlow)) this.#cancel(job, "made-way");
  }
}
