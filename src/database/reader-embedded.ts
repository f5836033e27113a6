// A read-only session on PGlite, which it shares with the indexer. A statement there can be ended only by restarting
// the database, so those that Chainloom compiles watch the time themselves.

import pg from "pg";
import { ChainloomError } from "../common/errors.js";
import { PreparedStatement, parameterText, statementCache } from "./reader-statements.js";
import { type ReadSession, STATEMENT_CANCELLED, type TextRow } from "./reader-types.js";
import type { EmbeddedDatabase, EmbeddedRunner as Runner } from "./types.js";

export const TIME_CHECK = "pg_temp.chainloom_on_time";

function timeCheckDdl(timeoutMs: number): string {
  return `create or replace function ${TIME_CHECK}(anyelement) returns boolean
  stable cost 0.01 language plpgsql as $$ begin
    if clock_timestamp() > statement_timestamp() + interval '${timeoutMs} ms' then
      raise sqlstate '${STATEMENT_CANCELLED}' using message = 'It ran too long.';
    end if;
    return true;
  end $$`;
}

/** Time for a statement to end itself, which spares a restart. */
const GRACE_MS = 1000;

/** An untyped literal takes its parameter's type. */
function literal(value: unknown): string {
  const text = parameterText(value);
  if (text === null) return "null";
  // A zero byte would end the statement's text. PostgreSQL refuses it in a parameter with this code.
  if (text.includes("\0")) throw new ChainloomError("22021", "Text cannot hold a zero byte.");
  return pg.escapeLiteral(text);
}

export async function openEmbeddedSession(pglite: EmbeddedDatabase, timeoutMs: number): Promise<ReadSession> {
  await pglite.exec(timeCheckDdl(timeoutMs));
  const dropped: string[] = [];
  const statements = statementCache(dropped);

  async function deallocate(runner: Runner): Promise<void> {
    if (dropped.length > 0) await runner.exec(dropped.map((name) => `deallocate ${name};`).join(""));
    dropped.length = 0;
  }

  async function prepare(runner: Runner, text: string): Promise<PreparedStatement> {
    await deallocate(runner);
    const statement = new PreparedStatement(text);
    await runner.exec(`prepare ${statement.name} as ${text}`);
    statements.set(text, statement);
    return statement;
  }

  /** `execute` costs a third of PGlite's own `query`, which parses and describes each time. */
  async function run(runner: Runner, text: string, values: unknown[]): Promise<TextRow[]> {
    const statement = statements.get(text) ?? (await prepare(runner, text));
    const list = values.length > 0 ? `(${values.map(literal).join(", ")})` : "";
    const steps = [
      "set transaction read only",
      `set local plan_cache_mode = ${statement.needsTailoredPlan ? "force_custom_plan" : "auto"}`,
      `execute ${statement.name}${list}`,
    ];
    const startedAt = performance.now();
    try {
      const results = await runner.exec(steps.join("; "), { rowMode: "array", timeoutMs: timeoutMs + GRACE_MS });
      return results[steps.length - 1].rows as TextRow[];
    } finally {
      statement.noteRun(performance.now() - startedAt);
    }
  }

  return {
    get usable() {
      return !pglite.closed;
    },
    query: async <Row>(text: string, values?: unknown[]) => (await pglite.query<Row>(text, values)).rows,
    run: (text, values) => run(pglite, text, values),
    transaction: (work) =>
      pglite.transaction((transaction) =>
        work(
          (text, values) => run(transaction, text, values),
          (text) => transaction.exec(text),
        ),
      ),
    async close() {
      statements.clear();
      if (!pglite.closed) await deallocate(pglite);
    },
  };
}
