import type { CallOutcome } from "../../chain/blocks.js";
import type { StateCall } from "../../chain/sync.js";
import type { Params } from "../../rpc/dialect.js";
import type { SourceIndex } from "../plan/sources.js";
import type { SegmentBlock } from "./block.js";
import { foretell, type Shape, shapesOf } from "./call-patterns.js";
import type { Channel } from "./channel.js";

interface Pattern extends Shape {
  /** Calls that it would have foretold, and how many it takes to be believed. */
  sightings: number;
  sightingsNeeded: number;
  /** How many guesses to have on their way, and how many are. */
  window: number;
  open: number;
  used: number;
  wasted: number;
  /** The last block that it has guessed for. */
  through: SegmentBlock | undefined;
}

interface Answer {
  /** Undefined if a guess has failed. */
  outcome: Promise<CallOutcome | undefined>;
  /** Set until a handler has made the call. */
  guessedBy?: Pattern;
}

interface Guess {
  text: string;
  block: SegmentBlock;
}

const FIRST_SIGHTINGS = 2;
const FIRST_WINDOW = 8;
const MAX_WINDOW = 4096;
/** Each guess that a handler uses widens the window: quickly up to this size, and then slowly, as more is at stake. */
const WIDE_WINDOW = 1024;
const [QUICK_STEP, SLOW_STEP] = [12, 2];
/** Guesses that are sent together are answered together, so a handler waits for no more than these. */
const GUESSES_TOGETHER = 160;
const GUESSES_JUDGED = 256;
const MAX_PATTERNS = 4096;

/** Equal calls get equal texts, whatever the case of their hex. */
function textOf(method: string, params: Params): string {
  return JSON.stringify([method, params]).replace(/"0x[0-9a-fA-F]+"/g, (hex) => hex.toLowerCase());
}

function callOf(text: string, { height, hash, host }: SegmentBlock): StateCall {
  const [method, params] = JSON.parse(text);
  return { method, params, block: { height, hash, final: host.final } };
}

function resultOf(outcome: CallOutcome): unknown {
  if ("result" in outcome) return typeof outcome.result === "object" ? structuredClone(outcome.result) : outcome.result;
  const { message, rpcCode, rpcData } = outcome.failure;
  throw Object.assign(new Error(message), { meaning: "execution-failed", rpcCode, rpcData });
}

/**
 * The handlers' calls. Equal ones share an answer. Those that follow a pattern are made ahead for the coming blocks,
 * and a handler gets such an answer only when it makes that very call at that very block.
 */
export class HandlerCalls {
  readonly #sources: SourceIndex;
  readonly #channel: Channel;
  readonly #answers = new Map<SegmentBlock, Map<string, Answer>>();
  readonly #patterns = new Map<string, Pattern>();
  #block: SegmentBlock | undefined;

  constructor(sources: SourceIndex, channel: Channel) {
    this.#sources = sources;
    this.#channel = channel;
  }

  async request(method: string, params: Params, block: SegmentBlock | undefined): Promise<unknown> {
    if (!block) return resultOf(await this.#ask({ method, params }));
    this.#moveTo(block);
    const text = textOf(method, params);
    const answers = this.#answersAt(block);
    const known = answers.get(text);
    const answer = known ?? { outcome: this.#ask(callOf(text, block)) };
    answers.set(text, answer);
    const pattern = known ? this.#noteUse(known) : this.#learn(text, block);
    if (pattern) this.#guessAhead(pattern, block);
    try {
      return resultOf((await answer.outcome) ?? (await this.#ask(callOf(text, block))));
    } catch (error) {
      if (!(await answer.outcome.catch(() => undefined))) answers.delete(text);
      throw error;
    }
  }

  #ask(call: StateCall): Promise<CallOutcome> {
    return this.#channel.ask({ kind: "call", call }, (outcome: CallOutcome) => outcome);
  }

  #answersAt(block: SegmentBlock): Map<string, Answer> {
    const answers = this.#answers.get(block) ?? new Map();
    this.#answers.set(block, answers);
    return answers;
  }

  /** Forgets the blocks that are over, and counts the guesses that nobody used. */
  #moveTo(block: SegmentBlock): void {
    if (block === this.#block) return;
    this.#block = block;
    for (const [other, answers] of this.#answers) {
      if (other.height >= block.height && block.host.leadsTo(other.host)) continue;
      this.#answers.delete(other);
      for (const { guessedBy } of answers.values()) if (guessedBy) this.#noteWaste(guessedBy);
    }
  }

  #noteUse(answer: Answer): Pattern | undefined {
    const pattern = answer.guessedBy;
    if (!pattern) return undefined;
    answer.guessedBy = undefined;
    pattern.open--;
    if (++pattern.used > GUESSES_JUDGED) [pattern.used, pattern.wasted] = [pattern.used / 2, pattern.wasted / 2];
    const step = pattern.window < WIDE_WINDOW ? QUICK_STEP : SLOW_STEP;
    if (pattern.used > pattern.wasted) pattern.window = Math.min(MAX_WINDOW, pattern.window + step);
    return pattern;
  }

  #noteWaste(pattern: Pattern): void {
    pattern.open--;
    if (pattern.sightings < pattern.sightingsNeeded || ++pattern.wasted < FIRST_WINDOW + 2 * pattern.used) return;
    const sightingsNeeded = pattern.sightingsNeeded * 6;
    Object.assign(pattern, { sightings: 0, sightingsNeeded, window: FIRST_WINDOW, used: 0, wasted: 0 });
  }

  /** Returns the pattern that explains an unforeseen call best, if one is believed. */
  #learn(text: string, block: SegmentBlock): Pattern | undefined {
    if (this.#patterns.size > MAX_PATTERNS) {
      for (const [key, { sightings, sightingsNeeded }] of this.#patterns) {
        if (sightings < sightingsNeeded || this.#patterns.size > MAX_PATTERNS / 2) this.#patterns.delete(key);
      }
    }
    const sighted = new Set<Pattern>();
    for (const shape of shapesOf(text, block, this.#sources)) {
      const key = `${shape.event} ${shape.text}`;
      const counts = { sightings: 0, sightingsNeeded: FIRST_SIGHTINGS, open: 0, used: 0, wasted: 0 };
      const pattern = this.#patterns.get(key) ?? { ...shape, ...counts, window: FIRST_WINDOW, through: undefined };
      this.#patterns.set(key, pattern);
      // Seen with two keys, it is taken to hold for all; a block's other items say nothing about that.
      if (!sighted.has(pattern) && pattern.key !== shape.key) pattern.key = undefined;
      sighted.add(pattern);
    }
    for (const pattern of sighted) {
      pattern.sightings++;
      // Blocks that it has been through may have gained a new child's items.
      pattern.through = undefined;
    }
    return [...sighted].find((pattern) => pattern.sightings >= pattern.sightingsNeeded);
  }

  #guessAhead(pattern: Pattern, current: SegmentBlock): void {
    if (pattern.sightings < pattern.sightingsNeeded || pattern.open > pattern.window * 0.75) return;
    const { through } = pattern;
    const resumes = through && through.height >= current.height && current.host.leadsTo(through.host);
    let guesses: Guess[] = [];
    const guessFor = (block: SegmentBlock): void => {
      pattern.through = block;
      const answers = this.#answersAt(block);
      for (const text of new Set(foretell(pattern, block, this.#sources))) {
        if (answers.has(text)) continue;
        guesses.push({ text, block });
        pattern.open++;
      }
      if (guesses.length < GUESSES_TOGETHER) return;
      this.#send(guesses, pattern);
      guesses = [];
    };

    if (!resumes) guessFor(current);
    for (const block of current.host.comingAbove((resumes ? through : current).height)) {
      if (pattern.open >= pattern.window) break;
      guessFor(block);
    }
    if (guesses.length > 0) this.#send(guesses, pattern);
  }

  #send(guesses: Guess[], guessedBy: Pattern): void {
    const calls = guesses.map(({ text, block }) => callOf(text, block));
    const outcomes = this.#channel.tell<CallOutcome[]>({ kind: "calls-ahead", calls });
    for (const [index, { text, block }] of guesses.entries()) {
      this.#answersAt(block).set(text, { outcome: outcomes.then((all) => all?.[index]), guessedBy });
    }
  }
}
