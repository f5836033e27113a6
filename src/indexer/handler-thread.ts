// Runs the loop in a thread of its own, and ends that thread if a handler hangs in it or crashes it.

import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { fromPlainError, openBridge, serve, toPlainError } from "../common/bridge.js";
import { ChainloomError, messageOf } from "../common/errors.js";
import { unlessAborted, withResolvers } from "../common/promises.js";
import { sourcesOf } from "../project/manifest.js";
import type { StreamEvent } from "../sync/types.js";
import { CallWatch, type RunningCall } from "./call-watch.js";
import { blame, chainStalled, STALL_MS } from "./chain-errors.js";
import type { Halt, Host, LoopEnd, WorkerSetup } from "./host.js";

const WATCH_MS = 200;

export type ThreadSetup = Omit<WorkerSetup, "bridge" | "callWatch">;

function segmentBuffers(method: string, value: unknown): ArrayBuffer[] {
  const event = method === "nextEvent" ? (value as StreamEvent | undefined) : undefined;
  return event?.kind === "segment" ? [event.segment.payload.buffer as ArrayBuffer] : [];
}

/** Resolves as the loop does, or with the block in which a handler brought the thread down. */
export async function runHandlerThread(
  setup: ThreadSetup,
  host: Omit<Host, "end">,
  signal: AbortSignal,
): Promise<Halt | LoopEnd> {
  signal.throwIfAborted();
  const bridge = openBridge();
  const watch = new CallWatch();
  const worker = new Worker(new URL("./worker.js", import.meta.url), {
    workerData: { ...setup, callWatch: watch.memory, bridge: bridge.far } satisfies WorkerSetup,
    transferList: bridge.transferList,
  });

  // Node can abort the whole process if a thread is terminated while it loads modules.
  const loaded = Promise.race([once(worker, "message"), once(worker, "exit")]).catch(() => {});

  function describe({ chainIndex, handlerKey, height }: RunningCall): string {
    const manifest = setup.manifests[chainIndex];
    const handler = sourcesOf([manifest])
      .flatMap(({ handlers }) => handlers)
      .find(({ key }) => key === handlerKey);
    return `handler ${handler?.name} in block ${height} of chain ${manifest.chainId}`;
  }
  function haltFor(problem: (place: string) => string): Halt {
    const call = watch.lastCall();
    const error = new ChainloomError(
      "handler-failed",
      problem(call.serial > 0 ? describe(call) : "loading the mapping file"),
    );
    const { chainId } = setup.manifests[call.chainIndex];
    return { chainId, height: call.height, error: toPlainError(blame(chainId, error)) };
  }

  const { promise: ended, resolve, reject } = withResolvers<Halt | LoopEnd>();
  const end: Host["end"] = (outcome) =>
    typeof outcome === "string" ? resolve(outcome) : reject(fromPlainError(outcome));
  serve<Host>(bridge.near, { ...host, end }, segmentBuffers);
  worker.on("error", (error: Error) => {
    const advice = "Await each promise that a handler starts, or catch its error.";
    const stack = error?.stack ?? messageOf(error);
    resolve(haltFor((place) => `An error was left uncaught, at the latest by ${place}. ${advice}\n${stack}`));
  });
  worker.on("exit", () =>
    resolve(haltFor((place) => `The handlers' thread was ended by ${place}. Handlers must not exit.`)),
  );

  const { timeoutSeconds } = setup.settings;
  let seen = { serial: 0, since: 0 };
  const timer = setInterval(() => {
    const call = watch.lastCall();
    if (!call.running || call.serial !== seen.serial) seen = { serial: call.serial, since: performance.now() };
    const waited = performance.now() - seen.since;
    if (waited > STALL_MS) {
      const awaited = `${describe(call)} to return`;
      if (setup.isLenient) return reject(chainStalled(setup.manifests[call.chainIndex].chainId, awaited));
      host.waitingFor(awaited);
    }
    if (waited < timeoutSeconds * 1000) return;
    const advice = "Look for an endless loop or a promise that never settles, or raise --timeout.";
    resolve(haltFor((place) => `The ${place} did not return within ${timeoutSeconds} s. ${advice}`));
  }, WATCH_MS);

  try {
    return await unlessAborted(ended, signal);
  } finally {
    clearInterval(timer);
    bridge.close();
    await loaded;
    await worker.terminate();
  }
}
