// One hook of a project: the files in `sql/<name>/`, and the export of that name.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { ChainloomError, codeOf, messageOf } from "../../common/errors.js";
import { log, writeLogLine } from "../../common/log.js";
import { isConnectionLoss } from "../../database/connection.js";
import { quote } from "../../database/names.js";
import type { Connection, Sql } from "../../database/types.js";
import type { ChainManifest } from "../../project/manifest.js";
import { unlessAborted } from "../database.js";
import { mappingFiles, readFolder } from "../project-files.js";
import type { FromHook, HookCall, HookFacts, HookOutcome, SqlAnswer } from "./messages.js";

export interface Hook {
  name: string;
  /** File name to text. */
  scripts: Record<string, string>;
  /** The bundles in which its name occurs, which is all that can be known without running them. */
  files: string[];
}

export interface HookRun {
  connection: Connection;
  facts: HookFacts;
  env: Record<string, string>;
  timeoutSeconds: number;
  signal: AbortSignal;
}

type InSession = <Result>(work: (sql: Sql) => Promise<Result>) => Promise<Result>;

const NOT_EXPORTED: HookOutcome = { exported: false, wantsReindex: false };

/** Those of `names` that the project may have. */
export function findHooks(manifests: ChainManifest[], names: string[]): Map<string, Hook> {
  const bundles = mappingFiles(manifests)
    .filter((file) => existsSync(file))
    .map((file) => ({ file, code: readFileSync(file) }));
  const hooks = names.map((name) => ({
    name,
    scripts: readFolder(join(manifests[0].root, "sql", name), ".sql"),
    files: bundles.filter(({ code }) => code.includes(name)).map(({ file }) => file),
  }));
  const found = hooks.filter(({ scripts, files }) => files.length + Object.keys(scripts).length > 0);
  return new Map(found.map((hook) => [hook.name, hook]));
}

/** Runs the SQL files, then the function. */
export async function runHook({ name, scripts, files }: Hook, run: HookRun): Promise<HookOutcome> {
  const timeout = AbortSignal.timeout(Math.min(run.timeoutSeconds * 1000, 2 ** 31 - 1));
  const signal = AbortSignal.any([run.signal, timeout]);
  const inSession = await openSession(run);
  let place = "";
  try {
    for (const [file, text] of Object.entries(scripts)) {
      signal.throwIfAborted();
      place = ` in sql/${name}/${file}`;
      const running = inSession((sql) => sql.exec(text));
      await unlessAborted(running, signal).catch((error: unknown) => {
        const { position } = error as { position?: string };
        if (position) place += `, line ${text.slice(0, Number(position)).split("\n").length}`;
        throw error;
      });
    }
    place = "";
    const call = { files, name, facts: run.facts, env: run.env, logLevel: log.level };
    const outcome = files.length > 0 ? await callExport(call, inSession, signal) : NOT_EXPORTED;
    // A transaction that it left open would take with it the record that the hook has run.
    if (!run.connection.embedded) await run.connection.exec("commit");
    return outcome;
  } catch (error) {
    if (run.signal.aborted || isConnectionLoss(error)) throw error;
    const cause = timeout.aborted ? `it did not end within --timeout (${run.timeoutSeconds} s)` : messageOf(error);
    throw new ChainloomError("hook-failed", `The hook ${name} failed${place}: ${cause}`);
  }
}

async function openSession({ connection, facts, timeoutSeconds }: HookRun): Promise<InSession> {
  const settings = {
    search_path: `${quote(facts.schema)}, public`,
    statement_timeout: Math.min(timeoutSeconds * 1000, 2 ** 31 - 1),
    "chainloom.chain_id": facts.chainId,
    "chainloom.args": JSON.stringify(facts.args),
    "chainloom.from_height": facts.fromHeight,
    "chainloom.to_height": facts.toHeight,
    "chainloom.reason": facts.reason,
  };
  const apply = (sql: Sql): Promise<unknown> =>
    sql.query("select set_config(key, value, $2) from json_each_text($1::text::json)", [
      JSON.stringify(settings),
      connection.embedded,
    ]);
  if (!connection.embedded) {
    await apply(connection);
    return (work) => work(connection);
  }
  // The embedded database has one session for everyone, so settings may last no longer than a transaction.
  return (work) => connection.transaction((sql) => apply(sql).then(() => work(sql)));
}

async function callExport(call: HookCall, inSession: InSession, signal: AbortSignal): Promise<HookOutcome> {
  const worker = new Worker(new URL("./worker.js", import.meta.url), { workerData: call, env: {} });
  async function answer(id: number, text: string, values?: unknown[]): Promise<void> {
    const reply: SqlAnswer = await inSession((sql) => sql.query(text, values)).then(
      (rows) => ({ id, rows: rows ?? [] }),
      (error: unknown) => ({ id, error: { message: messageOf(error), code: codeOf(error) } }),
    );
    worker.postMessage(reply);
  }
  const outcome = new Promise<HookOutcome>((resolve, reject) => {
    worker.on("error", reject);
    worker.on("exit", () => reject(new Error("it called process.exit")));
    worker.on("message", (message: FromHook) => {
      if (message.kind === "log") writeLogLine(message.line);
      else if (message.kind === "sql") answer(message.id, message.text, message.values).catch(reject);
      else if (message.kind === "done") resolve(message.outcome);
      else reject(new Error(message.description));
    });
  });
  try {
    return await unlessAborted(outcome, signal);
  } finally {
    // Not awaited: a thread inside a blocking system call ends only after it.
    worker.unref();
    void worker.terminate();
  }
}
