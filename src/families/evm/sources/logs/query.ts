import { toQuantity } from "../../../../common/quantity.js";
import { selectorOf } from "../../sync/queries.js";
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

/** Like `selectorOf`, for logs as endpoints send them, whose hex may be in any case. */
export function matcherOf(query: LogQuery): (log: RpcLog) => boolean {
  const selects = selectorOf(JSON.parse(JSON.stringify(query).toLowerCase()));
  return ({ address, topics }) =>
    selects({ address: address?.toLowerCase(), topics: topics?.map((topic) => topic?.toLowerCase()) ?? [] });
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
