// The database session in which a hook's statements run.

import { withResolvers } from "../../common/promises.js";
import { quote } from "../../database/names.js";
import type { Connection, Sql } from "../../database/types.js";
import type { HookFacts } from "./types.js";

export interface HookSession extends Pick<Sql, "exec" | "execute"> {
  /** Ends a transaction that the hook left open. */
  end(outcome: "commit" | "rollback"): Promise<void>;
}

const BEGIN = /^\s*(?:begin(?:\s+(?:work|transaction))?|start\s+transaction)\b[^;]*;?\s*$/i;
const END = /^\s*(commit|end|rollback|abort)(?:\s+(?:work|transaction))?\s*;?\s*$/i;

export async function openSession(connection: Connection, facts: HookFacts, timeoutMs: number): Promise<HookSession> {
  const settings = {
    search_path: `${quote(facts.schema)}, public`,
    statement_timeout: timeoutMs,
    "chainloom.chain_id": facts.chainId,
    "chainloom.args": JSON.stringify(facts.args),
    "chainloom.from_height": facts.fromHeight,
    "chainloom.to_height": facts.toHeight,
    "chainloom.reason": facts.reason,
  };
  const applySettings = (sql: Sql): Promise<unknown> =>
    sql.query("select set_config(key, value, $2) from json_each_text($1::text::json)", [
      JSON.stringify(settings),
      connection.embedded,
    ]);
  if (connection.embedded) return borrowedSession(connection, applySettings);
  await applySettings(connection);
  // A hook that fails loses its connection, which rolls back.
  return { ...connection, end: async (outcome) => (outcome === "commit" ? connection.exec(outcome) : undefined) };
}

/** The embedded database has one session for everyone. A hook borrows it for a statement, or from `begin` to `commit`. */
function borrowedSession(connection: Connection, applySettings: (sql: Sql) => Promise<unknown>): HookSession {
  let open: { sql: Promise<Sql>; release(): void; ended: Promise<void> } | undefined;

  function borrow(): NonNullable<typeof open> {
    const [lent, released] = [withResolvers<Sql>(), withResolvers()];
    async function hold(sql: Sql): Promise<void> {
      await applySettings(sql);
      lent.resolve(sql);
      await released.promise;
    }
    return { sql: lent.promise, release: released.resolve, ended: connection.transaction(hold).catch(lent.reject) };
  }

  function inTransaction<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    return open?.sql.then(work) ?? connection.transaction((sql) => applySettings(sql).then(() => work(sql)));
  }

  return {
    exec: (text) => inTransaction((sql) => sql.exec(text)),
    async execute<Row>(text: string, values?: unknown[]) {
      // PostgreSQL only warns of a second `begin` or `commit`. An isolation level means nothing with one session.
      if (BEGIN.test(text)) open ??= borrow();
      const result = inTransaction((sql) => sql.execute<Row>(BEGIN.test(text) ? "begin" : text, values));
      if (!open || !END.test(text)) return result;
      const { release, ended } = open;
      open = undefined;
      return result.finally(release).finally(() => ended);
    },
    async end(outcome) {
      if (open) await this.execute(outcome);
    },
  };
}
