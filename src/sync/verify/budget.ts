/** Calls that may be spent on checks: a reserve to begin with, and then a share of the calls that fetch data. */
export class Budget {
  #calls: number;
  readonly #reserve: number;
  readonly #share: number;

  constructor(reserve: number, share: number) {
    this.#calls = this.#reserve = reserve;
    this.#share = share;
  }

  /** How much is left, in reserves. Above 1 is what has been earned and not spent. */
  get level(): number {
    return this.#calls / this.#reserve;
  }

  earn(): void {
    this.#calls = Math.min(2 * this.#reserve, this.#calls + this.#share);
  }

  spend(calls: number): void {
    this.#calls -= calls;
  }
}
