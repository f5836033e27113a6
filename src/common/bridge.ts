// Calls from one thread to another.

import { MessageChannel, type MessagePort, receiveMessageOnPort } from "node:worker_threads";
import { ChainloomError } from "./errors.js";

type Methods<Service> = { [Name in keyof Service]: (...args: never[]) => unknown };

interface Call {
  /** Absent when no answer is wanted. */
  id?: number;
  method: string;
  args: unknown[];
  blocking?: boolean;
}

interface Answer {
  id: number;
  value?: unknown;
  error?: PlainError;
}

export type PlainError = Record<string, unknown> & { name: string; message: string };

/** One thread's ends of the channel. Blocking answers have a port of their own, so that they overtake the others. */
export interface BridgeEnd {
  port: MessagePort;
  blockingPort: MessagePort;
  /** Raised after each blocking answer. */
  signal: Int32Array;
}

const WAIT_SLICE_MS = 1000;

export interface Bridge {
  near: BridgeEnd;
  /** For the `workerData` of a thread that is made with `transferList`. */
  far: BridgeEnd;
  transferList: MessagePort[];
  close(): void;
}

export function openBridge(): Bridge {
  const [calls, blocking] = [new MessageChannel(), new MessageChannel()];
  const signal = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  return {
    near: { port: calls.port1, blockingPort: blocking.port1, signal },
    far: { port: calls.port2, blockingPort: blocking.port2, signal },
    transferList: [calls.port2, blocking.port2],
    close() {
      calls.port1.close();
      blocking.port1.close();
    },
  };
}

/** Cloning an error would lose its class and its properties. */
export function toPlainError(thrown: unknown): PlainError {
  const error = thrown instanceof Error ? thrown : new Error(String(thrown));
  const properties = JSON.parse(
    JSON.stringify({ ...error }, (_, value) => (typeof value === "bigint" ? String(value) : value)),
  );
  return {
    ...properties,
    name: error.name,
    message: error.message,
    stack: error.stack,
    expected: error instanceof ChainloomError,
  };
}

export function fromPlainError({ expected, ...properties }: PlainError): Error {
  return Object.assign(expected ? new ChainloomError("", "") : new Error(), properties);
}

/** Serves `service`. `transferOf` names the buffers of a result that can be handed over rather than copied. */
export function serve<Service extends Methods<Service>>(
  { port, blockingPort, signal }: BridgeEnd,
  service: Service,
  transferOf: (method: string, value: unknown) => ArrayBuffer[] = () => [],
): void {
  port.on("message", async ({ id, method, args, blocking }: Call) => {
    const work = async (): Promise<unknown> => service[method as keyof Service](...(args as never[]));
    const answer = await work().then(
      (value) => ({ id, value }),
      (error: unknown) => ({ id, value: undefined, error: toPlainError(error) }),
    );
    if (id === undefined) return;
    (blocking ? blockingPort : port).postMessage(answer, transferOf(method, answer.value));
    if (!blocking) return;
    Atomics.add(signal, 0, 1);
    Atomics.notify(signal, 0);
  });
}

export class Remote<Service extends Methods<Service>> {
  readonly #end: BridgeEnd;
  readonly #waiting = new Map<number, (answer: Answer) => void>();
  #lastId = 0;

  constructor(end: BridgeEnd) {
    this.#end = end;
    end.port.on("message", (answer: Answer) => {
      this.#waiting.get(answer.id)?.(answer);
      this.#waiting.delete(answer.id);
    });
  }

  call<Name extends keyof Service & string>(
    method: Name,
    args: Parameters<Service[Name]>,
  ): Promise<Awaited<ReturnType<Service[Name]>>> {
    const id = ++this.#lastId;
    this.#end.port.postMessage({ id, method, args } satisfies Call);
    return new Promise((resolve, reject) => {
      this.#waiting.set(id, ({ value, error }) =>
        error ? reject(fromPlainError(error)) : resolve(value as Awaited<ReturnType<Service[Name]>>),
      );
    });
  }

  /** Blocks the thread. The handler time-out is its deadline: the main thread then ends this one. */
  callNow<Name extends keyof Service & string>(method: Name, args: Parameters<Service[Name]>): unknown {
    const { port, blockingPort, signal } = this.#end;
    port.postMessage({ id: 0, method, args, blocking: true } satisfies Call);
    for (;;) {
      const seen = Atomics.load(signal, 0);
      const answer: Answer | undefined = receiveMessageOnPort(blockingPort)?.message;
      if (answer?.error) throw fromPlainError(answer.error);
      if (answer) return answer.value;
      Atomics.wait(signal, 0, seen, WAIT_SLICE_MS);
    }
  }

  /** Rejects the calls that wait, once the other thread has gone. */
  abandon(reason: Error): void {
    for (const [id, settle] of this.#waiting) settle({ id, error: toPlainError(reason) });
    this.#waiting.clear();
  }

  tell<Name extends keyof Service & string>(method: Name, args: Parameters<Service[Name]>): void {
    this.#end.port.postMessage({ method, args } satisfies Call);
  }
}
