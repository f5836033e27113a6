// How fast a backlog is indexed.
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";
import type { PGlite } from "@electric-sql/pglite";
import { residentMb } from "../processes.js";
import { type Outcome, secondsSince, type Trial } from "../trial.js";

const MEMORY_EVERY_MS = 200;

async function checkPglite(trial: Trial, cutOff: boolean): Promise<number> {
  const { pglite } = trial.deployment;
  if (!pglite) throw new Error("This contender does not run on PGlite.");
  const library: { PGlite: typeof PGlite } = createRequire(pglite.resolveFrom)("@electric-sql/pglite");
  const database = new library.PGlite(pglite.folder);
  try {
    return await trial.check({
      query: async (text) => (await database.query<Record<string, unknown>>(text)).rows,
      cutOff,
    });
  } finally {
    await database.close();
  }
}

/** The rate runs from the first request for chain data until the last row is stored. `seconds` includes start-up. */
export async function backfill(trial: Trial, storedBefore = 0): Promise<Outcome> {
  const { isPeer, limitSeconds } = trial.options;
  const { pglite } = trial.setup;
  const caughtUp = trial.caughtUp();
  trial.resetTraffic();
  const startedAt = performance.now();
  const cpuBefore = process.cpuUsage();
  const indexers = trial.startIndexers();
  const indexingSeconds = (): number => secondsSince(trial.firstDataAt ?? startedAt);
  let peakMb = 0;
  let cutOff = false;
  const sampler = setInterval(() => {
    peakMb = Math.max(peakMb, residentMb(indexers));
  }, MEMORY_EVERY_MS);
  await trial
    .until(
      async () => {
        if (await caughtUp().catch(() => false)) return true;
        cutOff = isPeer && indexingSeconds() > limitSeconds * (trial.firstDataAt ? 1 : 4);
        return cutOff;
      },
      pglite ? 100 : 20,
    )
    .finally(() => clearInterval(sampler));

  const [seconds, rateSeconds, cpu] = [secondsSince(startedAt), indexingSeconds(), process.cpuUsage(cpuBefore)];
  const traffic = { rpcCalls: trial.traffic("calls"), rpcRefused: trial.traffic("refused") };
  await trial.stopAll(pglite ? "SIGTERM" : "SIGKILL");
  const events = (await (pglite ? checkPglite(trial, cutOff) : trial.check({ cutOff }))) - storedBefore;
  const harnessCpuSeconds = (cpu.user + cpu.system) / 1e6;
  return {
    cutOff,
    figures: { eventsPerSecond: events / rateSeconds, events, seconds, peakMb, ...traffic, harnessCpuSeconds },
  };
}

/** Indexes all but the last eleventh, restarts the indexer and PostgreSQL with cold caches, and times the rest. */
export async function restart(trial: Trial): Promise<Outcome> {
  const {
    postgres,
    chains: [chain],
    setup: { dataset },
  } = trial;
  const rest = Math.ceil(dataset.blocks / 11);
  chain.head -= rest;
  try {
    trial.startIndexers();
    await trial.until(trial.caughtUp());
    await trial.stopAll("SIGTERM");
  } finally {
    chain.head += rest;
  }
  postgres.halt("fast");
  // This drops each file from the kernel's page cache.
  execFileSync("find", [
    postgres.folder,
    "-type",
    "f",
    "-size",
    "+64k",
    "-exec",
    "dd",
    "if={}",
    "iflag=nocache",
    "count=0",
    "status=none",
    ";",
  ]);
  postgres.start();
  return backfill(trial, (dataset.blocks - rest) * dataset.perBlock);
}

/** Indexes the same range again into an empty database, keeping the project's folder. */
export async function secondRun(trial: Trial): Promise<Outcome> {
  trial.startIndexers();
  await trial.until(trial.caughtUp());
  await trial.stopAll("SIGTERM");
  await trial.query("drop schema app cascade");
  return backfill(trial);
}
