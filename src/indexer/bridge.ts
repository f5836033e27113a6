// Calls from the handlers' thread to the main one.

import { type MessagePort, receiveMessageOnPort } from "node:worker_threads";
import { ChainloomError } from "../common/errors.js";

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
  bell: Int32Array;
}

const WAIT_SLICE_MS = 1000;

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
  { port, blockingPort, bell }: BridgeEnd,
  service: Service,
  transferOf: (method: string, value: unknown) => ArrayBuffer[],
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
    Atomics.add(bell, 0, 1);
    Atomics.notify(bell, 0);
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
    const { port, blockingPort, bell } = this.#end;
    port.postMessage({ id: 0, method, args, blocking: true } satisfies Call);
    for (;;) {
      const rung = Atomics.load(bell, 0);
      const answer: Answer | undefined = receiveMessageOnPort(blockingPort)?.message;
      if (answer?.error) throw fromPlainError(answer.error);
      if (answer) return answer.value;
      Atomics.wait(bell, 0, rung, WAIT_SLICE_MS);
    }
  }

  tell<Name extends keyof Service & string>(method: Name, args: Parameters<Service[Name]>): void {
    this.#end.port.postMessage({ method, args } satisfies Call);
  }
}
