import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { Reader } from "../database/reader-types.js";
import type { Catalog } from "./catalog.js";
import type { Memory } from "./memory.js";
import type { Engine } from "./request/engine.js";
import type { Subscriptions } from "./subscriptions/subscriptions.js";

export interface Metrics {
  registry: Registry;
  observe(status: number, milliseconds: number): void;
}

const SECONDS = [0.001, 0.005, 0.025, 0.1, 0.5, 2, 10];

export function createMetrics(
  engine: Engine,
  reader: Reader,
  subscriptions: Subscriptions,
  catalog: Catalog,
  memory: Memory,
): Metrics {
  const registry = new Registry();
  const registers = [registry];
  const responses: Record<number, number> = {};

  /** A request only adds to a plain number in `totals`, which is labelled when someone asks. */
  function counter(name: string, help: string, label: string, totals: Record<string, number>): void {
    new Counter({
      name,
      help,
      registers,
      labelNames: [label],
      collect() {
        this.reset();
        for (const [value, total] of Object.entries(totals)) this.inc({ [label]: value }, total);
      },
    });
  }
  function gauge(name: string, help: string, read: () => number): void {
    new Gauge({
      name,
      help,
      registers,
      collect() {
        this.set(read());
      },
    });
  }

  counter("chainloom_query_responses_total", "GraphQL and REST responses", "status", responses);
  counter("chainloom_query_operations_total", "Operations that were run", "way", engine.answered);
  gauge("chainloom_query_ready", "1 while the schema is served", () => Number(!catalog.problem));
  gauge("chainloom_query_statements_running", "Statements that hold a connection", () => reader.load().running);
  gauge("chainloom_query_statements_waiting", "Statements that wait for one", () => reader.load().waiting);
  gauge("chainloom_query_subscriptions", "Open subscriptions", () => subscriptions.count);
  gauge("chainloom_query_input_bytes", "Memory held for requests and subscriptions", () => memory.input.used);
  gauge("chainloom_query_output_bytes", "Memory held for answers and events that are unread", () => memory.output.used);
  gauge("process_resident_memory_bytes", "Resident memory", () => process.memoryUsage.rss());
  const duration = new Histogram({
    name: "chainloom_query_duration_seconds",
    help: "Time to answer",
    buckets: SECONDS,
    registers,
  });
  return {
    registry,
    observe(status, milliseconds) {
      responses[status] = (responses[status] ?? 0) + 1;
      duration.observe(milliseconds / 1000);
    },
  };
}
