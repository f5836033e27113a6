// Whether a handler's filter takes an item. Sync asks this to fetch ahead, and mapping to call the handler.

import { type ChainManifest, sourcesOf } from "../../../project/manifest.js";
import type { ChainTrace } from "../sync/types.js";
import type { EvmHandler, TopicFilter, TraceHandler, TransactionHandler } from "./types.js";

/** Where a selector ends in the hex of an input. */
export const SELECTOR_END = 10;

/** A transaction as an endpoint gives it. */
type Transaction = Record<string, unknown>;

/** Whether a handler's filter allows a height. Log handlers are not tied to heights. */
export function takesHeight(handler: EvmHandler, height: number): boolean {
  return handler.kind === "transaction" || (handler.kind === "block" && height % (handler.modulo || 1) === 0);
}

export function isTraced(manifest: ChainManifest): boolean {
  return sourcesOf([manifest]).some(({ handlers }) => handlers.some(({ kind }) => kind === "trace"));
}

const setsByList = new WeakMap<string[], Set<string | null>>();

/** A list can be long, so it is searched as a set. */
export function isAmong(value: string | null, wanted: string | string[] | null): boolean {
  if (!Array.isArray(wanted)) return value === wanted;
  let set = setsByList.get(wanted);
  if (!set) {
    set = new Set(wanted);
    setsByList.set(wanted, set);
  }
  return set.has(value);
}

/** One form for all ways to write the same values, which a stored fingerprint needs. */
export function oneOrSorted(values: string[]): string | string[] {
  const sorted = [...new Set(values)].sort();
  return sorted.length === 1 ? sorted[0] : sorted;
}

/** The values that a filter names. Undefined if it takes any. */
export function namedValues(wanted: string | string[] | null | undefined): string[] | undefined {
  if (Array.isArray(wanted)) return wanted;
  return wanted && wanted !== "!null" ? [wanted] : undefined;
}

export function topicsFit(filter: readonly TopicFilter[], topics: readonly string[]): boolean {
  for (let at = 0; at < filter.length; at++) {
    const wanted = filter[at];
    if (wanted !== null && (at >= topics.length || (wanted !== "!null" && !isAmong(topics[at], wanted)))) return false;
  }
  return true;
}

/** As in SubQuery, a handler with no filter ignores its source's address, and so does one that names a recipient. */
export function usesSourceAddress({ filter }: TransactionHandler): boolean {
  return filter !== undefined && filter.to === undefined;
}

/** Checks all but the outcome, and the source's address: see `usesSourceAddress`. */
export function transactionFits({ filter }: TransactionHandler, transaction: Transaction): boolean {
  if (!filter) return true;
  if (filter.to !== undefined && filter.to !== recipientOf(transaction)) return false;
  if (filter.from !== undefined && filter.from !== lowerCaseAddress(transaction.from)) return false;
  if (filter.type !== undefined && Number(filter.type) !== Number(transaction.type)) return false;
  return filter.inputPrefix === undefined || inputFits(filter.inputPrefix, inputOf(transaction));
}

function inputFits(prefix: string | null, input: string): boolean {
  return prefix === null ? input === "0x" : input.startsWith(prefix);
}

/** Checks all but the source's address: see `sourceIs`. */
export function traceFits({ filter }: TraceHandler, trace: ChainTrace): boolean {
  return (
    (filter.success === undefined || filter.success === trace.success) &&
    (filter.withValue === undefined || filter.withValue === (trace.value !== "0x0")) &&
    (filter.from === undefined || isAmong(trace.from, filter.from)) &&
    (filter.to === undefined || isAmong(trace.to, filter.to)) &&
    (filter.type === undefined || isAmong(trace.type, filter.type)) &&
    (filter.inputPrefix === undefined || inputFits(filter.inputPrefix, trace.input))
  );
}

/** Lower case, or null for a contract creation. */
export function recipientOf(transaction: Transaction): string | null {
  return lowerCaseAddress(transaction.to);
}

/** Lower case. Some chains have transactions with no input at all. */
export function inputOf(transaction: Transaction): string {
  return typeof transaction.input === "string" ? transaction.input.toLowerCase() : "0x";
}

function lowerCaseAddress(address: unknown): string | null {
  return typeof address === "string" && address !== "0x" && address !== "" ? address.toLowerCase() : null;
}
