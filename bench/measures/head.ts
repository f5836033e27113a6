// What happens at the head of the chain.
import { setTimeout as sleep } from "node:timers/promises";
import { lastRow } from "../chains.js";
import { median, percentile } from "../statistics.js";
import type { Outcome, Trial } from "../trial.js";

const REORGS = 7;
const REORG_DEPTH = 10;
const NEW_BLOCKS = 100;
const POLL_MS = 2;

async function reachHead(trial: Trial): Promise<void> {
  trial.startIndexers();
  await trial.untilIndexed();
  await sleep(1_000);
}

/** Both times run from the fork, so they include noticing it. The undo ends when the orphaned rows are gone. */
export async function reorg(trial: Trial): Promise<Outcome> {
  const {
    chains: [chain],
    setup: { dataset },
  } = trial;
  await reachHead(trial);
  const undone: number[] = [];
  const replaced: number[] = [];
  for (let round = 0; round < REORGS; round++) {
    // The blocks that will be orphaned come one at a time, as they do at the head.
    for (let block = 0; block < REORG_DEPTH; block++) {
      chain.mine();
      await trial.until(trial.caughtUp());
    }
    const orphan = lastRow(dataset, chain);
    const forkedAt = performance.now();
    chain.reorg(REORG_DEPTH);
    const caughtUp = trial.caughtUp();
    await trial.until(async () => !(await trial.has(orphan)), POLL_MS);
    undone.push(performance.now() - forkedAt);
    await trial.until(caughtUp, POLL_MS);
    replaced.push(performance.now() - forkedAt);
    await sleep(300);
  }
  const rows = await trial.check();
  return {
    figures: { rightRowsMs: median(replaced), undoneMs: median(undone), slowestMs: Math.max(...replaced), rows },
  };
}

/** Mines at the chain's own pace, whatever the indexer does. Returns the function that stops it. */
export function startMining({ chains: [chain], setup: { dataset } }: Trial): () => void {
  const miner = setInterval(() => chain.mine(), Number(dataset.liveBlockTime) * 1000);
  return () => clearInterval(miner);
}

/** The delay from a new block to its row in the API, and the calls that each block costs. */
export async function follow(trial: Trial): Promise<Outcome> {
  const {
    chains: [chain],
    setup: { dataset },
  } = trial;
  await reachHead(trial);
  trial.start(trial.deployment.queryService);
  await trial.until(() => trial.serves(lastRow(dataset, chain)));

  const first = chain.head + 1;
  const minedAt: number[] = [];
  const delays: number[] = [];
  trial.resetTraffic();
  const stopListening = chain.onHead(() => minedAt.push(performance.now()));
  const stopMining = startMining(trial);
  try {
    for (let block = 0; block < Math.max(10, NEW_BLOCKS * Math.min(1, trial.options.scale)); block++) {
      const row = lastRow(dataset, chain, first + block);
      await trial.until(async () => block < minedAt.length && (await trial.serves(row)), POLL_MS);
      delays.push(performance.now() - minedAt[block]);
    }
  } finally {
    stopMining();
    stopListening();
  }
  await trial.untilIndexed();
  const callsPerBlock = trial.traffic("calls") / minedAt.length;
  await trial.check();
  return { figures: { medianDelayMs: median(delays), p99DelayMs: percentile(delays, 0.99), callsPerBlock } };
}
