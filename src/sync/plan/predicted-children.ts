import { LRUCache } from "lru-cache";
import type { PackedBlock } from "../../chain/blocks.js";
import { Predictor } from "../../common/prediction/predictor.js";
import type { Child, FactoryEvent } from "../protocol.js";
import { announcedIn, childId } from "./factory-events.js";
import type { SourceIndex } from "./sources.js";

const MAX_EVENTS = 32;
const MAX_WRONG_GUESSES = 20_000;

/**
 * The children that factories have announced in blocks that the handlers have not reached. Ranges are fetched with
 * them, or each would lack the children made since it was planned, and handlers would wait for another call.
 */
export class PredictedChildren {
  readonly #sources: SourceIndex;
  readonly #predictor = new Predictor<FactoryEvent>({
    maxRules: MAX_EVENTS,
    sightingsNeeded: 1,
    keyOf: (rule) => rule,
  });
  readonly #expected = new Map<string, Child>();
  /** A busy child that handlers pass over may well be announced again and again. */
  readonly #wrong = new LRUCache<string, true>({ max: MAX_WRONG_GUESSES });

  constructor(sources: SourceIndex) {
    this.#sources = sources;
  }

  learn(factoryEvent: FactoryEvent): void {
    this.#predictor.learn(factoryEvent);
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
    const trusted = this.#predictor.trusted();
    if (trusted.length === 0) return;
    const { model } = this.#sources;
    const blocks = packed.map((block) => ({ height: block.height, items: model.unpack(block) }));
    for (const factoryEvent of trusted) this.expect(announcedIn(model, blocks, factoryEvent));
  }

  upTo(height: number): Child[] {
    return [...this.#expected.values()].filter((guess) => guess.from <= height && !this.#isWatched(guess));
  }

  /**
   * Scores the guesses up to `reached`, the height that handlers have run to: each has become a child by now, or was
   * wrong.
   */
  judge(reached: number): void {
    const rules = this.#predictor.trusted();
    for (const [id, guess] of this.#expected) {
      if (guess.from > reached) continue;
      this.#expected.delete(id);
      const isRight = this.#isWatched(guess);
      if (!isRight) this.#wrong.set(id, true);
      for (const { template, throttle } of rules) {
        if (template !== guess.template) continue;
        if (isRight) throttle.noteHit();
        else throttle.noteMiss();
      }
    }
  }

  #isWatched({ template, key }: Child): boolean {
    return this.#sources.childrenOf(template).has(key);
  }
}
