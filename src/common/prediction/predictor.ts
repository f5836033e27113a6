// Handlers derive ids, calls and children from their events. A rule that explains one of those foretells it for the
// events to come, so that it can be fetched before it is asked for.

import { LRUCache } from "lru-cache";
import { Throttle } from "./throttle.js";

export type Learned<Rule> = Rule & { readonly throttle: Throttle };

export interface PredictorOptions<Rule> {
  maxRules: number;
  /** How often a new rule must be seen before guesses are made by it. */
  sightingsNeeded: number;
  /** Rules with equal keys are one rule. */
  keyOf(rule: Rule): unknown;
}

export class Predictor<Rule extends object> {
  readonly #options: PredictorOptions<Rule>;
  readonly #rules: LRUCache<string, Learned<Rule>>;

  constructor(options: PredictorOptions<Rule>) {
    this.#options = options;
    this.#rules = new LRUCache({ max: options.maxRules });
  }

  /** Notes that a rule explains something that was not foreseen. Returns the rule as it was first seen. */
  learn(rule: Rule): Learned<Rule> {
    const key = JSON.stringify(this.#options.keyOf(rule));
    const learned = this.#rules.get(key) ?? { ...rule, throttle: new Throttle(this.#options.sightingsNeeded) };
    this.#rules.set(key, learned);
    learned.throttle.noteSighting();
    return learned;
  }

  /** The rules by which to guess now. */
  trusted(): Learned<Rule>[] {
    return [...this.#rules.values()].filter(({ throttle }) => throttle.isOpen);
  }
}
