// How long a fork takes beside indexing the same rows from the cache, and how long it holds the running node up.
import { setTimeout as sleep } from "node:timers/promises";
import { plainTables } from "../contenders/types.js";
import { type Outcome, secondsSince, type Trial } from "../trial.js";
import { secondRun } from "./indexing.js";

export async function fork(trial: Trial): Promise<Outcome> {
  const { dataset } = trial.setup;
  const [chain] = trial.chains;
  const indexSeconds = (await secondRun(trial)).figures.seconds;

  /** The seconds from a new block to its rows. */
  async function nextBlock(): Promise<number> {
    await sleep(Number(dataset.liveBlockTime) * 1000);
    const minedAt = performance.now();
    chain.mine();
    await trial.untilIndexed();
    return secondsSince(minedAt);
  }
  trial.startIndexers();
  // The node has to start, and to learn the chain's pace.
  for (let block = 0; block < 8; block++) await nextBlock();
  // The fork is not to pay for writing out what indexing has left in memory.
  await trial.query("checkpoint");

  const [node] = trial.deployment.indexers;
  const args = [node.args[0], "fork", "--db-schema=app", "--into=copy", `--targetHeight=${dataset.blocks}`];
  const startedAt = performance.now();
  const forking = trial.start({ ...node, args });
  const forked = forking.succeeds().then(() => secondsSince(startedAt));
  forked.catch(() => {});
  let pauseSeconds = 0;
  while (forking.running) pauseSeconds = Math.max(pauseSeconds, await nextBlock());
  const forkSeconds = await forked;

  await trial.stopAll();
  chain.head = dataset.blocks;
  const events = await trial.check({ tables: plainTables("copy") });
  return { figures: { forkSeconds, indexSeconds, forkShare: forkSeconds / indexSeconds, pauseSeconds, events } };
}
