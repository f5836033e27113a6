// How fast a backlog is indexed.
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import type { PGlite } from "@electric-sql/pglite";
import { residentMb } from "../processes.js";
import { type Outcome, secondsSince, type Trial } from "../trial.js";

const MEMORY_EVERY_MS = 200;
const SLOW_POLL_MS = 100;
const PGLITE_GRACE_MS = 5_000;

async function checkPglite(trial: Trial): Promise<number> {
  const { pglite } = trial.deployment;
  if (!pglite) throw new Error("This contender does not run on PGlite.");
  // Ponder's API shows rows before the rest of their batch is written.
  await sleep(PGLITE_GRACE_MS);
  await trial.stopAll("SIGTERM");
  const library: { PGlite: typeof PGlite } = createRequire(pglite.resolveFrom)("@electric-sql/pglite");
  const database = new library.PGlite(pglite.folder);
  try {
    return await trial.check({
      query: async <Row>(text: string) => (await database.query<Row>(text)).rows,
    });
  } finally {
    await database.close();
  }
}

/**
 * Waits for the last row, or cuts a peer off: at its first commit after the limit, so that it loses no batch in hand,
 * or else at three times the limit. On PGlite nothing is cut off, as its commits cannot be seen from outside.
 */
async function endOfRun(trial: Trial, startedAt: number): Promise<{ cutOff: boolean }> {
  const { isPeer, limitSeconds } = trial.options;
  const { pglite } = trial.setup;
  const caughtUp = trial.caughtUp();
  let storedAtLimit: unknown;
  let cutOff = false;
  async function isOver(): Promise<boolean> {
    if (await caughtUp().catch(() => false)) return true;
    const limits = secondsSince(trial.firstDataAt ?? startedAt) / limitSeconds;
    if (!isPeer || pglite || limits < 1 || (limits < 3 && !trial.firstDataAt)) return false;
    await sleep(SLOW_POLL_MS);
    const [{ count }] = await trial.query(`select count(*) from ${trial.deployment.tables.transfers}`);
    storedAtLimit ??= count;
    cutOff = count !== storedAtLimit || limits > 3;
    return cutOff;
  }
  await trial.until(isOver, pglite ? SLOW_POLL_MS : undefined);
  return { cutOff };
}

async function storedBytes(trial: Trial): Promise<number> {
  const [{ bytes }] = await trial.query(
    "select sum(pg_total_relation_size(oid)) as bytes from pg_class where relnamespace = 'app'::regnamespace and relkind = 'r'",
  );
  return Number(bytes);
}

/** The rate runs from the first request for chain data until the last row is stored. `seconds` includes start-up. */
export async function backfill(trial: Trial, storedBefore = 0): Promise<Outcome> {
  trial.resetTraffic();
  const startedAt = performance.now();
  const cpuBefore = process.cpuUsage();
  const indexers = trial.startIndexers();
  let peakMb = 0;
  const sampler = setInterval(() => {
    peakMb = Math.max(peakMb, residentMb(indexers));
  }, MEMORY_EVERY_MS);
  const { cutOff } = await endOfRun(trial, startedAt).finally(() => clearInterval(sampler));

  const [seconds, rateSeconds] = [secondsSince(startedAt), secondsSince(trial.firstDataAt ?? startedAt)];
  const { user, system } = process.cpuUsage(cpuBefore);
  const traffic = { rpcCalls: trial.traffic("calls"), rpcRefused: trial.traffic("refused") };
  if (!cutOff) await trial.untilIndexed();
  const indexed: Outcome["figures"] = cutOff
    ? {}
    : { secondsUntilIndexed: secondsSince(trial.firstDataAt ?? startedAt) };
  if (!trial.setup.pglite) await trial.stopAll();
  const events = (await (trial.setup.pglite ? checkPglite(trial) : trial.check({ cutOff }))) - storedBefore;
  const disk: Outcome["figures"] = trial.setup.history ? { bytesPerEvent: (await storedBytes(trial)) / events } : {};
  const harnessCpuSeconds = (user + system) / 1e6;
  return {
    cutOff,
    figures: {
      eventsPerSecond: events / rateSeconds,
      events,
      seconds,
      ...indexed,
      peakMb,
      ...disk,
      ...traffic,
      harnessCpuSeconds,
    },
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
    await trial.untilIndexed();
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
  await trial.untilIndexed();
  await trial.stopAll("SIGTERM");
  await trial.query("drop schema app cascade");
  return backfill(trial);
}
