// `start` and `dev`: every chain and the API in one process.

import { once } from "node:events";
import { dirname } from "node:path";
import { stop as stopEsbuild } from "esbuild";
import { log } from "../common/log.js";
import { findManifest } from "../project/reading/files.js";
import { startQueryService } from "../query/service.js";
import { compileProject } from "../service/compile.js";
import { develop } from "../service/dev.js";
import { type OpenDatabase, openDatabase } from "../service/embedded.js";
import { IndexingNode } from "../service/node.js";
import { stateFolder } from "../service/settings.js";
import { apiSettings } from "./api-flags.js";
import { tlsFiles } from "./flags.js";
import { type IndexingFlags, nodeSettings } from "./node-flags.js";
import { deploymentId, projectLoader, schemaName } from "./open-project.js";
import { showProgress } from "./progress.js";

const DEFAULT_PORT = 3000;
const NOTE_MS = 1000;

export interface StartFlags extends IndexingFlags {
  monitorPort?: number;
  build?: boolean;
  name?: string;
}

export async function start(flags: StartFlags, signal: AbortSignal): Promise<void> {
  const reload = await projectLoader(flags);
  const project = await reload();
  const settings = nodeSettings(flags, schemaName(flags, project.root));
  // A deployment comes built.
  if (flags.build && !deploymentId(flags)) await compileProject(project);
  // Its process would otherwise stay, with its memory, for as long as this one.
  await stopEsbuild();
  await serving(
    flags,
    stateFolder(project.root, "database"),
    flags.name ?? settings.schema,
    async (node, { target }) => {
      const indexing = node.index({ project, reload, settings, target, signal });
      await indexing.catch((error: unknown) => {
        if (!node.isReady() || node.reports().every(({ state }) => state === "failed")) throw error;
      });
      if (!signal.aborted) {
        log.info("No chain has anything left to index. The API stays up until you stop it");
        await once(signal, "abort");
      }
      await indexing;
    },
  );
}

export async function dev(flags: StartFlags, signal: AbortSignal): Promise<void> {
  // Found without reading the manifest, in which a mistake is to be waited out like any other.
  const root = dirname(findManifest(flags.subquery?.[0] ?? "."));
  const reload = await projectLoader(flags);
  const schema = flags.dbSchema ?? `${schemaName(flags, root)}-dev`;
  const settings = { ...nodeSettings(flags, schema), development: true };
  await serving(flags, stateFolder(root, "dev-database"), schema, (node, { target }) =>
    develop(node, root, { reload, settings, target, signal }),
  );
}

/** Opens the database, and serves the API and shows the node's progress for as long as `work` takes. */
async function serving(
  flags: StartFlags,
  folder: string,
  schema: string,
  work: (node: IndexingNode, database: OpenDatabase) => Promise<void>,
): Promise<void> {
  const node = new IndexingNode();
  const endings: (() => unknown)[] = [() => node.close()];
  try {
    const database = await openDatabase(folder, tlsFiles(flags));
    endings.push(() => database.close());
    const { host, port = DEFAULT_PORT } = flags;
    // The API's log lines about the schema would only repeat the node's.
    const logger = log.child({}, { level: log.level === "info" ? "warn" : log.level });
    const api = await startQueryService({ ...apiSettings(flags), target: database.target, schema, host, port, logger });
    node.onPrepared = api.refresh;
    endings.push(() => api.close());
    log.info(`The API is at ${api.url}, and the status page at ${api.url}/status`);
    if (flags.monitorPort !== undefined) await node.listen({ ...flags, port: flags.monitorPort });
    const notes = setInterval(() => database.publish(node.reports()), NOTE_MS);
    endings.push(() => clearInterval(notes));
    endings.push(showProgress(() => node.reports(), [`API: ${api.url}`]));
    await work(node, database);
  } finally {
    for (const end of endings.reverse()) await end();
  }
}
