import { onAbort } from "./abort.js";
import type { Call, Params, RpcDialect } from "./dialect.js";
import type { Reply, SendOptions } from "./types.js";

export interface CallOptions extends SendOptions {
  signal?: AbortSignal;
  urgent?: boolean;
  /** Another endpoint could take the call, so it need not wait for the whole time-out here. */
  impatient?: boolean;
  /** It is never put in a batch. */
  alone?: boolean;
  /** Later messages under its id are pushes. */
  subscribes?: boolean;
}

/** A call from when it is queued until it is answered, refused or aborted. */
export class PendingCall implements Call {
  readonly method: string;
  readonly params: Params;
  readonly options: CallOptions;
  readonly sizeClass: string;
  /** A range query can be slow and large, and would hold up the calls beside it. */
  readonly travelsAlone: boolean;
  readonly reply: Promise<Reply>;
  done = false;
  /** Stops the request that carries this call alone. */
  onAborted: (() => void) | undefined;
  #settle: ((outcome: Reply | { error: unknown }) => void) | undefined;

  constructor({ method, params }: Call, options: CallOptions, dialect: RpcDialect) {
    this.method = method;
    this.params = params;
    this.options = options;
    this.sizeClass = dialect.sizeClassOf?.(this) ?? method;
    this.travelsAlone = options.alone ?? dialect.isRangeQuery?.(method) ?? false;
    const unlisten = onAbort(options.signal, () => {
      this.settle({ error: options.signal?.reason });
      this.onAborted?.();
    });
    this.reply = new Promise((resolve, reject) => {
      this.#settle = (outcome) => {
        unlisten();
        if ("error" in outcome) reject(outcome.error);
        else resolve(outcome);
      };
    });
  }

  settle(outcome: Reply | { error: unknown }): void {
    this.done = true;
    this.#settle?.(outcome);
  }
}

/** First in, first out, at constant cost however long it is. */
export class CallQueue {
  #calls: PendingCall[] = [];
  #start = 0;

  get length(): number {
    return this.#calls.length - this.#start;
  }

  push(call: PendingCall): void {
    this.#calls.push(call);
  }

  putBack(calls: PendingCall[]): void {
    this.#calls = calls.concat(this.#calls.slice(this.#start));
    this.#start = 0;
  }

  /** The calls for the next request, left in the queue: at most `most`, whose `weight`s add up to at most 1. */
  peek(most: number, weight: (call: PendingCall) => number): PendingCall[] {
    while (this.#calls[this.#start]?.done) this.#start++;
    const batch: PendingCall[] = [];
    let total = 0;
    for (let index = this.#start; index < this.#calls.length && batch.length < most; index++) {
      const call = this.#calls[index];
      total += call.travelsAlone ? Number.POSITIVE_INFINITY : weight(call);
      if (batch.length > 0 && (total > 1 || call.done)) break;
      batch.push(call);
    }
    return batch;
  }

  drop(count: number): void {
    this.#start += count;
    if (this.#start * 2 >= this.#calls.length) this.putBack([]);
  }

  drain(): PendingCall[] {
    return this.#calls.splice(this.#start);
  }
}
