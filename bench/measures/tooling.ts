// How long a developer waits.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { lastRow, rowsAt } from "../chains.js";
import { type Outcome, secondsSince, type Trial } from "../trial.js";

export async function firstRow(trial: Trial): Promise<Outcome> {
  const [first] = rowsAt(trial.setup.dataset, trial.chains[0], 1);
  const startedAt = performance.now();
  trial.startIndexers();
  await trial.until(() => trial.has(first), 10);
  const firstRowSeconds = secondsSince(startedAt);
  await trial.until(trial.caughtUp());
  await trial.check();
  const { codegen, build } = trial.stepSeconds;
  return { figures: { firstRowSeconds, codegenSeconds: codegen, buildSeconds: build } };
}

/** Indexes with a handler that doubles each value, then saves the right handler. */
export async function saveInDev(trial: Trial): Promise<Outcome> {
  const { dev, folder } = trial.deployment;
  const file = join(folder, "src/index.ts");
  const source = readFileSync(file, "utf8");
  const last = lastRow(trial.setup.dataset, trial.chains[0]);
  writeFileSync(file, source.replace("value: value.toBigInt()", "value: value.mul(2).toBigInt()"));
  trial.start(dev?.command);
  await trial.until(() => trial.serves({ ...last, value: last.value * 2n }), 100);
  await sleep(1_000);

  trial.resetTraffic();
  const savedAt = performance.now();
  writeFileSync(file, source);
  await trial.until(() => trial.serves(last), 50);
  const figures = { freshSeconds: secondsSince(savedAt), rpcCalls: trial.traffic("calls") };
  return { figures: { ...figures, events: await trial.check({ tables: dev?.tables }) } };
}
