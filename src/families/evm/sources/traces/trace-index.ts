import { LRUCache } from "lru-cache";
import type { HeightRange } from "../../../../chain/blocks.js";
import type { RangeRequest } from "../../../../chain/sync.js";
import { addTo } from "../../../../common/lists.js";
import { toQuantity } from "../../../../common/quantity.js";
import { describeFailure } from "../../../../rpc/classify.js";
import type { RpcMeaning } from "../../../../rpc/dialect.js";
import { expectRpcError, RpcError, TOO_BIG } from "../../../../rpc/error.js";
import type { EndpointHandle, RpcClient, Send } from "../../../../rpc/types.js";
import type { TraceQuery } from "../../sync/trace-queries.js";
import { afterAnswer, afterRefusal, nextWidth, type RangeState } from "../logs/range-controller.js";
import { type FlatTrace, isFlatTrace, isOfTransaction } from "./frames.js";
import { TRACE_FILTER, type TraceMethods } from "./methods.js";

/** reth's limit. */
const FIRST_WIDTH = 100;
const MAX_ADDRESSES = 1000;
const MAX_REPLY_BYTES = 48 * 2 ** 20;
/** What each block with a match is counted as, which keeps a range to about a hundred of them. */
const BLOCK_BYTES = 48 * 1024;
/** From this count on, an answer may have been cut off, unless the endpoint has given a longer one. */
const MIN_CAP = 10;
/** From here on it may in any case, since replicas can differ. */
const LIKELY_CAP = 100;
const MAX_ATTEMPTS = 4;
const MAX_STATES = 256;
const AVOIDED_EFFORT = 1e15;

/** One call names one side, since nodes differ on whether two are joined by "and" or by "or". */
export type AddressFilter = { fromAddress: string[] } | { toAddress: string[] };

export interface Located {
  to: number;
  endpoint: string;
  /** The frames that name one of the addresses, by height in order. */
  hits: Map<number, FlatTrace[]>;
  /** The frames of block `to` may have been cut off. */
  mayBeCut: boolean;
}

/** Undefined if a query names no address, or too many. */
export function addressFiltersOf(queries: readonly TraceQuery[]): AddressFilter[] | undefined {
  if (queries.some(({ from, to }) => !from && !to)) return undefined;
  const toAddress = [...new Set(queries.flatMap(({ to }) => to ?? []))];
  const fromAddress = [...new Set(queries.flatMap(({ from, to }) => (to ? [] : (from ?? []))))];
  if (Math.max(toAddress.length, fromAddress.length) > MAX_ADDRESSES) return undefined;
  return [...(toAddress.length > 0 ? [{ toAddress }] : []), ...(fromAddress.length > 0 ? [{ fromAddress }] : [])];
}

/** Finds the blocks in which addresses take part in a frame, by `trace_filter`. */
export class TraceIndex {
  readonly #rpc: RpcClient;
  readonly #methods: TraceMethods;
  readonly #states = new LRUCache<string, RangeState>({ max: MAX_STATES });
  /** The most entries that each endpoint has given in one answer. */
  readonly #longest = new Map<string, number>();

  constructor(rpc: RpcClient, methods: TraceMethods) {
    this.#rpc = rpc;
    this.#methods = methods;
  }

  get endpoints(): EndpointHandle[] {
    return this.#rpc.handles.filter((endpoint) => endpoint.up && this.#methods.mayOffer(endpoint, TRACE_FILTER));
  }

  width(filters: AddressFilter[]): number {
    return Math.max(1, ...this.endpoints.map((endpoint) => this.#widthOn(endpoint, filters)));
  }

  /** Answers for the start of the range. Rejects with an `RpcError` after a few tries, since blocks can be read instead. */
  async locate(filters: AddressFilter[], request: RangeRequest, only?: EndpointHandle): Promise<Located> {
    const { from, to, signal, avoid } = request;
    const offering = this.endpoints;
    const route = {
      method: TRACE_FILTER,
      signal,
      only: only ?? (offering.length === 1 ? offering[0] : undefined),
      height: to,
      oldest: from,
      attempts: MAX_ATTEMPTS,
      throwOn: ["method-unsupported", "unauthorized", "quota-exhausted", "history-pruned"] satisfies RpcMeaning[],
      effort: (endpoint: EndpointHandle) =>
        avoid?.has(endpoint.name) || !offering.includes(endpoint) ? AVOIDED_EFFORT : 1,
    };
    for (;;) {
      const located = await this.#rpc.route(route, (endpoint, send) => this.#attempt(endpoint, send, filters, request));
      if (located) return located;
    }
  }

  /** Undefined if a narrower range should be tried. */
  async #attempt(
    endpoint: EndpointHandle,
    send: Send,
    filters: AddressFilter[],
    range: HeightRange,
  ): Promise<Located | undefined> {
    const { from } = range;
    const width = Math.min(range.to - from + 1, this.#widthOn(endpoint, filters));
    const to = from + width - 1;
    const failure = (meaning: RpcMeaning, detail: string): RpcError =>
      new RpcError(meaning, describeFailure(endpoint.name, meaning, TRACE_FILTER, detail));
    // A node answers for blocks that it does not have yet with no frames, and no error.
    if (!(await endpoint.reached(to))) throw failure("block-not-yet-known", `block ${to}`);
    const settings = endpoint.options.sync ?? {};
    const key = keyOf(endpoint, filters);
    const ask = this.#methods.watch(endpoint, send);
    const located: Located = { to, endpoint: endpoint.name, hits: new Map(), mayBeCut: false };
    const found: FlatTrace[][] = [];
    const cost = { bytes: 0, milliseconds: 0 };
    try {
      for (const filter of filters) {
        const params = [{ fromBlock: toQuantity(from), toBlock: toQuantity(to), ...filter }];
        const { result, bytes, milliseconds } = await ask(TRACE_FILTER, params, { maxBytes: MAX_REPLY_BYTES });
        if (!Array.isArray(result)) throw failure("server-error", "the result is not a list");
        // Erigon reports a block that it could not trace as an entry of the list.
        const isUsable = (trace: FlatTrace): boolean =>
          Number(trace?.blockNumber) >= from && Number(trace.blockNumber) <= to && isFlatTrace(trace);
        if (!result.every(isUsable)) throw failure("server-error", `an entry is no trace of blocks ${from} to ${to}`);
        found.push(result.filter(isOfTransaction));
        cost.bytes += bytes;
        cost.milliseconds += milliseconds;
        if (!this.#mayBeCut(endpoint, result.length)) continue;
        located.to = Math.min(located.to, Number(result.at(-1).blockNumber));
        located.mayBeCut = true;
      }
    } catch (thrown) {
      const { meaning, hint, notDelivered } = expectRpcError(thrown);
      if (width === 1 || notDelivered || !(TOO_BIG.includes(meaning) || meaning === "timeout")) throw thrown;
      this.#states.set(key, afterRefusal(settings, this.#stateOf(key), { width, meaning, hint }));
      if (meaning === "timeout" || meaning === "too-many-addresses") throw thrown;
      return undefined;
    }
    for (const trace of found.flat().sort((a, b) => Number(a.blockNumber) - Number(b.blockNumber))) {
      if (Number(trace.blockNumber) <= located.to) addTo(located.hits, Number(trace.blockNumber), trace);
    }
    const bytes = Math.max(cost.bytes, located.hits.size * BLOCK_BYTES);
    this.#states.set(key, afterAnswer(settings, this.#stateOf(key), { ...cost, bytes, width, logs: 0 }));
    return located;
  }

  #mayBeCut({ name }: EndpointHandle, count: number): boolean {
    const longest = Math.max(count, this.#longest.get(name) ?? MIN_CAP);
    this.#longest.set(name, longest);
    return count >= Math.min(longest, LIKELY_CAP);
  }

  #widthOn(endpoint: EndpointHandle, filters: AddressFilter[]): number {
    return nextWidth(endpoint.options.sync ?? {}, this.#stateOf(keyOf(endpoint, filters)));
  }

  #stateOf(key: string): RangeState {
    return this.#states.get(key) ?? { limits: { answered: 0 }, pace: { width: FIRST_WIDTH, answered: 0 } };
  }
}

/** A template's filter keeps its first child as it grows. */
function keyOf({ name }: EndpointHandle, [filter]: AddressFilter[]): string {
  return `${name} ${Object.values(filter)[0][0]}`;
}
