import { toQuantity } from "../../../../common/quantity.js";
import type { RpcLog } from "../../sync/types.js";
import type { LogQuery } from "./types.js";

export const GET_LOGS = "eth_getLogs";

/** A range of heights, or one block by its hash. */
export interface Span {
  from: number;
  to: number;
  hash?: string;
}

export function filterOf({ addresses, topics }: LogQuery, { from, to, hash }: Span): object {
  // Some nodes take a trailing null to mean that a topic must be there.
  const named = topics.slice(0, topics.findLastIndex((topic) => topic?.length) + 1);
  const single = (values: string[] | null | undefined): string | string[] | null =>
    values?.length ? (values.length === 1 ? values[0] : values) : null;
  return {
    ...(hash === undefined ? { fromBlock: toQuantity(from), toBlock: toQuantity(to) } : { blockHash: hash }),
    address: single(addresses) ?? undefined,
    topics: named.length > 0 ? named.map(single) : undefined,
  };
}

export function matcherOf({ addresses, topics }: LogQuery): (log: RpcLog) => boolean {
  const [wantedAddresses, ...wantedTopics] = [addresses, ...topics].map(
    (values) => new Set(values?.map((value) => value.toLowerCase())),
  );
  const has = (wanted: Set<string>, value = ""): boolean => wanted.size === 0 || wanted.has(value.toLowerCase());
  return (log) => has(wantedAddresses, log.address) && wantedTopics.every((wanted, at) => has(wanted, log.topics[at]));
}

/** The length of the query's longest list, of addresses or of topics at one position. */
export function breadthOf({ addresses, topics }: LogQuery): number {
  return Math.max(addresses?.length ?? 0, ...topics.map((topic) => topic?.length ?? 0));
}

/** Splits the longest list into even parts of at most `most`. Together the parts match what the query matches. */
export function splitQuery(query: LogQuery, most: number): LogQuery[] {
  const breadth = breadthOf(query);
  const position = query.topics.findIndex((topic) => topic?.length === breadth);
  const values = query.topics[position] ?? query.addresses ?? [];
  const size = Math.ceil(breadth / Math.ceil(breadth / most));
  return Array.from({ length: Math.ceil(breadth / size) }, (_, index) => {
    const part = values.slice(index * size, (index + 1) * size);
    return position < 0 ? { ...query, addresses: part } : { ...query, topics: query.topics.with(position, part) };
  });
}

/**
 * Queries with one key are taken to be about as dense. The later keys are looser, for a query that is new because
 * addresses were added to it: the last is the second of a query with half as many.
 */
export function keysOf({ addresses = [], topics }: LogQuery): [exact: string, similar: string, smaller: string] {
  const size = Math.ceil(Math.log2(addresses.length));
  const wanted = topics.map((topic) => topic?.slice(0, 8)).join(" ");
  return [`${addresses[0]} ${size} ${wanted}`, `${size} ${wanted}`, `${size - 1} ${wanted}`];
}
