// The embedded database's thread.

import { workerData } from "node:worker_threads";
import { type BridgeEnd, serve } from "../common/bridge.js";
import { openPglite } from "./pglite.js";
import type { EmbeddedDatabase } from "./types.js";

export type EmbeddedService = Pick<EmbeddedDatabase, "query" | "exec" | "close">;

const { folder, bridge }: { folder: string; bridge: BridgeEnd } = workerData;
const opening = openPglite(folder);

// PGlite runs statements in the order of the calls.
serve<EmbeddedService>(bridge, {
  query: async (...args) => (await opening).query(...args),
  exec: async (...args) => (await (await opening).exec(...args)).map(({ rows }) => ({ rows })),
  close: async () => (await opening).close(),
});
