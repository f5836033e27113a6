// The handlers' thread.

import { workerData } from "node:worker_threads";
import { log, setLogSink } from "../common/log.js";
import { Remote, toPlainError } from "./bridge.js";
import type { Host, WorkerSetup } from "./host.js";
import { Loop } from "./loop.js";

const setup: WorkerSetup = workerData;
const host = new Remote<Host>(setup.bridge);
log.level = setup.logLevel;
setLogSink((line) => host.tell("log", [line]));
try {
  await new Loop(host, setup).run();
  host.tell("end", []);
} catch (error) {
  host.tell("end", [toPlainError(error)]);
}
