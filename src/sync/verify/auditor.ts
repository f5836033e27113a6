// When an answer is checked, and which answer is believed. A wrong answer leaves things out and seldom makes any up,
// so it is the gaps that are checked, and evidence of something outweighs any number of answers with nothing.

import { setTimeout as sleep } from "node:timers/promises";
import type { HeightRange } from "../../chain/blocks.js";
import type { Claim, Evidence, Finding, RangeRequest, RangeSource } from "../../chain/sync.js";
import { ChainloomError } from "../../common/errors.js";
import { BLOCK_UNAVAILABLE } from "../errors.js";
import { Budget } from "./budget.js";
import { type Gap, Gaps, lengthOf, MIN_DOUBTED_SURPRISE } from "./gaps.js";
import type { Trust } from "./trust.js";

/** No replica is taken to lag by more blocks. */
const MAX_LAG = 512;
const MAX_REBUILT_BLOCKS = 128;
const LAG_RETRY_MS = [0, 50, 200, 500];
/** Behind a balancer, so many answers must agree where none can prove itself. */
const AGREEING_ANSWERS = { usual: 2, suspect: 5 };
/** Samples may meet only empty blocks, so a gap this surprising, or the longest yet, is scanned block by block. */
const SCAN = { surprise: 8, surpriseOfSuspect: 2, distances: 5, maxBlocks: 256, atOnce: 16 };
const TELLING: Finding[] = ["missing", "lagging", "complete"];
const CALLS_PER_CHECK = 3;
/** A gap this surprising may spend the budget down to this level, so that lesser doubts leave calls for greater ones. */
const DOUBTS = [
  { surprise: 16, level: 0 },
  { surprise: SCAN.surprise, level: 0.25 },
  { surprise: MIN_DOUBTED_SURPRISE, level: 0.5 },
];
/** Any range with nothing in it is checked out of what has been earned. */
const SPARE_LEVEL = 1.1;

export interface AuditRequest extends RangeRequest {
  /** Filters with one key are taken to find things about as often. */
  key: string;
  /** The answer will be compared with an earlier one, which covers a replica that lags. */
  isRepeat?: boolean;
}

interface DoubtedGap extends AuditRequest {
  filter: unknown;
  endpoint: string;
  gap: Gap;
  isEmpty: boolean;
  /** No later block in the answer shows that its node had reached the gap. */
  isAtEnd: boolean;
  /** The endpoint has lately given a wrong answer, or has a known hole here. */
  isSuspect: boolean;
}

export class Auditor {
  readonly #source: RangeSource<unknown>;
  readonly #evidence: Evidence<unknown>;
  readonly #trust: Trust;
  readonly #tipHeight: () => number;
  readonly #gaps = new Gaps();
  readonly #budget = new Budget(24, 0.1);

  constructor(source: RangeSource<unknown>, evidence: Evidence<unknown>, trust: Trust, tipHeight: () => number) {
    this.#source = source;
    this.#evidence = evidence;
    this.#trust = trust;
    this.#tipHeight = tipHeight;
  }

  /** As much of the range, from its start, as can be believed. */
  async read(filter: unknown, options: AuditRequest): Promise<Claim> {
    const { signal } = options;
    for (const waitMs of LAG_RETRY_MS) {
      if (waitMs > 0) await sleep(waitMs, undefined, { signal });
      this.#budget.earn();
      const claim = await this.#source.read(filter, { ...options, avoid: this.#trust.caught });
      const believed = await this.#review(filter, claim, options);
      if (believed) return believed;
    }
    throw new ChainloomError(BLOCK_UNAVAILABLE, `The replica that answers for events lacks block ${options.from}.`);
  }

  /** Undefined if nothing of the claim can be believed yet. */
  async #review(filter: unknown, claim: Claim, options: AuditRequest): Promise<Claim | undefined> {
    const gaps = this.#gaps.of(options.key, claim);
    for (const endpoint of claim.endpoints) {
      const record = this.#trust.of(endpoint);
      record.oldest = Math.min(record.oldest, claim.blocks[0]?.height ?? Number.POSITIVE_INFINITY);
      record.probation--;
    }
    for (const gap of gaps) {
      const shape = { gap, isEmpty: claim.blocks.length === 0, isAtEnd: gap.to === claim.to };
      for (const endpoint of claim.endpoints) {
        const isSuspect = this.#trust.of(endpoint).probation > 0 || this.#trust.hasHole(endpoint, gap);
        const subject = { ...options, ...shape, filter, endpoint, isSuspect };
        const finding = await this.#examine(subject);
        if (finding === "complete" || finding === "unknown") continue;
        if (this.#mayLag(subject) && !(await this.#lacksOlderPart(subject))) this.#trust.suspect(endpoint);
        else this.#trust.catch(endpoint, gap.whole, isSuspect);
        if (gap.from > claim.from) {
          const before = cutBefore(claim, gap.from);
          // Only the longest gap was looked at, and a hole seldom comes alone.
          const isDoubtful = this.#gaps
            .of(options.key, before)
            .some(({ from, surprise = 0 }) => from > claim.from && surprise >= MIN_DOUBTED_SURPRISE);
          return isDoubtful && !this.#mayLag(subject) ? this.#review(filter, before, options) : before;
        }
        if (finding === "lagging") return undefined;
        return finding === "missing" ? this.#repair(subject, claim) : this.#review(filter, finding, options);
      }
    }
    return claim;
  }

  #mayLag({ gap, isAtEnd }: DoubtedGap): boolean {
    return isAtEnd && gap.to > this.#tipHeight() - MAX_LAG;
  }

  /** The gap began in earlier claims, in blocks that no replica is still waiting for. */
  async #lacksOlderPart(subject: DoubtedGap): Promise<boolean> {
    const { whole, from } = subject.gap;
    const to = Math.min(from - 1, this.#tipHeight() - MAX_LAG);
    return whole.from <= to && (await this.#scan(subject, to, whole.from)) === "missing";
  }

  /** Gives another answer for the gap, if that is the better one. */
  async #examine(subject: DoubtedGap): Promise<Finding | Claim> {
    const { filter, endpoint, gap, isEmpty, isSuspect, signal } = subject;
    if (this.#mayLag(subject) && (isSuspect || !subject.isRepeat)) {
      const newest = { from: Math.max(gap.from, this.#tipHeight() - MAX_LAG), to: gap.to };
      const tries = AGREEING_ANSWERS[isSuspect ? "suspect" : "usual"];
      const finding = await this.#evidence.checkReach(filter, endpoint, newest, tries, signal);
      if (finding === "missing" || finding === "lagging") return finding;
    }

    // Before its first log, an endpoint may have pruned its history, or be in a hole that an earlier run had met.
    const isUnproven = gap.from < this.#trust.of(endpoint).oldest;
    const doubt = DOUBTS.find(({ surprise }) => (gap.surprise ?? 0) >= surprise);
    const level = doubt?.level ?? (isEmpty ? SPARE_LEVEL : Number.POSITIVE_INFINITY);
    const isAffordable = this.#budget.level > level || (doubt !== undefined && gap.isLongest);
    if (!isSuspect && !isAffordable && !isUnproven) return "unknown";
    const cost = !isSuspect && isAffordable ? CALLS_PER_CHECK : 0;
    this.#budget.spend(cost);
    return this.#check(subject, isUnproven, isAffordable).catch((error) => {
      // The range is asked for again, and its check must then still be affordable.
      this.#budget.spend(-cost);
      throw error;
    });
  }

  async #check(subject: DoubtedGap, isUnproven: boolean, isAffordable: boolean): Promise<Finding | Claim> {
    const { filter, endpoint, gap, isAtEnd, isSuspect, key, signal } = subject;
    // A node that went on to later blocks would only say the same again.
    const asksAgain = isAtEnd || this.#evidence.endpoints().some((other) => other !== endpoint);
    const second = asksAgain
      ? await this.#source.read(filter, { from: gap.from, to: gap.to, avoid: new Set([endpoint]), signal })
      : undefined;
    if (second?.blocks.length) return second;
    let finding = isSuspect ? await this.#search(subject) : await this.#sample(subject, isUnproven, isAffordable);
    if (finding === "unknown" && this.#trust.hasHole(endpoint, gap)) finding = "missing";
    this.#gaps.settle(key, gap, finding !== "missing");
    if (finding === "missing") {
      const isUsable = second?.endpoints.every((other) => other !== endpoint && !this.#trust.hasHole(other, gap));
      this.#trust.noteHole(endpoint, gap.whole);
      return (isUsable && second) || "missing";
    }
    const record = this.#trust.of(endpoint);
    record.oldest = Math.min(record.oldest, gap.from);
    return finding;
  }

  /** The middle goes first, since a gap is a little longer at each end than the hole in it. */
  async #sample(subject: DoubtedGap, isUnproven: boolean, isAffordable: boolean): Promise<Finding> {
    const { filter, endpoint, gap, signal } = subject;
    const [first, middle, last] = samplesOf(gap.whole);
    if (!isAffordable || (gap.surprise ?? 0) < (gap.isLongest ? MIN_DOUBTED_SURPRISE : SCAN.surprise)) {
      const heights = isUnproven ? [first, middle, last] : [middle, first, last];
      return this.#evidence.sample(filter, endpoint, heights, false, signal);
    }
    const finding = await this.#scan(subject, middle, Math.min(last, middle + SCAN.distances * gap.usualDistance));
    const heights = finding === "unknown" ? [first, last] : isUnproven && finding === "complete" ? [first] : [];
    return heights.length > 0 ? this.#evidence.sample(filter, endpoint, heights, false, signal) : finding;
  }

  /** A hole can reach into the gap from either end. */
  async #search(subject: DoubtedGap): Promise<Finding> {
    const { filter, endpoint, gap, signal } = subject;
    const [first, middle, last] = samplesOf(gap);
    if (!this.#trust.caught.has(endpoint) && (gap.surprise ?? 0) < SCAN.surpriseOfSuspect) {
      return this.#evidence.sample(filter, endpoint, [middle, first, last], true, signal);
    }
    let found: Finding = "unknown";
    for (const [start, end] of [
      [first, last],
      [last, first],
      [middle, last],
    ]) {
      const finding = await this.#scan(subject, start, end);
      if (finding === "missing" || finding === "lagging") return finding;
      if (finding === "complete") found = finding;
      // The first scan has then seen every block.
      if (found === "unknown" && lengthOf(gap) <= SCAN.maxBlocks) break;
    }
    return found;
  }

  /** Samples from `start` towards `end` until a block tells. Later answers pay back what it overdraws. */
  async #scan({ filter, endpoint, isSuspect, signal }: DoubtedGap, start: number, end: number): Promise<Finding> {
    const length = Math.min(Math.floor(Math.abs(end - start)) + 1, SCAN.maxBlocks);
    const left = Array.from({ length }, (_, i) => start + i * Math.sign(end - start));
    for (let atOnce = 1; left.length > 0; atOnce = Math.min(2 * atOnce, SCAN.atOnce)) {
      const heights = left.splice(0, atOnce);
      if (!isSuspect && atOnce > 1) this.#budget.spend(heights.length);
      const findings = await Promise.all(
        heights.map((height) => this.#evidence.sample(filter, endpoint, [height], true, signal)),
      );
      const told = TELLING.find((finding) => findings.includes(finding));
      if (told) return told;
    }
    return "unknown";
  }

  /** The claim begins with a gap in which its endpoint's index has a hole, and no other endpoint has offered more. */
  async #repair(subject: DoubtedGap, claim: Claim): Promise<Claim | undefined> {
    const { filter, endpoint, gap, signal } = subject;
    this.#trust.noteHole(endpoint, gap);
    // Reading without the index takes calls for each block, so the part of the gap before the hole is passed over.
    let part: HeightRange = gap;
    while (lengthOf(part) > MAX_REBUILT_BLOCKS) {
      const half = { from: part.from, to: samplesOf(part)[1] };
      const finding = await this.#evidence.sample(filter, endpoint, samplesOf(half), true, signal);
      if (finding === "complete") return cutBefore(claim, half.to + 1);
      part = half;
    }
    // One failure may only be a lagging replica's.
    for (const waitMs of LAG_RETRY_MS) {
      await sleep(waitMs, undefined, { signal });
      const rebuilt = await this.#evidence.rebuild(filter, part, signal);
      if (rebuilt || this.#mayLag(subject)) return rebuilt;
    }
    throw new ChainloomError(
      "events-missing",
      `${endpoint} leaves out events in blocks ${gap.from} to ${gap.to}, and no endpoint has them in another form. ` +
        "Add an archive endpoint under network.endpoint, or start from a later block.",
    );
  }
}

function samplesOf({ from, to }: HeightRange): number[] {
  return [from, Math.floor((from + to) / 2), to];
}

function cutBefore(claim: Claim, height: number): Claim {
  return { ...claim, to: height - 1, blocks: claim.blocks.filter((block) => block.height < height) };
}
