import { LRUCache } from "lru-cache";
import type { PackedBlock } from "../../chain/blocks.js";
import type { Child, FactoryEvent } from "../protocol.js";
import { announcedIn, childId } from "./factory-events.js";
import type { SourceIndex } from "./sources.js";

/** A wrong guess costs one, and a right one earns two. Without credit, a template's children are not guessed ahead. */
const FIRST_CREDIT = 16;
const MAX_CREDIT = 1000;
const MAX_EVENTS = 32;
const MAX_WRONG_GUESSES = 20_000;

/**
 * The children that factories have announced in blocks that the handlers have not reached. Ranges are fetched with
 * them, or each would lack the children made since it was planned, and handlers would wait for another call.
 */
export class PredictedChildren {
  readonly #sources: SourceIndex;
  readonly #events = new LRUCache<string, FactoryEvent>({ max: MAX_EVENTS });
  readonly #expected = new Map<string, Child>();
  /** A busy child that handlers pass over may well be announced again and again. */
  readonly #wrong = new LRUCache<string, true>({ max: MAX_WRONG_GUESSES });
  readonly #credit = new Map<string, number>();

  constructor(sources: SourceIndex) {
    this.#sources = sources;
  }

  learn(factoryEvent: FactoryEvent): void {
    this.#events.set(JSON.stringify(factoryEvent), factoryEvent);
  }

  /** Returns the guesses that are worth fetching for. */
  expect(guesses: readonly Child[]): Child[] {
    const likely = guesses.filter((guess) => !this.#isWatched(guess) && !this.#wrong.get(childId(guess)));
    for (const guess of likely) {
      const id = childId(guess);
      if (guess.from < (this.#expected.get(id)?.from ?? Number.POSITIVE_INFINITY)) this.#expected.set(id, guess);
    }
    return likely;
  }

  noteBlocks(packed: readonly PackedBlock[]): void {
    const trusted = [...this.#events.values()].filter(({ template }) => this.#creditOf(template) > 0);
    if (trusted.length === 0) return;
    const { model } = this.#sources;
    const blocks = packed.map((block) => ({ height: block.height, items: model.unpack(block) }));
    for (const factoryEvent of trusted) this.expect(announcedIn(model, blocks, factoryEvent));
  }

  upTo(height: number): Child[] {
    return [...this.#expected.values()].filter((guess) => guess.from <= height && !this.#isWatched(guess));
  }

  /** The handlers have run up to `reached`. */
  judge(reached: number): void {
    for (const [id, guess] of this.#expected) {
      if (guess.from > reached) continue;
      this.#expected.delete(id);
      const isRight = this.#isWatched(guess);
      if (!isRight) this.#wrong.set(id, true);
      const credit = this.#creditOf(guess.template) + (isRight ? 2 : -1);
      this.#credit.set(guess.template, Math.max(-MAX_CREDIT, Math.min(MAX_CREDIT, credit)));
    }
  }

  #creditOf(template: string): number {
    return this.#credit.get(template) ?? FIRST_CREDIT;
  }

  #isWatched({ template, key }: Child): boolean {
    return this.#sources.childrenOf(template).has(key);
  }
}
