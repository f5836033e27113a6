// A read-only session on PGlite, which it shares with the indexer. A statement there cannot be interrupted.

import type { PGliteInterface, Transaction } from "@electric-sql/pglite";
import { ChainloomError } from "../common/errors.js";
import { newStatementName, parameterText, statementCache } from "./reader-statements.js";
import type { ReadSession, TextRow } from "./reader-types.js";

type Runner = PGliteInterface | Transaction;

/** An untyped literal takes its parameter's type. */
function literal(value: unknown): string {
  const text = parameterText(value);
  if (text === null) return "null";
  // A zero byte would end the statement's text. PostgreSQL refuses it in a parameter with this code.
  if (text.includes("\0")) throw new ChainloomError("22021", "Text cannot hold a zero byte.");
  return `E'${text.replace(/['\\]/g, "$&$&")}'`;
}

export function openEmbeddedSession(pglite: PGliteInterface): ReadSession {
  const dropped: string[] = [];
  const statements = statementCache(dropped);

  async function deallocate(runner: Runner): Promise<void> {
    if (dropped.length > 0) await runner.exec(dropped.map((name) => `deallocate ${name};`).join(""));
    dropped.length = 0;
  }

  /** `execute` costs a third of PGlite's own `query`, which parses and describes each time. */
  async function run(runner: Runner, text: string, values: unknown[]): Promise<TextRow[]> {
    let name = statements.get(text);
    if (!name) {
      await deallocate(runner);
      name = newStatementName();
      await runner.exec(`prepare ${name} as ${text}`);
      statements.set(text, name);
    }
    const list = values.length > 0 ? `(${values.map(literal).join(", ")})` : "";
    const results = await runner.exec(`set transaction read only; execute ${name}${list}`, {
      rowMode: "array",
    });
    return results[1].rows as TextRow[];
  }

  return {
    usable: true,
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
