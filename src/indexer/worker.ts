// The handlers' thread.

import { parentPort, workerData } from "node:worker_threads";
import { Remote, toPlainError } from "../common/bridge.js";
import { log, setLogSink } from "../common/log.js";
import { watchFetch } from "../mapping/background-work.js";
import { Bundle } from "../mapping/bundle.js";
import { loadMappingFamily } from "../mapping/mapping.js";
import { mappingFilesOf } from "../project/manifest.js";
import type { Host, WorkerSetup } from "./host.js";
import { Loop } from "./loop.js";

const setup: WorkerSetup = workerData;
const host = new Remote<Host>(setup.bridge);
log.level = setup.logLevel;
setLogSink((line) => host.tell("log", [line]));
watchFetch();

// An error that a handler leaves uncaught ends this thread. On its way out, its stack is told in terms of the sources.
process.on("uncaughtExceptionMonitor", (error: unknown) => {
  if (!(error instanceof Error)) return;
  for (const file of mappingFilesOf(setup.manifests)) {
    if (error.stack?.includes(file)) error.stack = new Bundle(file, setup.env).describe(error);
  }
});

async function run(): Promise<void> {
  try {
    const families = await Promise.all(setup.manifests.map(loadMappingFamily)).finally(() =>
      parentPort?.postMessage("loaded"),
    );
    host.tell("end", [await new Loop(host, setup, families).run()]);
  } catch (error) {
    host.tell("end", [toPlainError(error)]);
  }
}

// Node 20 aborts the whole process if a thread is terminated just as a module with a top-level await begins.
void run();
