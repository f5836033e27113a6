// Log queries as sets: a query selects the logs that have one of its values in each position that it names.

import { addTo } from "../../../common/lists.js";
import { namedValues, oneOrSorted, topicsFit } from "../manifest/matching.js";
import type { EvmSource } from "../manifest/types.js";
import type { LogQuery } from "../sources/logs/types.js";
import type { ChainLog } from "./types.js";

/** The address, then the topics. Null allows any value. */
export type Positions = (string[] | null)[];

const TOPICS = [0, 1, 2, 3];

function positionsOf({ addresses, topics }: LogQuery): Positions {
  return [addresses ?? null, ...TOPICS.map((i) => topics[i] ?? null)];
}

function queryOf([addresses, ...topics]: Positions): LogQuery {
  const named = topics.slice(0, topics.findLastIndex((values) => values !== null) + 1);
  return addresses ? { addresses, topics: named } : { topics: named };
}

export function queriesOf({ handlers, address }: EvmSource): LogQuery[] {
  const addresses = namedValues(address) ?? null;
  return handlers.flatMap((handler) => {
    if (handler.kind !== "log") return [];
    const topics = handler.topics.map((topic) => namedValues(topic) ?? null);
    return queryOf([addresses, ...topics]);
  });
}

/** The narrowest single query that selects all that these do. */
export function unite(queries: readonly LogQuery[]): LogQuery {
  if (queries.length === 1) return queries[0];
  const all = queries.map(positionsOf);
  return queryOf(
    all[0].map((_, i) => {
      const lists = [...new Set(all.map((positions) => positions[i]))];
      if (lists.length === 1) return lists[0];
      return lists.includes(null) ? null : [...new Set(lists.flatMap((values) => values ?? []))];
    }),
  );
}

/** Joins the queries that name the same positions, which never opens a position to every value. */
export function shareRequests(queries: readonly LogQuery[]): LogQuery[] {
  const groups = new Map<string, LogQuery[]>();
  for (const query of queries) addTo(groups, positionsOf(query).map(Boolean).join(), query);
  const joined = [...groups.values()].map(unite);
  return joined.filter((query) => !joined.some((other) => other !== query && includes(other, query)));
}

/**
 * Queries for what `query` selects and `known` does not. Gives `[query]` itself when they have nothing in common, or
 * when the rest cannot be put as queries, as with "every contract but these".
 */
export function subtract(query: LogQuery, known: LogQuery): LogQuery[] {
  return subtractPositions(positionsOf(query), positionsOf(known))?.map(queryOf) ?? [query];
}

/** Undefined where `subtract` gives the query itself. */
export function subtractPositions(wanted: Positions, known: Positions): Positions[] | undefined {
  const common = [...wanted];
  const rest: Positions[] = [];
  for (const [i, knownValues] of known.entries()) {
    const values = common[i];
    if (!knownValues || knownValues === values) continue;
    const held = new Set(knownValues);
    const shared = values?.filter((value) => held.has(value)) ?? [];
    if (!values || shared.length === 0) return undefined;
    const missing = values.filter((value) => !held.has(value));
    if (missing.length > 0) rest.push(common.with(i, missing));
    common[i] = shared;
  }
  return rest;
}

function includes(outer: LogQuery, inner: LogQuery): boolean {
  return subtract(inner, outer).length === 0;
}

export function selectorOf(query: LogQuery): (log: Pick<ChainLog, "address" | "topics">) => boolean {
  const addresses = query.addresses && new Set(query.addresses);
  const topics = Array.from(query.topics, (values) => (values ? oneOrSorted(values) : null));
  return (log) => (!addresses || addresses.has(log.address)) && topicsFit(topics, log.topics);
}

export function withAddresses({ topics }: LogQuery, addresses: string[] | undefined): LogQuery {
  return addresses ? { addresses, topics } : { topics };
}
