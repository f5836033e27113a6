// The embedded database's thread.

import { on } from "node:events";
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import type { QueryOptions } from "@electric-sql/pglite";
import { messageOf } from "../common/errors.js";
import { openPglite } from "./pglite.js";

export type EmbeddedCall =
  { method: "query" | "exec"; text: string; values?: unknown[]; options?: QueryOptions } | { method: "close" };

export interface EmbeddedAnswer {
  value?: unknown;
  /** PostgreSQL's fields, which cloning an error would lose. */
  error?: object;
}

const port = parentPort as MessagePort;
// Listening also keeps the thread alive while PGlite starts.
const calls = on(port, "message");
const pglite = await openPglite(workerData);

async function run(call: EmbeddedCall): Promise<unknown> {
  if (call.method === "close") return pglite.close();
  if (call.method === "query") return { rows: (await pglite.query(call.text, call.values, call.options)).rows };
  return (await pglite.exec(call.text, call.options)).map(({ rows }) => ({ rows }));
}

for await (const [call] of calls) {
  const answer = await run(call).then(
    (value): EmbeddedAnswer => ({ value }),
    (error: Error): EmbeddedAnswer => {
      const fields = Object.entries(error).filter(([, value]) => typeof value === "string");
      return { error: { ...Object.fromEntries(fields), message: messageOf(error) } };
    },
  );
  port.postMessage(answer);
}
