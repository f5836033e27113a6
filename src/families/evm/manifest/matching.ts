// Whether a handler's filter takes an item. Sync asks this to fetch ahead, and mapping to call the handler.

import type { EvmHandler, TopicFilter, TransactionHandler } from "./types.js";

/** A transaction as an endpoint gives it. */
type Transaction = Record<string, unknown>;

/** Whether a handler's filter allows a height. Log handlers are not tied to heights. */
export function takesHeight(handler: EvmHandler, height: number): boolean {
  return handler.kind === "transaction" || (handler.kind === "block" && height % (handler.modulo || 1) === 0);
}

export function topicsFit(filter: readonly TopicFilter[], topics: readonly string[]): boolean {
  for (let at = 0; at < filter.length; at++) {
    const wanted = filter[at];
    if (wanted !== null && (at >= topics.length || (wanted !== topics[at] && wanted !== "!null"))) return false;
  }
  return true;
}

/** As in SubQuery, a handler with no filter ignores its source's address, and so does one that names a recipient. */
export function usesSourceAddress({ filter }: TransactionHandler): boolean {
  return filter !== undefined && filter.to === undefined;
}

/** Checks all but the source's address: see `usesSourceAddress`. */
export function transactionFits({ filter }: TransactionHandler, transaction: Transaction): boolean {
  if (!filter) return true;
  if (filter.to !== undefined && filter.to !== recipientOf(transaction)) return false;
  if (filter.from !== undefined && filter.from !== lowerCaseAddress(transaction.from)) return false;
  if (filter.type !== undefined && Number(filter.type) !== Number(transaction.type)) return false;
  if (filter.inputPrefix === undefined) return true;
  const input = inputOf(transaction);
  return filter.inputPrefix === null ? input === "0x" : input.startsWith(filter.inputPrefix);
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
