// Queries for call frames. Like a log query, one selects the frames that have one of its values in each field it names.

import { namedValues, SELECTOR_END } from "../manifest/matching.js";
import type { EvmSource, Party, TraceHandler, TransactionHandler } from "../manifest/types.js";
import { type Positions, subtractPositions } from "./queries.js";
import type { ChainTrace } from "./types.js";

const FIELDS = {
  from: (trace) => trace.from,
  to: (trace) => trace.to ?? "",
  selector: (trace) => trace.input.slice(0, SELECTOR_END),
  type: (trace) => trace.type,
  withValue: (trace) => String(trace.value !== "0x0"),
  success: (trace) => String(trace.success),
  top: (trace) => String(trace.traceIndex === 0),
} satisfies Record<string, (trace: ChainTrace) => string>;

type Field = keyof typeof FIELDS;
const NAMES = Object.keys(FIELDS) as Field[];

export interface TraceQuery extends Partial<Record<Field, string[]>> {
  /** In a template, the field that holds its children's addresses. */
  keyed?: Party;
}

function selectorsOf(inputPrefix: string | null | undefined): string[] | undefined {
  if (inputPrefix === null) return ["0x"];
  return inputPrefix && inputPrefix.length >= SELECTOR_END ? [inputPrefix.slice(0, SELECTOR_END)] : undefined;
}

export function traceQueryOf({ filter }: TraceHandler, source: EvmSource): TraceQuery {
  const { from, to, sourceIs, inputPrefix, type, withValue, success } = filter;
  return {
    from: namedValues(sourceIs === "from" ? source.address : from),
    to: namedValues(sourceIs === "to" ? source.address : to),
    selector: selectorsOf(inputPrefix),
    type: namedValues(type),
    withValue: withValue === undefined ? undefined : [String(withValue)],
    success: success === undefined ? undefined : [String(success)],
    keyed: "name" in source ? sourceIs : undefined,
  };
}

/** Selects the top frame of each transaction that the handler could take. Undefined if it names no address. */
export function topFrameQueryOf({ filter }: TransactionHandler, source: EvmSource): TraceQuery | undefined {
  if (!filter) return undefined;
  const from = namedValues(filter.from);
  const to = namedValues(filter.to === undefined ? source.address : filter.to);
  return from || to ? { from, to, selector: selectorsOf(filter.inputPrefix), top: ["true"] } : undefined;
}

function positionsOf(query: TraceQuery): Positions {
  return NAMES.map((name) => query[name] ?? null);
}

/** Gives `wanted` itself if `held` has nothing of it. */
export function subtractTraces(wanted: TraceQuery[], held: readonly TraceQuery[]): TraceQuery[] {
  let rest = wanted;
  for (const known of held) {
    rest = rest.flatMap((query) => {
      const pieces = subtractPositions(positionsOf(query), positionsOf(known));
      const toQuery = (piece: Positions): TraceQuery => ({
        ...query,
        ...Object.fromEntries(NAMES.map((name, at) => [name, piece[at] ?? undefined])),
      });
      return pieces?.map(toQuery) ?? query;
    });
  }
  return rest.length === wanted.length && rest.every((query, at) => query === wanted[at]) ? wanted : rest;
}

const selectors = new WeakMap<readonly TraceQuery[], (trace: ChainTrace) => boolean>();

/** Kept for each list, since a query can name thousands of children and is applied block by block. */
export function traceSelectorOf(queries: readonly TraceQuery[]): (trace: ChainTrace) => boolean {
  const known = selectors.get(queries);
  if (known) return known;
  const tests = queries.map((query) =>
    NAMES.flatMap((name) => (query[name] ? { read: FIELDS[name], values: new Set<string>(query[name]) } : [])),
  );
  const selects = (trace: ChainTrace): boolean =>
    tests.some((fields) => fields.every(({ read, values }) => values.has(read(trace))));
  selectors.set(queries, selects);
  return selects;
}

/** Undefined unless every query is narrowed to some children. */
export function keysOfTraces(queries: readonly TraceQuery[]): string[] | undefined {
  const lists = queries.map((query) => query.keyed && query[query.keyed]);
  return lists.every((list) => list !== undefined) ? [...new Set(lists.flat())] : undefined;
}

export function withTraceKeys(queries: readonly TraceQuery[], keys: string[] | undefined): TraceQuery[] {
  return queries.map((query) => (query.keyed ? { ...query, [query.keyed]: keys } : query));
}
