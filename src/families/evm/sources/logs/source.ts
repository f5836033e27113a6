import { performance } from "node:perf_hooks";
import type { RangeSettings } from "../../../../project/manifest.js";
import { afterAccepted, afterRefused, afterStated, allowedBy, type Ceiling } from "../../../../rpc/ceiling.js";
import { describeFailure } from "../../../../rpc/classify.js";
import type { RpcMeaning } from "../../../../rpc/dialect.js";
import { type Hint, RpcError } from "../../../../rpc/error.js";
import type { EndpointHandle, Reply, Send } from "../../../../rpc/types.js";
import type { RpcLog } from "../../sync/types.js";
import { cleanLogs } from "./clean.js";
import { EmptyRangeCheck } from "./empty-range-check.js";
import { badReply, type Probe } from "./probe.js";
import { breadthOf, filterOf, GET_LOGS, keysOf, type Span, splitQuery } from "./query.js";
import {
  afterAnswer,
  afterRefusal,
  firstPace,
  type Limits,
  nextWidth,
  type QueryPace,
  type RangeState,
} from "./range-controller.js";
import { TruncationCheck } from "./truncation-check.js";
import type { LogQuery } from "./types.js";

/** geth's default limit on the addresses of a filter, and on its topics at one position. */
const MAX_ADDRESSES = 1000;
/** A larger reply is dropped while it can still be asked for in parts. */
const MAX_RANGE_BYTES = 48 * 2 ** 20;
const MAX_QUERIES = 2000;
/** A range may be this much wider than what fits best, to save a call for the remainder. */
const STRETCH = 1.15;

function hasOtherHeight(result: unknown, height: number): boolean {
  return Array.isArray(result) && [result[0], result.at(-1)].some((log) => log && Number(log.blockNumber) !== height);
}

/** One endpoint as a source of logs: what it allows, whether or not it says so. */
export class LogSource {
  readonly endpoint: EndpointHandle;
  /** The usual wait for an answer, in milliseconds. Time spent on other answers is left out: more ranges would add to it. */
  latency = 0;
  readonly #settings: RangeSettings;
  readonly #paces = new Map<string, QueryPace>();
  readonly #truncation = new TruncationCheck();
  readonly #emptyRanges = new EmptyRangeCheck();
  #limits: Limits = { answered: 0 };
  #addresses: Ceiling | undefined;
  /** Ranges under way that are wider than any it has answered. */
  #trials = 0;
  #sendsStrays = false;
  /** It has answered a filter by block hash with the logs of another height. */
  #ignoresHash = false;

  constructor(endpoint: EndpointHandle) {
    this.endpoint = endpoint;
    this.#settings = endpoint.options.sync ?? {};
  }

  get maxAddresses(): number {
    const ceiling = this.#addresses;
    const searching = ceiling && ceiling.accepted === 0 && ceiling.left > 0;
    return Math.min(MAX_ADDRESSES, searching ? Math.max(1, ceiling.refused >> 1) : allowedBy(ceiling));
  }

  get widestAnswered(): number {
    return this.#limits.answered;
  }

  hasAnswered(query: LogQuery): boolean {
    return this.#state(query).pace.answered > 0;
  }

  /** One range at a time tries a new width, so that a limit costs one refusal and not one for each range in flight. */
  width(query: LogQuery): number {
    const width = nextWidth(this.#settings, this.#state(query));
    const { answered } = this.#limits;
    const waits = this.#trials > 0 && answered > 0 && this.#settings.accelerationAdditive === undefined;
    return waits ? Math.min(width, answered) : width;
  }

  /** How many of `wanted` blocks to ask for. */
  take(query: LogQuery, wanted: number): number {
    const width = this.width(query);
    const { limits, pace } = this.#state(query);
    const isLearned = Object.keys(this.#settings).length === 0 && pace.answered > 0;
    const allowed = Math.min(width * STRETCH, limits.answered, allowedBy(limits.blocks), allowedBy(pace.crowded));
    return isLearned && wanted <= allowed ? wanted : Math.min(wanted, width);
  }

  /** One try. Rejects with an `RpcError` if the endpoint refuses or its answer cannot be believed. */
  async read(send: Send, probe: Probe, query: LogQuery, span: Span): Promise<RpcLog[]> {
    const width = span.to - span.from + 1;
    const trial = Number(width > this.#limits.answered);
    this.#trials += trial;
    try {
      const options = width > 1 ? { maxBytes: MAX_RANGE_BYTES, trial: trial > 0 } : undefined;
      const idleBefore = performance.nodeTiming.idleTime;
      const ask = (): Promise<Reply> =>
        send(GET_LOGS, [filterOf(query, this.#ignoresHash ? { ...span, hash: undefined } : span)], options);
      let reply = await ask();
      if (span.hash !== undefined && !this.#ignoresHash && hasOtherHeight(reply.result, span.from)) {
        this.#ignoresHash = true;
        reply = await ask();
      }
      const waited = Math.min(reply.milliseconds, performance.nodeTiming.idleTime - idleBefore);
      const logs = this.#clean(reply.result, span);
      probe.lastSeen.log = logs.at(-1) ?? probe.lastSeen.log;
      await this.#check(probe, query, span, logs, reply);
      this.#learn(query, span, logs, reply, waited);
      return logs;
    } finally {
      this.#trials -= trial;
    }
  }

  async readBlock(send: Send, probe: Probe, query: LogQuery, span: Required<Span>): Promise<RpcLog[]> {
    const { from, hash } = span;
    const wasServed = this.endpoint.served(hash);
    let logs = await this.read(send, probe, query, span);
    // Some nodes answer for a block that they do not have with no logs, or with those of another.
    let hasBlock = wasServed || logs.length > 0;
    if (!hasBlock && (await send("eth_getBlockByHash", [hash, false])).result !== null) {
      hasBlock = true;
      logs = await this.read(send, probe, query, span);
    }
    if (hasBlock && (logs.length === 0 || logs[0].blockHash.toLowerCase() === hash.toLowerCase())) return logs;
    throw this.failure("block-not-yet-known", `block ${from} with hash ${hash}`);
  }

  rangeRefused(query: LogQuery, width: number, { meaning, hint }: Pick<RpcError, "meaning" | "hint">): void {
    this.#keep(query, afterRefusal(this.#settings, this.#state(query), { width, meaning, hint }));
  }

  breadthRefused(query: LogQuery, { meaning, hint }: RpcError): void {
    const breadth = breadthOf(query);
    if (meaning === "too-many-addresses") {
      this.#addresses = afterStated(this.#addresses, breadth, hint.limit);
      return;
    }
    // The refusals that narrowed the range to one block were about the addresses all along.
    this.#addresses = afterRefused(this.#addresses, breadth, 0, 16);
    this.#limits = { ...this.#limits, blocks: undefined };
    this.#paces.clear();
  }

  failure(meaning: RpcMeaning, detail: string, hint?: Hint): RpcError {
    return new RpcError(meaning, describeFailure(this.endpoint.name, meaning, GET_LOGS, detail), { hint });
  }

  #clean(result: unknown, { from, to }: Span): RpcLog[] {
    const cleaned = cleanLogs(result, from, to);
    if (typeof cleaned === "string") throw badReply(this.endpoint, cleaned);
    const { logs, strays } = cleaned;
    if (strays.length === 0) return logs;
    // The first time, it may be the answer to another question. After that it is a habit, if the range was heeded at all.
    const isHabit = this.#sendsStrays && (logs.length > 0 || strays.every((at) => at === from - 1 || at === to + 1));
    this.#sendsStrays = true;
    if (isHabit) return logs;
    throw badReply(this.endpoint, `it sent a log of block ${strays[0]} for blocks ${from} to ${to}`);
  }

  async #check(probe: Probe, query: LogQuery, span: Span, logs: RpcLog[], reply: Reply): Promise<void> {
    const count = (reply.result as unknown[]).length;
    const refusesOpenly = this.#limits.results !== undefined;
    if (await this.#truncation.isCut(probe, query, span, logs, count, refusesOpenly)) {
      const blocks = Number(logs[logs.length - 1].blockNumber) - Number(logs[0].blockNumber) || 1;
      throw this.failure("too-many-results", `it cuts results off at ${count} logs`, { limit: count - 1, blocks });
    }
    if (span.hash !== undefined) return;
    if (await this.#emptyRanges.isFalselyEmpty(probe, span, logs)) {
      throw this.failure("range-too-wide", "it answers so wide a range with no logs");
    }
  }

  #learn(query: LogQuery, span: Span, logs: RpcLog[], { bytes, milliseconds }: Reply, waited: number): void {
    this.#addresses = afterAccepted(this.#addresses, breadthOf(query));
    if (span.hash !== undefined) return;
    this.latency = this.latency === 0 ? waited : this.latency + (waited - this.latency) / 8;
    const answer = { width: span.to - span.from + 1, logs: logs.length, bytes, milliseconds };
    this.#keep(query, afterAnswer(this.#settings, this.#state(query), answer));
  }

  #state(query: LogQuery): RangeState {
    const [exact, similar, smaller] = keysOf(query).map((key) => this.#paces.get(key));
    return { limits: this.#limits, pace: exact ?? similar ?? smaller ?? firstPace(this.#settings) };
  }

  #keep(query: LogQuery, { limits, pace }: RangeState): void {
    if (this.#paces.size >= MAX_QUERIES) this.#paces.clear();
    this.#limits = limits;
    const [exact, similar] = keysOf(query);
    this.#paces.set(exact, pace).set(similar, pace);
  }
}

/** A query with too many addresses moves at the pace of its first part. */
export function firstPart(query: LogQuery, source: LogSource): LogQuery {
  return breadthOf(query) > source.maxAddresses ? firstPart(splitQuery(query, source.maxAddresses)[0], source) : query;
}
