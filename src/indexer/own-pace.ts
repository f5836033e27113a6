// A chain that holds others back, and has shared no row with them, backfills in a loop of its own. If it shares one
// after all and so breaks the order of time, the chains are rewound to before that and merged again.

import { messageOf } from "../common/errors.js";
import { log } from "../common/log.js";
import { connect } from "../database/connection.js";
import { readLayout } from "../database/layout.js";
import { type Heights, readFirstBreak, readHeights, readSharingChains, rewindToTime } from "../database/shared-rows.js";
import type { Connection, Layout } from "../database/types.js";
import type { Progress } from "./progress.js";
import type { IndexerOptions } from "./types.js";

export const PACE_POLL_MS = 500;
/** A chain is set apart once polls that find it holding others back outnumber the rest by this many. */
const MIN_HELD_POLLS = 6;

interface Chain {
  chainId: string;
  options: IndexerOptions;
  progress: Progress;
}

export class OwnPace {
  /** Where the chains stood when the first was set apart, and the schema's revision then. Absent while they are merged. */
  #parting: { heights: Heights; revision: number } | undefined;
  readonly #sharing = new Set<string>();
  #apart: string[] = [];
  #heldPolls = 0;
  #polledAt = 0;

  get isParted(): boolean {
    return this.#parting !== undefined;
  }

  /** To be called at each poll with the chains of one loop. Gives the one that is now to leave it, if any. */
  async choose<Member extends Chain>(merged: Member[]): Promise<Member | undefined> {
    const candidates = this.#candidates(merged);
    this.#heldPolls = Math.max(0, this.#heldPolls + (candidates.length > 0 ? 1 : -1));
    if (this.#heldPolls < MIN_HELD_POLLS) return undefined;
    this.#heldPolls = 0;
    return withSchema(candidates[0].options, async (connection, layout) => {
      for (const chainId of await readSharingChains(connection, layout)) this.#sharing.add(chainId);
      const chosen = candidates.find(({ chainId }) => !this.#sharing.has(chainId));
      if (!chosen) return undefined;
      this.#parting ??= { heights: await readHeights(connection, layout), revision: layout.revision };
      // Of two chains, each is apart from the other.
      this.#apart.push(...(merged.length === 2 ? merged : [chosen]).map(({ chainId }) => chainId));
      log.info(`Chain ${chosen.chainId} has shared no row with the others, so it backfills at its own pace.`);
      return chosen;
    });
  }

  /** Whether the chains are to be merged again: none is in a backfill here any more, or the order has been broken. */
  async isOver(chains: Chain[]): Promise<boolean> {
    if (chains.every(({ progress: { state } }) => ["following", "ended", "standby"].includes(state))) return true;
    return withSchema(chains[0].options, async (connection, layout) => {
      const since = this.#heightsAtParting(layout);
      return !since || (await readFirstBreak(connection, layout, since)) !== undefined;
    });
  }

  /** To be called once the loops have stopped. If the rewind fails, queries go on refusing the broken span. */
  async end(options: IndexerOptions): Promise<void> {
    await withSchema(options, async (connection, layout) => {
      const since = this.#heightsAtParting(layout);
      const time = since && (await readFirstBreak(connection, layout, since));
      if (!since || time === undefined) return;
      for (const chainId of this.#apart) this.#sharing.add(chainId);
      log.info(`The chains share rows after all, so they go back before ${new Date(time).toISOString()} and merge.`);
      await rewindToTime(connection, layout, time, since);
    }).catch((error: unknown) => log.warn(`The chains could not be put back in order. ${messageOf(error)}`));
    this.#parting = undefined;
    this.#apart = [];
  }

  /** Undefined after a change of the schema, which may have wiped the rows of those heights. */
  #heightsAtParting({ revision }: Layout): Heights | undefined {
    return this.#parting?.revision === revision ? this.#parting.heights : undefined;
  }

  /** The chains that hold others back, and then those that they hold, unless they are known to share rows. */
  #candidates<Member extends Chain>(merged: Member[]): Member[] {
    const since = this.#polledAt;
    this.#polledAt = Date.now();
    const backfilling = merged.filter(({ progress }) => progress.state === "backfilling");
    const ready = merged.filter(({ progress }) => progress.hasBlockReady);
    const starved = backfilling.filter((chain) => !ready.includes(chain));
    const moves = ({ progress }: Chain): boolean => progress.hasAdvancedSince(since);
    const [slow, held] =
      starved.length > 0 ? [starved, ready] : [backfilling.filter(moves), ready.filter((chain) => !moves(chain))];
    if (slow.length === 0 || held.length === 0) return [];
    return [...slow, ...held].filter(({ chainId }) => !this.#sharing.has(chainId));
  }
}

async function withSchema<Result>(
  { target, layout }: IndexerOptions,
  work: (connection: Connection, layout: Layout) => Promise<Result>,
): Promise<Result> {
  const connection = await connect(target);
  try {
    return await work(connection, (await readLayout(connection, layout.schema)) ?? layout);
  } finally {
    await connection.close();
  }
}
