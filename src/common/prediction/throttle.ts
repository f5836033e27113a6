const FIRST_WINDOW = 8;
const MAX_WINDOW = 4096;
/** Each hit widens the window: ever faster up to this size, and then slowly, as more is at stake. */
const WIDE_WINDOW = 1024;
const [MAX_STEP, WIDE_STEP] = [32, 2];
/** Older hits and misses count for less, so that a change in what handlers do is noticed. */
const HITS_JUDGED = 256;
const DISTRUST_FACTOR = 6;

/** Decides, from how a rule's guesses have fared, whether to guess by it and how far ahead. */
export class Throttle {
  /** How many guesses may be on their way. */
  window = FIRST_WINDOW;
  #sightings = 0;
  #sightingsNeeded: number;
  #hits = 0;
  #misses = 0;

  constructor(sightingsNeeded: number) {
    this.#sightingsNeeded = sightingsNeeded;
  }

  get isOpen(): boolean {
    return this.#sightings >= this.#sightingsNeeded;
  }

  /** The rule would have foretold something that was not guessed. */
  noteSighting(): void {
    this.#sightings++;
  }

  noteHit(): void {
    if (++this.#hits > HITS_JUDGED) [this.#hits, this.#misses] = [this.#hits / 2, this.#misses / 2];
    const step = this.window < WIDE_WINDOW ? Math.min(MAX_STEP, this.#hits) : WIDE_STEP;
    if (this.#hits > this.#misses) this.window = Math.min(MAX_WINDOW, this.window + step);
  }

  /** Closes the throttle once about two guesses in three are misses. It then takes many more sightings to open. */
  noteMiss(): void {
    if (!this.isOpen || ++this.#misses < FIRST_WINDOW + 2 * this.#hits) return;
    this.#sightingsNeeded *= DISTRUST_FACTOR;
    [this.window, this.#sightings, this.#hits, this.#misses] = [FIRST_WINDOW, 0, 0, 0];
  }
}
