// The global `effect`. An answer comes from memory, else from the database, else from the fetcher, and is stored before
// any handler sees it.

import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { ChainloomError } from "../../common/errors.js";
import type { Logger } from "../../common/log.js";
import type { EffectRow, EffectTable } from "../../database/effects.js";
import type { PendingWork } from "../pending-work.js";
import type { EffectFetcher, EffectOptions } from "../public.js";
import { watched } from "./early-fetches.js";
import { FetchQueue, readOptions } from "./fetch-queue.js";
import { RunAhead } from "./run-ahead.js";
import { decodeValue, encodeValue } from "./values.js";

const MAX_CACHED_CHARACTERS = 32 * 2 ** 20;
const ENTRY_CHARACTERS = 100;
/** Retries during a run ahead. An effect that still fails is tried in full when its own block runs. */
const MAX_RETRIES_AHEAD = 2;
const OUT_OF_TURN = "This effect waits for its turn.";
const NAME = /^[^\p{C}]{1,200}$/u;

export interface EffectCall {
  name: string;
  input: unknown;
  fetcher: EffectFetcher<unknown, unknown>;
  options?: EffectOptions;
}

/** For handlers that run without a database. */
const NO_TABLE: EffectTable = { read: async () => [], write: async (rows) => rows };

/** One for all the chains of a thread. It outlasts their bundles. */
export class Effects {
  readonly runAhead = new RunAhead();
  readonly #logger: Logger;
  readonly #read: (key: string) => Promise<Map<string, string>>;
  readonly #write: (row: EffectRow) => Promise<Map<string, string>>;
  readonly #queues = new Map<string, FetchQueue>();
  readonly #underWay = new Map<string, Promise<string>>();
  /** The names whose fetchers have read the chain or the store. */
  readonly #readsBlock = new Set<string>();
  readonly #answers = new LRUCache<string, string>({
    maxSize: MAX_CACHED_CHARACTERS,
    sizeCalculation: (answer) => answer.length + ENTRY_CHARACTERS,
  });
  #failure: unknown;

  constructor(logger: Logger, table = NO_TABLE) {
    this.#logger = logger;
    this.#read = this.#batched(table.read);
    this.#write = this.#batched(table.write);
  }

  /** `work` makes the handler's block wait for it, awaited or not. */
  call({ name, input, fetcher, options }: EffectCall, work: Pick<PendingWork, "track">): Promise<unknown> {
    if (typeof name !== "string" || !NAME.test(name) || typeof fetcher !== "function") {
      throw new ChainloomError(
        "bad-effect",
        'An effect needs a name, an input and a function: effect("price", day, fetchPrice).',
      );
    }
    const text = encodeValue(input, `The input of the effect "${name}"`, true);
    const key = createHash("sha256").update(`${name}\n${text}`).digest("hex");
    const known = this.#answers.get(key);
    // Tracked too, or whether the next handler waits for unawaited work would depend on what is cached.
    if (known !== undefined) return work.track(Promise.resolve(decodeValue(known)));

    const { runAhead } = this;
    const settings = readOptions(name, options);
    // A fetcher that takes no input reads the handler's variables, which may be wrong when it runs out of turn.
    const mayRunAhead = fetcher.length > 0 && !this.#readsBlock.has(name);
    if (mayRunAhead) runAhead.noteMiss();
    else if (runAhead.isOn) return Promise.reject(new Error(OUT_OF_TURN));
    if (runAhead.isOn) settings.retries = Math.min(settings.retries, MAX_RETRIES_AHEAD);

    const isNew = !this.#underWay.has(key);
    const answer = this.#underWay.get(key) ?? this.#obtain({ key, name, input: text }, fetcher, settings);
    this.#underWay.set(key, answer);
    if (runAhead.isOn) return runAhead.leaveWaiting(answer, isNew).then(decodeValue);
    const since = performance.now();
    return work.track(answer.then(decodeValue).finally(() => mayRunAhead && runAhead.noteWait(since)));
  }

  /** The first failure of the database since the last call. A handler may have caught it and gone on. */
  takeFailure(): unknown {
    const failure = this.#failure;
    this.#failure = undefined;
    return failure;
  }

  /** Stored answers may have been dropped. */
  clearMemory(): void {
    this.#answers.clear();
  }

  async #obtain(
    row: Omit<EffectRow, "answer">,
    fetcher: EffectCall["fetcher"],
    settings: Required<EffectOptions>,
  ): Promise<string> {
    const { key, name, input } = row;
    const isEarly = this.runAhead.isOn;
    const fetch = isEarly ? watched(fetcher, () => this.#readsBlock.add(name)) : fetcher;
    try {
      let answer = (await this.#read(key)).get(key);
      if (answer === undefined) {
        const queue = this.#queues.get(name) ?? new FetchQueue(name, this.#logger);
        this.#queues.set(name, queue);
        const fetched = await queue.run((signal) => fetch(decodeValue(input), { signal }), settings);
        if (isEarly && this.#readsBlock.has(name)) throw new Error(OUT_OF_TURN);
        const own = encodeValue(fetched, `The answer of the effect "${name}"`, false);
        answer = (await this.#write({ ...row, answer: own })).get(key) as string;
      }
      this.#answers.set(key, answer);
      return answer;
    } finally {
      this.#underWay.delete(key);
    }
  }

  /** What is asked for during one round trip shares the next. Gives the answers by key. */
  #batched<Item>(
    send: (items: Item[]) => ReturnType<EffectTable["read"]>,
  ): (item: Item) => Promise<Map<string, string>> {
    const waiting: Item[] = [];
    let trip = Promise.resolve(new Map<string, string>());
    const travel = async (): Promise<Map<string, string>> => {
      try {
        return new Map((await send(waiting.splice(0))).map(({ key, answer }) => [key, answer]));
      } catch (error) {
        this.#failure ??= error;
        throw error;
      }
    };
    return (item) => {
      if (waiting.push(item) === 1) trip = trip.then(travel, travel);
      return trip;
    };
  }
}
