import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { cpus, networkInterfaces, totalmem } from "node:os";
import { join } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import { prerender } from "../test/support/rpc-server.js";
import { createChains } from "./chains.js";
import { chart } from "./chart.js";
import { CONTENDERS, type ContenderName } from "./contenders/index.js";
import { type Results, type Run, table } from "./report.js";
import { SCENARIOS, scaled } from "./scenarios.js";
import { Trial } from "./trial.js";
import { HOME, install } from "./workspace.js";

/** Enough for 4 million logs. Any more are rendered when they are asked for. */
const PRERENDERED_BYTES = 3e9;
const WITH_LOOPBACK_ONLY = ["--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"];

interface Options {
  contenders?: ContenderName[];
  runs: number;
  seed: number;
  scale: number;
  limit: number;
  out: string;
  from?: string[];
  chart?: string;
}

function positive(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError("It must be a number above 0.");
  return Number(text);
}

function oneOf(known: object, name: string): string {
  if (!Object.hasOwn(known, name)) throw new InvalidArgumentError(`Choose from: ${Object.keys(known).join(", ")}.`);
  return name;
}

function contendersOf(name: string, { contenders }: Options): ContenderName[] {
  const { peers, dataset } = SCENARIOS[name];
  const wanted: ContenderName[] = contenders ?? ["chainloom", ...peers];
  return wanted.filter((contender) => CONTENDERS[contender].workloads.includes(dataset.workload));
}

async function runOnce(name: string, contender: ContenderName, { seed, scale, limit }: Options): Promise<Run> {
  const scenario = SCENARIOS[name];
  const dataset = scaled(scenario.dataset, scale);
  const chains = createChains(dataset, seed);
  const isPeer = contender !== "chainloom";
  // Some peers ask for blocks whatever the workload.
  const blocks = scenario.readsBlocks || (isPeer && dataset.blocks <= 5_000);
  for (const chain of chains) prerender(chain, { maxBytes: PRERENDERED_BYTES, blocks });
  const logFile = join(HOME, "logs", `${name}-${contender}.log`);
  const options = { contender: CONTENDERS[contender], isPeer, limitSeconds: limit, scale, logFile };
  const trial = await Trial.create({ ...scenario, dataset }, chains, options);
  const destroy = (): void => trial.destroy();
  process.once("exit", destroy);
  try {
    await trial.deploy();
    return { scenario: name, contender, right: true, ...(await scenario.measure(trial)) };
  } catch (error) {
    return { scenario: name, contender, right: false, figures: {}, error: `${error} See ${logFile}` };
  } finally {
    process.off("exit", destroy);
    destroy();
  }
}

/** Contenders take turns, so that a change in the machine's speed meets them all. */
async function runAll(names: string[], options: Options, offline: boolean): Promise<Results> {
  const { seed, scale, limit } = options;
  const machine = `${cpus().length} x ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GB`;
  const results: Results = { settings: { seed, scale, limit, offline, machine, node: process.version }, runs: [] };
  mkdirSync(join(HOME, "logs"), { recursive: true });
  for (const name of names) {
    for (let round = 0; round < options.runs; round++) {
      for (const contender of contendersOf(name, options)) {
        const run = await runOnce(name, contender, options);
        console.log(JSON.stringify(run, (_, value) => (typeof value === "number" ? Number(value.toFixed(2)) : value)));
        results.runs.push(run);
        writeFileSync(options.out, JSON.stringify(results, null, 2));
      }
    }
  }
  console.error(`Saved in ${options.out}`);
  return results;
}

/** A later file replaces what an earlier one has of the same scenario and contender. */
function readResults(files: string[]): Results {
  return files
    .map((file): Results => JSON.parse(readFileSync(file, "utf8")))
    .reduce((earlier, later) => {
      const isRepeated = (old: Run): boolean =>
        later.runs.some(({ scenario, contender }) => scenario === old.scenario && contender === old.contender);
      return { ...later, runs: [...earlier.runs.filter((run) => !isRepeated(run)), ...later.runs] };
    });
}

function present(results: Results, options: Options): number {
  console.log(`\n${table(results)}`);
  if (options.chart) writeFileSync(options.chart, chart(results));
  return results.runs.every(({ right }) => right) ? 0 : 1;
}

/** Returns the exit status. */
async function bench(named: string[], options: Options): Promise<number> {
  if (options.from) return present(readResults(options.from), options);
  const names = named.length > 0 ? named : Object.keys(SCENARIOS).filter((name) => !SCENARIOS[name].slow);
  for (const contender of names.flatMap((name) => contendersOf(name, options)))
    CONTENDERS[contender].installations.forEach(install);

  if (names.some((name) => SCENARIOS[name].entities)) install("subquery");

  const offline = Object.values(networkInterfaces())
    .flat()
    .every((address) => address?.internal);
  if (!offline && spawnSync("unshare", [...WITH_LOOPBACK_ONLY, "true"]).status === 0) {
    const self = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
    return spawnSync("unshare", [...WITH_LOOPBACK_ONLY, ...self], { stdio: "inherit" }).status ?? 1;
  }
  if (!offline)
    console.error("The peers' telemetry is off, but the network is open: closing it needs root, unshare and ip.");
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
  return present(await runAll(names, options, offline), options);
}

const listing = Object.entries(SCENARIOS).map(
  ([name, { about, peers, slow }]) =>
    `  ${name.padEnd(22)}${about.padEnd(48)}${peers.join(", ")}${slow ? " (only if named)" : ""}`,
);

await new Command("npm run bench --")
  .description(
    "Times Chainloom beside its peers, and checks every row. Needs Linux, PostgreSQL's server programs and Node 22.15.",
  )
  .argument("[scenario...]", "what to run", (name, names: string[] = []) => [...names, oneOf(SCENARIOS, name)])
  .option("--contenders <a,b>", "in place of each scenario's own", (names) =>
    names.split(",").map((name) => oneOf(CONTENDERS, name)),
  )
  .option("--runs <n>", "runs of each contender", positive, 1)
  .option("--seed <n>", "changes the chains' data", positive, 1)
  .option("--scale <x>", "multiplies the blocks and accounts", positive, 1)
  .option("--limit <seconds>", "cuts a peer's indexing off", positive, 30)
  .option("--out <file>", "where the results are saved", join(HOME, "results.json"))
  .option("--from <file...>", "runs nothing, and shows saved results")
  .option("--chart <file>", "draws the results as SVG")
  .addHelpText("after", `\nPeers and logs are kept in BENCH_HOME (${HOME}).\n\nScenarios:\n${listing.join("\n")}`)
  .action(async (names: string[], options: Options) => process.exit(await bench(names, options)))
  .parseAsync();
