// Decides when commits stop being optimistic. Chains that keep writing the same rows take turns, by locking their tables.

import { backoffMs } from "../common/backoff.js";
import type { RemoteChanges } from "../database/batch.js";

/** A turn is long enough to be worth the hand-over, and short enough that a chain at its head hardly notices. */
const MIN_TURN_MS = 1500;
/** Each turn begins with loading what the others changed. So among backfills turns double, until a round takes this long. */
const MAX_ROUND_MS = 12_000;
/** A table lock outlasts its turn by the time for the last block and the commit. */
const LOCK_MARGIN_MS = 1500;
/** After this many turns before which nobody else changed its rows, a chain stops locking. */
const QUIET_TURNS = 3;
/** So many commits in a row without a conflict show that the next is unlikely to meet one. */
const PROVING_COMMITS = 3;

export class ContentionPolicy {
  readonly #maxLockMs: number;
  #conflicts = 0;
  #commitsInARow = 0;
  #turnsLeft = 0;
  #turnMs = MIN_TURN_MS;
  #turnEndsAt: number | undefined;

  constructor(maxLockMs: number) {
    this.#maxLockMs = maxLockMs;
  }

  get holdsLock(): boolean {
    return this.#turnEndsAt !== undefined;
  }

  get wantsLock(): boolean {
    return !this.holdsLock && (this.#turnsLeft > 0 || this.#conflicts >= 2);
  }

  get isUnproven(): boolean {
    return !this.holdsLock && this.#commitsInARow < PROVING_COMMITS;
  }

  /** How long a lock lasts. That doubles while even a batch under a lock conflicts, since one slow block has to fit in. */
  get lockMs(): number {
    const shortest = this.#turnMs + LOCK_MARGIN_MS;
    return backoffMs(Math.max(0, this.#conflicts - 2), shortest, Math.max(shortest, this.#maxLockMs));
  }

  /** When the batch being run should end, so as to end the turn. */
  get deadline(): number {
    return this.#turnEndsAt ?? Number.POSITIVE_INFINITY;
  }

  /** A backfill starts locking after one conflict, since its batches are too costly to lose twice. */
  conflicted(backfilling: boolean): void {
    this.#conflicts++;
    this.#commitsInARow = 0;
    if (backfilling) this.#turnsLeft = QUIET_TURNS;
  }

  committed(backfilling: boolean): void {
    this.#conflicts = 0;
    this.#commitsInARow++;
    if (backfilling) return;
    this.#turnsLeft = 0;
    this.#turnMs = MIN_TURN_MS;
  }

  /** `contended` tells whether others changed this chain's rows while it waited. */
  began(contended: boolean, { behind, atHead }: RemoteChanges["others"]): void {
    const longest = atHead > 0 ? MIN_TURN_MS : Math.max(MIN_TURN_MS, MAX_ROUND_MS / (behind + 1));
    this.#turnEndsAt = performance.now() + Math.min(this.#turnMs, longest);
    this.#turnMs = Math.min(2 * this.#turnMs, longest);
    if (this.#turnsLeft > 0) this.#turnsLeft = contended ? QUIET_TURNS : this.#turnsLeft - 1;
  }

  ended(): void {
    this.#turnEndsAt = undefined;
  }
}
