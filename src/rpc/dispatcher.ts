import { BatchSize } from "./batch-size.js";
import { type CallOptions, CallQueue, PendingCall } from "./call-queue.js";
import { describeFailure, type ReplySource } from "./classify.js";
import type { Call } from "./dialect.js";
import { closedError, RpcError } from "./error.js";
import { RateLimit } from "./rate-limit.js";
import { type Outcome, readOutcomes, transportFailure } from "./replies.js";
import { EndpointStats } from "./stats.js";
import { MAX_REPLY_BYTES, type Response, type Transport } from "./transport.js";
import type { EndpointOptions, EndpointStatus, Reply, RpcMeaning } from "./types.js";

export const DEFAULT_TIMEOUT_MS = 20_000;
const BATCH_BYTES = 4 * 2 ** 20;
/** Until a kind of call has been answered, it is taken to be as large as a full block. */
const UNKNOWN_BYTES = BATCH_BYTES / 16;
const MAX_WAIT_MS = 3_600_000;
/** When every call of a batch gets one of these, the batch itself may be what is refused. */
const MAYBE_THE_BATCH: RpcMeaning[] = ["unknown", "unauthorized", "quota-exhausted", "method-unsupported"];
const FAULTS: RpcMeaning[] = ["server-error", "timeout"];

interface Events {
  /** A request has ended. `failure` is set if none of its calls was answered. */
  ended(failure: RpcError | undefined): void;
  /** Queued calls will now wait longer than was expected when they were queued. */
  slowed(reason: RpcError): void;
}

/** Sends calls to one endpoint: in batches, urgent ones first, within its rate. It tries no failed call again. */
export class Dispatcher {
  readonly stats = new EndpointStats();
  readonly rateLimit: RateLimit;
  readonly counts: Pick<EndpointStatus, "calls" | "errors"> = { calls: 0, errors: {} };
  readonly #speaker: ReplySource;
  readonly #timeoutMs: number | undefined;
  readonly #transport: Transport;
  readonly #events: Events;
  readonly #batchSize: BatchSize;
  readonly #urgent = new CallQueue();
  readonly #ordinary = new CallQueue();
  /** Each request under way, as the function that ends it. */
  readonly #underWay = new Set<(error: unknown) => void>();
  #nextId = 1;
  #scheduled = false;
  #rateTimer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(speaker: ReplySource, options: EndpointOptions, transport: Transport, events: Events) {
    this.#speaker = speaker;
    this.#timeoutMs = options.sync?.queryTimeoutMillis;
    this.#transport = transport;
    this.#events = events;
    this.#batchSize = new BatchSize(transport.batches ? (options.batchSize ?? speaker.dialect.batchSize) : 1);
    this.rateLimit = new RateLimit(options.rateLimit);
  }

  call(wanted: Call, options: CallOptions): Promise<Reply> {
    if (this.#closed) return Promise.reject(closedError());
    if (options.signal?.aborted) return Promise.reject(options.signal.reason);
    const call = new PendingCall(wanted, options, this.#speaker.dialect);
    this.#queueOf(call).push(call);
    this.#schedule();
    return call.reply;
  }

  /** How many milliseconds a call would take if it were queued now. */
  expectedTime(method: string, urgent: boolean, now: number): number {
    const ahead = this.#urgent.length + (urgent ? 0 : this.#ordinary.length);
    const requests =
      this.#underWay.size + ahead / (this.#speaker.dialect.isRangeQuery?.(method) ? 1 : this.#batchSize.current);
    const load = requests / this.#transport.concurrency;
    return this.rateLimit.delay(now, ahead + 1) + (this.stats.expectedLatency(method, now) + 1) * (1 + 2 * load);
  }

  /** Rejects the calls that have not been sent. */
  turnAway(error: unknown): void {
    for (const call of [...this.#urgent.drain(), ...this.#ordinary.drain()]) call.settle({ error });
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#rateTimer);
    this.turnAway(closedError());
    for (const end of this.#underWay) end(closedError());
    this.#transport.close();
  }

  #queueOf(call: PendingCall): CallQueue {
    return call.options.urgent ? this.#urgent : this.#ordinary;
  }

  /** Waits for the end of this turn of the event loop, so that calls made together travel together. */
  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      clearTimeout(this.#rateTimer);
      const { concurrency } = this.#transport;
      if (this.#sendFrom(this.#urgent, concurrency * 2)) this.#sendFrom(this.#ordinary, concurrency);
    });
  }

  /** Returns whether the queue is now empty. */
  #sendFrom(queue: CallQueue, concurrency: number): boolean {
    const weight = (call: PendingCall): number => (this.stats.bytes(call.sizeClass) ?? UNKNOWN_BYTES) / BATCH_BYTES;
    while (this.#underWay.size < concurrency) {
      const now = performance.now();
      const calls = queue.peek(Math.min(this.#batchSize.current, this.rateLimit.burst(now)), weight);
      if (calls.length === 0) return true;
      const delay = this.rateLimit.delay(now, calls.length);
      if (delay > 0) {
        this.#rateTimer = setTimeout(() => this.#schedule(), Math.min(MAX_WAIT_MS, Math.ceil(delay)));
        return false;
      }
      queue.drop(calls.length);
      this.rateLimit.spend(calls.length);
      void this.#exchange(calls, now);
    }
    return false;
  }

  async #exchange(calls: PendingCall[], sentAt: number): Promise<void> {
    const firstId = this.#nextId;
    this.#nextId += calls.length;
    this.counts.calls += calls.length;
    try {
      const response = await this.#send(calls, firstId, sentAt);
      this.#conclude(calls, readOutcomes(this.#speaker, calls, firstId, response), sentAt, response);
      // The promises that carried it may outlast it by far.
      response.body = undefined;
    } catch (error) {
      const failures = calls.map(() => error);
      if (failures.every((failure) => failure instanceof RpcError)) this.#conclude(calls, failures, sentAt);
      else for (const call of calls) call.settle({ error });
    }
    this.#schedule();
  }

  #send(calls: PendingCall[], id: number, sentAt: number): Promise<Response> {
    const [first] = calls;
    const messages = calls.map(({ method, params }, index) => ({ jsonrpc: "2.0", id: id + index, method, params }));
    const body = JSON.stringify(calls.length === 1 ? messages[0] : messages);
    const impatient = this.#timeoutMs === undefined && calls.every((call) => call.options.impatient);
    const usualMs = this.stats.latency(first.method, sentAt) ?? 400;
    const timeoutMs = this.#timeoutMs ?? Math.min(DEFAULT_TIMEOUT_MS, impatient ? 1000 + 4 * usualMs : Infinity);
    return new Promise((resolve, reject) => {
      const finish = (): void => {
        clearTimeout(timer);
        this.#underWay.delete(end);
        first.onAborted = undefined;
      };
      const end = (error: unknown): void => {
        finish();
        cancel();
        reject(error);
      };
      const timer = setTimeout(() => {
        const silence = `no reply in ${Math.round(timeoutMs)} ms`;
        this.stats.took(first.method, timeoutMs, performance.now());
        const message = describeFailure(this.#speaker.name, "timeout", first.method, silence);
        end(new RpcError("timeout", message, { notDelivered: impatient }));
      }, timeoutMs);
      const { response, cancel } = this.#transport.send({
        body,
        id,
        subscribes: first.options.subscribes,
        maxBytes: first.options.maxBytes ?? MAX_REPLY_BYTES,
        // A time-out that the user set is for the whole request. The default one starts again whenever bytes arrive.
        onProgress: () => this.#timeoutMs === undefined && this.#underWay.has(end) && timer.refresh(),
      });
      this.#underWay.add(end);
      if (calls.length === 1) first.onAborted = () => end(new Error("aborted"));
      response
        .finally(finish)
        .then(resolve, (error) => reject(transportFailure(this.#speaker.name, first.method, error)));
    });
  }

  #conclude(calls: PendingCall[], outcomes: Outcome[], sentAt: number, response?: Response): void {
    const now = performance.now();
    const errors = outcomes.filter((outcome) => outcome instanceof RpcError);
    const answered = outcomes.filter(Boolean).length - errors.length;
    const bytes = (response?.bytes ?? 0) / Math.max(1, answered);
    for (const { meaning } of errors) this.counts.errors[meaning] = (this.counts.errors[meaning] ?? 0) + 1;
    if (answered > 0) {
      this.stats.took(calls[0].method, now - sentAt, now);
      for (const kind of new Set(calls.map((call) => call.sizeClass))) this.stats.weighed(kind, bytes);
    }

    const throttled = errors.find(({ meaning }) => meaning === "rate-limited");
    if (answered > 0 || !throttled) this.rateLimit.accepted(now, throttled ? answered : calls.length);
    const mayBeSize = calls[0].options.trial && throttled?.hint.waitMs === undefined;
    const paused = throttled && !mayBeSize && this.rateLimit.refused(now, sentAt, throttled.hint.waitMs);
    if (paused && calls.length > 1 && answered === 0) this.#batchSize.failed(calls.length);

    if (calls.length === 1 && answered === 1 && !calls[0].travelsAlone) this.#batchSize.answered(1);
    const again = calls.length > 1 ? this.#learnBatchSize(outcomes, errors, answered) : () => false;
    const resent: PendingCall[] = [];
    outcomes.forEach((outcome, index) => {
      if (outcome === undefined || (outcome instanceof RpcError && again(outcome))) resent.push(calls[index]);
      else if (outcome instanceof RpcError) calls[index].settle({ error: outcome });
      else calls[index].settle({ result: outcome.result, bytes, milliseconds: now - sentAt });
    });
    if (resent.length > 0) this.#queueOf(calls[0]).putBack(resent);
    if (this.#closed) this.turnAway(closedError());

    // A node that answers with an error of its own is up, so the error does not count against the endpoint.
    const nodeSpoke =
      response?.status === 200 && errors[0]?.rpcCode !== undefined && FAULTS.includes(errors[0].meaning);
    const isOfMethod = calls.every(({ options }) => options.optional) && MAYBE_THE_BATCH.includes(errors[0]?.meaning);
    if (resent.length === 0 && !((nodeSpoke || isOfMethod) && answered === 0))
      this.#events.ended(answered > 0 ? undefined : errors[0]);
    const slowedBy = paused ? throttled : errors.find(({ notDelivered }) => notDelivered);
    if (slowedBy) this.#events.slowed(slowedBy);
  }

  /** Returns the test for the errors that are the batch's and not the call's, which is then sent again. */
  #learnBatchSize(outcomes: Outcome[], errors: RpcError[], answered: number): (error: RpcError) => boolean {
    const size = outcomes.length;
    const allAre = (meanings: RpcMeaning[]): boolean =>
      answered === 0 && errors.every(({ meaning, notDelivered }) => meanings.includes(meaning) && !notDelivered);
    const isForSize = ({ meaning }: RpcError): boolean =>
      meaning === "batch-refused" || meaning === "response-too-large";
    const refusal = errors.find(({ meaning }) => meaning === "batch-refused");
    const suspect = allAre(MAYBE_THE_BATCH);
    if (refusal) this.#batchSize.refused(size, refusal.hint.limit);
    else if (suspect || allAre(FAULTS) || errors.some(isForSize) || outcomes.includes(undefined)) {
      this.#batchSize.failed(size);
    } else if (answered > 0) this.#batchSize.answered(size);
    return (error) => suspect || isForSize(error);
  }
}
