// Keeps some chains indexed, term after term, through lost connections and lost leases.

import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, messageOf, publicMessageOf } from "../common/errors.js";
import { log } from "../common/log.js";
import { isConnectionLoss } from "../database/connection.js";
import { schemaChanged } from "../database/log.js";
import { firstHeight } from "../project/manifest.js";
import { Progress } from "./progress.js";
import { Term } from "./term.js";
import type { ChainStatus, Indexer, IndexerOptions } from "./types.js";

const LONGEST_PAUSE_MS = 2000;
/** A table or schema that is gone has been wiped or dropped. */
const GONE = ["42P01", "3F000"];

export function startIndexer(given: IndexerOptions): Indexer {
  // Ordered mode breaks ties by this order, which must not depend on how a manifest lists its members.
  const byId = new Intl.Collator("en", { numeric: true }).compare;
  const chains = given.chains.toSorted((a, b) => byId(a.manifest.chainId, b.manifest.chainId));
  const options = { ...given, chains };
  const progress = new Map(
    given.chains.map(({ manifest, sync }) => [
      manifest.chainId,
      new Progress(manifest.chainId, firstHeight(manifest), sync),
    ]),
  );
  const stop = new AbortController();
  let term: Term | undefined;
  let outage: string | undefined;

  function settle(state: ChainStatus["state"], error?: unknown): void {
    for (const chain of progress.values()) {
      chain.state = state;
      if (error) chain.error = publicMessageOf(error);
    }
    options.onProgress?.();
  }

  /** False if another term should follow. */
  async function serveTerm(): Promise<boolean> {
    term = new Term(options, progress);
    try {
      await term.run(stop.signal);
      settle("ended");
    } catch (error) {
      if (!stop.signal.aborted && (isConnectionLoss(error) || codeOf(error) === "lease-lost")) {
        if (term.isLeading || !outage) log.warn(`${messageOf(error)} Trying again.`);
        outage = messageOf(error);
        return false;
      }
      if (stop.signal.aborted) settle("stopped");
      else {
        const failure = GONE.includes(codeOf(error) ?? "") ? schemaChanged(options.layout) : error;
        if (codeOf(failure) === "schema-changed") settle("starting");
        else settle("failed", failure);
        throw failure;
      }
    } finally {
      await term.close();
      term = undefined;
    }
    return true;
  }

  async function run(): Promise<void> {
    let pauseMs = 0;
    for (let began = Date.now(); !stop.signal.aborted && !(await serveTerm()); began = Date.now()) {
      pauseMs = Date.now() - began > LONGEST_PAUSE_MS ? 0 : Math.min(2 * pauseMs + 50, LONGEST_PAUSE_MS);
      await sleep(pauseMs);
    }
  }

  const done = run();
  return {
    done,
    status: () =>
      [...progress.values()].map((chain) => {
        if (chain.state === "standby") return chain.status("the node that is indexing this chain to stop");
        if (["ended", "stopped", "failed"].includes(chain.state)) return chain.status(undefined);
        return chain.status(term?.isLeading ? term.waitingFor : outage && `the database. ${outage}`);
      }),
    async stop() {
      stop.abort();
      await Promise.allSettled([done]);
    },
  };
}
