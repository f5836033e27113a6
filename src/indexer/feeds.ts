// The feeds of all of a loop's chains: moving them on, and what follows from a reorg, a fault or an end.

import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../common/backoff.js";
import { codeOf, messageOf } from "../common/errors.js";
import { BLOCK_UNAVAILABLE } from "../sync/errors.js";
import { blame, chainStalled, STALL_MS } from "./chain-errors.js";
import type { ChainRunner } from "./chain-runner.js";
import { RestartFromCheckpoint } from "./committer.js";
import type { RemoteHost } from "./host.js";

/** Errors that a retry cannot cure: sync raises them only for a block that it has found to be canonical. */
const LASTING_FAULTS = ["rpc-history-pruned", "rpc-method-unsupported"];
const FIRST_RETRY_MS = 25;
const MAX_RETRY_MS = 5000;
/** How often a chain that has ended before the others asks whether its commits can still be undone. */
const FINISH_POLL_MS = 1000;

export class Feeds {
  readonly #host: RemoteHost;
  readonly #chains: ChainRunner[];
  readonly #isLenient: boolean;
  /**
   * When each ended chain next tries to be marked as ended in the database. Infinity once it has been, or is trying.
   */
  readonly #finishAt = new Map<ChainRunner, number>();
  #fetchFailures = 0;

  constructor(host: RemoteHost, chains: ChainRunner[], isLenient: boolean) {
    this.#host = host;
    this.#chains = chains;
    this.#isLenient = isLenient;
  }

  resumed(): void {
    this.#finishAt.clear();
  }

  committed(): void {
    this.#fetchFailures = 0;
  }

  async advance(): Promise<void> {
    this.checkForReorg();
    for (const chain of this.#chains) {
      const advancing = chain.feed.advance().catch(async (error: unknown) => {
        await this.waitOutOrphan(chain, error);
        throw blame(chain.chainId, error);
      });
      await (this.#isLenient ? unlessStalled(chain, advancing) : advancing);
    }
  }

  checkForReorg(): void {
    if (this.#chains.some(({ feed }) => feed.reorg)) throw new RestartFromCheckpoint();
  }

  /** Data of a block that is not final may be missing because it has been orphaned, which a new stream will show. */
  async waitOutOrphan(chain: ChainRunner, error: unknown): Promise<void> {
    const { chainId, feed, reader } = chain;
    reader.takeFailure();
    if (LASTING_FAULTS.includes(codeOf(error) ?? "")) return;
    if (!feed.witness && !feed.reorg && codeOf(error) !== BLOCK_UNAVAILABLE) return;
    const earlierFailures = this.#fetchFailures++;
    if (earlierFailures > 0) {
      const awaited = `chain data at the head: ${messageOf(error)}`;
      const pauseMs = backoffMs(earlierFailures - 1, FIRST_RETRY_MS, MAX_RETRY_MS);
      if (this.#isLenient && pauseMs === MAX_RETRY_MS) throw chainStalled(chainId, awaited);
      this.#host.tell("waitingFor", [awaited]);
      await sleep(pauseMs);
    }
    throw new RestartFromCheckpoint([chain]);
  }

  failure(): { error: unknown } | undefined {
    const failed = this.#chains.find(({ feed }) => feed.failure);
    return failed && { error: blame(failed.chainId, failed.feed.failure?.error) };
  }

  /** Tells the database of the blocks that have become final, and of the chains that have ended before the others. */
  passOnFinality(): void {
    for (const chain of this.#chains) {
      const { chainId, feed } = chain;
      if (feed.newlyFinal) this.#host.tell("markFinal", [chainId, feed.newlyFinal]);
      feed.newlyFinal = undefined;
      if (this.#isLenient && feed.ended && !feed.hasAdvanced) this.#finishEarly(chain);
    }
  }

  /** Marks the chains as ended. False while a reorg could still undo their commits. */
  finish(chains: ChainRunner[]): Promise<boolean> {
    const heights = chains.map(({ chainId, feed }) => [chainId, feed.position.height]);
    return this.#host.call("finish", [Object.fromEntries(heights)]);
  }

  #finishEarly(chain: ChainRunner): void {
    if (performance.now() < (this.#finishAt.get(chain) ?? 0)) return;
    this.#finishAt.set(chain, Number.POSITIVE_INFINITY);
    const askAgain = (): void => void this.#finishAt.set(chain, performance.now() + FINISH_POLL_MS);
    this.finish([chain]).then((finished) => finished || askAgain(), askAgain);
  }
}

/** A feed fetches the logs of new sources as it advances, which lasts for as long as its endpoints are away. */
function unlessStalled({ chainId }: ChainRunner, advancing: Promise<void>): Promise<void> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(chainStalled(chainId, "its endpoints")), STALL_MS);
    advancing.finally(() => clearTimeout(timer)).then(resolve, reject);
  });
}
