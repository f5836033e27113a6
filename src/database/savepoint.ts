import { codeOf } from "../common/errors.js";
import type { Sql } from "./types.js";

/** Inside a transaction. False, with nothing changed, if the statements fail with the `expected` code. */
export async function execUnless(sql: Sql, statements: string, expected: string): Promise<boolean> {
  try {
    await sql.exec(`savepoint attempt; ${statements}; release attempt`);
    return true;
  } catch (error) {
    if (codeOf(error) !== expected) throw error;
    await sql.exec("rollback to attempt; release attempt");
    return false;
  }
}
