import { setTimeout as sleep } from "node:timers/promises";
import type { BlockRef } from "../../../../chain/blocks.js";
import type { Logger } from "../../../../common/log.js";
import type { RpcMeaning } from "../../../../rpc/dialect.js";
import { expectRpcError, RpcError, TOO_BIG } from "../../../../rpc/error.js";
import type { EndpointHandle, RpcClient, Send } from "../../../../rpc/types.js";
import type { RpcLog } from "../../sync/types.js";
import { logsFromReceipts } from "../receipts.js";
import { cleanLogs } from "./clean.js";
import { type LastSeen, Probe } from "./probe.js";
import { breadthOf, GET_LOGS, matcherOf, type Span, splitQuery } from "./query.js";
import { firstPart, LogSource } from "./source.js";
import type { FetchedRange, LogFetcher, LogQuery } from "./types.js";

const MIN_IN_FLIGHT = 3;
const MAX_IN_FLIGHT = 12;
/** Slower answers get more ranges in flight, so that about one range starts in this time. */
const RANGE_EVERY_MS = 14;
const TRIES_OF_A_PART = 5;
const PARTS_AT_ONCE = 8;
/** The newest blocks of an endpoint that lags may be on a fork, or missing from its replicas. */
const NEAR_HEAD_BLOCKS = 32;
/** Failures that may come from the size of a call although they do not say so. */
const UNCLEAR: RpcMeaning[] = ["unknown", "server-error", "timeout", "batch-refused"];
/** These usually pass by themselves. One that does not may be a limit on the range under another name. */
const PASSING: RpcMeaning[] = ["rate-limited", "block-not-yet-known"];
const PASSING_UNTIL_NARROWER = 4;
const SUSPECT_UNTIL_NARROWER = 2;
const SUSPECT_CUT = 10;
const FAILURES_UNTIL_SPLIT = 4;
const MIN_RESULT_CAP = 100;
const RETRY_MS = 250;
/** Outweighs every other reason to choose an endpoint. */
const AVOIDED_EFFORT = 1e15;

/** What to do instead of the call that was planned. */
type Detour = { again: true } | { parts: LogQuery[]; to: number } | { receiptsAfter: RpcError; source: LogSource };

interface Wanted {
  query: LogQuery;
  span: Span;
  signal: AbortSignal | undefined;
  avoid?: ReadonlySet<string>;
}

interface Job extends Wanted {
  unclearFailures: Map<LogSource, number>;
  passingFailures: number;
}

class Fetcher implements LogFetcher {
  readonly #rpc: RpcClient;
  readonly #logger: Logger;
  readonly #sources = new Map<EndpointHandle, LogSource>();
  readonly #lastSeen: LastSeen = {};
  readonly #warned = new Set<string>();

  constructor(rpc: RpcClient, logger: Logger) {
    this.#rpc = rpc;
    this.#logger = logger;
  }

  advice(query: LogQuery): { width: number; inFlight: number } {
    const all = this.#rpc.handles.map((endpoint) => this.#sourceOf(endpoint));
    const usable = all.filter(({ endpoint }) => endpoint.up && !endpoint.lacks(GET_LOGS));
    const primary = usable.filter(({ endpoint }) => endpoint.options.primary);
    const candidates = [primary, usable, all].find((sources) => sources.length > 0) ?? all;
    const proven = candidates.filter((source) => source.hasAnswered(firstPart(query, source)));
    const widths = (proven.length > 0 ? proven : candidates).map((source) => source.width(firstPart(query, source)));
    const wanted = proven.map(({ latency }) => Math.max(MIN_IN_FLIGHT, Math.round(latency / RANGE_EVERY_MS)));
    const inFlight = wanted.reduce((sum, count) => sum + count, 0);
    return { width: Math.max(...widths), inFlight: Math.min(MAX_IN_FLIGHT, Math.max(1, inFlight)) };
  }

  fetchFrom(
    query: LogQuery,
    from: number,
    upTo: number,
    signal: AbortSignal,
    avoid?: ReadonlySet<string>,
  ): Promise<FetchedRange> {
    return this.#fetch({ query, span: { from, to: upTo }, signal, avoid });
  }

  async fetchBlock(query: LogQuery, { height, hash }: BlockRef, signal?: AbortSignal): Promise<RpcLog[] | undefined> {
    try {
      return (await this.#fetch({ query, span: { from: height, to: height, hash }, signal })).logs;
    } catch (error) {
      if (expectRpcError(error).meaning === "block-not-yet-known") return undefined;
      throw error;
    }
  }

  async #fetch(wanted: Wanted): Promise<FetchedRange> {
    const { span, signal } = wanted;
    const job = { ...wanted, unclearFailures: new Map(), passingFailures: 0 };
    for (;;) {
      const outcome = await this.#rpc.route(
        {
          method: GET_LOGS,
          signal,
          height: span.to,
          oldest: span.from,
          urgent: span.hash !== undefined || span.from > this.#bestHead() - NEAR_HEAD_BLOCKS,
          throwOn: span.hash === undefined ? [] : ["block-not-yet-known"],
          effort: (endpoint) => effortOf(this.#sourceOf(endpoint), job),
        },
        (endpoint, send) => this.#attempt(this.#sourceOf(endpoint), send, job),
      );
      if ("logs" in outcome) return outcome;
      if ("again" in outcome) continue;
      const fetched = await ("parts" in outcome
        ? this.#fetchParts(outcome.parts, { ...wanted, span: { ...span, to: outcome.to } })
        : this.#readReceipts(job, outcome.source, outcome.receiptsAfter));
      if (fetched) return fetched;
      await sleep(RETRY_MS, undefined, { signal });
    }
  }

  async #attempt(source: LogSource, send: Send, job: Job): Promise<FetchedRange | Detour> {
    const { query, span, signal } = job;
    const { from, hash } = span;
    const { endpoint } = source;
    const lastOf = (upTo: number): number => from + source.take(firstPart(query, source), upTo - from + 1) - 1;
    const planned = lastOf(span.to);
    if (hash === undefined) await this.#requireBlock(source, planned);
    // Other ranges may have been sent or answered meanwhile.
    const to = lastOf(planned);
    if (breadthOf(query) > source.maxAddresses) return { parts: splitQuery(query, source.maxAddresses), to };
    try {
      const probe = new Probe(this.#rpc, endpoint, this.#lastSeen, signal);
      const logs = await (hash === undefined
        ? source.read(send, probe, query, { from, to })
        : source.readBlock(send, probe, query, { from, to, hash }));
      return { to, logs, endpoints: [endpoint.name] };
    } catch (error) {
      return this.#react(source, job, to - from + 1, expectRpcError(error));
    }
  }

  /** An endpoint answers for blocks that it does not have yet with no logs, and no error. */
  async #requireBlock(source: LogSource, height: number): Promise<void> {
    const { endpoint } = source;
    if (await endpoint.reached(Math.max(height, Math.min(height + NEAR_HEAD_BLOCKS, this.#bestHead())))) return;
    throw source.failure("block-not-yet-known", `it is at block ${endpoint.head}, and block ${height} is wanted`);
  }

  /** Throws the error on if the reaction is to try again, after a wait or elsewhere. */
  #react(source: LogSource, job: Job, width: number, error: RpcError): Detour {
    const { query, span, unclearFailures } = job;
    const { meaning } = error;
    const breadth = breadthOf(query);
    const isTooBig = TOO_BIG.includes(meaning);
    // A node may lack only the filter by block hash.
    const isUnclear = UNCLEAR.includes(meaning) || (meaning === "method-unsupported" && span.hash !== undefined);
    if (error.notDelivered) throw error;
    if (PASSING.includes(meaning) && width > 1) {
      // Each refusal for rate lengthens the wait, so a width that has never worked is given up sooner, and by more.
      const isSuspect = meaning === "rate-limited" && width > source.widestAnswered;
      const hint = isSuspect ? { blocks: Math.max(source.widestAnswered, Math.ceil(width / SUSPECT_CUT)) } : error.hint;
      const patience = isSuspect ? SUSPECT_UNTIL_NARROWER : PASSING_UNTIL_NARROWER;
      if (++job.passingFailures >= patience) source.rangeRefused(query, width, { meaning, hint });
    }
    if (!isTooBig && !isUnclear) throw error;
    const failures = (unclearFailures.get(source) ?? 0) + Number(!isTooBig);
    unclearFailures.set(source, failures);

    if (meaning === "too-many-addresses" && breadth > 1) {
      source.breadthRefused(query, error);
      return { again: true };
    }
    if (width > 1) {
      // One fault can be chance. A time-out seldom is.
      if (isTooBig || meaning === "timeout" || failures > 1) source.rangeRefused(query, width, error);
      if (!isTooBig) throw error;
      this.#logger.debug(`${error.message}. Asking for fewer than ${width} blocks.`);
      return { again: true };
    }
    if (!isTooBig && failures < FAILURES_UNTIL_SPLIT && !source.endpoint.lacks(GET_LOGS)) throw error;
    // One block is no wide range, so these words can only be about the addresses.
    const mayBeBreadth = meaning === "range-too-wide" || (meaning === "unknown" && span.hash === undefined);
    if (breadth <= 1 || !(isTooBig || mayBeBreadth)) return { receiptsAfter: error, source };
    if (mayBeBreadth) source.breadthRefused(query, error);
    return { parts: splitQuery(query, Math.ceil(breadth / 2)), to: span.from };
  }

  /** Undefined if the parts saw different blocks at one height. */
  async #fetchParts([first, ...others]: LogQuery[], wanted: Wanted): Promise<FetchedRange | undefined> {
    const { span } = wanted;
    // The first part finds out how far one call gets, and whether the parts are small enough.
    const found = [await this.#fetch({ ...wanted, query: first })];
    const [{ to }] = found;
    // The block exists, so a replica that lags must not cost the parts that have been answered.
    const fetchPart = (part: LogQuery, from: number, tries = TRIES_OF_A_PART): Promise<FetchedRange> =>
      this.#fetch({ ...wanted, query: part, span: { ...span, from, to } }).catch((error) => {
        if (tries > 1 && expectRpcError(error).meaning === "block-not-yet-known")
          return fetchPart(part, from, tries - 1);
        others.length = 0;
        throw error;
      });
    const work = async (): Promise<void> => {
      for (let part = others.pop(); part; part = others.pop()) {
        for (let from = span.from; from <= to; ) {
          const fetched = await fetchPart(part, from);
          found.push(fetched);
          from = fetched.to + 1;
        }
      }
    };
    await Promise.all(Array.from({ length: PARTS_AT_ONCE }, work));
    const merged = cleanLogs(
      found.flatMap(({ logs }) => logs),
      span.from,
      to,
    );
    const endpoints = [...new Set(found.flatMap((fetched) => fetched.endpoints))];
    return typeof merged === "string" ? undefined : { to, logs: merged.logs, endpoints, pieced: true };
  }

  /** The last resort for one block. Undefined if it should be tried again. */
  async #readReceipts(
    { query, span, signal }: Job,
    source: LogSource,
    cause: RpcError,
  ): Promise<FetchedRange | undefined> {
    const { from, hash } = span;
    const all = await logsFromReceipts(this.#rpc.request, { height: from, hash }, { signal }).catch((error) => {
      const { meaning, message } = expectRpcError(error);
      const problem = `The logs of block ${from} cannot be read. ${cause.message}, and its receipts failed too: ${message}`;
      if (TOO_BIG.includes(cause.meaning)) throw new RpcError(meaning, problem);
      this.#warnOnce("no receipts", `${problem} Still trying.`);
    });
    if (!all && hash !== undefined) throw source.failure("block-not-yet-known", `no receipts for block ${from}`);
    const cleaned = all && cleanLogs(all.filter(matcherOf(query)), from, from);
    if (typeof cleaned !== "object") {
      this.#warnOnce("waiting", `${cause.message}, and block ${from} has no usable receipts yet. Still trying.`);
      return undefined;
    }
    if (hash === undefined && cleaned.logs.length < MIN_RESULT_CAP && !TOO_BIG.includes(cause.meaning)) {
      source.endpoint.avoidFor(GET_LOGS);
      const advice =
        "Logs are read from receipts meanwhile, which is slow. Add another endpoint under network.endpoint.";
      this.#warnOnce(source.endpoint.name, `${cause.message}, even for one block: it may be switched off. ${advice}`);
    }
    return { to: from, logs: cleaned.logs, endpoints: [] };
  }

  #warnOnce(key: string, message: string): void {
    if (!this.#warned.has(key)) this.#logger.warn(message);
    this.#warned.add(key);
  }

  #bestHead(): number {
    return Math.max(
      ...this.#rpc.handles.map((endpoint) => (endpoint.up && !endpoint.lacks(GET_LOGS) ? endpoint.head : -1)),
    );
  }

  #sourceOf(endpoint: EndpointHandle): LogSource {
    const source = this.#sources.get(endpoint) ?? new LogSource(endpoint);
    this.#sources.set(endpoint, source);
    return source;
  }
}

function effortOf(source: LogSource, { query, span, avoid }: Job): number {
  if (avoid?.has(source.endpoint.name)) return AVOIDED_EFFORT;
  const ranges = Math.ceil((span.to - span.from + 1) / source.width(firstPart(query, source)));
  return ranges * Math.max(1, Math.ceil(breadthOf(query) / source.maxAddresses));
}

export function createLogFetcher(rpc: RpcClient, logger: Logger): LogFetcher {
  return new Fetcher(rpc, logger);
}
