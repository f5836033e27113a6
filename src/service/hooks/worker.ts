// Runs one call of a hook, on a thread that is ended afterwards.

import { workerData } from "node:worker_threads";
import type { Knex } from "knex";
import { Remote } from "../../common/bridge.js";
import { messageOf } from "../../common/errors.js";
import { log, setLogSink } from "../../common/log.js";
import { FAMILIES } from "../../families/index.js";
import { Bundle } from "../../mapping/bundle.js";
import type { HookContext } from "./context.js";
import { createKnex } from "./knex.js";
import type { HookCall, HookHost, HookOutcome } from "./types.js";

const { files, name, facts, env, logLevel, bridge } = workerData as HookCall;
const host = new Remote<HookHost>(bridge);
const outcome: HookOutcome = { exported: false, wantsReindex: false };
const statements: Promise<unknown>[] = [];
let bundle: Bundle | undefined;
let db: Knex | undefined;

function fail(error: unknown): void {
  host.tell("failed", [bundle?.describe(error) ?? messageOf(error)]);
}

function execute(text: string, values?: unknown[]): ReturnType<HookHost["execute"]> {
  const result = host.call("execute", [text, values]);
  statements.push(result);
  return result;
}

function installGlobals(): void {
  Object.assign(globalThis, { logger: log.child({ chain: facts.chainId, hook: name }), chainId: facts.chainId });
  for (const global of ["store", "createDynamicDatasource", ...FAMILIES.flatMap(({ blockGlobals }) => blockGlobals)]) {
    const refuse = (): never => {
      throw new Error(
        `A hook runs outside any block, so it has no "${global}". Use its argument's sql() or db instead.`,
      );
    };
    // A bundle may look at a global as it loads, so only a use of it fails.
    Object.assign(globalThis, { [global]: new Proxy(refuse, { get: refuse }) });
  }
}

async function run(): Promise<void> {
  const reindex = (): void => {
    outcome.wantsReindex = true;
  };
  const context: HookContext = {
    ...facts,
    reindex,
    sql: async <Row>(text: string, values?: unknown[]) => (await execute(text, values)).rows as Row[],
    get db() {
      db ??= createKnex(execute);
      return db;
    },
  };
  for (const file of files) {
    bundle = new Bundle(file, env);
    const hook = bundle.evaluate()[name];
    if (typeof hook !== "function") continue;
    outcome.exported = true;
    await hook(context);
    break;
  }
  // Statements that the hook did not await still count, and so do their failures.
  await Promise.allSettled(statements);
  setImmediate(() => host.tell("done", [outcome]));
}

log.level = logLevel;
setLogSink((line) => host.tell("log", [line]));
process.on("uncaughtException", fail);
installGlobals();
run().catch(fail);
