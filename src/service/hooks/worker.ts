// Runs one call of a hook, on a thread that is ended afterwards.

import { parentPort, workerData } from "node:worker_threads";
import { messageOf } from "../../common/errors.js";
import { log, setLogSink } from "../../common/log.js";
import { Bundle } from "../../mapping/bundle.js";
import type { HookContext } from "./context.js";
import type { FromHook, HookCall, HookOutcome, SqlAnswer } from "./messages.js";

const { files, name, facts, env, logLevel } = workerData as HookCall;
const outcome: HookOutcome = { exported: false, wantsReindex: false };
const waiting = new Map<number, (answer: SqlAnswer) => void>();
const statements: Promise<unknown>[] = [];
let bundle: Bundle | undefined;

function send(message: FromHook): void {
  parentPort?.postMessage(message);
}

function fail(error: unknown): void {
  send({ kind: "failed", description: bundle?.describe(error) ?? messageOf(error) });
}

async function sql<Row>(text: string, values?: unknown[]): Promise<Row[]> {
  const id = statements.length;
  send({ kind: "sql", id, text, values });
  const answer = new Promise<SqlAnswer>((resolve) => waiting.set(id, resolve));
  statements.push(answer);
  const { rows, error } = await answer;
  if (error) throw Object.assign(new Error(error.message), { code: error.code });
  return rows as Row[];
}

function installGlobals(): void {
  Object.assign(globalThis, { logger: log.child({ chain: facts.chainId, hook: name }), chainId: facts.chainId });
  for (const global of ["store", "api", "client", "createDynamicDatasource"]) {
    const refuse = (): never => {
      throw new Error(`A hook runs outside any block, so it has no "${global}". Use its argument's sql() instead.`);
    };
    // A bundle may look at a global as it loads, so only a use of it fails.
    Object.assign(globalThis, { [global]: new Proxy(refuse, { get: refuse }) });
  }
}

async function run(): Promise<void> {
  const reindex = (): void => {
    outcome.wantsReindex = true;
  };
  const context: HookContext = { ...facts, sql, reindex };
  for (const file of files) {
    bundle = new Bundle(file, env);
    const hook = bundle.evaluate()[name];
    if (typeof hook !== "function") continue;
    outcome.exported = true;
    await hook(context);
    break;
  }
  // Statements that the hook did not await still count, and so do their failures.
  await Promise.all(statements);
  setImmediate(send, { kind: "done", outcome });
}

log.level = logLevel;
setLogSink((line) => send({ kind: "log", line }));
parentPort?.on("message", (answer: SqlAnswer) => {
  waiting.get(answer.id)?.(answer);
  waiting.delete(answer.id);
});
process.on("uncaughtException", fail);
installGlobals();
run().catch(fail);
