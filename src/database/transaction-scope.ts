import { setImmediate as nextTurn } from "node:timers/promises";
import { codeOf } from "../common/errors.js";
import type { Connection, Sql } from "./types.js";

const IN_FAILED_TRANSACTION = "25P02";

/**
 * Runs the work of a transaction, which may have several statements under way. Those behind a failed one report its
 * error, and none is sent once the work is over, when it would run outside the transaction.
 */
export async function inScope<Result>(sql: Sql, work: (sql: Sql) => Promise<Result>): Promise<Result> {
  let isOver = false;
  let lastFailure: unknown;
  async function guard<Answer>(send: () => Promise<Answer>): Promise<Answer> {
    if (isOver) throw new Error("The transaction is over.");
    try {
      return await send();
    } catch (error) {
      if (codeOf(error) !== IN_FAILED_TRANSACTION) lastFailure = error;
      throw error;
    }
  }
  try {
    return await work({
      query: (text, values) => guard(() => sql.query(text, values)),
      execute: (text, values) => guard(() => sql.execute(text, values)),
      exec: (text) => guard(() => sql.exec(text)),
      copy: (target, data) => guard(() => sql.copy(target, data)),
    });
  } catch (error) {
    isOver = true;
    if (codeOf(error) !== IN_FAILED_TRANSACTION) throw error;
    // Errors that arrived together can overtake each other on their way up.
    await nextTurn();
    throw lastFailure ?? error;
  } finally {
    isOver = true;
  }
}

/** A connection whose transactions are all part of the one that `sql` belongs to. */
export function joinTransaction(connection: Connection, sql: Sql): Connection {
  return { ...connection, ...sql, transaction: (work) => work(sql) };
}
