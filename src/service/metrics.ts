// Loaded at the first scrape. Every figure is read from the chains' reports then, so indexing pays nothing for it.

import { Counter, collectDefaultMetrics, Gauge, Registry } from "prom-client";
import { type IndexingReport, lagOf } from "./report.js";

type Sample = [labels: Record<string, string>, value: number | undefined];
type Reading = (report: IndexingReport) => number | undefined | Sample[];

export const METRICS_TYPE: string = Registry.PROMETHEUS_CONTENT_TYPE;

const seconds = (ms?: number): number | undefined => (ms === undefined ? undefined : ms / 1000);

/** SubQuery's names. Its queues, dictionary and write buffer have no counterpart here, and read 0. */
const SUBQUERY_METRICS: Record<string, [help: string, Reading]> = {
  api_connected: ["1 while an endpoint is healthy", ({ sync }) => Number(sync.endpoints.some((it) => it.healthy))],
  processing_block_height: ["The newest indexed block", (it) => it.height],
  target_block_height: ["The newest block that may be indexed", (it) => it.targetHeight],
  best_block_height: ["The head of the chain", (it) => it.headHeight],
  processed_block_count: ["Blocks indexed by this process", (it) => it.blocks],
  ...Object.fromEntries(
    [
      "block_queue_size",
      "blocknumber_queue_size",
      "using_dictionary",
      "skip_dictionary_count",
      "store_cache_threshold",
      "store_cache_records_size",
    ].map((name) => [name, ["Always 0", () => 0]]),
  ),
};

/** A name that ends in `_total` is a counter. */
const METRICS: Record<string, [help: string, Reading]> = {
  healthy: ["0 once the chain has failed or stalled", (it) => Number(it.healthy)],
  state: ["1 for the state that the chain is in", ({ state }) => [[{ state }, 1]]],
  indexed_height: ["The newest indexed block", (it) => it.height],
  head_height: ["The head of the chain", (it) => it.headHeight],
  finalized_height: ["The newest final block", (it) => it.finalizedHeight],
  lag_blocks: ["Blocks that may be indexed but are not yet", lagOf],
  lag_seconds: ["The age of the newest indexed block", ({ blockTime }) => seconds(blockTime && Date.now() - blockTime)],
  events_per_second: ["Handler calls over the last few seconds", (it) => it.eventsPerSecond],
  blocks_per_second: ["Blocks indexed over the last few seconds", (it) => it.blocksPerSecond],
  events_total: ["Handler calls", (it) => it.events],
  reorgs_total: ["Reorganisations undone", (it) => it.reorgs],
  conflicts_total: ["Batches run again because another chain changed their rows", (it) => it.conflicts],
  store_hits_total: ["Rows that handlers read from memory", (it) => it.storeHits],
  store_misses_total: ["Rows that handlers read from the database", (it) => it.storeMisses],
  guessed_calls_total: ["Contract and state calls that were made ahead of a handler", (it) => it.sync.guessedCalls],
  wasted_calls_total: ["Guessed calls that no handler then made", (it) => it.sync.wastedCalls],
  cache_hits_total: ["Reads that the chain-data cache answered", (it) => it.sync.cacheHits],
  cache_misses_total: ["Reads that the chain-data cache could not answer", (it) => it.sync.cacheMisses],
  handler_calls_total: [
    "Calls of each handler",
    (it) => Object.entries(it.handlers).map(([handler, { calls }]) => [{ handler }, calls]),
  ],
  handler_skipped_total: [
    "Logs with a handler's first topic that were another event",
    (it) => Object.entries(it.handlers).map(([handler, { skipped = 0 }]) => [{ handler }, skipped]),
  ],
  handler_seconds_total: [
    "Time in each handler, estimated from a sample",
    (it) => Object.entries(it.handlers).map(([handler, timing]) => [{ handler }, timing.seconds]),
  ],
  rpc_healthy: [
    "1 while the endpoint is in use",
    ({ sync }) => sync.endpoints.map(({ name, healthy }) => [{ endpoint: name }, Number(healthy)]),
  ],
  rpc_calls_total: [
    "Calls sent to each endpoint",
    ({ sync }) => sync.endpoints.map(({ name, calls }) => [{ endpoint: name }, calls]),
  ],
  rpc_errors_total: [
    "Failed calls of each endpoint, by meaning",
    ({ sync }) =>
      sync.endpoints.flatMap(({ name, errors }) =>
        Object.entries(errors).map(([meaning, count]): Sample => [{ endpoint: name, meaning }, count]),
      ),
  ],
};

const processRegistry = new Registry();
collectDefaultMetrics({ register: processRegistry });

export function renderMetrics(reports: IndexingReport[]): Promise<string> {
  const registry = new Registry();
  function add(name: string, [help, read]: [string, Reading], labelChain: boolean): void {
    const labelNames = ["chain", "state", "handler", "endpoint", "meaning"];
    const settings = { name, help, labelNames, registers: [registry] };
    const metric = name.endsWith("_total") ? new Counter(settings) : new Gauge(settings);
    for (const report of reports) {
      const reading = read(report);
      const samples: Sample[] = Array.isArray(reading) ? reading : [[{}, reading]];
      for (const [labels, value] of samples) {
        if (value !== undefined) metric.inc(labelChain ? { chain: report.chainId, ...labels } : labels, value);
      }
    }
  }
  // SubQuery's have no labels, which holds for as long as a process has one chain.
  for (const [name, metric] of Object.entries(SUBQUERY_METRICS))
    add(`subql_indexer_${name}`, metric, reports.length > 1);
  for (const [name, metric] of Object.entries(METRICS)) add(`chainloom_${name}`, metric, true);
  return Registry.merge([registry, processRegistry]).metrics();
}
