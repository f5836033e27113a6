import { ChainloomError, codeOf, messageOf } from "../../common/errors.js";
import { lockSchema } from "../bookkeeping.js";
import type { Connection, Sql } from "../types.js";

const BUSY = "schema-busy";
/** PostgreSQL's codes for a lock time-out and a deadlock. */
const BUSY_CODES = ["55P03", "40P01"];
/** While a change waits for a table, every reader waits behind it, so it soon gives way. */
const LOCK_TIMEOUT = "3s";
/** A process that is paused halfway must not hold up every chain. */
const MAX_PAUSE = "30s";

const ADVICE: Record<string, string> = {
  "2BP01": "Chainloom does not drop what it did not create: drop that first, or define it in sql/views/.",
  "0A000": "Chainloom does not alter what it did not create: drop what depends on its tables first.",
  "42P07": "Chainloom does not replace what it did not create: rename that, or the entity.",
  "42501": "Grant the role CREATE on the database, or create an empty schema that it owns.",
};

/** True if other sessions were in the way of a change, which may well work when tried again. */
export function isSchemaBusy(error: unknown): boolean {
  return codeOf(error) === BUSY;
}

/** Runs `work` under the schema's lock, in one transaction: all of it happens, or nothing. */
export async function changeSchema<Result>(
  connection: Connection,
  schema: string,
  work: (sql: Sql) => Promise<Result>,
): Promise<Result> {
  try {
    return await connection.transaction(async (sql) => {
      if (!connection.embedded) await sql.exec(`set local idle_in_transaction_session_timeout = '${MAX_PAUSE}'`);
      await lockSchema(sql, schema);
      await sql.exec(`set local lock_timeout = '${LOCK_TIMEOUT}'`);
      return work(sql);
    });
  } catch (error) {
    const code = codeOf(error) ?? "";
    if (error instanceof ChainloomError || !/^[0-9A-Z]{5}$/.test(code)) throw error;
    if (BUSY_CODES.includes(code)) {
      throw new ChainloomError(BUSY, `Another session holds a lock in the schema "${schema}". Nothing was changed.`);
    }
    const { detail } = error as { detail?: string };
    const cause = detail ? `${messageOf(error)} (${detail.replaceAll("\n", "; ")})` : messageOf(error);
    const message = `The schema "${schema}" was left as it was: ${cause}. ${ADVICE[code] ?? ""}`;
    throw new ChainloomError("schema-refused", message.trim());
  }
}
