// When a project's hooks and jobs run.

import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { ChainloomError, codedMessageOf, codeOf } from "../../common/errors.js";
import { log } from "../../common/log.js";
import { withResolvers } from "../../common/promises.js";
import { actionFor } from "../../database/setup/plan.js";
import type { Connection, DatabaseTarget, Layout } from "../../database/types.js";
import type { ChainStatus } from "../../indexer/types.js";
import type { ChainManifest, Job } from "../../project/manifest.js";
import { withConnectionRetries } from "../database.js";
import { exclusively } from "./exclusive.js";
import { findHooks, type Hook, runHook } from "./hook.js";
import * as tasks from "./tasks.js";
import type { HookFacts } from "./types.js";

const SYSTEM_HOOKS = ["on_reindex", "on_restart", "on_synchronized", "on_index_rollback"];
const POLL_MS = 250;
const RETRY_MS = 10_000;
const IDLE_MARGIN_SECONDS = 30;

export interface HookOptions {
  manifests: ChainManifest[];
  env: Record<string, string>;
  timeoutSeconds: number;
  target: DatabaseTarget;
  layout: Layout;
  statuses(): ChainStatus[];
}

type Task = (connection: Connection) => Promise<void>;

/** The hooks and jobs of one indexer. A project that has none costs no connection and no thread. */
export class Hooks {
  readonly #failure = withResolvers<never>();
  /** Rejects, with the code `reindex-asked`, when a hook has asked for that. */
  readonly failed = this.#failure.promise;
  readonly #options: HookOptions;
  readonly #chainIds: string[];
  readonly #jobs: Job[];
  readonly #hooks: Map<string, Hook>;
  /** What runs beside indexing whenever it is due, by the name of its task. */
  readonly #tasks = new Map<string, Task>();
  readonly #running = new Map<string, Promise<void>>();
  readonly #stopping = new AbortController();
  readonly #finishing = new AbortController();
  #started = false;

  constructor(options: HookOptions) {
    const { manifests } = options;
    this.#options = options;
    this.#chainIds = manifests.map(({ chainId }) => chainId);
    this.#jobs = [...new Map(manifests.flatMap(({ jobs }) => jobs).map((job) => [job.name, job])).values()];
    this.#hooks = findHooks(manifests, [...SYSTEM_HOOKS, ...this.#jobs.map(({ hook }) => hook)]);
    setMaxListeners(0, this.#stopping.signal);
    if (this.#hooks.has("on_index_rollback")) this.#tasks.set("on_index_rollback", (it) => this.#rollbacks(it));
    if (this.#hooks.has("on_synchronized")) this.#tasks.set("on_synchronized", (it) => this.#synchronized(it));
    for (const job of this.#jobs) {
      if (!this.#hooks.has(job.hook)) throw this.#missing(job.hook);
      this.#tasks.set(tasks.jobTask(job), (it) => this.#job(it, job));
    }
  }

  /** Runs what comes before indexing, and starts watching for the rest. */
  async onLeading(): Promise<void> {
    if (this.#started || this.#hooks.size === 0) return;
    const { layout } = this.#options;
    await this.#exclusively("start", true, async (connection) => {
      if (this.#hooks.has("on_reindex") && (await tasks.isReindexHookDue(connection, layout))) {
        await this.#run(connection, "on_reindex");
        await tasks.markDone(connection, layout, "on_reindex");
      }
      for (const chainId of this.#chainIds) {
        await this.#run(connection, "on_restart", { chainId });
        if (this.#hooks.has("on_index_rollback")) await tasks.watchRollbacks(connection, layout, chainId);
      }
      if (this.#hooks.has("on_synchronized")) await tasks.markDue(connection, layout, "on_synchronized");
      for (const job of this.#jobs) await tasks.scheduleJob(connection, layout, job);
    });
    this.#started = true;
    if (this.#tasks.size > 0) void this.#watch();
  }

  /** Once the chains have ended: lets what is running end, and runs the hooks that are still due. */
  async finish(): Promise<void> {
    if (!this.#started) return;
    this.#finishing.abort();
    await Promise.all(this.#running.values());
    for (const [name, task] of this.#tasks) if (SYSTEM_HOOKS.includes(name)) await this.#runIfDue(name, task, true);
  }

  stop(): void {
    this.#finishing.abort();
    this.#stopping.abort();
  }

  async #watch(): Promise<void> {
    const { target, layout, statuses } = this.#options;
    const { signal } = this.#finishing;
    const poll: Task = async (connection) => {
      for (; ; await sleep(POLL_MS, undefined, { signal })) {
        const caughtUp = statuses().every(({ state }) => state === "following" || state === "ended");
        const due = await tasks.readDueTasks(connection, layout, this.#chainIds);
        signal.throwIfAborted();
        for (const name of due) if (caughtUp || name !== "on_synchronized") this.#launch(name);
      }
    };
    await withConnectionRetries(target, poll, signal).catch((error: unknown) => {
      if (!signal.aborted) this.#failure.reject(error);
    });
  }

  #launch(name: string): void {
    const task = this.#tasks.get(name);
    if (!task || this.#running.has(name)) return;
    const running = this.#runIfDue(name, task, false).catch(async (error: unknown) => {
      if (this.#stopping.signal.aborted) return;
      if (codeOf(error) === "reindex-asked") return this.#failure.reject(error);
      const isJob = !SYSTEM_HOOKS.includes(name);
      log.error(
        `${codedMessageOf(error)}\n${isJob ? `The ${name} runs again at its next time.` : "It will be tried again."}`,
      );
      if (!isJob) await sleep(RETRY_MS, undefined, { signal: this.#finishing.signal }).catch(() => {});
    });
    this.#running.set(
      name,
      running.finally(() => this.#running.delete(name)),
    );
  }

  #runIfDue(name: string, task: Task, wait: boolean): Promise<void> {
    return this.#exclusively(name, wait, async (connection) => {
      // Another node may have done it since it was seen to be due.
      const due = await tasks.readDueTasks(connection, this.#options.layout, this.#chainIds);
      if (due.includes(name)) await task(connection);
    });
  }

  async #rollbacks(connection: Connection): Promise<void> {
    const { layout } = this.#options;
    for (const { id, ...rollback } of await tasks.readRollbacks(connection, layout, this.#chainIds)) {
      await this.#run(connection, "on_index_rollback", rollback);
      await tasks.markRollbackDone(connection, layout, id);
    }
  }

  async #synchronized(connection: Connection): Promise<void> {
    await this.#run(connection, "on_synchronized");
    await tasks.markDone(connection, this.#options.layout, "on_synchronized");
  }

  async #job(connection: Connection, job: Job): Promise<void> {
    await tasks.advanceJob(connection, this.#options.layout, job);
    if (!(await this.#run(connection, job.hook, { args: job.args }))) throw this.#missing(job.hook);
  }

  #exclusively(name: string, wait: boolean, work: Task): Promise<void> {
    const { target, layout, timeoutSeconds } = this.#options;
    const idleSeconds = timeoutSeconds + IDLE_MARGIN_SECONDS;
    const key = `${name} ${layout.schema}`;
    return exclusively({ target, key, wait, idleSeconds, signal: this.#stopping.signal }, work);
  }

  /** False if the project has no such hook. */
  async #run(connection: Connection, name: string, more: Partial<HookFacts> = {}): Promise<boolean> {
    const hook = this.#hooks.get(name);
    if (!hook) return false;
    const { manifests, layout, env, timeoutSeconds } = this.#options;
    const facts = { chainId: this.#chainIds[0], schema: layout.schema, args: {}, ...more };
    const outcome = await runHook(hook, { connection, facts, env, timeoutSeconds, signal: this.#stopping.signal });
    if (outcome.wantsReindex) {
      const asked = `The hook ${name} asked for a reindex`;
      if (actionFor("manual", manifests) !== "ignore") {
        const advice = 'It is done only if the manifest sets reindex.manual to wipe, or by "chainloom reindex --wipe".';
        throw new ChainloomError("reindex-asked", `${asked}. ${advice}`);
      }
      log.warn(`${asked}, which is ignored, as the manifest's reindex.manual says`);
    }
    return outcome.exported || Object.keys(hook.scripts).length > 0;
  }

  #missing(hook: string): ChainloomError {
    return new ChainloomError(
      "hook-missing",
      `${this.#options.manifests[0].file}: a job names the hook "${hook}", but the mapping file exports no such ` +
        `function and sql/${hook}/ has no .sql file. Add one of them, and run "chainloom build".`,
    );
  }
}
