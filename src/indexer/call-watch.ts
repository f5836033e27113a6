// Shared memory in which the handlers' thread notes each call, so that the main one can tell when one does not return.

const [RUNNING, CALLS, CHAIN, HANDLER, HEIGHT] = [0, 1, 2, 3, 4];

export interface RunningCall {
  /** Differs from one call to the next. */
  serial: number;
  chainIndex: number;
  handlerKey: number;
  height: number;
  running: boolean;
}

export class CallWatch {
  readonly memory: SharedArrayBuffer;
  readonly #cells: Float64Array;

  constructor(memory = new SharedArrayBuffer(5 * Float64Array.BYTES_PER_ELEMENT)) {
    this.memory = memory;
    this.#cells = new Float64Array(memory);
  }

  enterBlock(chainIndex: number, height: number): void {
    this.#cells[CHAIN] = chainIndex;
    this.#cells[HEIGHT] = height;
  }

  enterCall(handlerKey: number): void {
    this.#cells[CALLS]++;
    this.#cells[HANDLER] = handlerKey;
    this.#cells[RUNNING] = 1;
  }

  leaveBlock(): void {
    this.#cells[RUNNING] = 0;
  }

  lastCall(): RunningCall {
    const cells = this.#cells;
    return {
      serial: cells[CALLS],
      chainIndex: cells[CHAIN],
      handlerKey: cells[HANDLER],
      height: cells[HEIGHT],
      running: cells[RUNNING] === 1,
    };
  }
}
