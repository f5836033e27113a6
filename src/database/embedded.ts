// PGlite in a thread of its own. It cannot interrupt a statement, so on the main thread a slow one would freeze the
// process, signals included. Here the thread is ended, and the next one recovers from the log as after a crash.

import { existsSync } from "node:fs";
import { Worker } from "node:worker_threads";
import pLimit from "p-limit";
import { openBridge, Remote } from "../common/bridge.js";
import { ChainloomError, messageOf } from "../common/errors.js";
import { keepWasmSmall } from "../common/memory.js";
import type { EmbeddedService } from "./embedded-worker.js";
import { STATEMENT_CANCELLED } from "./reader-types.js";
import type { DatabaseTarget, EmbeddedDatabase, EmbeddedRunner, StatementResult } from "./types.js";

const gone = (why: string): Error => new ChainloomError("database-unreachable", `The embedded database ${why}.`);

class PgliteThread implements EmbeddedDatabase {
  closed = false;
  readonly #bridge = openBridge();
  readonly #remote = new Remote<EmbeddedService>(this.#bridge.near);
  readonly #worker: Promise<Worker>;
  readonly #exclusive = pLimit(1);
  #ended: Promise<unknown> | undefined;
  /** Set while a statement with a time limit runs. */
  #timer: NodeJS.Timeout | undefined;
  #timeout: Error | undefined;
  readonly #runner: EmbeddedRunner = {
    query: async <Row>(...args: Parameters<EmbeddedRunner["query"]>) =>
      (await this.#open().call("query", args)) as StatementResult<Row>,
    exec: (text, { timeoutMs, ...options } = {}) =>
      this.#within(timeoutMs, () => this.#open().call("exec", [text, options])),
  };

  /** `previous` must have let go of the folder before this opens it. */
  constructor(folder: string, previous?: PgliteThread) {
    const { far, transferList } = this.#bridge;
    this.#worker = Promise.resolve(previous?.close()).then(() =>
      new Worker(new URL("./embedded-worker.js", import.meta.url), {
        workerData: { folder, bridge: far },
        transferList,
      })
        .on("error", (error) => this.#end(gone(`failed: ${messageOf(error)}`)))
        .on("exit", (status) => this.#end(gone(`ended with status ${status}`))),
    );
  }

  query: EmbeddedRunner["query"] = (...args) => this.#exclusive(() => this.#runner.query(...args));
  exec: EmbeddedRunner["exec"] = (...args) => this.#exclusive(() => this.#runner.exec(...args));

  transaction<Result>(work: (runner: EmbeddedRunner) => Promise<Result>): Promise<Result> {
    return this.#exclusive(async () => {
      await this.#runner.exec("begin");
      try {
        const result = await work(this.#runner);
        await this.#runner.exec("commit");
        return result;
      } catch (error) {
        if (!this.closed) await this.#runner.exec("rollback");
        throw this.#timeout ?? error;
      }
    });
  }

  async close(): Promise<void> {
    // A client's query is not waited for.
    if (!this.closed && !this.#timer) await this.#exclusive(() => this.#open().call("close", []));
    await this.#end(gone("was closed"));
  }

  #open(): Remote<EmbeddedService> {
    if (this.closed) throw gone("has been restarted");
    return this.#remote;
  }

  async #within<Result>(timeoutMs: number | undefined, work: () => Promise<Result>): Promise<Result> {
    if (timeoutMs === undefined) return work();
    this.#timer = setTimeout(() => {
      this.#timeout = new ChainloomError(STATEMENT_CANCELLED, "It ran too long.");
      void this.#end(this.#timeout);
    }, timeoutMs);
    try {
      return await work();
    } finally {
      clearTimeout(this.#timer);
      this.#timer = undefined;
    }
  }

  #end(reason: Error): Promise<unknown> {
    this.closed = true;
    this.#remote.abandon(reason);
    this.#bridge.close();
    this.#ended ??= this.#worker.then((worker) => worker.terminate());
    return this.#ended;
  }
}

/** The database in `folder`. Each new connection gets a thread that is alive, until `close`. */
export async function openEmbedded(
  folder: string,
): Promise<DatabaseTarget & { kind: "embedded"; close(): Promise<void> }> {
  keepWasmSmall();
  const isNew = !existsSync(folder);
  let thread = new PgliteThread(folder);
  let isClosed = false;
  await thread.exec("select");
  if (isNew) {
    // Creating a database runs further instances of PGlite, whose memory only the end of the thread gives back.
    thread = new PgliteThread(folder, thread);
    await thread.exec("select");
  }
  return {
    kind: "embedded",
    folder,
    get pglite() {
      if (thread.closed && !isClosed) thread = new PgliteThread(folder, thread);
      return thread;
    },
    close() {
      isClosed = true;
      return thread.close();
    },
  };
}
