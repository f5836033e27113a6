import type { SyncRequest } from "../protocol.js";
import type { SyncLink } from "../types.js";

/** The link to the RPC thread. It remembers a failure, since a handler may catch the error and go on. */
export class SyncChannel {
  readonly #link: SyncLink;
  #failure: Error | undefined;

  constructor(link: SyncLink) {
    this.#link = link;
  }

  async ask<Answer, Result>(request: SyncRequest, use: (answer: Answer) => Result): Promise<Result> {
    try {
      return use((await this.#link.ask(request)) as Answer);
    } catch (error) {
      throw this.#note(error);
    }
  }

  askNow<Answer>(request: SyncRequest, use: (answer: Answer) => void): void {
    try {
      use(this.#link.askNow(request) as Answer);
    } catch (error) {
      throw this.#note(error);
    }
  }

  /** For a request that no handler depends on. Undefined if it fails. */
  async tell<Answer>(request: SyncRequest): Promise<Answer | undefined> {
    return this.#link.ask(request).catch(() => undefined) as Promise<Answer | undefined>;
  }

  takeFailure(): Error | undefined {
    const failure = this.#failure;
    this.#failure = undefined;
    return failure;
  }

  #note(error: unknown): unknown {
    this.#failure ??= error instanceof Error ? error : new Error(String(error));
    return error;
  }
}
