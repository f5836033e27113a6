import { ChainloomError } from "../../common/errors.js";
import { type EffectCall, Effects } from "../../mapping/effects/effects.js";
import type { PendingWork } from "../../mapping/pending-work.js";

/** Runs what a test has said in place of each fetcher, once. */
export class MockedEffects extends Effects {
  readonly #mocks = new Map<string, unknown>();
  #unanswered: unknown;

  mock(name: string, answer: unknown): void {
    this.#mocks.set(name, answer);
    this.clearMemory();
  }

  override call(call: EffectCall, work: Pick<PendingWork, "track">): Promise<unknown> {
    const { name, options } = call;
    if (!this.#mocks.has(name)) {
      const problem = `A handler called the effect "${name}", which nothing answers. Add it with indexer.mockEffect.`;
      this.#unanswered = new ChainloomError("not-mocked", problem);
      throw this.#unanswered;
    }
    const mock = this.#mocks.get(name);
    const fetcher: EffectCall["fetcher"] = (input, context) =>
      typeof mock === "function" ? mock(input, () => call.fetcher(input, context)) : mock;
    return super.call({ ...call, fetcher, options: { ...options, retries: 0, rateLimit: Infinity } }, work);
  }

  override takeFailure(): unknown {
    const failure = this.#unanswered;
    this.#unanswered = undefined;
    return failure;
  }
}
