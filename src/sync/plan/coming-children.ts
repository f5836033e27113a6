import { LRUCache } from "lru-cache";
import { type LogBlock, unpackLogs } from "../payload/log-codec.js";
import type { Announcement, Watch } from "../protocol.js";
import { announcedIn, childKey } from "./announcement.js";
import type { Sources } from "./sources.js";

/** A wrong guess costs one, and a right one earns two. Without credit, a template's children are not guessed ahead. */
const FIRST_CREDIT = 16;
const MOST_CREDIT = 1000;
const ANNOUNCEMENTS_KEPT = 32;
const WRONG_GUESSES_KEPT = 20_000;

/**
 * The children that factories have announced in blocks that the handlers have not reached. Ranges are fetched with
 * them, or each would lack the children made since it was planned, and handlers would wait for another call.
 */
export class ComingChildren {
  readonly #sources: Sources;
  readonly #announcements = new LRUCache<string, Announcement>({ max: ANNOUNCEMENTS_KEPT });
  readonly #expected = new Map<string, Watch>();
  /** A busy contract that handlers pass over may well be announced again and again. */
  readonly #wrong = new LRUCache<string, true>({ max: WRONG_GUESSES_KEPT });
  readonly #credit = new Map<string, number>();

  constructor(sources: Sources) {
    this.#sources = sources;
  }

  learn(announcement: Announcement): void {
    this.#announcements.set(JSON.stringify(announcement), announcement);
  }

  /** Returns the guesses that are worth fetching for. */
  expect(guesses: readonly Watch[]): Watch[] {
    const likely = guesses.filter((guess) => !this.#isWatched(guess) && !this.#wrong.get(childKey(guess)));
    for (const guess of likely) {
      const key = childKey(guess);
      if (guess.from < (this.#expected.get(key)?.from ?? Number.POSITIVE_INFINITY)) this.#expected.set(key, guess);
    }
    return likely;
  }

  noteLogs(packed: readonly LogBlock[]): void {
    const trusted = [...this.#announcements.values()].filter(({ template }) => this.#creditOf(template) > 0);
    if (trusted.length === 0) return;
    const blocks = packed.map((block) => ({ height: block.height, logs: unpackLogs(block) }));
    for (const announcement of trusted) this.expect(announcedIn(blocks, announcement));
  }

  upTo(height: number): Watch[] {
    return [...this.#expected.values()].filter((guess) => guess.from <= height && !this.#isWatched(guess));
  }

  /** The handlers have run up to `reached`. */
  judge(reached: number): void {
    for (const [key, guess] of this.#expected) {
      if (guess.from > reached) continue;
      this.#expected.delete(key);
      const isRight = this.#isWatched(guess);
      if (!isRight) this.#wrong.set(key, true);
      const credit = this.#creditOf(guess.template) + (isRight ? 2 : -1);
      this.#credit.set(guess.template, Math.max(-MOST_CREDIT, Math.min(MOST_CREDIT, credit)));
    }
  }

  #creditOf(template: string): number {
    return this.#credit.get(template) ?? FIRST_CREDIT;
  }

  #isWatched({ template, address }: Watch): boolean {
    return this.#sources.childrenOf(template).has(address);
  }
}
