import { countLogs } from "../payload/log-blocks.js";
import { type LogBlock, unpackLogs } from "../payload/log-codec.js";
import type { LogNeed, Needs } from "../plan/plan.js";
import type { Sources } from "../plan/sources.js";

/** From this many children on, asking for a template's topics from every contract is tried. */
const FIRST_THRESHOLD = 500;
/** What a call costs, counted in logs. Naming an address in it costs about one more. */
const CALL_COST = 1000;
const FULL_REPLY = 10_000;
const SAMPLED_BLOCKS = 16;

/** The query that would have named the children, guessed ones included, and how many blocks it could span. */
interface NamedQuery {
  addresses: number;
  width: number;
}

interface Sample {
  to: number;
  addresses: string[];
  logsPerBlock: number;
  named: NamedQuery;
}

/**
 * Chooses, for each template, between naming its children and asking every contract. The second takes one call for any
 * number of children, those to come included, but brings the logs of strangers too.
 */
export class Breadth {
  readonly #sources: Sources;
  readonly #thresholds = new Map<string, number>();
  readonly #strangersPerBlock = new Map<string, number>();
  readonly #samples = new Map<string, Sample>();

  constructor(sources: Sources) {
    this.#sources = sources;
  }

  goesWide({ template, query }: LogNeed): boolean {
    if (!template || !query.addresses) return false;
    return query.addresses.length >= (this.#thresholds.get(template) ?? FIRST_THRESHOLD);
  }

  /** For the few blocks near the head, the logs of strangers cost less than naming many contracts. */
  nearHead(needs: Needs): { needs: Needs; wide: string[] } {
    const isWide = (need: LogNeed): boolean =>
      this.goesWide(need) || (need.query.addresses?.length ?? 0) > FIRST_THRESHOLD;
    const wide = needs.logs.flatMap((need) => (need.template && isWide(need) ? need.template : []));
    const logs = needs.logs.map((need) =>
      wide.includes(need.template ?? "") ? { ...need, query: { topics: need.query.topics } } : need,
    );
    return { needs: { ...needs, logs }, wide };
  }

  /** Asks every contract from now on, unless the strangers in so many heights would cost more than so many calls. */
  widen(template: string, heights: number, calls: number): void {
    const strangers = (this.#strangersPerBlock.get(template) ?? 0) * heights;
    if (strangers <= calls * CALL_COST) this.#thresholds.set(template, 0);
  }

  /** Names the children until there are twice as many as `children`. */
  #narrow(template: string, children: number, strangersPerBlock: number): void {
    this.#thresholds.set(template, Math.max(FIRST_THRESHOLD, children * 2));
    this.#strangersPerBlock.set(template, strangersPerBlock);
  }

  /** Notes what asking every contract has brought. */
  sample(template: string, range: { from: number; to: number; blocks: LogBlock[] }, named: NamedQuery): void {
    const { from, to, blocks } = range;
    if (this.#samples.has(template) || blocks.length === 0) return;
    const step = Math.ceil(blocks.length / SAMPLED_BLOCKS);
    const logs = blocks.filter((_, i) => i % step === 0).flatMap(unpackLogs);
    const logsPerBlock = countLogs(blocks) / (to - from + 1);
    this.#samples.set(template, { to, addresses: logs.map((log) => log.address), logsPerBlock, named });
  }

  /** A stranger can be told from a child only once the handlers have run up to `reached`. */
  judge(reached: number): void {
    for (const [template, { to, addresses, logsPerBlock, named }] of this.#samples) {
      if (to > reached) continue;
      this.#samples.delete(template);
      const { starts } = this.#sources.childrenOf(template);
      const ownShare = addresses.filter((address) => starts.has(address)).length / addresses.length;
      const width = Math.min(named.width, FULL_REPLY / (logsPerBlock * ownShare));
      const strangersPerBlock = logsPerBlock * (1 - ownShare);
      const children = Math.max(starts.size, named.addresses);
      if (strangersPerBlock * width > children + CALL_COST) this.#narrow(template, children, strangersPerBlock);
    }
  }
}
