// How the query service reads: never a write, never for long, and again after the server has restarted.

import pLimit from "p-limit";
import { ChainloomError, codeOf } from "../common/errors.js";
import { openEmbeddedSession, TIME_CHECK } from "./reader-embedded.js";
import { SessionPool } from "./reader-pool.js";
import { openPostgresSession } from "./reader-postgres.js";
import {
  type Reader,
  type ReaderSettings,
  type ReadSession,
  type RunStatement,
  STATEMENT_CANCELLED,
  type TextRow,
} from "./reader-types.js";
import type { DatabaseTarget } from "./types.js";

/** Connects only when there is something to read. */
export function createReader(target: DatabaseTarget, settings: ReaderSettings): Reader {
  const pool =
    target.kind === "embedded"
      ? new SessionPool(() => openEmbeddedSession(target.pglite, settings.timeoutMs), {
          ...settings,
          maxConnections: 1,
        })
      : new SessionPool(() => openPostgresSession(target.config, settings.timeoutMs), settings);
  return {
    timeCheck: target.kind === "embedded" ? TIME_CHECK : undefined,
    query: (text, values) => pool.use((session) => session.query(text, values)),
    run: (text, values, caller) => pool.use((session) => session.run(text, values), caller),
    snapshot: (work, caller) => pool.use((session) => snapshot(session, work), caller),
    forgetStatements: () => void pool.renew(),
    load: () => pool.load(),
    close: () => pool.close(),
  };
}

/** Statements run one at a time. One that fails leaves the others alone, unless it was cancelled. */
function snapshot<Result>(session: ReadSession, work: (run: RunStatement) => Promise<Result>): Promise<Result> {
  return session.transaction(async (run, exec) => {
    await exec("savepoint intact");
    const queue = pLimit(1);
    let ending: unknown;
    async function runAlone(text: string, values: unknown[]): Promise<TextRow[]> {
      if (ending) throw ending;
      try {
        return await run(text, values);
      } catch (error) {
        if (codeOf(error) === STATEMENT_CANCELLED) ending = error;
        else await exec("rollback to intact");
        throw error;
      }
    }
    try {
      return await work((text, values) => queue(runAlone, text, values));
    } finally {
      // Work that has been abandoned must not reach the session once it is someone else's.
      await queue(() => (ending = new ChainloomError(STATEMENT_CANCELLED, "The transaction has ended.")));
    }
  });
}
