// How the query service reads: never a write, never for long, and again after the server has restarted.

import { openEmbeddedSession } from "./reader-embedded.js";
import { SessionPool } from "./reader-pool.js";
import { openPostgresSession } from "./reader-postgres.js";
import type { Reader, ReaderSettings } from "./reader-types.js";
import type { DatabaseTarget } from "./types.js";

/** Connects only when there is something to read. */
export function createReader(target: DatabaseTarget, settings: ReaderSettings): Reader {
  const pool =
    target.kind === "embedded"
      ? new SessionPool(async () => openEmbeddedSession(target.pglite), { ...settings, maxConnections: 1 })
      : new SessionPool(() => openPostgresSession(target.config, settings.timeoutMs), settings);
  return {
    query: (text, values) => pool.use((session) => session.query(text, values)),
    run: (text, values, caller) => pool.use((session) => session.run(text, values), caller),
    snapshot: (work, caller) => pool.use((session) => session.snapshot(work), caller),
    forgetStatements: () => void pool.renew(),
    load: () => pool.load(),
    close: () => pool.close(),
  };
}
