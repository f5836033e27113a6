import type { CallOutcome } from "../../chain/blocks.js";
import type { StateCall } from "../../chain/sync.js";
import { type Learned, Predictor } from "../../common/prediction/predictor.js";
import type { Params } from "../../rpc/dialect.js";
import type { SourceIndex } from "../plan/sources.js";
import type { SegmentBlock } from "./block.js";
import { type CallRule, foretell, rulesFor } from "./call-patterns.js";
import type { SyncChannel } from "./channel.js";

type Rule = Learned<
  CallRule & {
    /** How many of its guesses are on their way. */
    open: number;
    /** The last block that it has guessed for. */
    through?: SegmentBlock;
  }
>;

interface Answer {
  /** Undefined if a guess has failed. */
  outcome: Promise<CallOutcome | undefined>;
  /** Set until a handler has made the call. */
  guessedBy?: Rule;
}

interface Guess {
  text: string;
  block: SegmentBlock;
}

/** Guesses that are sent together are answered together, so a handler waits for no more than these. */
const GUESSES_TOGETHER = 160;
const MAX_RULES = 4096;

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
  readonly #channel: SyncChannel;
  readonly #answers = new Map<SegmentBlock, Map<string, Answer>>();
  readonly #predictor = new Predictor<Omit<Rule, "throttle">>({
    maxRules: MAX_RULES,
    sightingsNeeded: 2,
    keyOf: ({ event, pattern }) => [event, pattern],
  });
  #block: SegmentBlock | undefined;

  constructor(sources: SourceIndex, channel: SyncChannel) {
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
    const rule = known ? this.#noteUse(known) : this.#learn(text, block);
    if (rule) this.#guessAhead(rule, block);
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
    let count = 0;
    for (const [other, answers] of this.#answers) {
      if (other.height >= block.height && block.host.leadsTo(other.host)) continue;
      this.#answers.delete(other);
      for (const { guessedBy } of answers.values()) {
        if (!guessedBy) continue;
        count++;
        guessedBy.open--;
        guessedBy.throttle.noteMiss();
      }
    }
    if (count > 0) void this.#channel.tell({ kind: "calls-wasted", count });
  }

  #noteUse(answer: Answer): Rule | undefined {
    const rule = answer.guessedBy;
    if (!rule) return undefined;
    answer.guessedBy = undefined;
    rule.open--;
    rule.throttle.noteHit();
    return rule;
  }

  /** Returns the trusted rule that explains an unforeseen call best, if there is one. */
  #learn(text: string, block: SegmentBlock): Rule | undefined {
    const sighted = rulesFor(text, block, this.#sources).map((seen) => {
      const rule = this.#predictor.learn({ ...seen, open: 0 });
      // Seen with two keys, a rule is taken to hold for all.
      if (rule.key !== seen.key) rule.key = undefined;
      // Blocks that it has been through may have gained a new child's items.
      rule.through = undefined;
      return rule;
    });
    return sighted.find(({ throttle }) => throttle.isOpen);
  }

  #guessAhead(rule: Rule, current: SegmentBlock): void {
    const { throttle, through } = rule;
    if (!throttle.isOpen || rule.open > throttle.window * 0.75) return;
    const resumes = through && through.height >= current.height && current.host.leadsTo(through.host);
    let guesses: Guess[] = [];
    const guessFor = (block: SegmentBlock): void => {
      rule.through = block;
      const answers = this.#answersAt(block);
      for (const text of new Set(foretell(rule, block, this.#sources))) {
        if (answers.has(text)) continue;
        guesses.push({ text, block });
        rule.open++;
      }
      if (guesses.length < GUESSES_TOGETHER) return;
      this.#send(guesses, rule);
      guesses = [];
    };

    if (!resumes) guessFor(current);
    for (const block of current.host.comingAbove((resumes ? through : current).height)) {
      if (rule.open >= throttle.window) break;
      guessFor(block);
    }
    if (guesses.length > 0) this.#send(guesses, rule);
  }

  #send(guesses: Guess[], guessedBy: Rule): void {
    const calls = guesses.map(({ text, block }) => callOf(text, block));
    const outcomes = this.#channel.tell<CallOutcome[]>({ kind: "calls-ahead", calls });
    for (const [index, { text, block }] of guesses.entries()) {
      this.#answersAt(block).set(text, { outcome: outcomes.then((all) => all?.[index]), guessedBy });
    }
  }
}
