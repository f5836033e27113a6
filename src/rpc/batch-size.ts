import { afterAccepted, afterRefused, afterStated, allowedBy, type Ceiling } from "./ceiling.js";

const FIRST_SIZE = 50;
const MAX_SIZE = 200;
const PATIENCE_AFTER_FAULT = 2;

/** How many calls an endpoint takes in one batch. */
export class BatchSize {
  readonly #largest: number;
  #size: number;
  #ceiling: Ceiling | undefined;

  constructor(configured: number | undefined) {
    this.#largest = Math.max(1, configured ?? MAX_SIZE);
    this.#size = configured === undefined ? FIRST_SIZE : this.#largest;
  }

  get current(): number {
    return Math.min(this.#size, allowedBy(this.#ceiling));
  }

  answered(calls: number): void {
    this.#ceiling = afterAccepted(this.#ceiling, calls);
    this.#size = Math.min(this.#largest, Math.max(this.#size, calls * 2));
  }

  refused(calls: number, limit: number | undefined): void {
    this.#ceiling = afterStated(this.#ceiling, calls, limit);
    this.#shrink(calls);
  }

  /** The batch failed in a way that may or may not have to do with its size. */
  failed(calls: number): void {
    this.#ceiling = afterRefused(this.#ceiling, calls, 0, PATIENCE_AFTER_FAULT);
    this.#shrink(calls);
  }

  #shrink(calls: number): void {
    this.#size = Math.min(this.#size, this.#ceiling?.accepted || Math.floor(calls / 2));
  }
}
