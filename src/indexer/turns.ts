// When to stop being optimistic. Chains that keep writing the same rows take turns, under a claim on their tables.

/** A turn is long enough to be worth the hand-over, and short enough that the others hardly notice. */
const TURN_MS = 1500;
const SHORTEST_CLAIM_MS = 3000;
/** After this many turns before which nobody else changed its rows, the claims stop. */
const QUIET_TURNS = 3;
/** So many commits in a row without a conflict show that the next is unlikely to meet one. */
const PROVING_COMMITS = 3;

export class Turns {
  readonly #longestClaimMs: number;
  #conflicts = 0;
  #commitsInARow = 0;
  #turnsLeft = 0;
  #turnEndsAt: number | undefined;

  constructor(longestClaimMs: number) {
    this.#longestClaimMs = longestClaimMs;
  }

  get holdsClaim(): boolean {
    return this.#turnEndsAt !== undefined;
  }

  get wantsClaim(): boolean {
    return !this.holdsClaim && (this.#turnsLeft > 0 || this.#conflicts >= 2);
  }

  get isUnproven(): boolean {
    return !this.holdsClaim && this.#commitsInARow < PROVING_COMMITS;
  }

  /** It doubles while even a claimed batch conflicts, since one slow block has to fit in. */
  get claimMs(): number {
    return Math.min(
      SHORTEST_CLAIM_MS * 2 ** Math.max(0, this.#conflicts - 2),
      Math.max(SHORTEST_CLAIM_MS, this.#longestClaimMs),
    );
  }

  /** When the batch being run should end, so as to end the turn. */
  get deadline(): number {
    return this.#turnEndsAt ?? Number.POSITIVE_INFINITY;
  }

  /** A backfill's batch is too costly to lose twice. */
  conflicted(backfilling: boolean): void {
    this.#conflicts++;
    this.#commitsInARow = 0;
    if (backfilling) this.#turnsLeft = QUIET_TURNS;
  }

  committed(backfilling: boolean): void {
    this.#conflicts = 0;
    this.#commitsInARow++;
    if (!backfilling) this.#turnsLeft = 0;
  }

  /** `contended` tells whether others changed this chain's rows while it waited. */
  began(contended: boolean): void {
    this.#turnEndsAt = performance.now() + TURN_MS;
    if (this.#turnsLeft > 0) this.#turnsLeft = contended ? QUIET_TURNS : this.#turnsLeft - 1;
  }

  ended(): void {
    this.#turnEndsAt = undefined;
  }
}
