// One hook of a project: the files in `sql/<name>/`, and the export of that name.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { openBridge, serve } from "../../common/bridge.js";
import { ChainloomError, messageOf } from "../../common/errors.js";
import { log, writeLogLine } from "../../common/log.js";
import { unlessAborted } from "../../common/promises.js";
import { isConnectionLoss } from "../../database/connection.js";
import type { Connection } from "../../database/types.js";
import { type ChainManifest, mappingFilesOf } from "../../project/manifest.js";

import { readFolder } from "../project-files.js";
import { type HookSession, openSession } from "./session.js";
import type { HookCall, HookFacts, HookHost, HookOutcome } from "./types.js";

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

const NOT_EXPORTED: HookOutcome = { exported: false, wantsReindex: false };

/** The hooks among `names` that the project may have. */
export function findHooks(manifests: ChainManifest[], names: string[]): Map<string, Hook> {
  const bundles = mappingFilesOf(manifests)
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
  const timeoutMs = Math.min(run.timeoutSeconds * 1000, 2 ** 31 - 1);
  const timeout = AbortSignal.timeout(timeoutMs);
  const signal = AbortSignal.any([run.signal, timeout]);
  const session = await openSession(run.connection, run.facts, timeoutMs);
  let place = "";
  try {
    for (const [file, text] of Object.entries(scripts)) {
      signal.throwIfAborted();
      place = ` in sql/${name}/${file}`;
      await unlessAborted(session.exec(text), signal).catch((error: unknown) => {
        const { position } = error as { position?: string };
        if (position) place += `, line ${text.slice(0, Number(position)).split("\n").length}`;
        throw error;
      });
    }
    place = "";
    const call = { files, name, facts: run.facts, env: run.env, logLevel: log.level };
    const outcome = files.length > 0 ? await callExport(call, session, signal) : NOT_EXPORTED;
    // A transaction that it left open would take with it the record that the hook has run.
    await session.end("commit");
    return outcome;
  } catch (error) {
    await session.end("rollback");
    if (run.signal.aborted || isConnectionLoss(error)) throw error;
    const cause = timeout.aborted ? `it did not end within --timeout (${run.timeoutSeconds} s)` : messageOf(error);
    // A function's own error may hold a secret, so it stays off the first line, which is served.
    const separator = place || timeout.aborted ? " " : "\n";
    throw new ChainloomError("hook-failed", `The hook ${name} failed${place}:${separator}${cause}`);
  }
}

async function callExport(
  call: Omit<HookCall, "bridge">,
  session: HookSession,
  signal: AbortSignal,
): Promise<HookOutcome> {
  const bridge = openBridge();
  const worker = new Worker(new URL("./worker.js", import.meta.url), {
    workerData: { ...call, bridge: bridge.far } satisfies HookCall,
    transferList: bridge.transferList,
    env: {},
  });
  const outcome = new Promise<HookOutcome>((done, reject) => {
    worker.on("error", reject);
    worker.on("exit", () => reject(new Error("it called process.exit")));
    const failed = (description: string): void => reject(new Error(description));
    serve<HookHost>(bridge.near, { log: writeLogLine, execute: session.execute, done, failed });
  });
  try {
    return await unlessAborted(outcome, signal);
  } finally {
    bridge.close();
    // Not awaited: a thread inside a blocking system call ends only after it.
    worker.unref();
    void worker.terminate();
  }
}
