// A hook's `db`: knex, with the hook's one session in place of a driver.

import { createRequire } from "node:module";
import type { Knex } from "knex";
import type { HookHost } from "./types.js";

type Callback = (error: unknown, result?: unknown) => void;

/** Synchronous, so that `db` can be a plain property that costs nothing until it is read. */
export function createKnex(execute: HookHost["execute"]): Knex {
  const require = createRequire(import.meta.url);
  const PostgresClient: typeof Knex.Client = require("knex/lib/dialects/postgres/index.js");
  // The part of pg's client that knex calls.
  const session = {
    query(statement: string | { text: string; values: unknown[] }, callback: Callback): void {
      const running = typeof statement === "string" ? execute(statement) : execute(statement.text, statement.values);
      running.then((result) => callback(null, result), callback);
    },
  };
  class SessionClient extends PostgresClient {
    override acquireRawConnection = async (): Promise<object> => session;
    override destroyRawConnection = async (): Promise<void> => {};
  }
  return require("knex")({ client: SessionClient, connection: {}, pool: { min: 0, max: 1 } });
}
