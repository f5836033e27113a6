// What sync asks for on an EVM chain: logs, call frames or, near the head, both at once.

import type { EvmSource } from "../manifest/types.js";
import type { LogQuery } from "../sources/logs/types.js";
import { isTrace } from "./items.js";
import { queriesOf, selectorOf, shareRequests, subtract, unite, withAddresses } from "./queries.js";
import {
  keysOfTraces,
  subtractTraces,
  type TraceQuery,
  traceQueryOf,
  traceSelectorOf,
  withTraceKeys,
} from "./trace-queries.js";
import type { ChainItem } from "./types.js";

/** A block is traced whole, so all queries for its frames travel together. */
export interface TraceFilter {
  traces: TraceQuery[];
  logs?: LogQuery;
}

export type EvmFilter = LogQuery | TraceFilter;

export function hasTraces(filter: EvmFilter): filter is TraceFilter {
  return "traces" in filter;
}

export function logQueryOf(filter: EvmFilter): LogQuery | undefined {
  return hasTraces(filter) ? filter.logs : filter;
}

function split(filters: readonly EvmFilter[]): { logs: LogQuery[]; traces: TraceQuery[] } {
  return {
    logs: filters.flatMap((filter) => logQueryOf(filter) ?? []),
    traces: filters.flatMap((filter) => (hasTraces(filter) ? filter.traces : [])),
  };
}

export function filtersOf(source: EvmSource): EvmFilter[] {
  const traces = source.handlers.flatMap((handler) => (handler.kind === "trace" ? traceQueryOf(handler, source) : []));
  return [...queriesOf(source), ...(traces.length > 0 ? [{ traces }] : [])];
}

export function uniteFilters(filters: readonly EvmFilter[]): EvmFilter {
  const { logs, traces } = split(filters);
  if (traces.length === 0) return unite(logs);
  return logs.length > 0 ? { traces, logs: unite(logs) } : { traces };
}

export function combineFilters(filters: readonly EvmFilter[]): EvmFilter[] {
  const { logs, traces } = split(filters);
  return [...shareRequests(logs), ...(traces.length > 0 ? [{ traces }] : [])];
}

export function subtractFilter(wanted: EvmFilter, held: EvmFilter): EvmFilter[] {
  if (!hasTraces(wanted)) return hasTraces(held) ? [wanted] : subtract(wanted, held);
  const traces = hasTraces(held) && !wanted.logs ? subtractTraces(wanted.traces, held.traces) : wanted.traces;
  if (traces === wanted.traces) return [wanted];
  return traces.length > 0 ? [{ traces }] : [];
}

export function itemSelectorOf(filter: EvmFilter): (item: ChainItem) => boolean {
  const logs = logQueryOf(filter);
  const selectsLog = logs && selectorOf(logs);
  const selectsTrace = hasTraces(filter) ? traceSelectorOf(filter.traces) : undefined;
  return (item) => (isTrace(item) ? selectsTrace?.(item) : selectsLog?.(item)) ?? false;
}

export function keysOf(filter: EvmFilter): string[] | undefined {
  return hasTraces(filter) ? keysOfTraces(filter.traces) : filter.addresses;
}

export function withKeys(filter: EvmFilter, keys: string[] | undefined): EvmFilter {
  return hasTraces(filter) ? { ...filter, traces: withTraceKeys(filter.traces, keys) } : withAddresses(filter, keys);
}
