import type { HeightRange } from "../../chain/blocks.js";
import type { Logger } from "../../common/log.js";

/** How many answers of an endpoint are checked whatever the cost, after one that was wrong. */
const PROBATION_ANSWERS = 64;
const MAX_HOLES = 16;

interface EndpointRecord {
  probation: number;
  /** Its history has been seen to reach back to this height. */
  oldest: number;
  holes: HeightRange[];
}

/** What each endpoint's answers have shown of it. */
export class Trust {
  /** The endpoints that have left something out of old blocks. */
  readonly caught = new Set<string>();
  /** How many holes have been found in endpoints whose answers were not all being checked. */
  catches = 0;
  readonly #records = new Map<string, EndpointRecord>();
  readonly #purge: (endpoint: string) => void;
  readonly #logger: Logger;

  /** `purge` drops what an endpoint has put in the cache. */
  constructor(purge: (endpoint: string) => void, logger: Logger) {
    this.#purge = purge;
    this.#logger = logger;
  }

  of(endpoint: string): EndpointRecord {
    const record = this.#records.get(endpoint) ?? { probation: 0, oldest: Number.POSITIVE_INFINITY, holes: [] };
    this.#records.set(endpoint, record);
    return record;
  }

  /** It may only be lagging, which says nothing against its earlier answers. */
  suspect(endpoint: string): void {
    this.of(endpoint).probation = PROBATION_ANSWERS;
  }

  /** With `wasSuspect`, the answers next to the hole have been checked too. */
  catch(endpoint: string, { from, to }: HeightRange, wasSuspect: boolean): void {
    const isKnown = this.caught.has(endpoint) && (wasSuspect || this.of(endpoint).probation > 0);
    this.suspect(endpoint);
    if (isKnown) return;
    this.caught.add(endpoint);
    this.catches++;
    this.#purge(endpoint);
    this.#logger.warn(
      `${endpoint} left events out of its answer for blocks ${from} to ${to}. They are read another way, other ` +
        "endpoints are preferred, and what it put in the cache is dropped. Run `chainloom verify` to check earlier blocks.",
    );
  }

  noteHole(endpoint: string, hole: HeightRange): void {
    const record = this.of(endpoint);
    if (record.holes.some(({ from, to }) => from <= hole.from && to >= hole.to)) return;
    record.holes = [hole, ...record.holes].slice(0, MAX_HOLES);
  }

  hasHole(endpoint: string, { from, to }: HeightRange): boolean {
    return this.of(endpoint).holes.some((hole) => hole.from <= to && hole.to >= from);
  }
}
