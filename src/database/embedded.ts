// PGlite in a thread of its own. It cannot interrupt a statement, so on the main thread a slow one would freeze the
// process, signals included. Here the thread is ended, and the next one recovers from the log as after a crash.

import { Worker } from "node:worker_threads";
import pLimit from "p-limit";
import { ChainloomError, messageOf } from "../common/errors.js";
import type { EmbeddedAnswer, EmbeddedCall } from "./embedded-worker.js";
import { STATEMENT_CANCELLED } from "./reader-types.js";
import type { DatabaseTarget, EmbeddedDatabase, EmbeddedRunner } from "./types.js";

class PgliteThread implements EmbeddedDatabase {
  closed = false;
  readonly #worker: Promise<Worker>;
  readonly #exclusive = pLimit(1);
  /** Answers come in the order of the calls. */
  readonly #waiting: { resolve(value: never): void; reject(error: unknown): void; isLimited: boolean }[] = [];
  #ended: Promise<unknown> | undefined;
  #timeout: Error | undefined;
  readonly #runner: EmbeddedRunner = {
    query: (text, values, options) => this.#call({ method: "query", text, values, options }),
    exec: (text, { timeoutMs, ...options } = {}) => this.#call({ method: "exec", text, options }, timeoutMs),
  };

  /** `previous` must have let go of the folder before this opens it. */
  constructor(folder: string, previous?: PgliteThread) {
    this.#worker = Promise.resolve(previous?.close()).then(() =>
      new Worker(new URL("./embedded-worker.js", import.meta.url), { workerData: folder })
        .on("message", ({ value, error }: EmbeddedAnswer) => {
          const call = this.#waiting.shift();
          if (error) call?.reject(Object.assign(new Error(), error));
          else call?.resolve(value as never);
        })
        .on("error", (error) => this.#end(`failed: ${messageOf(error)}`))
        .on("exit", (status) => this.#end(`ended with status ${status}`)),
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
    if (!this.closed && !this.#waiting[0]?.isLimited) await this.#exclusive(() => this.#call({ method: "close" }));
    await this.#end("was closed");
  }

  async #call<Value>(call: EmbeddedCall, timeoutMs?: number): Promise<Value> {
    const worker = await this.#worker;
    if (this.closed) throw new ChainloomError("database-unreachable", "The embedded database has been restarted.");
    let timer: NodeJS.Timeout | undefined;
    return new Promise<Value>((resolve, reject) => {
      this.#waiting.push({ resolve, reject, isLimited: timeoutMs !== undefined });
      worker.postMessage(call);
      if (timeoutMs === undefined) return;
      timer = setTimeout(() => {
        this.#timeout = new ChainloomError(STATEMENT_CANCELLED, "It ran too long.");
        reject(this.#timeout);
        void this.#end("was restarted to end a slow query");
      }, timeoutMs);
    }).finally(() => clearTimeout(timer));
  }

  #end(why: string): Promise<unknown> {
    this.closed = true;
    const error = new ChainloomError("database-unreachable", `The embedded database ${why}.`);
    for (const call of this.#waiting.splice(0)) call.reject(error);
    this.#ended ??= this.#worker.then((worker) => worker.terminate());
    return this.#ended;
  }
}

/** The database in `folder`. Each new connection gets a thread that is alive, until `close`. */
export async function openEmbedded(
  folder: string,
): Promise<DatabaseTarget & { kind: "embedded"; close(): Promise<void> }> {
  let thread = new PgliteThread(folder);
  let isClosed = false;
  await thread.exec("select");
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
