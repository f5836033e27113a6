import type { Dataset } from "./chains.js";
import type { ContenderName } from "./contenders/index.js";
import { follow, reorg } from "./measures/head.js";
import { backfill, restart, secondRun } from "./measures/indexing.js";
import { queries } from "./measures/queries.js";
import { fork } from "./measures/release.js";
import { accountFilter, subscriptions, thresholdFilter } from "./measures/subscriptions.js";
import { firstRow, saveInDev } from "./measures/tooling.js";
import type { Endpoint, Outcome, Setup, Trial } from "./trial.js";

export interface Scenario extends Setup {
  about: string;
  measure(trial: Trial): Promise<Outcome>;
  /** Who runs beside Chainloom, unless `--contenders` says otherwise. */
  peers: ContenderName[];
  /** The scenario with which Chainloom's own figure is compared. */
  baseline?: string;
  /** Contenders will ask for every block, so blocks are rendered ahead too. */
  readsBlocks?: boolean;
  /** It runs only when it is named. */
  slow?: boolean;
}

const OWN_NODE: Endpoint = { maxLogs: 10_000 };
const REMOTE: Endpoint = { ...OWN_NODE, latencyMs: 40 };
const HOSTED: Endpoint = { ...REMOTE, maxRange: 10_000, callsPerSecond: 50 };
const FAILING: Endpoint[] = [
  { ...REMOTE, diesAfterCalls: 5 },
  { ...REMOTE, lagBlocks: 2_000 },
  { ...REMOTE, callsPerSecond: 5 },
];

const DENSE: Dataset = {
  workload: "transfers",
  chainIds: [1],
  blocks: 5_000,
  perBlock: 40,
  every: 1,
  accounts: 50_000,
  skew: 2,
  logTimestamps: true,
};
const LARGE = { blocks: 50_000, accounts: 500_000 };
const LONG = { ...LARGE, blocks: 500_000 };
const SMALL = { blocks: 100, accounts: 1_000 };
const HALF = { blocks: 2_500 };
const DEX = { workload: "dex", blocks: 20_000, perBlock: 10 } as const;
const DEX_MULTI = { ...DEX, blocks: 5_000, chainIds: [1, 10, 137, 8453] };
const SUBSTRATE = { workload: "substrate", blocks: 10_000, perBlock: 2, accounts: 2_000 } as const;
const SUBSTRATE_PEERS: ContenderName[] = ["squid-substrate", "subquery-substrate"];
const COSMOS = { workload: "cosmos", blocks: 2_000, perBlock: 8, accounts: 2_000 } as const;
/** CometBFT's own limit. */
const COMET: Endpoint = { maxBatch: 10 };
const SENDER = { ...HALF, workload: "sender" } as const;
const BESIDE_HOSTED = { endpoints: [HOSTED], baseline: "sender-hosted" };
const LIVE = { liveBlockTime: 0.25 };
const QUERIED = { workload: "relations", ...LIVE } as const;
const RPC_PEERS: ContenderName[] = ["envio", "ponder", "squid"];

function scenario(
  about: string,
  peers: ContenderName[],
  dataset: Partial<Dataset> = {},
  rest: Partial<Scenario> = {},
): Scenario {
  return { about, peers, dataset: { ...DENSE, ...dataset }, endpoints: [OWN_NODE], measure: backfill, ...rest };
}

/** The sizes in `about` are those of scale 1. */
export const SCENARIOS: Record<string, Scenario> = {
  dense: scenario("200,000 transfers", ["envio", "subquery"]),
  "old-node": scenario("Logs without timestamps", ["envio"], { logTimestamps: false }, { readsBlocks: true }),
  multi: scenario("Two chains, shared accounts", ["envio"], { ...HALF, chainIds: [1, 137] }),
  history: scenario("History on", ["envio"], {}, { history: true, baseline: "dense" }),
  dex: scenario("An exchange's totals and candles, with history", ["envio"], DEX, { history: true }),
  "dex-multi": scenario("The same on four chains, in one process", ["envio"], DEX_MULTI, {
    history: true,
    oneProcess: true,
  }),
  "dex-processes": scenario("The same, with a process for each chain", ["envio"], DEX_MULTI, { history: true }),
  margin: scenario(
    "A margin exchange, with history",
    ["envio"],
    { ...DEX, workload: "margin", accounts: 20_000 },
    { history: true },
  ),
  large: scenario("2 million transfers", [], LARGE, { baseline: "dense" }),
  long: scenario("20 million transfers, on the accounts of large", [], LONG, { baseline: "dense", slow: true }),
  restart: scenario(
    "Cold restart on 2 million rows",
    [],
    { ...LARGE, ...LIVE, blocks: 55_000, skew: 1 },
    { measure: restart, baseline: "dense" },
  ),
  relations: scenario("Relations, indexes and JSON", ["envio"], { workload: "relations" }),
  lookups: scenario("An index lookup in each handler", ["envio"], { workload: "lookups", skew: 1 }),
  factory: scenario(
    "A factory with 10,000 children",
    RPC_PEERS,
    { workload: "factory", blocks: 12_500, perBlock: 10 },
    { readsBlocks: true },
  ),
  "busy-children": scenario(
    "A factory with 100 busy children, 40 ms away",
    ["envio"],
    {
      workload: "factory",
      blocks: 25_000,
      creationEvery: 1_000,
    },
    { endpoints: [REMOTE] },
  ),
  sender: scenario("Handlers read the transaction", [...RPC_PEERS, "subquery"], SENDER, { readsBlocks: true }),
  "sender-hosted": scenario("The same behind a paid plan's limits", [], SENDER, {
    endpoints: [HOSTED],
    readsBlocks: true,
  }),
  "sender-hypersync": scenario("The same with HyperSync, 40 ms away", [], SENDER, {
    ...BESIDE_HOSTED,
    bulk: "hypersync",
  }),
  "sender-portal": scenario("The same with Portal, 40 ms away", [], SENDER, { ...BESIDE_HOSTED, bulk: "portal" }),
  traces: scenario("Trace handlers", ["ponder"], { ...HALF, workload: "traces" }, { readsBlocks: true }),
  calls: scenario(
    "A contract call in each handler, 40 ms away",
    [...RPC_PEERS, "subquery"],
    { workload: "calls", blocks: 500 },
    { endpoints: [REMOTE], readsBlocks: true },
  ),
  transactions: scenario(
    "Transaction handlers",
    ["squid", "subquery"],
    { ...HALF, workload: "transactions" },
    { readsBlocks: true },
  ),
  blocks: scenario(
    "Block handlers",
    ["squid"],
    { workload: "blocks", blocks: 50_000, perBlock: 2 },
    { readsBlocks: true },
  ),
  substrate: scenario("10,000 relay-chain blocks of 2 transfers", SUBSTRATE_PEERS, SUBSTRATE),
  "substrate-remote": scenario("The same, 50 ms away", ["squid-substrate"], SUBSTRATE, {
    endpoints: [{ latencyMs: 50 }],
  }),
  "substrate-state": scenario("The same, with a state read in each handler", SUBSTRATE_PEERS, {
    ...SUBSTRATE,
    workload: "substrate-state",
  }),
  cosmos: scenario("2,000 Cosmos blocks of 8 sends", ["subquery-cosmos"], COSMOS, { endpoints: [COMET] }),
  "cosmos-sparse": scenario(
    "Sends in one block of 50, 20 ms away",
    ["subquery-cosmos"],
    { ...COSMOS, every: 50 },
    { endpoints: [{ ...COMET, latencyMs: 20 }] },
  ),
  pglite: scenario("Transfers on PGlite", ["ponder"], {}, { pglite: true, readsBlocks: true }),

  hosted: scenario(
    "A million blocks behind a paid plan's limits",
    [],
    { blocks: 1_000_000, every: 1_000, perBlock: 2, accounts: 1_000 },
    { endpoints: [HOSTED] },
  ),
  cached: scenario("A second run, from the cache", [], {}, { measure: secondRun }),
  fork: scenario(
    "A fork of 2 million transfers, with history",
    [],
    { ...LARGE, ...LIVE },
    { measure: fork, history: true, webSocket: true },
  ),
  "one-endpoint": scenario("One good endpoint, 40 ms away", [], {}, { endpoints: [REMOTE] }),
  "three-endpoints": scenario(
    "One dies, one lags, one throttles",
    [],
    {},
    { endpoints: FAILING, baseline: "one-endpoint" },
  ),

  "reorg-small": scenario(
    "A reorg of 10 blocks on 4,000 rows",
    [],
    { ...SMALL, ...LIVE },
    { measure: reorg, webSocket: true },
  ),
  "reorg-medium": scenario("A reorg of 10 blocks on 200,000 rows", [], LIVE, {
    measure: reorg,
    webSocket: true,
    baseline: "reorg-small",
  }),
  "reorg-large": scenario(
    "A reorg of 10 blocks on 2 million rows",
    [],
    { ...LARGE, ...LIVE },
    { measure: reorg, webSocket: true, baseline: "reorg-medium" },
  ),
  "head-ws": scenario(
    "New block to API, over WebSocket",
    [],
    { ...SMALL, ...LIVE },
    { measure: follow, webSocket: true },
  ),
  "head-http": scenario("New block to API, over HTTP", [], { ...SMALL, ...LIVE }, { measure: follow }),

  queries: scenario("Queries on 200,000 rows", ["subquery"], QUERIED, { measure: queries }),
  "queries-public": scenario("Queries with keys, limits and compression", [], QUERIED, {
    measure: (trial) => queries(trial, { isPublic: true }),
  }),
  "queries-history": scenario("Queries with history", ["subquery"], QUERIED, { measure: queries, history: true }),
  "queries-indexing": scenario("Queries while following the head", ["subquery"], QUERIED, {
    measure: (trial) => queries(trial, { whileIndexing: true }),
  }),
  "queries-long": scenario(
    "Queries on 20 million rows",
    [],
    { ...QUERIED, ...LONG },
    { measure: queries, baseline: "queries", slow: true },
  ),
  "queries-long-history": scenario(
    "Queries on 20 million rows, with history",
    [],
    { ...QUERIED, ...LONG },
    { measure: queries, history: true, baseline: "queries-history", slow: true },
  ),
  "queries-large": scenario(
    "Queries on 2 million rows",
    ["subquery"],
    { ...QUERIED, ...LARGE },
    { measure: queries, slow: true },
  ),

  subscriptions: scenario(
    "5,000 filters by account, 200 rows a block",
    [],
    { ...SMALL, ...LIVE, accounts: 5_000, skew: 1, perBlock: 200 },
    { measure: (trial) => subscriptions(trial, accountFilter), webSocket: true },
  ),
  "subscriptions-all": scenario(
    "5,000 filters that all pass one row a block",
    [],
    { ...SMALL, ...LIVE, perBlock: 1 },
    { measure: (trial) => subscriptions(trial, thresholdFilter), webSocket: true },
  ),

  "start-5": scenario(
    "Start to first row, 5 entities",
    ["subquery"],
    { ...SMALL, perBlock: 2 },
    { measure: firstRow, entities: 5 },
  ),
  "start-100": scenario(
    "Start to first row, 100 entities",
    ["subquery"],
    { ...SMALL, perBlock: 2 },
    { measure: firstRow, entities: 100 },
  ),
  dev: scenario("A save in dev, to 200,000 fresh rows", [], {}, { measure: saveInDev }),
};

export function scaled(dataset: Dataset, scale: number): Dataset {
  const blocks = Math.max(50, dataset.every, Math.round(dataset.blocks * scale));
  return { ...dataset, blocks, accounts: Math.max(500, Math.round(dataset.accounts * scale)) };
}
