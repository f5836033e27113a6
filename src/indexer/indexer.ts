// Keeps some chains indexed, one leader session after another, through lost connections and lost leases.

import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../common/backoff.js";
import { codedMessageOf, codeOf, messageOf, publicMessageOf } from "../common/errors.js";
import { log } from "../common/log.js";
import { schemaChanged } from "../database/commit-log.js";
import { isConnectionLoss } from "../database/connection.js";
import { CHAIN_STALLED, chainAtFault, isLenient } from "./chain-errors.js";
import { PROJECT_REBUILT } from "./handlers-hash.js";
import { LeaderSession } from "./leader-session.js";
import { Progress } from "./progress.js";
import type { ChainStatus, Indexer, IndexerOptions } from "./types.js";

const FIRST_PAUSE_MS = 50;
const MAX_PAUSE_MS = 2000;
/** A table or schema that is gone has been wiped or dropped. */
const GONE = ["42P01", "3F000"];

/** Whether an indexer's failure only means that the project and the schema have to be read again. */
export function asksForReload(error: unknown): boolean {
  return codeOf(error) === "schema-changed" || codeOf(error) === PROJECT_REBUILT;
}

/** `carriedOver` has each chain's counts from earlier indexers. */
export function startIndexer(given: IndexerOptions, carriedOver?: Progress[]): Indexer {
  // The loop breaks ties by this order, which must not depend on how a manifest lists its members.
  const byId = new Intl.Collator("en", { numeric: true }).compare;
  const chains = given.chains.toSorted((a, b) => byId(a.manifest.chainId, b.manifest.chainId));
  const options = { ...given, chains };
  const progress = new Map(
    given.chains.map((chain, i) => [chain.manifest.chainId, carriedOver?.[i] ?? new Progress(chain)]),
  );
  for (const chain of progress.values()) chain.state = "starting";
  const stop = new AbortController();
  let session: LeaderSession | undefined;
  let outage: string | undefined;

  function endsChain(error: unknown, chainId: string): boolean {
    if (asksForReload(error)) return false;
    return !isLenient(options) || (chainAtFault(error) === chainId && codeOf(error) !== CHAIN_STALLED);
  }

  function settle(state: ChainStatus["state"], error?: unknown): void {
    for (const [chainId, chain] of progress) {
      const goesOn = error !== undefined && !endsChain(error, chainId);
      chain.state = goesOn ? "starting" : state;
      if (error && !goesOn) chain.failure = { error: publicMessageOf(error), errorAt: Date.now() };
    }
  }

  /** False if another session should follow. */
  async function runSession(): Promise<boolean> {
    session = new LeaderSession(options, progress);
    try {
      await session.run(stop.signal);
      settle("ended");
    } catch (error) {
      if (!stop.signal.aborted && (isConnectionLoss(error) || codeOf(error) === "lease-lost")) {
        if (session.isLeading || !outage) log.warn(`${codedMessageOf(error)} Trying again.`);
        outage = messageOf(error);
        return false;
      }
      if (stop.signal.aborted) settle("stopped");
      else {
        const failure = GONE.includes(codeOf(error) ?? "") ? schemaChanged(options.layout) : error;
        settle("failed", failure);
        throw failure;
      }
    } finally {
      await session.close();
      session = undefined;
    }
    return true;
  }

  async function run(): Promise<void> {
    let failures = 0;
    for (let began = Date.now(); !stop.signal.aborted && !(await runSession()); began = Date.now()) {
      if (Date.now() - began > MAX_PAUSE_MS) failures = 0;
      else await sleep(backoffMs(failures++, FIRST_PAUSE_MS, MAX_PAUSE_MS));
    }
  }

  const done = run();
  return {
    done,
    status: () =>
      [...progress.values()].map((chain) => {
        if (chain.state === "standby") return chain.status("the node that is indexing this chain to stop");
        if (["ended", "stopped", "failed"].includes(chain.state)) return chain.status(undefined);
        return chain.status(session?.isLeading ? session.waitingFor : outage && `the database. ${outage}`);
      }),
    async stop() {
      stop.abort();
      await Promise.allSettled([done]);
    },
  };
}
