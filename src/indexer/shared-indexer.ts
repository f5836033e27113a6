// Runs the chains of one process in one loop, merged by time, while each still starts, stops and fails by itself.
// Whenever a chain comes or goes, the loop begins anew from the stored checkpoints.

import pLimit from "p-limit";
import { backoffMs } from "../common/backoff.js";
import { codedMessageOf, codeOf, messageOf } from "../common/errors.js";
import { log } from "../common/log.js";
import { withResolvers } from "../common/promises.js";
import { schemaChanged } from "../database/commit-log.js";
import { blame, CHAIN_STALLED, chainAtFault } from "./chain-errors.js";
import { asksForReload, startIndexer } from "./indexer.js";
import { OwnPace, PACE_POLL_MS } from "./own-pace.js";
import { Progress } from "./progress.js";
import type { Indexer, IndexerOptions } from "./types.js";

/** A chain that has held up the others stays out of their loop for this long, and longer each time. */
const FIRST_APART_MS = 2000;
const MAX_APART_MS = 3_600_000;
/** How long the first chain waits for the others to connect. */
const GATHER_MS = 5000;
const REJOIN_POLL_MS = 500;

interface Member {
  chainId: string;
  options: IndexerOptions;
  progress: Progress;
  resolve(): void;
  reject(error: unknown): void;
  /** The chain's own indexer, while it runs apart from the others. */
  own?: Indexer;
  /** The chain keeps `own` until all chains are merged again. See `OwnPace`. */
  keepsOwnPace?: boolean;
  timesApart: number;
}

export class SharedIndexer {
  /** The chains that are running or about to. */
  readonly #expected: Set<string>;
  readonly #chainIds: string[];
  readonly #members = new Set<Member>();
  readonly #inTurn = pLimit(1);
  readonly #pace = new OwnPace();
  #paceTimer: NodeJS.Timeout | undefined;
  #shared: Indexer | undefined;
  /** Set while the first chains to join wait for the others. */
  #gathering: NodeJS.Timeout | undefined;

  constructor(chainIds: string[]) {
    this.#chainIds = chainIds;
    this.#expected = new Set(chainIds);
  }

  /** Like `startIndexer`, for one chain. */
  start(options: IndexerOptions): Indexer {
    const [chain] = options.chains;
    const { chainId } = chain.manifest;
    const progress = new Progress(chain);
    const { promise: done, resolve, reject } = withResolvers();
    const member: Member = { chainId, options, progress, resolve, reject, timesApart: 0 };
    if (this.#members.size === 0) {
      clearTimeout(this.#gathering);
      this.#gathering = setTimeout(() => this.#endGathering(), GATHER_MS);
    }
    this.#members.add(member);
    this.#expected.add(chainId);
    this.#pollPace();
    void this.#regroup();
    return {
      done,
      status: () => {
        const running = (member.own ?? this.#shared)?.status().find((status) => status.chainId === chainId);
        return [running ?? progress.status(progress.state === "starting" ? "the other chains to start" : undefined)];
      },
      stop: async () => {
        if (!this.#members.delete(member)) return;
        await (member.own ? member.own.stop() : this.#regroup());
        progress.state = "stopped";
        resolve();
      },
    };
  }

  /** The others no longer wait for this chain to start. */
  forget(chainId: string): void {
    this.#expected.delete(chainId);
    if (this.#gathering) void this.#regroup();
  }

  #endGathering(): void {
    this.#gathering = undefined;
    void this.#regroup();
  }

  /** `change` runs while the shared loop stands still. */
  #regroup(change?: () => void | Promise<void>): Promise<void> {
    return this.#inTurn(async () => {
      const last = this.#shared;
      this.#shared = undefined;
      await last?.stop();
      await change?.();
      this.#dropOutdated();
      const joined = new Set([...this.#members].map(({ chainId }) => chainId));
      if (this.#gathering && joined.size > 0 && [...this.#expected].some((chainId) => !joined.has(chainId))) return;
      clearTimeout(this.#gathering);
      this.#gathering = undefined;
      const members = [...this.#members].filter(({ own }) => !own);
      if (members.length === 0) return;
      const shared = startFor(members);
      this.#shared = shared;
      // The outcome of an indexer that has been replaced is ignored.
      shared.done.then(
        () => this.#shared === shared && this.#end(members),
        (error: unknown) => this.#shared === shared && this.#recover(members, error),
      );
    });
  }

  /** A loop has one layout, so chains that were prepared before a change of the schema are prepared again. */
  #dropOutdated(): void {
    const newest = Math.max(...[...this.#members].map(({ options }) => options.layout.revision));
    const outdated = [...this.#members].filter(({ options, own }) => !own && options.layout.revision < newest);
    if (outdated.length > 0) this.#leave(outdated, schemaChanged(outdated[0].options.layout));
  }

  /** While chains keep their own pace, one that has ended stays, since it may yet be rewound. */
  #end(members: Member[]): void {
    if (!this.#pace.isParted) this.#leave(members);
    else for (const member of members) member.keepsOwnPace = member.own !== undefined;
  }

  #pollPace(): void {
    if (this.#paceTimer || this.#members.size === 0) return;
    this.#paceTimer = setTimeout(async () => {
      // An unreachable database is already reported by the loops.
      await this.#checkPace().catch((error: unknown) => log.debug(messageOf(error)));
      this.#paceTimer = undefined;
      this.#pollPace();
    }, PACE_POLL_MS);
    if (!this.#pace.isParted) this.#paceTimer.unref();
  }

  async #checkPace(): Promise<void> {
    const members = [...this.#members];
    // A rewind could reach the chain of another process, which might have ended and would not replay.
    if (!members[0]?.options.layout.chains.every((chainId) => this.#chainIds.includes(chainId))) return;
    if (this.#pace.isParted && (await this.#pace.isOver(members))) return this.#mergeAgain(members[0].options);
    const chosen = await this.#pace.choose(members.filter(({ own }) => !own));
    if (!chosen) return;
    await this.#regroup(() => {
      if (!this.#members.has(chosen) || chosen.own) return;
      chosen.keepsOwnPace = true;
      chosen.own = startFor([chosen]);
      chosen.own.done.catch((error: unknown) => this.#leave([chosen], error));
    });
  }

  #mergeAgain(options: IndexerOptions): Promise<void> {
    return this.#regroup(async () => {
      const parted = (): Member[] => [...this.#members].filter(({ keepsOwnPace }) => keepsOwnPace);
      await Promise.all(parted().map(({ own }) => own?.stop()));
      await this.#pace.end(options);
      for (const member of parted()) Object.assign(member, { own: undefined, keepsOwnPace: false });
    });
  }

  #leave(members: Member[], error?: unknown): void {
    for (const member of members) {
      this.#members.delete(member);
      if (error) member.reject(error);
      else member.resolve();
    }
  }

  #recover(members: Member[], error: unknown): void {
    this.#shared = undefined;
    if (members.length === 1 || asksForReload(error)) {
      this.#leave(members, error);
      return;
    }
    const atFault = members.filter(({ chainId }) => chainId === chainAtFault(error));
    if (atFault.length > 0 && codeOf(error) !== CHAIN_STALLED) this.#leave(atFault, error);
    else {
      const next = atFault.length > 0 ? "The other chains go on without it" : "Each chain goes on by itself";
      log.warn(`${codedMessageOf(error)}\n${next} for now.`);
      // Where no chain is named, the one at fault will fail again on its own.
      for (const member of atFault.length > 0 ? atFault : members) this.#setApart(member);
    }
    void this.#regroup();
  }

  /** The chain joins the others again once it has made progress. */
  #setApart(member: Member): void {
    if (!this.#members.has(member)) return;
    const own = startFor([member]);
    const [since, apartMs] = [Date.now(), backoffMs(member.timesApart++, FIRST_APART_MS, MAX_APART_MS)];
    let rejoins = false;
    member.own = own;
    const timer = setInterval(async () => {
      const [{ advancedAt = 0 }] = own.status();
      if (rejoins || advancedAt <= since || Date.now() < since + apartMs) return;
      rejoins = true;
      await own.stop();
      member.own = undefined;
      await this.#regroup();
    }, REJOIN_POLL_MS);
    const ended = (error?: unknown): void => {
      clearInterval(timer);
      if (rejoins) return;
      if (error) this.#leave([member], error);
      else this.#end([member]);
    };
    own.done.then(() => ended(), ended);
  }
}

function startFor(members: Member[]): Indexer {
  return startIndexer(
    {
      ...members[0].options,
      order: "lenient",
      chains: members.flatMap(({ options }) => options.chains),
      async onLeading() {
        for (const { chainId, options } of members) {
          await options.onLeading?.().catch((error: unknown) => Promise.reject(blame(chainId, error)));
        }
      },
    },
    members.map(({ progress }) => progress),
  );
}
